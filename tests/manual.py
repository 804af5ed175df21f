"""The manual's examples, and its command reference: python -m tests.manual rewrites docs/commands.md."""

import re
from pathlib import Path

import typer

from sipred.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = ROOT / "docs" / "commands.md"


def examples(page):
    """(language, code) for each block that is not marked untested."""
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def _row(parameter):
    is_option = parameter.opts[0].startswith("-")
    names = [*parameter.opts, *parameter.secondary_opts] if is_option else [parameter.metavar or parameter.name.upper()]
    text = re.sub(r" +\[default: (.*)\]", r" Default: \1.", parameter.help or "")
    default = "" if parameter.default is None or parameter.default is False else f" Default: {parameter.default}."
    return f"| {', '.join(f'`{name}`' for name in names)} | {text}{default}{' Required.' * parameter.required} |"


def command_reference():
    lines = ["# Commands", "", "Results go to standard output, and progress to standard error."]
    for name, command in typer.main.get_command(app).commands.items():
        lines += ["", f"## sipred {name}", "", command.help, "", "| Argument or option | Meaning |", "|---|---|"]
        lines += map(_row, command.params)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    COMMANDS.write_text(command_reference())

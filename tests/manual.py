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


def command_reference():
    lines = ["# Commands", "", "Results go to standard output, and progress to standard error."]
    for name, command in typer.main.get_command(app).commands.items():
        context = command.context_class(command)
        records = [parameter.get_help_record(context) for parameter in command.params]
        usage = " ".join(command.collect_usage_pieces(context))
        lines += ["", f"## {name}", "", f"`sipred {name} {usage}`", "", command.help, "", "| | |", "|---|---|"]
        lines += [f"| `{option}` | {' '.join(text.split())} |" for option, text in filter(None, records)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    COMMANDS.write_text(command_reference())

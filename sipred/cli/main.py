"""The ``sipred`` command. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

from sipred.cli import feedback, fitting, results, scoring, sounds
from sipred.cli.console import note
from sipred.cli.interrupts import quiet_interrupts
from sipred.core.errors import SipredError
from sipred.core.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(results.demo, scoring.score, results.evaluate, results.compare, sounds.simulate, sounds.features),
    *(fitting.synthesize, fitting.train, fitting.search, fitting.adapt),
    *(sounds.process, sounds.evaluate_aids, feedback.feedback, results.info),
):
    app.command()(command)


def _version(is_asked: bool) -> None:
    if is_asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Predict how much speech a listener with hearing loss will understand."""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _collect_garbage_less() -> None:
    """Full sweeps over torch's objects, while it loads and again at exit, would be a quarter of a short run."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # The process is ours.
        _collect_garbage_less()
    log = logging.getLogger("sipred")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    try:
        with quiet_interrupts():
            app(arguments, prog_name="sipred")
    except (SipredError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(2)

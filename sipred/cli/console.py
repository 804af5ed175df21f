"""Results go to standard output; progress and notes, to standard error."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from sipred.core.progress import Progress

_LINE_EVERY_S = 20  # In a log file, where a bar cannot redraw itself.


def note(text: str) -> None:
    print(text, file=sys.stderr)


def show_table(table: Any, digits: int = 2) -> None:
    print(table.to_string(index=False, na_rep="-", float_format=lambda value: f"{value:.{digits}f}"))


def show_facts(title: str, facts: Mapping[str, Any]) -> None:
    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return ", ".join(f"{key} {text(part)}" for key, part in value.items())
        if isinstance(value, float):
            return f"{value:.4g}"
        return f"{value:,}" if type(value) is int else " ".join(str(value).split())

    width = max(map(len, facts), default=0)
    print(title, *(f"  {name:{width}}  {text(value)}" for name, value in facts.items()), sep="\n")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        tasks: dict[str, Any] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, completed=done)
            display.update(tasks[stage], completed=done, total=total)
            if done == total:
                display.remove_task(tasks.pop(stage))

        yield update


class _Lines:
    def __init__(self) -> None:
        self.starts: dict[str, tuple[float, int]] = {}
        self.last_line = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        began, done_then = self.starts.setdefault(stage, (now, done))
        if done == total:
            del self.starts[stage]
        elif now - self.last_line > _LINE_EVERY_S and done > done_then:
            left = timedelta(seconds=round((now - began) * (total - done) / (done - done_then)))
            note(f"{stage}: {done:,} of {total:,}, {left} left")
            self.last_line = now

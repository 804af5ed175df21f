"""Ctrl-C ends a command quietly, wherever it lands."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_EXIT_STATUS = 128 + signal.SIGINT
_RETRY_S = 0.05


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """Compiled code can turn a KeyboardInterrupt into any other error, and a finaliser can only drop one."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # A background job ignores Ctrl-C.
        yield
        return
    was_pressed, report_dropped = False, sys.unraisablehook

    def on_interrupt(*_: Any) -> None:
        nonlocal was_pressed
        was_pressed = True
        raise KeyboardInterrupt

    def on_dropped(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(_RETRY_S, signal.raise_signal, [signal.SIGINT]).start()
        else:
            report_dropped(dropped)

    signal.signal(signal.SIGINT, on_interrupt)
    sys.unraisablehook = on_dropped
    try:
        yield
    except Exception:
        if was_pressed:
            sys.exit(_EXIT_STATUS)
        raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report_dropped

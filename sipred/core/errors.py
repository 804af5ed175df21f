"""The one exception that bad input raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class SipredError(Exception):
    """Bad input. The message names the value, the limit and the remedy."""


def unknown(what: str, name: str, choices: Iterable[str]) -> SipredError:
    """The error for a name that is not among ``choices``, with the nearest one suggested."""
    known = list(choices)
    near = get_close_matches(name, known, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return SipredError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(known)}.")


@contextmanager
def concerning(place: object) -> Iterator[None]:
    """Put ``place``, such as a file and line, before any error raised inside."""
    try:
        yield
    except SipredError as error:
        raise SipredError(f"{place}: {error}") from error

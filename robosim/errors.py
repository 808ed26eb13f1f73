"""Failures that users are told about in words, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from robosim.phrasing import phrased


class Failure(Exception):
    """Something went wrong that was not the input's fault. Commands exit with 1."""

    def __init__(self, message: object = "") -> None:
        super().__init__(phrased(str(message)))


class BadInput(Failure):
    """A file, flag or request is wrong. Commands exit with 2."""


def unknown(what: str, name: str, known: Iterable[str]) -> BadInput:
    """Return the error for a name that is not among `known`, suggesting the nearest one."""
    choices = sorted(set(known))
    name = name[:80]
    nearest = get_close_matches(name.lower(), choices, n=1)
    cure = f"did you mean '{nearest[0]}'?" if nearest else f"choose from: {', '.join(choices)}"
    return BadInput(f"unknown {what} {name!r}; {cure if choices else 'there are none'}")


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Name the file or key in any complaint about input that the block raises."""
    try:
        yield
    except BadInput as error:
        complaint = str(error)
        if isinstance(subject, Path):  # whatever read the file may have named it already
            complaint = complaint.removeprefix(f"{subject.name}: ")
        raise BadInput(f"{subject}: {complaint}") from None

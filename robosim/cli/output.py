"""Results go to standard output, in words or as JSON. Everything else goes to standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from robosim.api.console import say as say
from robosim.api.results import Result
from robosim.text import printable

INTERRUPTED = 130  # the exit status after Ctrl-C


def announce(words: str) -> None:
    """Write in one piece, so that no other process's line can land before the newline."""
    print(printable(words) + "\n", end="", flush=True)


def report(result: dict[str, Any], words: str, as_json: bool) -> None:
    announce(json.dumps(result) if as_json else words)


def tell(result: Result, as_json: bool) -> None:
    report(result, result.words, as_json)


@contextmanager
def only_json(as_json: bool) -> Iterator[None]:
    """A user's controller may print, and must not spoil the JSON."""
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        yield

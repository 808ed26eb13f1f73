"""Results go to standard output, in words or as JSON. Everything else goes to standard error.

Names come from files and services, so all that is printed passes through here and is made harmless.
"""

import json
import sys
from typing import Any

from robosim.text import printable


def say(message: str, end: str = "\n") -> None:
    print(printable(message), end=end, file=sys.stderr, flush=True)


def announce(words: str) -> None:
    print(printable(words), flush=True)


def report(result: dict[str, Any], words: str, as_json: bool) -> None:
    announce(json.dumps(result) if as_json else words)


def columns(rows: list[tuple[str, str]]) -> str:
    """Set names and their descriptions side by side."""
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"  {name:{width}}  {text}".rstrip() for name, text in rows)

"""Results go to standard output, in words or as JSON. Everything else goes to standard error."""

import json
import sys
from typing import Any


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def report(result: dict[str, Any], words: str, as_json: bool) -> None:
    print(json.dumps(result) if as_json else words, flush=True)


def columns(rows: list[tuple[str, str]]) -> str:
    """Set names and their descriptions side by side."""
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"  {name:{width}}  {text}".rstrip() for name, text in rows)

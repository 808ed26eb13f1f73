"""Users' text: read from their files, and made fit to show."""

import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from robosim.errors import BadInput

MAX_BYTES = 8_000_000
_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f"  # C0 but the newline, DEL, and C1
    r"\u202a-\u202e\u2066-\u2069"  # what overrides the direction of writing
    r"\ud800-\udfff\ufffe\uffff]"  # lone surrogates, and the rest of what XML forbids
)
_NOT_ON_WINDOWS = re.compile(r'(?i)[<>:"|?*]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)')


def check_name(path: Path) -> None:
    """Refuse a path that Windows would take for a device or a hidden stream, or would alter."""
    if sys.platform == "win32":
        for name in path.relative_to(path.anchor).parts:
            if name != ".." and _NOT_ON_WINDOWS.search(name):
                raise BadInput(
                    f'{path}: on Windows a name cannot hold any of < > : " | ? *, end in a dot or '
                    "a space, or be that of a device, such as CON, AUX, NUL or COM1"
                )


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text, without a byte-order mark and with plain line ends."""
    try:
        if not path.is_file():
            raise BadInput("there is no such file")
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput("this is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise BadInput(f"cannot read it: {error.strerror}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"this is not valid TOML: {error}") from None
    except (RecursionError, ValueError):
        raise BadInput("a value is nested too deeply, or is too long a number") from None


def printable(text: str) -> str:
    r"""Write what would act on a terminal or break a page as its escape, such as \x1b.

    Newlines, and the letters and signs of every language, stay as they are.
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int) -> str:
    """Fit printable text on a line. A long one loses its middle, as names differ at their ends."""
    text = printable(text).replace("\n", " ")
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"

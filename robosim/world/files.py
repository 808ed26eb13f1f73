"""Reads the text of users' files."""

import tomllib
from pathlib import Path

from robosim.arrays import Data
from robosim.errors import BadInput

MAX_BYTES = 8_000_000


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


def read_toml(path: Path) -> Data:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"this is not valid TOML: {error}") from None
    except (RecursionError, ValueError):
        raise BadInput("a value is nested too deeply, or is too long a number") from None

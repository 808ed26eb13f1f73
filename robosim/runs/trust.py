"""Remembers, by digest, the code that this account has chosen to run and the pictures it made.

A run folder carries a copy of a user's controller. Opening someone else's folder must not run
their code, so a copy runs only if the same bytes have been given to -c on this account.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from robosim.errors import BadInput
from robosim.learning.bundle import Bundle


def trust(bundle: Bundle) -> None:
    _remember("trusted", bundle.digest)


def is_trusted(bundle: Bundle) -> bool:
    return os.path.exists(_marker("trusted", bundle.digest))  # noqa: PTH110  it never raises


def note_picture(path: Path) -> None:
    _remember("pictures", _digest_of(path))


def check_replaceable(path: Path) -> None:
    """A picture may be drawn again, but never over a map or anything else of the user's."""
    if path.exists() and not (path.is_file() and _marker("pictures", _digest_of(path)).exists()):
        raise BadInput(f"--out {path}: it exists already; choose another name, or delete it")


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remember(kind: str, digest: str) -> None:
    with suppress(OSError):  # the only loss is that the user is asked again
        _marker(kind, digest).parent.mkdir(parents=True, exist_ok=True)
        _marker(kind, digest).touch()


def _marker(kind: str, digest: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "robosim" / kind / digest

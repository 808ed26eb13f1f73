"""Remembers which controller files the user has chosen to run.

A run folder carries a copy of a user's controller. Opening someone else's folder must not run
their code, so a copy runs only if the same bytes have been given to -c on this account.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


def trust(source: bytes) -> None:
    with suppress(OSError):  # the only loss is that -c must be given again
        _marker(source).parent.mkdir(parents=True, exist_ok=True)
        _marker(source).touch()


def is_trusted(source: bytes) -> bool:
    return _marker(source).exists()


def _marker(source: bytes) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "robosim" / "trusted" / hashlib.sha256(source).hexdigest()

"""Remembers, by digest, the code that this account has chosen to run.

A run folder carries a copy of a user's controller. Opening someone else's folder must not run
their code, so a copy runs only if the same bytes have been given to -c on this account.
"""

import os
from contextlib import suppress
from pathlib import Path

from robosim.training.bundle import Bundle


def trust(bundle: Bundle) -> None:
    with suppress(OSError):  # the only loss is that -c must be given again
        _marker(bundle).parent.mkdir(parents=True, exist_ok=True)
        _marker(bundle).touch()


def is_trusted(bundle: Bundle) -> bool:
    return os.path.exists(_marker(bundle))  # noqa: PTH110  it never raises


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "robosim"


def _marker(bundle: Bundle) -> Path:
    return cache_folder() / "trusted" / bundle.digest

"""PyBullet worlds served over ZeroMQ to controllers that learn by reward."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from robosim.registration import register_when_imported

if TYPE_CHECKING:
    from robosim.client.connection import connect
    from robosim.learning.controller import Controller

__all__ = ["Controller", "connect"]

_HOMES = {"Controller": "robosim.learning.controller", "connect": "robosim.client.connection"}

register_when_imported()


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numpy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'robosim' has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")

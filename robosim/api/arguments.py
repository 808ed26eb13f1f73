"""Checks arguments, whether they come from a command or from Python.

This loads little, so that a command can start its service before it imports the rest.
"""

import os
from collections.abc import Iterable, Mapping
from numbers import Real
from os.path import expanduser
from pathlib import Path
from typing import Any

from robosim.client.private import Access
from robosim.errors import BadInput

Place = str | os.PathLike
Settings = Mapping[str, Any] | list[str] | None  # dotted keys, or KEY=VALUE as for --set


def refuse(reason: str, **flags: object) -> None:
    """Complain of the first flag that was given."""
    for name, value in flags.items():
        if value is not None:
            flag = f"--no-{name}" if value is False else f"--{name}"
            raise BadInput(f"{flag}: {reason}")


def refuse_keys(keys: dict[str, Any], unread: Iterable[str], reason: str) -> None:
    if strays := keys.keys() & unread:
        raise BadInput(f"--set {min(strays)}: {reason}")


def keys_from(settings: Settings, **flags: int | None) -> dict[str, Any]:
    """Return nested tables for the settings, and for the flags that stand for keys."""
    from robosim.world.overlay import tables_of

    keys = tables_of(settings)
    given = {key: whole(key, value, 1) for key, value in flags.items() if value is not None}
    if {"steps", "episodes"} <= given.keys():
        raise BadInput("give --steps or --episodes, not both")
    for key, value in given.items():
        if keys.get(key, value) != value:
            raise BadInput(f"--{key} and --set {key} disagree; give one of them")
    return keys | given


def whole(name: str, value: Any, least: int = 0, most: int = 2**63 - 1) -> int:
    """Take a count or a seed, which may be numpy's, or written as 3e4."""
    number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else least - 1
    if not (least <= number <= most and number == int(number)):
        raise BadInput(f"{name}: expected a whole number from {least} to {most:,}, not {value!r}")
    return int(number)


def path_of(place: Place) -> Path:
    return Path(expanduser(place))


def named_runs(runs: Iterable[Any]) -> list[tuple[str, Any]]:
    """Flatten runs and dictionaries of them to pairs. The name of one that has none is empty."""
    tables = (given if isinstance(given, Mapping) else {"": given} for given in runs)
    return [(str(name), run) for table in tables for name, run in table.items()]


def typed(scene: Any) -> Any:
    """Take a scene that a person has named. Only such a name may have a module imported."""
    if isinstance(scene, os.PathLike):
        from robosim.world.loader import as_source

        scene = as_source(os.fspath(scene))
    if isinstance(scene, str):
        if ":" in scene:
            from robosim.world.loader import note_typed

            note_typed(scene)
    elif scene is not None and not hasattr(scene, "policy_keys"):
        raise BadInput(f"scene: give a name, a file or a run's folder, not {scene!r:.80}")
    return scene


def reach(
    connect: str | None = None, keys: Place | None = None, scene: Any = None, device: Any = None
) -> Access:
    """Reach a service that can open a scene: the one at an address, or else a private one."""
    typed(scene)
    port = os.fspath(device) if isinstance(device, os.PathLike) else device
    if port is not None and not (isinstance(port, str) and port.strip()):
        raise BadInput(f"device: give a port, such as /dev/ttyUSB0 or COM3, not {device!r:.80}")
    return Access(connect, path_of(keys) if keys else None, port)

"""Checks flags against one another. A flag that would do nothing is refused."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from robosim.errors import BadInput


def refuse(reason: str, **flags: object) -> None:
    """Complain of the first flag that was given."""
    for name, value in flags.items():
        if value is not None:
            raise BadInput(f"--{'no-' * (value is False)}{name}: {reason}")


def refuse_keys(keys: dict[str, Any], unread: Iterable[str], reason: str) -> None:
    if strays := keys.keys() & unread:
        raise BadInput(f"--set {min(strays)}: {reason}")


def keys_from(settings: list[str] | None, **flags: int | None) -> dict[str, Any]:
    """Join `--set` and the flags that stand for keys."""
    from robosim.world.overlay import parse_settings

    keys = parse_settings(settings or [])
    given = {key: value for key, value in flags.items() if value is not None}
    if {"steps", "episodes"} <= given.keys():
        raise BadInput("give --steps or --episodes, not both")
    for key, value in given.items():
        if keys.get(key, value) != value:
            raise BadInput(f"--{key} and --set {key} disagree; give one of them")
    return keys | given


def keys_for_solving(settings: list[str] | None) -> dict[str, Any]:
    keys = keys_from(settings)
    unread = "train", "controller", "abstraction", "abstractions", "step_limit"
    refuse_keys(keys, unread, "the exact model does not depend on it")
    if "gamma" in keys:
        refuse_keys(keys, ["discount"], "gamma is another name for it; give one of them")
        keys["discount"] = keys.pop("gamma")
    return keys


def has_screen() -> bool:
    """Without one, Python would fall back on a text browser that takes over the terminal."""
    return sys.platform != "linux" or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )


def check_browser(wanted: bool | None) -> None:
    if wanted and not has_screen():
        raise BadInput("--browser: there is no display to open it on")

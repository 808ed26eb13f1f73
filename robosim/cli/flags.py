"""Checks the flags that only a command has."""

import os
import sys

from robosim.errors import BadInput


def has_screen() -> bool:
    """Without one, Python would fall back on a text browser that takes over the terminal."""
    return sys.platform != "linux" or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )


def check_browser(wanted: bool | None) -> None:
    if wanted and not has_screen():
        raise BadInput("--browser: there is no display to open it on")

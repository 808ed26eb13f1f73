"""Who a client is, as it tells a service for the lobby of `robosim serve --watch`."""

import getpass
import multiprocessing
import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

from robosim.arrays import Data
from robosim.text import one_line

NAME_VARIABLE = "ROBOSIM_NAME"
LONGEST = 64  # characters

main_process: int | None = None  # to be set in a process that works for another


def own_name() -> str:
    return one_line(os.environ.get(NAME_VARIABLE, "").strip() or _login(), LONGEST)


def introduction() -> Data:
    """A whole class may share a login. So unless a name was chosen, the process counts too."""
    script = Path(sys.argv[0] if sys.argv else "")
    controller = script.parent.name if script.stem == "__main__" else script.name.lstrip("-")
    words = {"name": own_name(), "controller": one_line(controller, LONGEST)}
    if not os.environ.get(NAME_VARIABLE, "").strip():
        parent = multiprocessing.parent_process()
        process = main_process or (parent.pid if parent else os.getpid())
        words["process"] = f"{one_line(platform.node(), LONGEST)}:{process}"
    return {"op": "introduce", **words, "waits": True}


def _login() -> str:
    with suppress(KeyError, OSError):  # in a container, a user may have no name
        return getpass.getuser()
    return ""

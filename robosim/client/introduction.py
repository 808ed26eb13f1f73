"""A client's side of the lobby of `robosim serve --watch`: who it is, and who has paused it."""

import getpass
import hashlib
import multiprocessing
import os
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.text import one_line

NAME_VARIABLE = "ROBOSIM_NAME"
LONGEST = 64  # characters

main_process: int | None = None  # to be set in a process that works for another


class Attendance:
    def __init__(self, address: str) -> None:
        self._address = address
        self.in_lobby = False  # someone may be watching how this client's run is going
        self.reports = False  # it tells the lobby of each run that it trains
        self.paused = self._asking = False

    def introduce(self, request: Callable[[Data], Data]) -> bool:
        """Tell the service who this is. Return whether it has us paused."""
        with suppress(BadInput):  # a service need not have a lobby
            reply = request(_introduction() | {"reports": self.reports})
            self.in_lobby = reply["lobby"]
            return reply["paused"]
        return False

    def tell_of_pause(self, by: str) -> None:
        if not self.paused:
            self.paused, who = True, f"{one_line(by, LONGEST)}, who is watching at {self._address}"
            print(f"Paused by {who}. It goes on when they resume it.", file=sys.stderr, flush=True)

    def tell_if_resumed(self, request: Callable[[Data], Data]) -> None:
        """Ask, since a reply may be no more than a single step of the pause."""
        if self._asking:
            return
        self._asking = True
        try:
            self.paused = self.introduce(request)
        finally:
            self._asking = False
        if not self.paused:
            print("Resumed.", file=sys.stderr, flush=True)


def own_name() -> str:
    return one_line(os.environ.get(NAME_VARIABLE, "").strip() or _login(), LONGEST)


def _introduction() -> Data:
    """A whole class may share a login. So unless a name was chosen, the process counts too."""
    script = Path(sys.argv[0] if sys.argv else "")
    controller = script.parent.name if script.stem == "__main__" else script.name.lstrip("-")
    words = {"name": own_name(), "controller": one_line(controller, LONGEST)}
    if not os.environ.get(NAME_VARIABLE, "").strip():
        parent = multiprocessing.parent_process()
        process = main_process or (parent.pid if parent else os.getpid())
        words["process"] = hashlib.sha256(f"{platform.node()}:{process}".encode()).hexdigest()[:16]
    return {"op": "introduce", **words, "waits": True}


def _login() -> str:
    with suppress(KeyError, OSError):  # in a container, a user may have no name
        return getpass.getuser()
    return ""

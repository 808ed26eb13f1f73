"""A client's side of the lobby of `robosim serve --watch`: who it is, and who has paused it."""

import hashlib
import multiprocessing
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from robosim.errors import BadInput
from robosim.text import one_line

Data = dict[str, Any]  # as in robosim.arrays, which would have every child load numpy

NAME_VARIABLE = "ROBOSIM_NAME"
LONGEST = 64  # characters

# Inherited by child processes, so that a program's workers can show that they belong together.
_SALT = os.environ.setdefault("_ROBOSIM_SALT", secrets.token_hex(16))

main_process: int | None = None  # to be set in a process that works for another


class Attendance:
    """A client's place in a service's lobby."""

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
            sys.stderr.write(f"Paused by {who}. It goes on when they resume it.\n")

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
            sys.stderr.write("Resumed.\n")


def own_name() -> str:
    return one_line(os.environ.get(NAME_VARIABLE, "").strip(), LONGEST)


def _introduction() -> Data:
    """Return this program's introduction. Nothing in it reveals the user's login or machine."""
    script = Path(sys.argv[0] if sys.argv else "")
    controller = script.parent.name if script.stem == "__main__" else script.name.lstrip("-")
    parent = multiprocessing.parent_process()
    process = main_process or (parent.pid if parent else os.getpid())
    return {
        "op": "introduce",
        "name": own_name(),
        "controller": one_line(controller, LONGEST),
        "process": hashlib.sha256(f"{_SALT}:{process}".encode()).hexdigest()[:16],
        "waits": True,
    }

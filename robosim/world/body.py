"""The one real thing that a world may drive: a device, or an environment that is marked as one."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Body:
    """What a worker keeps of a real body from one world to the next, so that it is opened once."""

    def __init__(self) -> None:
        self.port: str | None = None  # of the device, as a person named it
        self.notices: list[str] = []  # for the person at the rig; the next reply takes them
        self.abandoned = threading.Event()  # nobody waits any longer for the reset under way
        self._opened: dict[object, Any] = {}
        self._closing = threading.Lock()

    def opened(self, name: object, open_it: Callable[[], T]) -> T:
        """Return the link or the environment of this name, and open it if this is its first use."""
        if name not in self._opened:
            self._opened[name] = open_it()
        return self._opened[name]

    def close(self) -> None:
        self.abandoned.set()
        with self._closing:  # a second thread must not end the process while the first is closing
            while self._opened:
                with suppress(Exception):  # the others must be closed too
                    self._opened.popitem()[1].close()

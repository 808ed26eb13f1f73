"""A worker's end of a world's shortcut. client/shortcut.py says what it is for."""

import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from robosim.client.shortcut import USE_THE_PORT, framed, name_of, read_frame

_CREDENTIALS = struct.Struct("iII")  # a process, its user and its group


class Shortcut:
    """Listens until a process of our own user connects, and then answers that one."""

    def __init__(self, token: str, answer: Callable[[bytes], bytes]) -> None:
        self.diverted = False  # a viewer sets the world's pace, which only the service can keep
        self.unsent = memoryview(b"")  # a client that is slow to read must not hold up the worker
        self._answer, self._listening = answer, True
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(name_of(token))
        self._socket.listen()

    def fileno(self) -> int:
        """Return -1 once the client has gone."""
        return self._socket.fileno()

    def attend(self) -> None:
        """Do what the socket has become ready for."""
        try:
            if self._listening:
                self._accept()
                return
            if not self.unsent:
                request = read_frame(self._socket)
                reply = USE_THE_PORT if self.diverted else self._answer(request)
                self.unsent = memoryview(framed(reply))
            with suppress(BlockingIOError):
                self.unsent = self.unsent[self._socket.send(self.unsent, socket.MSG_DONTWAIT) :]
        except OSError:
            self.close()

    def close(self) -> None:
        self._socket.close()

    def _accept(self) -> None:
        end, _ = self._socket.accept()
        peer = end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if _CREDENTIALS.unpack(peer)[1] == os.geteuid():
            self._socket, end, self._listening = end, self._socket, False
        end.close()

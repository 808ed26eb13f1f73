"""A worker's end of a world's shortcut. client/shortcut.py says what it is for."""

import os
import socket
import struct
from collections.abc import Callable

from robosim.client.shortcut import USE_THE_PORT, framed, name_of, read_frame

_CREDENTIALS = struct.Struct("iII")  # a process, its user and its group


class Shortcut:
    """Listens until a process of our own user connects, and then answers that one."""

    def __init__(self, token: str, answer: Callable[[bytes], bytes]) -> None:
        self.diverted = False  # a viewer sets the world's pace, which only the service can keep
        self.unsent = memoryview(b"")  # a client that is slow to read must not hold up the worker
        self._answer, self._listening = answer, True
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.bind(name_of(token))
        self.socket.listen()

    def attend(self) -> bool:
        """Do what the socket has become ready for. Return False if the client has gone."""
        try:
            if self._listening:
                self._accept()
                return True
            if not self.unsent:
                request = read_frame(self.socket)
                reply = USE_THE_PORT if self.diverted else self._answer(request)
                self.unsent = memoryview(framed(reply))
            self.unsent = self.unsent[self.socket.send(self.unsent, socket.MSG_DONTWAIT) :]
        except BlockingIOError:
            pass
        except OSError:
            return False
        return True

    def _accept(self) -> None:
        end, _ = self.socket.accept()
        peer = end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if _CREDENTIALS.unpack(peer)[1] == os.geteuid():
            self.socket, end, self._listening = end, self.socket, False
        end.close()

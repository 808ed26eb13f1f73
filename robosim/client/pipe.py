"""Messages between two of our own processes, as pickles that follow their lengths.

Only the two processes hold a pipe, and nothing from the network is ever unpickled.
"""

import pickle
import select
import socket
from collections.abc import Callable
from typing import Any

CLOSED = (EOFError, OSError, pickle.UnpicklingError)  # the other end has gone, perhaps mid-message


class Pipe:
    """A read takes one message and no more, so that a poller still sees the next."""

    def __init__(self, read: Callable[[int], bytes], write: Callable[[bytes], object]) -> None:
        self._read, self._write = read, write

    def send(self, message: Any) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._write(len(data).to_bytes(8) + data)

    def receive(self) -> Any:
        return pickle.loads(self._read(int.from_bytes(self._read(8))))


class WorkerPipe(Pipe):
    """On a socket pair, not a ZeroMQ socket: a hop through it wakes one thread instead of three."""

    def __init__(self, end: socket.socket) -> None:
        super().__init__(lambda size: end.recv(size, socket.MSG_WAITALL), end.sendall)
        self._socket = end

    def ready_within(self, seconds: float) -> bool:
        return bool(select.select([self._socket], [], [], seconds)[0])

    def close(self) -> None:
        self._socket.close()

"""The link between the service and one of its own workers.

It is a socket pair, not a ZeroMQ socket: a hop through it wakes one thread instead of three. Only
the two processes hold it, so it may carry pickles; nothing from the network is ever unpickled.
"""

import pickle
import select
import socket
from typing import Any

CLOSED = (EOFError, OSError, pickle.UnpicklingError)  # the other end has gone, perhaps mid-message


class Pipe:
    """Ends take turns, so a read never buffers a message that a poller would then miss."""

    def __init__(self, end: socket.socket) -> None:
        self._socket, self._reader = end, end.makefile("rb", 2**16)

    def send(self, message: Any) -> None:
        self._socket.sendall(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def ready_within(self, seconds: float) -> bool:
        return bool(select.select([self._socket], [], [], seconds)[0])

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

"""Sends steps straight to the worker that holds the world, where the service is our own.

Through the port a step crosses two ZeroMQ threads and the service's process, twice. That costs
more than a small world's step does. So on Linux a private service's worker also listens on a Unix
socket for each world. It carries the same MessagePack messages, each after its length.
"""

import hashlib
import socket
import struct
import sys
import time
from collections.abc import Callable
from typing import Any

from robosim.arrays import Data
from robosim.client import codec
from robosim.client.connection import REPEAT_INTERVAL, Client, Pending, RemoteWorld, Unreachable

POSSIBLE = sys.platform == "linux"  # elsewhere, a socket's name is a file that a crash would leave
USE_THE_PORT = b""  # in place of a reply: the step was not taken
_LATE = struct.pack("ll", 0, round(REPEAT_INTERVAL * 1e6))  # seconds and microseconds


def name_of(token: str) -> bytes:
    """Return the name of a world's socket. Others can list names, so it does not show the token."""
    return b"\0robosim-" + hashlib.sha256(token.encode()).hexdigest().encode()


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(8) + message


def read_frame(end: socket.socket, while_late: Callable[[], None] = lambda: None) -> bytes:
    return _read(end, int.from_bytes(_read(end, 8, while_late)), while_late)


def _read(end: socket.socket, size: int, while_late: Callable[[], None]) -> bytes:
    data = b""
    while len(data) < size:  # a signal or the socket's own time limit may cut a read short
        try:
            part = end.recv(size - len(data), socket.MSG_WAITALL)
        except BlockingIOError:
            while_late()
            continue
        if not part:
            raise ConnectionResetError
        data += part
    return data


class ShortcutClient(Client):
    """Whatever a shortcut cannot carry goes through the port, which knows what went wrong."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._ends: dict[str, socket.socket] = {}  # by token
        self._under_way: dict[int, str] = {}  # the tokens of steps on shortcuts, by id

    def open(self, *arguments: Any, **options: Any) -> RemoteWorld:
        world = super().open(*arguments, **options)
        if POSSIBLE:
            end = self._ends[world.token] = socket.socket(socket.AF_UNIX)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _LATE)
            if end.connect_ex(name_of(world.token)):
                self._drop(world.token)
        return world

    def send(self, message: Data) -> Pending:
        op, token = message.get("op"), message.get("world", "")
        if op == "close":
            self._drop(token)
        if op != "step" or token not in self._ends or token in self._under_way.values():
            return super().send(message)
        pending = self._numbered(message)
        self._under_way[pending.id] = token
        try:
            self._ends[token].sendall(framed(pending.message))
        except ConnectionError:
            self._drop(token)
        return pending

    def close(self) -> None:
        super().close()
        for token in list(self._ends):
            self._drop(token)

    def _await(self, pending: Pending) -> Data:
        if token := self._under_way.get(pending.id):
            reply = self._reply_from(token)
            del self._under_way[pending.id]  # after an interruption the shortcut stays out of use
            if reply != USE_THE_PORT:
                return codec.unpack(reply)
            self._transmit(pending)
        return super()._await(pending)

    def _reply_from(self, token: str) -> bytes:
        if token not in self._ends:
            return USE_THE_PORT
        deadline = time.monotonic() + self.timeout

        def while_late() -> None:
            self._answering = False
            for callback in self.while_waiting:
                callback()
            if time.monotonic() > deadline:
                raise Unreachable(f"a world has not answered its step for {self.timeout:g} s")

        try:
            reply = read_frame(self._ends[token], while_late)
        except ConnectionError:
            self._drop(token)
            return USE_THE_PORT
        self._answering = True
        return reply

    def _drop(self, token: str) -> None:
        if token in self._ends:
            self._ends.pop(token).close()

"""Our own processes: how one is started, and how two of them talk.

A `Child` runs one function in a fresh interpreter, and ends when its parent does, however that
ends. It does not come from multiprocessing, whose children run the user's script again. Only the
service's workers start otherwise: they are forks, so that they share their libraries' memory.

Messages are pickles. Only the two processes hold their pipe, and nothing from the network is ever
unpickled.
"""

import _thread
import io
import os
import pickle
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self, TypeVar

from robosim.client import introduction
from robosim.errors import BadInput, Failure
from robosim.shell import prepare_output

CLOSED = (EOFError, OSError)  # what a WorkerPipe raises once the other end has gone
GRACE = 15.0  # seconds that a child has to save its work
# On Windows, Ctrl-C does not interrupt a wait for a lock, a queue or a process. So those are short.
WAKING_SECONDS = 0.2

# Ctrl-C then goes only to the parent, which ends its children in order.
if sys.platform == "win32":
    OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP: dict[str, Any] = {"process_group": 0}

T = TypeVar("T")


def _framed(data: bytes) -> bytes:
    return len(data).to_bytes(8) + data


def _unframed(read: Callable[[int], bytes]) -> bytes:
    """Read one message and no more. It is empty if the other end has gone, even half-way."""
    data = read(size := int.from_bytes(read(8)))
    return data if len(data) == size else b""


class WorkerPipe:
    """One end of a socket pair. A hop through it wakes one thread, where ZeroMQ wakes three."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        if sys.platform == "win32":  # where a pair is TCP, which would hold small messages back
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def send(self, message: object) -> None:
        self._socket.sendall(_framed(pickle.dumps(message, pickle.HIGHEST_PROTOCOL)))

    def receive(self) -> Any:
        return pickle.loads(_unframed(self._read))

    def ready_within(self, seconds: float) -> bool:
        return bool(select.select([self._socket], [], [], seconds)[0])

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytes:
        """Read this many bytes, or fewer if the other end goes. MSG_WAITALL may stop short."""
        pieces = []
        while size and (piece := self._socket.recv(min(size, 1 << 18))):
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)


@dataclass(frozen=True)
class Ended:
    """A link's last message: the other end has gone, or wants this one to stop."""


class Link:
    """One end of the line between a parent and its child. A thread collects what arrives."""

    def __init__(self, reader: Any, writer: Any, on_end: Callable[[], None] = lambda: None) -> None:
        """The files are unbuffered, so that a fork that closes its copies waits on no lock."""
        self._writer = io.BufferedWriter(writer)
        self._inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def listen() -> None:
            with io.BufferedReader(reader) as file, suppress(OSError):
                while data := _unframed(file.read):
                    self._inbox.put(data)
            self._inbox.put(b"")
            on_end()

        threading.Thread(target=listen, daemon=True).start()

    def send(self, message: object) -> None:
        self._write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        """Wait for the next message. Once the link has ended, that is always `Ended`."""
        data = None
        while data is None:
            with suppress(queue.Empty):
                data = self._inbox.get(timeout=WAKING_SECONDS)
        if data:
            return pickle.loads(data)
        self._inbox.put(b"")
        return Ended()

    def arrived(self) -> Iterator[Any]:
        """Yield the messages that are waiting."""
        for _ in range(self._inbox.qsize()):
            yield self.receive()

    def expect(self, kind: type[T]) -> T:
        """Wait for the next message, and raise a failure unless it is of this type."""
        if isinstance(message := self.receive(), kind):
            return message
        raise message if isinstance(message, Failure) else Failure("a process of ours has died")

    def _write(self, data: bytes) -> None:
        with suppress(OSError, ValueError):  # the other end has gone, and `receive` will say so
            self._writer.write(_framed(data))
            self._writer.flush()


class Child(Link):
    """A process that calls `target(link, *arguments)`, where the target is "module:function".

    If that fails, its last message is a `Failure`. It works in `folder`, and has `variables` laid
    over this process's environment.
    """

    def __init__(
        self, target: str, *arguments: Any, folder: Path | None = None, **variables: str
    ) -> None:
        self._parent = os.getpid()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as child; child.main()"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            # Our arrays are small, and idle linear-algebra threads would spin on others' cores.
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, **variables},
            **OWN_GROUP,
        )
        super().__init__(self.process.stdout, self.process.stdin)
        self.send((self._parent, target, arguments))

    def stop(self) -> None:
        """Interrupt the child, as Ctrl-C would."""
        self._write(b"")  # closing is not enough, since a fork may hold the pipe open too
        with suppress(OSError):
            self._writer.close()

    def close(self) -> None:
        """Stop the child, and wait for it to end. A fork of its parent leaves it alone."""
        if os.getpid() == self._parent:
            self.stop()
            try:
                self.process.wait(GRACE)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def main() -> None:
    """Be a child. The link takes over standard input and output, so nothing else can use them.

    On Windows, a Python that inherited the input would hang as it started, since we are reading it.
    """
    reader, writer = io.FileIO(os.dup(0)), io.FileIO(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a controller may print
    prepare_output()
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt() -> None:
        _thread.interrupt_main()
        time.sleep(GRACE)
        os._exit(1)

    with suppress(KeyboardInterrupt):
        link = Link(reader, writer, interrupt)
        try:
            # On Windows, a venv's launcher stands between us and the parent, so it gives its id.
            introduction.main_process, target, arguments = link.expect(tuple)
            resolve_name(target)(link, *arguments)
        except Failure as error:  # as a plain one, since a subclass may not survive pickling
            link.send((BadInput if isinstance(error, BadInput) else Failure)(str(error)))
        except Exception as error:
            if os.environ.get("ROBOSIM_TRACEBACK"):
                raise
            link.send(Failure(repr(error)))
        signal.signal(signal.SIGINT, signal.SIG_IGN)

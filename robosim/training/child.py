"""A function run in a process of its own, which ends when its parent does, however that ends."""

import _thread
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pkgutil import resolve_name
from typing import IO, Any, Self

from robosim.client import introduction
from robosim.client.pipe import CLOSED, Pipe
from robosim.errors import BadInput, Failure

GRACE = 15.0  # seconds that a child has to save its work
ENDED = ("ended",)


class Link:
    """One end of the line between parent and child. Messages are tuples that start with a word."""

    def __init__(
        self, reader: IO[bytes], writer: IO[bytes], on_end: Callable = lambda: None
    ) -> None:
        self._writer, self._pipe = writer, Pipe(reader.read, writer.write)
        self._inbox: queue.SimpleQueue[tuple] = queue.SimpleQueue()

        def listen() -> None:
            with reader, suppress(*CLOSED):
                while True:
                    self._inbox.put(self._pipe.receive())
            self._inbox.put(ENDED)
            on_end()

        threading.Thread(target=listen, daemon=True).start()

    def send(self, *message: Any) -> None:
        with suppress(OSError, ValueError):  # the other end has gone, and `receive` will say so
            self._pipe.send(message)
            self._writer.flush()

    def receive(self) -> tuple:
        message = self._inbox.get()
        if message == ENDED:
            self._inbox.put(ENDED)
        return message

    def arrived(self) -> Iterator[tuple]:
        """Yield the messages that are waiting."""
        for _ in range(self._inbox.qsize()):
            yield self.receive()


class Child(Link):
    """Calls `target(link, *arguments)`. If that fails, the last message is ("failed", error)."""

    def __init__(self, target: str, *arguments: Any) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Ctrl-C goes to the parent, which ends its children in order
        )
        assert self.process.stdin and self.process.stdout
        super().__init__(self.process.stdout, self.process.stdin)
        self.send(target, *arguments)

    def expect(self, word: str) -> tuple:
        """Wait for the child's next message, which must be this one, and return the rest of it."""
        said, *rest = self.receive()
        if said != word:
            raise rest[0] if said == "failed" else Failure("a helper process ended unexpectedly")
        return tuple(rest)

    def stop(self) -> None:
        """Interrupt the child, as Ctrl-C would."""
        with suppress(OSError):
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        try:
            self.process.wait(GRACE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def _run() -> None:
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a controller may print
    signal.signal(signal.SIGINT, signal.default_int_handler)
    introduction.main_process = os.getppid()

    def orphaned() -> None:
        _thread.interrupt_main()
        time.sleep(GRACE)
        os._exit(1)

    link = Link(reader, writer, orphaned)
    try:
        target, *arguments = link.receive()
        resolve_name(target)(link, *arguments)
    except Exception as error:
        if os.environ.get("ROBOSIM_TRACEBACK") and not isinstance(error, Failure):
            raise
        from robosim.training.catalogue import in_users_code

        words = str(error) if isinstance(error, Failure) else in_users_code(error) or repr(error)
        link.send("failed", (BadInput if isinstance(error, BadInput) else Failure)(words))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _run()
        signal.signal(signal.SIGINT, signal.SIG_IGN)

"""A service that belongs to this process, and ends when it does."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from robosim.errors import Failure

OPERATOR_KEY_VARIABLE = "ROBOSIM_OPERATOR_KEY"


def when_input_ends(stop: Callable[[], None]) -> None:
    """Call `stop` once the owner writes to standard input, or closes it.

    Children get the null device in its place: on Windows, a Python that inherits a pipe hangs as
    it starts if another process is blocked reading that pipe.
    """
    pipe = os.dup(0)
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        os.read(pipe, 1)
        stop()

    threading.Thread(target=wait, daemon=True).start()


class PrivateService:
    """Runs `robosim serve` on a free loopback port, in the background from the moment it is made.

    The service stops when its standard input closes, which happens however its owner ends.
    It offers the environments that Gymnasium itself registers.
    """

    def __init__(self, arguments: Sequence[str] = (), operator_key: str = "") -> None:
        command = ["serve", "--bind", "tcp://127.0.0.1:0", "--until-eof", "--gym=*", *arguments]
        self._owner = os.getpid()  # a forked child must not stop its parent's service
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "robosim", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, OPERATOR_KEY_VARIABLE: operator_key, "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C must reach the owner first, which saves its run
        )

    @cached_property
    def address(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if "tcp://" not in line:
            raise Failure("the service did not start")
        return line.split()[-1]

    def check(self) -> None:
        if self.process.poll() is not None:
            raise Failure(f"the service at {self.address} has died")

    def close(self) -> None:
        """Stop the service. Its workers hold its output open, so this waits for them too."""
        if self._owner == os.getpid() and self.process.stdout and not self.process.stdout.closed:
            try:
                self.process.communicate("\n", timeout=5)  # a fork may hold its input open too
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

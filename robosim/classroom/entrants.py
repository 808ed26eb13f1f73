"""A contest's entrants: what each has done, how they rank, and the processes that they run in.

Every entrant is a program. One that is written in Python is run by `robosim join`.
"""

import ctypes
import math
import os
import secrets
import signal
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import psutil

from robosim.client.processes import Child, Ended, Link
from robosim.errors import Failure
from robosim.text import one_line

WAITING, TRAINING, READY, TESTING = "waiting", "training", "ready", "testing"
OK, FAILED, TIMED_OUT = "ok", "failed", "timed out"


class Result(NamedTuple):
    """How one test episode went."""

    success: bool
    score: float
    length: int


@dataclass(eq=False)
class Entrant:
    """One entrant, with all that its referee has counted."""

    name: str  # a student's is empty until they have joined
    command: list[str] = field(default_factory=list)  # but for the address; a student has none
    python: bool = True  # it may train in worlds that it opens, as `robosim join` does
    bundled: bool = False  # its controller is an installed one, and may read a scene's model
    earlier_steps: int = 0  # for which a run was trained before the contest
    status: str = WAITING
    reason: str = ""  # why it failed or timed out
    steps: int = 0  # of training
    results: list[Result] = field(default_factory=list)
    late: int = 0  # steps of a race in which its last command was held
    first_episode: list[Any] = field(default_factory=list)  # each step's control, for the film
    output: str = ""  # the end of what it printed
    _changing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def over(self) -> bool:
        return self.status in (OK, FAILED, TIMED_OUT)

    def become(self, status: str, reason: str = "") -> None:
        """Move on, unless it is over already."""
        with self._changing:
            if not self.over:
                self.status, self.reason = status, reason

    def means(self) -> tuple[float, float]:
        """Return its rate of success and its mean return so far, by which it is ranked."""
        if not (results := list(self.results)) or self.status in (FAILED, TIMED_OUT):
            return -math.inf, -math.inf
        successes, scores, _ = zip(*results, strict=True)
        return statistics.fmean(successes), statistics.fmean(scores)


# An entrant's processes. A keeper starts them, reads what they print, and ends them all, even if
# the contest itself is killed.

MOST_OUTPUT, KEPT_OUTPUT = 10_000_000, 20_000  # bytes
MOST_PROCESSES, COUNTING_SECONDS = 16, 2.0
MARK = "_ROBOSIM_ENTRANT"  # a variable that all of an entrant's processes inherit
PYTHON_SETTINGS = {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
PR_SET_CHILD_SUBREAPER = 36


class Keeper(Child):
    """The process that runs an entrant's command. Its first message is why the entrant stopped."""

    def __init__(self, entrant: Entrant, address: str) -> None:
        self._entrant, self._mark = entrant, secrets.token_hex(8)
        self.stopped = False
        super().__init__(f"{__name__}:keep", [*entrant.command, address], self._mark)

    def check(self) -> None:
        """Note whether the entrant's program has stopped."""
        for message in self.arrived():
            self._take(message)

    def close(self) -> None:
        """End all the entrant's processes."""
        self.send(None)
        super().close()
        _end_all(self._mark)  # should the keeper itself have been killed
        while not isinstance(message := self.receive(), Ended):
            self._take(message)

    def _take(self, message: object) -> None:
        self.stopped = True
        if isinstance(message, bytes):
            self._entrant.output = message.decode(errors="replace")
        else:
            reason = "it was killed" if isinstance(message, Ended) else str(message)
            self._entrant.become(FAILED, reason)


def keep(link: Link, command: list[str], mark: str) -> None:
    """Be a `Keeper`, until the parent speaks or goes."""
    signal.signal(signal.SIGINT, lambda *_: None)  # nothing may cut the tidying short
    if sys.platform == "linux":  # where even a daemon with no variables stays our descendant
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        program = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, MARK: mark, **PYTHON_SETTINGS},
        )
    except OSError as error:
        raise Failure(f"{command[0]} cannot be started: {error.strerror}") from None
    output = bytearray()

    def read() -> None:
        total = 0
        while total <= MOST_OUTPUT and program.stdout and (data := program.stdout.read(1 << 16)):
            total += len(data)
            output[:] = (output + data)[-KEPT_OUTPUT:]
        if total > MOST_OUTPUT:
            link.send(f"it printed more than {MOST_OUTPUT // 10**6} MB")

    def wait() -> None:
        status = program.wait()
        reader.join(2)  # a process that it forked may hold the pipe open
        last = output.decode(errors="replace").strip().rpartition("\n")[2]
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        said = one_line(last.removeprefix("robosim: "), 300)
        link.send(f"it {ending} before its test was over" + (f": {said}" if said else ""))

    def count() -> None:
        while len(psutil.Process().children(recursive=True)) <= MOST_PROCESSES:
            time.sleep(COUNTING_SECONDS)
        link.send(f"it started more than {MOST_PROCESSES} processes")

    (reader := threading.Thread(target=read, daemon=True)).start()
    threading.Thread(target=wait, daemon=True).start()
    threading.Thread(target=count, daemon=True).start()
    link.receive()
    _end_all(mark, psutil.Process())
    reader.join(0.5)
    link.send(bytes(output))


def _end_all(mark: str, keeper: psutil.Process | None = None) -> None:
    """Kill a keeper's descendants, and those that have its mark. Some may be forking meanwhile."""
    while True:
        found = set(keeper.children(recursive=True) if keeper else ())
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(MARK) == mark:
                    found.add(process)
        killed = []
        for process in found:
            with suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    process.kill()
                    killed.append(process)
        psutil.wait_procs(found, timeout=0.1)
        if not killed:
            return

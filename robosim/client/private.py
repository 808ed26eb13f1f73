"""A service that belongs to this process, and ends when it does."""

import atexit
import os
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from robosim.errors import BadInput, Failure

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
        command = ["serve", "--bind", "tcp://127.0.0.1:0", "--until-eof", "--gym=*"]
        self._reading, self._first_line = threading.Lock(), ""
        self._owner = os.getpid()  # a forked child must not stop its parent's service
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "robosim", *command, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, OPERATOR_KEY_VARIABLE: operator_key, "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C must reach the owner first, which saves its run
        )

    @property
    def address(self) -> str:
        assert self.process.stdout
        with self._reading:
            line = self._first_line = self._first_line or self.process.stdout.readline()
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


class _Shared:
    """One private service for all of a process's calls and threads, until the process ends.

    A service keeps the environment that it started in. When that changes, as when a user names a
    module to import, another takes over, and the old one ends with its last user.
    """

    def __init__(self) -> None:
        self._forget()
        atexit.register(self._close_unused)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock, self._users = threading.RLock(), Counter[PrivateService]()
        self._current: tuple[PrivateService, object] | None = None

    @contextmanager
    def __call__(self) -> Iterator[PrivateService]:
        names = sorted(it for it in os.environ if it.startswith(("ROBOSIM_", "PYTHONPATH")))
        setting = [(name, os.environ[name]) for name in names]
        if any(":" in value for name, value in setting if name != "PYTHONPATH"):
            setting.append(("", str(Path.cwd())))  # where a MODULE:NAME is looked for
        with self._lock:
            service, started_in = self._current or (None, None)
            if not service or started_in != setting or service.process.poll() is not None:
                self._current = (service := PrivateService()), setting
            self._users[service] += 1
        try:
            yield service
        finally:
            with self._lock:
                self._users[service] -= 1
                self._close_unused(keep=self._current and self._current[0])

    def _close_unused(self, keep: PrivateService | None = None) -> None:
        for service in [it for it, users in self._users.items() if not users and it is not keep]:
            del self._users[service]
            service.close()


shared_service = _Shared()


# JOINED: Reaches a service: the one at an address, or else this process's private one.

if TYPE_CHECKING:
    from robosim.client.connection import Client


class Access:
    """Make this early: a private service then starts up while the caller loads its own parts."""

    def __init__(self, address: str | None = None, keys: str | Path | None = None) -> None:
        if keys and not address:
            raise BadInput("--keys is for a service elsewhere; add --connect ADDRESS")
        self._stack, self._keys = ExitStack(), keys
        self._service = address or self._stack.enter_context(shared_service())

    @cached_property
    def client(self) -> "Client":
        from robosim.client.connection import Client

        if isinstance(self._service, str):
            client = self._stack.enter_context(Client(self._service, keys=self._keys))
            client.attendance.reports = True
            return client
        # A private service's death is seen at once, so the deadline can allow for heavy worlds.
        client = self._stack.enter_context(Client(self._service.address, timeout=60))
        client.while_waiting.append(self._service.check)
        return client

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

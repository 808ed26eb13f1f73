"""Services that belong to this process, and end when it does."""

import atexit
import os
import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from robosim.client.processes import Child
from robosim.errors import BadInput, Failure

if TYPE_CHECKING:
    from robosim.client.connection import Client


@dataclass(frozen=True)
class ServiceOptions:
    """The flags of `robosim serve`, with their defaults."""

    bind: str = "tcp://127.0.0.1:5555"
    scenes: Path | None = None
    gym: tuple[str, ...] = ()
    keys: Path | None = None
    workers: int = 100
    max_worlds: int = 256
    max_memory: int = 4096
    patience: int = 120
    grace: int = 60
    operator_key: str = field(default_factory=lambda: secrets.token_hex(16))  # to list the worlds
    device: str | None = None  # the port of a real rig, which only that key can reach


class ServiceProcess(Child):
    """A service in a child process. It starts up in the background, from the moment it is made."""

    def __init__(self, options: ServiceOptions, **variables: Any) -> None:
        super().__init__("robosim.service.main:serve", options, **variables)
        self.options = options
        self._reading, self._address = threading.Lock(), ""

    @property
    def address(self) -> str:
        """Where it listens. This waits until it does."""
        with self._reading:
            self._address = self._address or self.expect(str)
        return self._address

    def check(self) -> None:
        if self.process.poll() is not None:
            raise Failure(f"the service at {self.address} has died")


class PrivateService(ServiceProcess):
    """A service on a free loopback port, which offers all that Gymnasium itself registers."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            ServiceOptions("tcp://127.0.0.1:0", gym=("*",), **options), ROBOSIM_PRIVATE="1"
        )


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
        names = sorted(name for name in os.environ if name.startswith(("ROBOSIM_", "PYTHONPATH")))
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
        for service, users in list(self._users.items()):
            if not users and service is not keep:
                del self._users[service]
                service.close()


shared_service = _Shared()


class Device(NamedTuple):
    """The port that a person has named, and the key without which its service does not open it."""

    port: str
    key: str


class Access:
    """The way to a service: the one at an address, or else this process's private one.

    Make this early. A private service then starts up while the caller loads its own parts.
    A `device` that is given by its port gets a service of its own, which ends with this access.
    """

    def __init__(
        self,
        address: str | None = None,
        keys: str | Path | None = None,
        device: str | Device | None = None,
    ) -> None:
        if keys and not address:
            raise BadInput("--keys is for a service elsewhere; add --connect ADDRESS")
        self._stack, self._keys = ExitStack(), keys
        self._service: str | PrivateService
        if isinstance(device, str):
            if address:
                raise BadInput("--device is a port of this computer; leave --connect out")
            self._service = self._stack.enter_context(PrivateService(device=device))
            device = Device(device, self._service.options.operator_key)
        else:
            self._service = address or self._stack.enter_context(shared_service())
        self.device = device

    @property
    def address(self) -> str:
        return self._service if isinstance(self._service, str) else self._service.address

    @cached_property
    def client(self) -> "Client":
        from robosim.client.connection import Client

        if isinstance(self._service, str):
            client = self._stack.enter_context(Client(self._service, keys=self._keys))
            client.attendance.reports = True
        else:
            # A private service's death is seen at once, so the deadline can allow for heavy worlds.
            client = self._stack.enter_context(Client(self._service.address, timeout=60))
            client.while_waiting.append(self._service.check)
        client.device = self.device
        return client

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

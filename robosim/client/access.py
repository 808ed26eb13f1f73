"""Reaches a service: the one at an address, or else this process's private one."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from robosim.client.private import shared_service
from robosim.errors import BadInput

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

"""The service's record of each open world."""

import time
from collections import deque
from collections.abc import Container
from dataclasses import dataclass, field

from robosim.client.protocol import DIRECT_SECONDS, Header, Open, Refusal, RequestId
from robosim.errors import BadInput
from robosim.service.admission import Order
from robosim.service.pool import Worker
from robosim.world.scene import Scene

REMEMBERED_LOSSES = 1000


def worker_lost() -> Refusal:
    return Refusal("worker_lost", "the worker that held this world died; open a new one")


@dataclass(slots=True)
class Lease:
    token: str
    worker: Worker
    order: Order
    connection: bytes  # the one that used it last
    fingerprint: bytes | None  # of an `open` that may be repeated
    used: float = field(default_factory=time.monotonic)
    busy: bool = True  # the client has a request under way
    started: bool = False  # it has been reset
    located: bool = False  # its client may be stepping it without the service
    direct: bool = False  # its worker was last told to allow that
    opened: bytes = b""  # the reply to `open`
    answered: bytes = b""  # the connection to which its latest reply was sent
    last_id: RequestId = None
    last_reply: bytes = b""

    @property
    def scene(self) -> Scene:
        return self.order.scene

    @property
    def request(self) -> Open:
        return self.order.request

    def expired(self, connections: Container[bytes], grace: float) -> bool:
        """A stated lease counts idle time. Otherwise only time without a connection counts."""
        now = time.monotonic()
        if self.busy or (self.request.lease is None and self.connection in connections):
            self.used = now
        unseen = DIRECT_SECONDS if self.located else 0.0
        return now > self.used + unseen + (self.request.lease or grace)


class Leases(dict[str, Lease]):
    """By token. Tokens cannot be guessed, which keeps clients out of each other's worlds."""

    def __init__(self) -> None:
        self.lost: deque[str] = deque(maxlen=REMEMBERED_LOSSES)  # worlds whose worker died

    def partner(self, connection: bytes, order: Order) -> Worker | None:
        """Return the worker of a client's other brisk world, if that is all it holds.

        Two such worlds keep one core busy between them, and leave another for their messages.
        """
        if order.brisk:
            for lease in self.values():
                if (
                    lease.connection == connection
                    and len(lease.worker.worlds) == 1
                    and lease.order.brisk
                ):
                    return lease.worker
        return None

    def named_in(self, header: Header) -> Lease:
        if header.world is None:
            raise BadInput(f"'{header.op}' needs 'world', the token that 'open' gave")
        if header.world in self:
            return self[header.world]
        if header.world in self.lost:
            raise worker_lost()
        raise Refusal("unknown_world", "no such world is open: it was closed, or its lease ran out")

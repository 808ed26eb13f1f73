"""The service's record of each open world."""

import time
from dataclasses import dataclass, field

from robosim.scene.schema import Scene
from robosim.service.pool import Worker
from robosim.service.protocol import Open, RequestId

GRACE = 60.0  # seconds that a world outlives its client's connection


@dataclass
class Lease:
    token: str
    worker: Worker
    scene: Scene
    request: Open
    connection: int | None
    used: float = field(default_factory=time.monotonic)
    busy: bool = False  # the client has a request under way
    opened: bytes = b""  # the reply to `open`
    last_id: RequestId = None
    last_reply: bytes = b""

    def expired(self, connections: set[int]) -> bool:
        """A stated lease counts idle time. Otherwise only time without a connection counts."""
        now = time.monotonic()
        if self.busy or (self.request.lease is None and self.connection in connections):
            self.used = now
        return now > self.used + (self.request.lease or GRACE)

"""Where a viewer and the controllers that it watches leave things for each other.

Only the operator's key, which is never sent to a client, lets a request see other people's worlds.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Name
from robosim.service.leases import Lease
from robosim.service.protocol import Refusal, Request, WorldRequest


class Publish(WorldRequest, frozen=True):
    """From a controller: what it knows. The reply has parameters that a viewer has changed."""

    insight: dict[str, Any] = {}  # noqa: RUF012


class Worlds(Request, frozen=True):
    key: Name


class Direct(WorldRequest, frozen=True):
    """From the operator: set a world's pace, and collect its controller's latest insight."""

    key: Name
    interval: Annotated[float, Meta(ge=0, le=10)] = 0.0  # the least time between two steps
    paused: bool = False
    steps: Annotated[int, Meta(ge=0, le=1000)] = 0  # to let through while paused
    parameters: dict[Name, float] = {}  # noqa: RUF012


@dataclass
class Stall:
    """One watched world."""

    interval: float = 0.0
    paused: bool = False
    steps: int = 0
    next_step: float = 0.0
    waiting: Callable[[], None] | None = None  # starts the step that is being held
    insight: Data | None = None
    parameters: dict[str, float] = field(default_factory=dict)


class Gallery:
    OPS = ("publish", "worlds", "direct")
    REQUESTS = Publish | Worlds | Direct

    def __init__(self, key: str | None, leases: dict[str, Lease]) -> None:
        self._key, self._leases = key, leases
        self.stalls: dict[str, Stall] = {}

    def require_operator(self, key: str) -> None:
        if not self._key or not secrets.compare_digest(key.encode(), self._key.encode()):
            raise Refusal("forbidden", "only the service's own viewer may ask this")

    def answer(self, request: Publish | Worlds | Direct) -> Data:
        if isinstance(request, Publish):
            stall = self.stalls.get(request.world, Stall())
            stall.insight, changes, stall.parameters = request.insight, stall.parameters, {}
            return {"parameters": changes}
        self.require_operator(request.key)
        if isinstance(request, Worlds):
            return {"worlds": [_summary(lease) for lease in self._leases.values() if lease.opened]}
        stall = self.stalls.setdefault(request.world, Stall())
        stall.interval, stall.paused = request.interval, request.paused
        stall.steps = stall.steps + request.steps if request.paused else 0
        stall.parameters |= request.parameters
        insight, stall.insight = stall.insight, None
        return {"insight": insight}

    def release(self) -> float | None:
        """Start the held steps that are due. Return the seconds until the next is."""
        now, waits = time.monotonic(), []
        for stall in self.stalls.values():
            if not stall.waiting or (stall.paused and not stall.steps):
                continue
            if not stall.paused and now < min(stall.next_step, now + stall.interval):
                waits.append(stall.next_step - now)
                continue
            stall.steps -= stall.paused
            stall.next_step = max(stall.next_step, now - stall.interval) + stall.interval
            start, stall.waiting = stall.waiting, None
            start()
        return min(waits, default=None)


def _summary(lease: Lease) -> Data:
    request = lease.request
    return {
        "world": lease.token,
        "scene": lease.scene.name,
        "kind": lease.scene.kind,
        "copies": request.copies,
        "train": request.train,
    }

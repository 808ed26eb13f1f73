"""Where a viewer and the controller that it watches leave things for each other.

A world's token is all that it takes to watch it. Only the operator's key, which is never sent to
a client, lists the tokens of other people's worlds.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta, structs
from msgspec.msgpack import Ext

from robosim.arrays import Data
from robosim.checking import Count, Name, Record, Share
from robosim.client.protocol import Refusal, Request, WorldRequest
from robosim.service.leases import Lease
from robosim.world.schemas import data_of

LAPSE = 10.0  # seconds after which a silent viewer no longer holds its world
MOST_NOTES = 1000
MOST_CHANGES = 32
TABLE = ("q", "visited", "axes", "choices")

Names = Annotated[tuple[Name, ...], Meta(max_length=1000)]


class Insight(Record, frozen=True):
    """What a controller knows. Every part is optional."""

    q: list[list[float | None]] | Ext | None = None  # a row of action values for each state
    visited: list[bool] | Ext | None = None
    # For a table that is not over the scene's states and actions: each axis's name with the words
    # for its bins, and the names of the columns.
    axes: Annotated[tuple[tuple[Name, Names], ...], Meta(max_length=24)] = ()
    choices: Names = ()
    parameters: Annotated[dict[Name, Any], Meta(max_length=100)] = {}
    epsilon: Share | None = None  # the chance of exploring now, wherever its schedule has got to
    error: float | None = None  # the mean size of the TD errors since the last message
    steps: Count | None = None
    phase: Name = ""
    # What the first copy had in mind after some steps, each named by its reply's `watched`.
    notes: Annotated[list[tuple[Count, dict[Name, Any]]], Meta(max_length=MOST_NOTES)] = []


class Publish(WorldRequest, frozen=True):
    """From a controller. The reply has what a viewer has changed."""

    insight: Insight = Insight()


class Worlds(Request, frozen=True):
    key: Name


class Direct(WorldRequest, frozen=True):
    """From a viewer: set a world's pace, and collect its controller's latest insight."""

    until: Count | None = None  # hold the world once this many steps have been released
    parameters: Annotated[dict[Name, float], Meta(max_length=MOST_CHANGES)] = {}
    edits: Annotated[list[Name], Meta(max_length=MOST_CHANGES)] = []
    scene: bool = False  # also send the world's scene


@dataclass
class WatchedWorld:
    """One watched world."""

    until: int | None = None
    released: int = 0
    directed: float = 0.0
    waiting: Callable[[], None] | None = None  # starts the step that is being held
    insight: Insight | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    edits: list[str] = field(default_factory=list)

    @property
    def paced(self) -> bool:
        return self.until is not None and time.monotonic() < self.directed + LAPSE

    def publish(self, insight: Insight) -> Data:
        if old := self.insight:
            table = {key: getattr(old, key) for key in TABLE if insight.q is None}
            notes = (old.notes + insight.notes)[-MOST_NOTES:]
            insight = structs.replace(insight, notes=notes, **table)
        reply = {"parameters": self.parameters, "edits": self.edits, "paced": self.paced}
        self.insight, self.parameters, self.edits = insight, {}, []
        return reply

    def direct(self, request: Direct) -> Data:
        self.until, self.directed = request.until, time.monotonic()
        changes = self.parameters | request.parameters
        self.parameters = dict(list(changes.items())[-MOST_CHANGES:])
        self.edits = (self.edits + request.edits)[-MOST_CHANGES:]
        insight, self.insight = self.insight, None
        return {"insight": insight, "released": self.released}


class Viewers:
    OPS = ("publish", "worlds", "direct")
    REQUESTS = Publish | Worlds | Direct

    def __init__(self, key: str | None, leases: dict[str, Lease]) -> None:
        self._key, self._leases = key, leases
        self.watched: dict[str, WatchedWorld] = {}

    def answer(self, request: Publish | Worlds | Direct) -> Data:
        if isinstance(request, Publish):
            return self.watched.get(request.world, WatchedWorld()).publish(request.insight)
        if isinstance(request, Direct):
            reply = self.watched.setdefault(request.world, WatchedWorld()).direct(request)
            if request.scene:
                reply["scene"] = data_of(self._leases[request.world].scene)
            return reply
        if not self._key or not secrets.compare_digest(request.key.encode(), self._key.encode()):
            raise Refusal("forbidden", "only the service's own viewer may list its worlds")
        return {"worlds": [_summary(lease) for lease in self._leases.values() if lease.opened]}

    def release(self) -> None:
        """Start the held steps that their viewers allow."""
        for watched in self.watched.values():
            if watched.waiting and not (watched.paced and watched.released >= (watched.until or 0)):
                start, watched.waiting = watched.waiting, None
                watched.released += 1
                start()


def _summary(lease: Lease) -> Data:
    return {
        "world": lease.token,
        "scene": lease.scene.name,
        "copies": lease.request.copies,
        "train": lease.request.train,
    }

"""One watched world: where its viewer and its controller leave things for each other."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta, structs
from msgspec.msgpack import Ext

from robosim.arrays import Data
from robosim.checking import Count, Name, Record, Share
from robosim.client.protocol import LONGEST_HOLD, WorldRequest
from robosim.service.students import Student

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


class Direct(WorldRequest, frozen=True):
    """From a viewer: set a world's pace, and collect its controller's latest insight."""

    until: Count | None = None  # hold the world once this many steps have been released
    parameters: Annotated[dict[Name, float], Meta(max_length=MOST_CHANGES)] = {}
    edits: Annotated[list[Name], Meta(max_length=MOST_CHANGES)] = []
    scene: bool = False  # also send the world's scene


@dataclass
class WatchedWorld:
    """A world whose steps are paced, paused or counted."""

    waits: bool = False  # its client will wait for a held step, however long
    student: Student | None = None
    viewer: bytes | None = None  # the connection that directed it last
    until: int | None = None
    released: int = 0
    directed: float = 0.0
    waiting: Callable[[], None] | None = None  # starts the step that is being held
    counted: float = 0.0  # when its last step was
    held_since: float | None = None
    excused: bool = False  # it may take one step, though its student is paused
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

    def overdue(self) -> bool:
        """A client that cannot be told to wait must be answered before its deadline."""
        self.held_since = self.held_since or time.monotonic()
        return not self.waits and time.monotonic() > self.held_since + LONGEST_HOLD

"""Answers viewers and those that they watch, and decides which held steps may go.

A world's token is all that it takes to watch it. Only the operator's key, which is never sent to
a client, lists the tokens of other people's worlds, or pauses a student.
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
from robosim.client import codec
from robosim.client.protocol import LONGEST_HOLD, Header, Refusal, Request, WorldRequest
from robosim.service.leases import Lease, Leases
from robosim.service.port import ServicePort
from robosim.service.students import Introduce, Report, Student, Students, decode_reply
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


class Direct(WorldRequest, frozen=True):
    """From a viewer: set a world's pace, and collect its controller's latest insight."""

    until: Count | None = None  # hold the world once this many steps have been released
    parameters: Annotated[dict[Name, float], Meta(max_length=MOST_CHANGES)] = {}
    edits: Annotated[list[Name], Meta(max_length=MOST_CHANGES)] = []
    scene: bool = False  # also send the world's scene


@dataclass
class WatchedWorld:
    """A world whose steps are paced, paused or counted.

    Its viewer and its controller also leave things for each other here.
    """

    waits: bool = False  # its client will wait for a held step, however long
    one_body: bool = False  # so a pause must never end by itself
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
        return self.until is not None and (
            self.one_body or time.monotonic() < self.directed + LAPSE
        )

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


IDLE = 3.0  # seconds without a step, after which a world is no longer in use


class Worlds(Request, frozen=True):
    """From the service's own viewer: list the worlds and their students, and pause some."""

    key: Name
    paused: list[Count] = []  # students, by number
    by: Name = ""  # who they are told has paused them


class Viewers:
    """The service's record of what is being watched, and of who has been paused."""

    OPS = ("introduce", "report", "publish", "worlds", "direct")
    REQUESTS = Introduce | Report | Publish | Worlds | Direct

    def __init__(self, key: str | None, leases: Leases, port: ServicePort) -> None:
        self._key, self._leases, self.students = key, leases, Students(port, leases)
        self._operator: bytes | None = None  # the connection of the service's own viewer
        self._paused: set[Student] = set()
        self._paused_by, self._listed = "", 0.0
        self.watched: dict[str, WatchedWorld] = {}

    def answer(self, message: bytes, connection: bytes) -> Data:
        match request := codec.decode(message, self.REQUESTS):
            case Introduce():
                self.students.introduce(connection, request)
                paused = self._holds(self.students.using(connection))
                return {"lobby": self._operator is not None, "paused": paused}
            case Report():
                if self._operator is not None:
                    self.students.report(connection, request)
                return {}
            case Worlds():
                return self._list(request, connection)
        lease = self._leases.named_in(Header(world=request.world))
        if isinstance(request, Publish):
            return self.watched.get(request.world, WatchedWorld()).publish(request.insight)
        return self._direct(lease, request, connection)

    def opened(self, lease: Lease) -> None:
        """The steps of a student who reports, and is not paused, need no attention at all."""
        if self._operator not in (None, lease.connection):
            student = self.students.enrol(lease)
            if student in self._paused or not student.tally.reporter:
                self._watch(lease).student = student

    def must_see_steps(self, token: str) -> bool:
        """Say whether a world's steps must pass the service, to be held or counted."""
        if not (watched := self.watched.get(token)):
            return False
        counted = watched.student is not None and not watched.student.tally.reporter
        return watched.paced or counted or self._holds(watched.student)

    def release(self) -> None:
        """Start the held steps that their viewers allow."""
        for watched in self.watched.values():
            if watched.waiting and (self._may_step(watched) or watched.overdue()):
                start, watched.waiting = watched.waiting, None
                watched.released, watched.excused = watched.released + 1, False
                watched.held_since = None
                start()

    def still_held(self, watched: WatchedWorld) -> Refusal:
        """Return the answer to a request that finds its world's step being held."""
        if self._holds(watched.student):
            return Refusal("paused", f"{self._paused_by} has paused you", by=self._paused_by)
        return Refusal("paused", "a viewer is holding this world's step")

    def stepped(self, token: str, reply: bytes) -> bytes:
        """Count a step's reply. If it was let through a pause, it says whose pause that is."""
        if not ((watched := self.watched.get(token)) and (student := watched.student)):
            return reply
        if not student.tally.reporter:
            student.tally.count(reply, student.worlds[token])
            watched.counted = time.monotonic()
        if watched.waits or not self._holds(student):
            return reply
        told = decode_reply(reply) | {"paused_by": self._paused_by}
        return codec.encode(told, codec.is_packed(reply))

    def _holds(self, student: Student | None) -> bool:
        return student in self._paused and time.monotonic() < self._listed + LAPSE

    def _may_step(self, watched: WatchedWorld) -> bool:
        paced, paused = watched.paced, self._holds(watched.student)
        if paused and not (watched.excused or (paced and watched.viewer == self._operator)):
            return False
        return not paced or watched.released < (watched.until or 0)

    def _watch(self, lease: Lease) -> WatchedWorld:
        watched = self.watched.setdefault(lease.token, WatchedWorld())
        watched.waits |= self.students.introduction(lease.connection).waits
        watched.one_body = lease.order.one_body
        return watched

    def _direct(self, lease: Lease, request: Direct, connection: bytes) -> Data:
        watched = self._watch(lease)
        further = (request.until or 0) > max(watched.until or 0, watched.released)
        if further and connection == self._operator and self._holds(watched.student):
            # A controller's worlds take turns, so one cannot take a step unless the others do.
            for other in self.watched.values():
                other.excused |= other.student is watched.student
        watched.viewer, reply = connection, watched.direct(request)
        return reply | {"scene": data_of(lease.scene)} if request.scene else reply

    def _list(self, request: Worlds, connection: bytes) -> Data:
        if not self._key or not secrets.compare_digest(request.key.encode(), self._key.encode()):
            raise Refusal("forbidden", "only the service's own viewer may list its worlds")
        first, self._operator = self._operator is None, connection
        if first:
            for lease in [lease for lease in self._leases.values() if lease.opened]:
                self.opened(lease)
        students, worlds = self.students, []
        self._paused = {student for student in students.listed if student.number in request.paused}
        self._paused_by, self._listed = request.by or "the service's operator", time.monotonic()
        for student in students.listed:
            for lease in students.leases_of(student):
                if student in self._paused:
                    self._watch(lease).student = student
                    lease.used = self._listed  # its idleness is our doing
                worlds.append({"student": student.number, **self._summary(lease)})
        return {
            "worlds": worlds,
            "students": [students.summary(student) for student in students.listed],
        }

    def _summary(self, lease: Lease) -> Data:
        watched, now = self.watched.get(lease.token, WatchedWorld()), time.monotonic()
        return {
            "world": lease.token,
            "started": lease.started,
            "active": bool(watched.waiting) or now < watched.counted + IDLE,
            "waits": watched.waits,
            "own_page": watched.viewer != self._operator and now < watched.directed + LAPSE,
        }

"""Whose each world is, for the lobby of `robosim serve --watch`.

A student is known by their key, or else by the name and process that they give, or else by their
connection. A name alone is not enough, since two students may share one.
"""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Count, Name, Share
from robosim.client import codec
from robosim.client.protocol import GUEST, MOST_REPORTED, Request
from robosim.service.leases import Lease
from robosim.service.port import ServicePort
from robosim.text import one_line

Return = Annotated[float, Meta(ge=-1e300, le=1e300)]
Episode = tuple[Return, Count, bool | Literal[0, 1] | None]  # practice has no success

_numbers = itertools.count(1)


class Report(Request, frozen=True):
    """A run's progress, from the controller, which alone knows which episodes are training's."""

    stage: Literal["training", "testing", "finished"] = "training"
    controller: Name = ""
    steps: Count = 0
    episodes: Count = 0
    seconds: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    share: Share | None = None  # of its budget
    latest: Annotated[list[Episode], Meta(max_length=MOST_REPORTED)] = []  # since the last report
    tested: Share | None = None  # the success of its latest test


@dataclass
class StudentTally:
    """How one student's run is going: as they report it, or else as their steps' replies show."""

    reporter: bytes | None = None  # the connection that reports; with none, replies are counted
    number: int = field(default_factory=lambda: next(_numbers))
    stage: str = "running"
    controller: str = ""
    steps: int = 0
    episodes: int = 0
    seconds: float | None = None
    share: float | None = None
    tested: float | None = None
    latest: deque[Episode] = field(default_factory=lambda: deque(maxlen=MOST_REPORTED))

    def take(self, report: Report) -> None:
        self.stage, self.steps, self.episodes = report.stage, report.steps, report.episodes
        self.seconds, self.share, self.tested = report.seconds, report.share, report.tested
        self.controller = report.controller or self.controller
        self.latest.extend(report.latest)

    def count(self, reply: bytes, successes: list[bool]) -> None:
        """`successes` has a flag for each outcome."""
        step = _DECODERS[codec.is_packed(reply)].decode(reply)
        outcomes = np.asarray(step.outcome)
        self.steps += len(outcomes)
        for copy in outcomes.nonzero()[0].tolist():
            self.episodes += 1
            score, length = float(step.score[copy] or 0.0), int(step.length[copy])
            self.latest.append((score, length, successes[outcomes[copy]]))

    def collect(self) -> Data:
        """Return the figures, with the episodes that have ended since they were last collected."""
        figures = {**vars(self), "latest": list(self.latest)}
        del figures["reporter"]
        self.latest.clear()
        return figures


def decode_reply(reply: bytes) -> Data:
    return codec.unpack(reply) if codec.is_packed(reply) else msgspec.json.decode(reply)


class _Stepped(msgspec.Struct):
    """As much of a step's reply as it takes to count it. A step that was not taken has none."""

    outcome: Any = ()
    score: Any = ()
    length: Any = ()


_DECODERS = (
    msgspec.json.Decoder(_Stepped),
    msgspec.msgpack.Decoder(_Stepped, ext_hook=codec.unpack_array),
)


KEY = "key"
MOST_ABSENT = 100  # students who have left, and are still listed


class Introduce(Request, frozen=True):
    """Who a client is. It holds for the worlds that the client opens afterwards."""

    name: Name = ""
    process: Name = ""  # tells apart those who may share a name
    controller: Name = ""
    waits: bool = False  # for a held step, as long as its repeats are answered with `paused`
    reports: bool = False  # its runs, so another world of the same scene only tests or shows one


class Identity(NamedTuple):
    name: str
    told_apart_by: str | bytes = ""


@dataclass(eq=False)
class Student:
    """One row of the lobby."""

    number: int
    name: str
    identity: Identity
    connections: set[bytes] = field(default_factory=set)
    worlds: dict[str, list[bool]] = field(default_factory=dict)  # with their outcomes' successes
    tally: StudentTally = field(default_factory=StudentTally)
    scene: str = ""
    scored: bool = False  # some ending of the scene counts as success


class Students:
    """All who are listed in the lobby, and how each connection has introduced itself."""

    def __init__(self, port: ServicePort, leases: dict[str, Lease]) -> None:
        self._port, self._leases = port, leases
        self._introductions: dict[bytes, Introduce] = {}  # by connection
        self._numbers = itertools.count(1)
        self.listed: list[Student] = []

    def introduce(self, connection: bytes, request: Introduce) -> None:
        known = self._introductions.items()
        self._introductions = {key: said for key, said in known if key in self._port.connections}
        self._introductions[connection] = request

    def introduction(self, connection: bytes) -> Introduce:
        return self._introductions.get(connection) or Introduce()

    def enrol(self, lease: Lease) -> Student:
        """Give a new world to its student. Unless it is part of their run, it starts another."""
        student, spec = self._student_at(lease.connection), _spec_of(lease)
        reporter, said = student.tally.reporter, self.introduction(lease.connection)
        same_run = said.reports if reporter else self._present(student)
        goes_on = same_run and student.scene == lease.scene.name
        if not (goes_on or reporter in self._port.connections):
            student.tally = StudentTally(controller=said.controller)
        if student.tally.reporter in (None, lease.connection):
            student.scene, student.scored = lease.scene.name, bool(spec["successes"])
        student.connections.add(lease.connection)
        student.worlds[lease.token] = [outcome in spec["successes"] for outcome in spec["outcomes"]]
        return student

    def report(self, connection: bytes, report: Report) -> None:
        """Of two runs that one student has going at once, the first is listed until it ends."""
        student = self._student_at(connection)
        student.connections.add(connection)
        tally = student.tally
        if (
            tally.reporter not in self._port.connections
            or tally.stage == "finished" != report.stage
        ):
            student.tally = StudentTally(
                connection, controller=self.introduction(connection).controller
            )
            for lease in [
                lease for lease in self.leases_of(student) if lease.connection == connection
            ]:
                self.enrol(lease)
        if student.tally.reporter == connection:
            student.tally.take(report)

    def using(self, connection: bytes) -> Student | None:
        """A broken link comes back as another connection, which is known by its worlds."""
        for student in self.listed:
            if connection in student.connections | {
                lease.connection for lease in self.leases_of(student)
            }:
                return student
        return None

    def leases_of(self, student: Student) -> list[Lease]:
        """Return the worlds that are in use, oldest first. A crashed client's stay open a while."""
        student.worlds = {
            key: successes for key, successes in student.worlds.items() if key in self._leases
        }
        leases = (self._leases[token] for token in student.worlds)
        return [lease for lease in leases if lease.connection in self._port.connections]

    def summary(self, student: Student) -> Data:
        return {
            "number": student.number,
            "name": student.name,
            "present": self._present(student),
            "scene": student.scene,
            "scored": student.scored,
            "run": student.tally.collect(),
        }

    def _present(self, student: Student) -> bool:
        student.connections &= self._port.connections.keys()
        return bool(student.connections or self.leases_of(student))

    def _student_at(self, connection: bytes) -> Student:
        """Whoever comes back under a name gets its row again, if that row's student has left."""
        identity = self.identity(connection)
        for student in self.listed:
            if student.identity == identity:
                return student
        if connection not in self._introductions and (user := self.using(connection)):
            return user
        absent = [student for student in self.listed if not self._present(student)]
        for student in absent:
            if student.identity.name == identity.name and student.identity.told_apart_by != KEY:
                student.identity = identity
                return student
        for student in absent[:-MOST_ABSENT]:
            self.listed.remove(student)
        taken, others = {student.name for student in self.listed}, itertools.count(2)
        name = identity.name
        while name in taken:
            name = f"{identity.name} ({next(others)})"
        self.listed.append(Student(next(self._numbers), name, identity))
        return self.listed[-1]

    def identity(self, connection: bytes) -> Identity:
        """The key that `robosim keygen` makes by default may have been handed to a whole class."""
        if (key := self._port.key_names.get(connection, GUEST)) != GUEST:
            return Identity(one_line(key, 64), KEY)
        said = self.introduction(connection)
        name = " ".join(one_line(said.name, 64).split()) or GUEST
        return Identity(name, f"process {said.process}" if said.process else connection)


def _spec_of(lease: Lease) -> Data:
    return decode_reply(lease.opened)["spec"]

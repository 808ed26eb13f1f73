"""A contest on a running service: students' requests go to the teacher's referees, and back.

The teacher's process offers a seat on each of several connections. A student who joins takes one.
From then on all their requests are that referee's to answer, but for those about worlds that they
had open before. So the service never learns the test's seed.
"""

import time
from dataclasses import dataclass
from pathlib import Path

from robosim.checking import Name
from robosim.client import codec
from robosim.client.keys import OPERATOR
from robosim.client.protocol import GUEST, Header, Refusal, Request
from robosim.client.sockets import open_socket
from robosim.errors import BadInput, Failure
from robosim.service.leases import Leases
from robosim.service.port import Envelope, ServicePort
from robosim.service.students import Students

ENTERING = ("join", "rules")  # the requests with which a student takes a seat
ABSENT_SECONDS = 5.0  # without a connection, after which a student has left
PATIENCE = 20.0  # seconds for which a referee waits for the service


class Seat(Request, frozen=True):
    """From a referee: offer a seat."""

    contest: Name  # random, and the same for all its seats


class Answer(Request, frozen=True):
    """From a referee: a reply for its student. This request itself gets none."""

    envelope: list[bytes]
    reply: bytes


@dataclass
class _Place:
    """What the service knows of a seat."""

    contest: str
    student: str | bytes | None = None  # the name of their key, or else their connection
    connection: bytes | None = None  # that they used last, until they have left
    seen: float = 0.0


class Seats:
    """The service's end."""

    OPS = ("seat", "answer")

    def __init__(self, port: ServicePort, leases: Leases, students: Students) -> None:
        self._port, self._leases, self._students = port, leases, students
        self._places: dict[bytes, _Place] = {}  # by the referee's connection

    def take(self, header: Header, envelope: Envelope, message: bytes) -> bool:
        """Deal with a request that belongs to a contest. Return False for any other."""
        connection = envelope[0]
        if header.op in self.OPS:
            self._hear_referee(envelope, codec.decode(message, Seat | Answer))
            return True
        if header.op not in ENTERING and (not self._places or header.world in self._leases):
            return False
        student = self._student_at(connection)
        if not (referee := self._referee_of(student)):
            if header.op not in ENTERING:
                return False
            if not (referee := self._referee_of(None)):
                raise Refusal("no_contest", "no contest here has a free seat; ask the teacher")
        place = self._places[referee]
        place.student, place.connection, place.seen = student, connection, time.monotonic()
        name = self._students.identity(connection).name
        passed = {"name": name, "envelope": envelope, "request": message}
        self._port.send([referee], codec.encode(passed, packed=True))
        return True

    def tidy(self) -> None:
        """Forget referees that have gone, and tell the others of students who have."""
        now = time.monotonic()
        for referee, place in list(self._places.items()):
            if referee not in self._port.connections:
                del self._places[referee]
            elif place.connection in self._port.connections:
                place.seen = now
            elif place.connection and now > place.seen + ABSENT_SECONDS:
                place.connection = None
                self._port.send([referee], codec.encode({"left": True}, packed=True))

    def _hear_referee(self, envelope: Envelope, request: Seat | Answer) -> None:
        referee = envelope[0]
        if isinstance(request, Answer):
            place, student = self._places.get(referee), request.envelope[:1]
            if place and student and self._student_at(student[0]) == place.student:
                self._port.send(request.envelope, request.reply)
            return
        if self._port.keys and self._port.key_names.get(referee) != OPERATOR:
            raise Refusal("forbidden", "only the service's own folder of keys can open a contest")
        self.tidy()
        if any(place.contest != request.contest for place in self._places.values()):
            raise Refusal("limit", "another contest is open on this service")
        self._places.setdefault(referee, _Place(request.contest))
        self._port.send(envelope, codec.encode({"ok": True}, packed=True))

    def _student_at(self, connection: bytes) -> str | bytes:
        """A key that several people or programs may hold tells nobody apart."""
        key = self._port.key_names.get(connection, GUEST)
        return connection if key in (GUEST, OPERATOR) else key

    def _referee_of(self, student: str | bytes | None) -> bytes | None:
        places = self._places.items()
        return next((referee for referee, place in places if place.student == student), None)


class SeatPort:
    """A referee's end. It is used as a `Port` that only one student can reach."""

    def __init__(self, address: str, keys: Path | None, contest: str) -> None:
        self.name, self.left = "", False  # the student's, once one has joined; they have gone
        self._socket = open_socket(address, keys, PATIENCE, queues=True)
        self._socket.send(codec.encode({"op": "seat", "contest": contest}, packed=True))
        if not self._socket.poll(round(1000 * PATIENCE)):
            self.close()
            raise Failure(f"the service at {address} does not answer")
        if error := codec.unpack(self._socket.recv()).get("error"):
            self.close()
            raise BadInput(f"--students: {error['message']}")

    def ready_within(self, seconds: float) -> bool:
        if not self._socket.poll(round(1000 * seconds)):
            return False
        self._passed = codec.unpack(self._socket.recv())
        self.name, self.left = self.name or self._passed.get("name", ""), "left" in self._passed
        return "request" in self._passed

    def receive(self) -> tuple[Envelope, list[bytes]]:
        return self._passed["envelope"], [self._passed["request"]]

    def send(self, envelope: Envelope, reply: bytes) -> None:
        answer = {"op": "answer", "envelope": envelope, "reply": reply}
        self._socket.send(codec.encode(answer, packed=True))

    def close(self) -> None:
        self._socket.close()

"""The service: it routes each request to the worker that holds its world, and never waits."""

import hashlib
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import zmq

from robosim.arrays import Data
from robosim.client import codec, protocol
from robosim.client.protocol import Header, Refusal, RequestId
from robosim.client.sockets import Waiter
from robosim.cores import cores
from robosim.device.link import BAUD, Link
from robosim.errors import BadInput, Failure, unknown
from robosim.service.admission import Limits, Offer, Order
from robosim.service.leases import Lease, Leases, worker_lost
from robosim.service.pool import Build, Check, Divert, Job, Pool, Relayed, Task, Worker
from robosim.service.port import Envelope, ServicePort
from robosim.service.seats import Seats
from robosim.service.viewers import Viewers

TIDY_MILLISECONDS = 200
WORLD_OPS = ("step", "reset", "rest", "locate", "close", "model", "map", "scenery", "render")
VIEWER_OPS = ("follow", "edit")

_read_header = codec.reader(Header)


@dataclass(slots=True)
class Call:
    """A request that is owed a reply."""

    envelope: Envelope
    message: bytes
    packed: bool
    id: RequestId = None


class Service:
    """One port, the workers behind it, and a lease on each open world."""

    def __init__(self, port: ServicePort, offer: Offer, limits: Limits, operator_key: str) -> None:
        self.port, self.offer, self.limits = port, offer, limits
        self.poller = zmq.Poller()
        self.poller.register(port.socket, zmq.POLLIN)
        self.pool = Pool(self.poller, port, offer, limits.workers)
        self.leases = Leases()
        self.viewers = Viewers(operator_key, self.leases, port)
        self.seats = Seats(port, self.leases, self.viewers.students)
        self._checking: set[bytes | None] = set()  # the fingerprints of opens with the checker
        self._body_clients: set[bytes] = set()  # the connections that have opened a real body
        self._baud = BAUD  # of the device
        self._driven = False  # some world has started on the device

    def run(self, stopped: Callable[[], bool]) -> None:
        next_tidy, waiter = 0.0, Waiter()
        poll, sleep = partial(self.poller.poll, 0), partial(self.poller.poll, TIDY_MILLISECONDS)
        try:
            self.pool.checker()  # loading the worlds' libraries takes a while, so begin at once
            while not stopped():
                if self.viewers.watched:
                    self.viewers.release()
                for source, _ in waiter.wait(poll, sleep):
                    if source is self.port.socket:
                        self._take_request()
                    elif not (worker := self.pool.workers[source]).collect():
                        self._bury(worker)
                if time.monotonic() > next_tidy:
                    self._tidy()
                    next_tidy = time.monotonic() + TIDY_MILLISECONDS / 1000
        finally:
            keepers = [*filter(self.pool.keeps_body, self.pool.workers.values())]
            self.pool.close()
            for keeper in keepers:
                if keeper.process.exitcode != 0:
                    self._cut_motor(keeper)
            self.port.close()

    def _take_request(self) -> None:
        envelope, frames = self.port.receive()
        call = Call(envelope, frames[0], codec.is_packed(frames[0]))
        try:
            if len(frames) != 1:
                raise BadInput(f"a request is one frame, not {len(frames)}")
            header = _read_header(call.message)
            call.id = header.id
            if self.seats.take(header, envelope, call.message):
                return
            if header.op in WORLD_OPS:
                self._forward(call, header.op, self.leases.named_in(header))
            else:
                self._route(call, header)
        except Exception as error:
            if call.id is None:
                call.id = codec.id_in(call.message)
            self._refuse(call, error)

    def _forward(self, call: Call, op: str | None, lease: Lease) -> None:
        lease.connection, lease.used = call.envelope[0], time.monotonic()
        if call.id == lease.last_id and call.id is not None:
            self._repeat(call, lease, lease.last_reply)
            return
        watched = self.viewers.watched.get(lease.token)
        if lease.busy:
            if not (watched and watched.waiting):
                raise Refusal("busy", "this world has not answered its last request yet")
            if op != "close":
                raise self.viewers.still_held(watched)
            watched.waiting()  # the held step is owed its reply, and the close follows it
            watched.waiting = None

        def done(succeeded: bool, reply: bytes) -> None:
            if watched and succeeded and op == "step":
                reply = self.viewers.stepped(lease.token, reply)
            self.port.send(call.envelope, reply)
            lease.busy, lease.used = False, time.monotonic()
            if succeeded:
                lease.last_id, lease.last_reply, lease.answered = call.id, reply, call.envelope[0]
                lease.started |= op == "reset"
                self._driven |= lease.started and bool(lease.order.port)
                if op == "close":
                    self._forget(lease)

        def submit() -> None:
            lease.direct = not self.viewers.must_see_steps(lease.token)
            task = Relayed(call.message, lease.direct)
            lease.worker.submit(Job(task, call.id, call.packed, done))

        lease.busy = True
        lease.located |= op == "locate"
        if watched and (op == "step" or (op == "reset" and lease.order.one_body)):
            watched.waiting = submit
        else:
            submit()

    def _repeat(self, call: Call, lease: Lease, reply: bytes) -> None:
        """Answer a repeated request, unless that would queue a large reply behind itself."""
        connection = call.envelope[0]
        if connection == lease.answered and self.port.would_clog(connection, reply):
            raise Refusal("busy", "the reply to this request is on its way")
        lease.answered = connection
        self.port.send(call.envelope, reply)

    def _route(self, call: Call, header: Header) -> None:
        if header.op == "open":
            self._open(call)
        elif header.op == "ping":
            codec.decode(call.message, protocol.Ping)
            self._succeed(call, {})
        elif header.op == "list":
            codec.decode(call.message, protocol.List)
            self._succeed(call, {"protocol": protocol.VERSION, "scenes": [*self.offer.catalogue()]})
        elif header.op in Viewers.OPS:
            result = self.viewers.answer(call.message, call.envelope[0])
            self._divert()
            self._succeed(call, result)
        elif header.op in VIEWER_OPS:
            worker = self.leases.named_in(header).worker
            task = Relayed(call.message)
            self._queue(worker, call, task, lambda _, reply: self.port.send(call.envelope, reply))
        else:
            ops = ("open", "join", "list", "ping", *WORLD_OPS, *Viewers.OPS[:3])
            raise unknown("op", header.op or "", ops)

    def _open(self, call: Call) -> None:
        """The checker checks the scene, and then another worker builds the world."""
        fingerprint = None
        if codec.decode(call.message, protocol.OnlyNonce).nonce is not None:
            fingerprint = hashlib.sha256(call.message).digest()
            twin = next(
                (other for other in self.leases.values() if other.fingerprint == fingerprint), None
            )
            if twin and twin.opened:
                self._repeat(call, twin, twin.opened)
                return
            if twin or fingerprint in self._checking:
                raise Refusal("busy", "this world is still opening")

        def checked(succeeded: bool, result: Any) -> None:
            self._checking.discard(fingerprint)
            try:
                if succeeded:
                    self._build(call, result, fingerprint)
                else:
                    self.port.send(call.envelope, result)
            except Exception as error:
                self._refuse(call, error)

        check = Check(self.offer, call.message, min(cores(), self.limits.workers))
        self._queue(self.pool.checker(), call, check, checked)
        self._checking.add(fingerprint)

    def _build(self, call: Call, order: Order, fingerprint: bytes | None) -> None:
        self.limits.require_room(order.megabytes, self.pool.megabytes())
        token, connection = secrets.token_hex(16), call.envelope[0]
        if order.port:
            self._baud = getattr(order.scene, "baud", self._baud)
        if order.one_body:
            worker = self.pool.keeper()
            self._body_clients.add(connection)
        else:
            worker = self.leases.partner(connection, order) or self.pool.worker_for(order.megabytes)
        worker.take(token, order.megabytes)
        lease = Lease(token, worker, order, connection, fingerprint)
        self.leases[token] = lease

        def done(succeeded: bool, reply: bytes) -> None:
            lease.busy, lease.opened, lease.used = False, reply, time.monotonic()
            if succeeded:
                lease.answered = connection
                self.viewers.opened(lease)
            else:
                self._forget(lease)
            self.port.send(call.envelope, reply)

        worker.submit(Job(Build(token, order), call.id, call.packed, done))

    def _queue(self, worker: Worker, call: Call, task: Task, done: Callable[..., None]) -> None:
        """Submit a task of which, unlike a world's steps, any number could be sent at once."""
        if len(worker.jobs) > max(self.limits.worlds, Limits.worlds):
            raise Refusal("busy", "too many requests are waiting; send this one again")
        worker.submit(Job(task, call.id, call.packed, done))

    def _divert(self) -> None:
        """Call back the steps that have to be held or counted, and are going straight past us."""
        for token in self.viewers.watched:
            if (lease := self.leases[token]).direct and self.viewers.must_see_steps(token):
                lease.direct = False
                lease.worker.submit(Job(Divert(token), None, True, lambda *_: None))

    def _tidy(self) -> None:
        self.port.note_connections()
        self.seats.tidy()
        for lease in list(self.leases.values()):
            if lease.expired(self.port.connections, self.limits.grace):
                close = codec.encode({"op": "close", "world": lease.token}, packed=True)
                lease.worker.submit(Job(Relayed(close), None, True, lambda *_: None))
                self._forget(lease)
        self._body_clients = {each for each in self._body_clients if each in self.port.connections}
        self.pool.tidy(self.limits.patience, bool(self.offer.device or self._body_clients))

    def _bury(self, worker: Worker) -> None:
        """Tell a dead worker's clients. The next world to open starts another."""
        if self.pool.keeps_body(worker):
            self._cut_motor(worker)
        self.pool.remove(worker)
        for token in list(worker.worlds):
            if (watched := self.viewers.watched.get(token)) and watched.waiting:
                watched.waiting()
            self.leases.lost.append(token)
            self._forget(self.leases[token])
        for job in worker.jobs:
            reply = protocol.error_reply(worker_lost(), job.request_id)
            job.done(False, codec.encode(reply, job.packed))

    def _cut_motor(self, dead: Worker) -> None:
        """Open a device only to stop it, since the worker that was driving it has been killed."""
        if (port := self.offer.device) and self._driven:
            dead.process.join(1)  # until then it may hold the port's lock
            with suppress(Failure):
                Link(port, self._baud, boot_time=1).close()

    def _forget(self, lease: Lease) -> None:
        self.leases.pop(lease.token, None)
        lease.worker.worlds.pop(lease.token, None)
        self.viewers.watched.pop(lease.token, None)

    def _succeed(self, call: Call, result: Data) -> None:
        reply = protocol.with_id({"ok": True, **result}, call.id)
        self.port.send(call.envelope, codec.encode(reply, call.packed))

    def _refuse(self, call: Call, error: Exception) -> None:
        self.port.send(
            call.envelope, codec.encode(protocol.error_reply(error, call.id), call.packed)
        )

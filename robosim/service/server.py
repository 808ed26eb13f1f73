"""The service: it routes each request to the worker that holds its world, and never waits."""

import secrets
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import zmq

from robosim.arrays import Data
from robosim.errors import BadInput, Failure, unknown
from robosim.service import codec, protocol
from robosim.service.admission import Admission, Limits
from robosim.service.gallery import Gallery
from robosim.service.leases import Lease
from robosim.service.pool import Job, Pool, Worker
from robosim.service.port import Caller, Port
from robosim.service.protocol import Header, Refusal, RequestId
from robosim.service.worker import Build

TIDY_INTERVAL = 0.2
WORLD_OPS = ("step", "reset", "close", "model", "map", "scenery", "render")
VIEWER_OPS = ("follow", "edit")
REMEMBERED_LOSSES = 1000


class Call(NamedTuple):
    """A request that is owed a reply."""

    caller: Caller
    message: bytes
    id: RequestId

    @property
    def packed(self) -> bool:
        return codec.is_packed(self.message)


class Service:
    def __init__(
        self,
        address: str,
        scenes: Path | None = None,
        limits: Limits = Limits(),  # noqa: B008
        operator_key: str | None = None,
    ) -> None:
        self.limits, self.admission = limits, Admission(limits, scenes)
        self.port = Port(address)
        self.poller = zmq.Poller()
        self.poller.register(self.port.socket, zmq.POLLIN)
        self.pool = Pool(self.poller, limits.workers)
        self.leases: dict[str, Lease] = {}
        self.gallery = Gallery(operator_key, self.leases)
        self._lost: dict[str, None] = {}  # worlds whose worker died, oldest first

    def run(self, stopped: Callable[[], bool]) -> None:
        next_tidy = 0.0
        try:
            while not stopped():
                self.gallery.release()
                for source, _ in self.poller.poll(round(1000 * TIDY_INTERVAL)):
                    if source is self.port.socket:
                        self._take_request()
                    elif not (worker := self.pool.workers[source]).collect():
                        self._bury(worker)
                if time.monotonic() > next_tidy:
                    self._tidy()
                    next_tidy = time.monotonic() + TIDY_INTERVAL
        finally:
            self.pool.close()
            self.port.close()

    def _take_request(self) -> None:
        caller, frames = self.port.receive()
        call = Call(caller, frames[0], None)
        try:
            if len(frames) != 1:
                raise BadInput(f"a request is one frame, not {len(frames)}")
            header = codec.decode(call.message, Header)
            call = Call(caller, call.message, header.id)
            self._route(call, header)
        except Failure as error:
            if call.id is None:
                with suppress(BadInput):
                    call = call._replace(id=codec.decode(call.message, protocol.OnlyId).id)
            self._reply(call, protocol.error_reply(error, call.id))
        except Exception as error:  # every request gets a reply, and the service carries on
            traceback.print_exc()
            failure = Refusal("internal", f"the service failed on this request: {error!r}")
            self._reply(call, protocol.error_reply(failure, call.id))

    def _route(self, call: Call, header: Header) -> None:
        if header.op in WORLD_OPS:
            self._forward(call, header.op, self._lease(header))
        elif header.op == "open":
            self._open(call, codec.decode(call.message, protocol.Open))
        elif header.op == "list":
            codec.decode(call.message, protocol.List)
            self._succeed(
                call, {"protocol": protocol.VERSION, "scenes": [*self.admission.catalogue()]}
            )
        elif header.op in Gallery.OPS:
            if header.op != "worlds":
                self._lease(header)
            self._succeed(call, self.gallery.answer(codec.decode(call.message, Gallery.REQUESTS)))
        elif header.op in VIEWER_OPS:
            worker = self._lease(header).worker
            if len(worker.jobs) > self.limits.worlds:
                raise Refusal("busy", "this world's worker has too many requests waiting")
            job = Job(
                call.message, call.id, call.packed, lambda _, it: self.port.send(call.caller, it)
            )
            worker.submit(job)
        else:
            raise unknown("op", header.op or "", ("open", "list", "publish", *WORLD_OPS))

    def _lease(self, header: Header) -> Lease:
        if header.world in self.leases:
            return self.leases[header.world]
        if header.world is None:
            raise BadInput(f"'{header.op}' needs 'world', the token that 'open' gave")
        if header.world in self._lost:
            raise Refusal("worker_lost", "the worker that held this world died; open a new one")
        raise Refusal("unknown_world", "no such world is open: it was closed, or its lease ran out")

    def _open(self, call: Call, request: protocol.Open) -> None:
        for lease in self.leases.values():
            if request.nonce is not None and lease.request == request:
                if not lease.opened:
                    raise Refusal("busy", "this world is still opening")
                self.port.send(call.caller, lease.opened)
                return
        in_use = [size for worker in self.pool.workers.values() for size in worker.worlds.values()]
        scene, megabytes = self.admission.admit(request, in_use)
        token = secrets.token_hex(16)
        worker = self.pool.place(token, megabytes)
        lease = Lease(token, worker, scene, request, call.caller.connection, busy=True)
        self.leases[token] = lease

        def done(succeeded: bool, reply: bytes) -> None:
            lease.busy, lease.opened, lease.used = False, reply, time.monotonic()
            if not succeeded:
                self._forget(lease)
            self.port.send(call.caller, reply)

        worker.submit(Job(Build(token, scene, request), call.id, call.packed, done))

    def _forward(self, call: Call, op: str | None, lease: Lease) -> None:
        lease.connection, lease.used = call.caller.connection, time.monotonic()
        stall = self.gallery.stalls.get(lease.token)
        if call.id is not None and call.id == lease.last_id:
            self.port.send(call.caller, lease.last_reply)
            return
        if lease.busy and stall and stall.waiting:
            if op != "close":
                raise Refusal("paused", "a viewer is holding this world's step")
            stall.waiting()  # the held step is owed its reply, and the close follows it
            stall.waiting = None
        elif lease.busy:
            raise Refusal("busy", "this world has not answered its last request yet")

        def done(succeeded: bool, reply: bytes) -> None:
            self.port.send(call.caller, reply)
            lease.busy, lease.used = False, time.monotonic()
            if succeeded:
                lease.last_id, lease.last_reply = call.id, reply
                if op == "close":
                    self._forget(lease)

        lease.busy, job = True, Job(call.message, call.id, call.packed, done)
        if stall and op == "step":
            stall.waiting = lambda: lease.worker.submit(job)
        else:
            lease.worker.submit(job)

    def _tidy(self) -> None:
        self.port.note_connections()
        connections = set(self.port.connections.values())
        for lease in [lease for lease in self.leases.values() if lease.expired(connections)]:
            close = codec.encode({"op": "close", "world": lease.token}, packed=True)
            lease.worker.submit(Job(close, None, True, lambda *_: None))
            self._forget(lease)
        self.pool.tidy(self.limits.patience)

    def _bury(self, worker: Worker) -> None:
        """Tell a dead worker's clients. The next world to open starts another."""
        self.pool.remove(worker)
        for token in list(worker.worlds):
            if (stall := self.gallery.stalls.get(token)) and stall.waiting:
                stall.waiting()
            self._lost[token] = None
            self._forget(self.leases[token])
        self._lost = dict.fromkeys(list(self._lost)[-REMEMBERED_LOSSES:])
        failure = Refusal("worker_lost", "the worker that held this world died; open a new one")
        for job in worker.jobs:
            job.done(False, codec.encode(protocol.error_reply(failure, job.request_id), job.packed))

    def _forget(self, lease: Lease) -> None:
        self.leases.pop(lease.token, None)
        lease.worker.worlds.pop(lease.token, None)
        self.gallery.stalls.pop(lease.token, None)

    def _succeed(self, call: Call, result: Data) -> None:
        self._reply(call, protocol.with_id({"ok": True, **result}, call.id))

    def _reply(self, call: Call, reply: Data) -> None:
        self.port.send(call.caller, codec.encode(reply, call.packed))

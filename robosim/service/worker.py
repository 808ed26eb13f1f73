"""A worker process: it holds some worlds, and answers one request at a time.

Requests come down a pipe from the service. Steps may also come straight from a client, to a port of
the worker's own, but only for a second after the service last allowed it. So the service still
hears from every client, and leases, pauses and viewers remain its business alone.
"""

import multiprocessing
import os
import secrets
import signal
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import zmq
from msgspec import structs

from robosim.arrays import Data
from robosim.client import codec, protocol
from robosim.client.codec import as_meant
from robosim.client.processes import CLOSED, WorkerPipe
from robosim.client.protocol import DIRECT_SECONDS, Refusal, RequestId
from robosim.client.sockets import Waiter
from robosim.errors import BadInput
from robosim.service.admission import Offer, Order
from robosim.service.bodies import Station
from robosim.service.hosting import REQUESTS, Host, RealTimeHost
from robosim.service.pool import Build, Divert, Relayed, Task
from robosim.service.port import Port
from robosim.service.spread import Spread
from robosim.world.body import Body
from robosim.world.bullet import NoPhysics
from robosim.world.kind import kinds
from robosim.world.world import World, build_world

_read_request = codec.reader(REQUESTS)
_read_direct = codec.reader(protocol.Step | protocol.Ping)


def work(
    end: socket.socket, address: str, keys: Path | None, offer: Offer, environment: dict[str, str]
) -> None:
    """Answer the service at an address until it goes, however that comes about."""
    os.environ.update(environment)  # the fork server started before the service was set up
    offer.note_environments()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the service's to act on
    sys.stdout = sys.stderr  # an environment may print, and nobody need be reading our output
    pipe, hosts, waiter = WorkerPipe(end), Hosts(address, keys), Waiter()
    body = hosts.station.body
    threading.Thread(target=_end_with_the_service, args=(body,), daemon=True).start()
    sources = hosts.sources
    sources.append((end.fileno(), zmq.POLLIN))
    poll, sleep = partial(zmq.zmq_poll, sources, 0), partial(zmq.zmq_poll, sources, -1)
    with closing(body), suppress(*CLOSED):
        while True:
            if hosts.clocked:
                hosts.clocked.run_until(pipe.ready_within)
            for source, _ in waiter.wait(poll, sleep):  # the service's first
                if isinstance(source, int):
                    pipe.send(hosts.answer(*pipe.receive()))
                else:
                    hosts.answer_directly()
    os._exit(0)  # its port's threads would outstay it


class Hosts:
    """A worker's worlds, by token."""

    def __init__(self, address: str, keys: Path | None) -> None:
        self.hosts: dict[str, Host] = {}
        self.clocked: RealTimeHost | None = None  # such a world has the worker to itself
        self.station = Station()  # so has a real body
        self.sources: list[tuple[Any, int]] = []  # what the worker polls
        self._service_address, self._keys = address, keys
        self._port: Port | None = None  # opened when a client first asks for it
        self._name = secrets.token_hex(8)

    def answer(self, task: Task, request_id: RequestId, packed: bool) -> tuple[bool, Any]:
        """Carry out a task from the service. Return whether it was done, and the reply."""
        try:
            match task:
                case Relayed():
                    return True, self._relayed(_read_request(task.message), task.direct, packed)
                case Build():
                    return True, _encoded(self._build(*task), request_id, packed)
                case Divert():
                    self._host(task.token).direct_until = 0.0
                    return True, None
            return True, task.offer.order(_opening(task.message), task.cores)
        except Exception as error:
            return False, _refusal(error, request_id, packed)

    def answer_directly(self) -> None:
        """Answer a request that has come to the worker's own port."""
        assert self._port
        envelope, (message, *more) = self._port.receive()
        packed = codec.is_packed(message)
        try:
            request = _read_direct(message)
            if more:
                raise BadInput(f"a request is one frame, not {len(more) + 1}")
            if type(request) is protocol.Ping:
                reply = _encoded({"worker": self._name}, request.id, packed)
            elif (host := self.hosts.get(request.world)) and host.takes_directly(request.id):
                reply = self._step(host, request, packed)
            else:
                raise Refusal("relay", "send this step to the service's port")
        except Exception as error:
            reply = _refusal(error, codec.id_in(message), packed)
        self._port.send(envelope, reply)

    def _relayed(self, request: protocol.WorldRequest, direct: bool | None, packed: bool) -> bytes:
        host = self._host(request.world)
        if direct is not None:
            host.direct_until = time.monotonic() + DIRECT_SECONDS if direct else 0.0
        if type(request) is protocol.Step:
            return self._step(host, request, packed, diverted=not direct)
        if type(request) is protocol.Locate:
            return _encoded(self._locate(host) | {"relay": not direct}, request.id, packed)
        reply = _encoded(host.answer(request), request.id, packed)
        if direct is not None:
            host.last_id, host.last_reply = request.id, reply
        if type(request) is protocol.Close:
            del self.hosts[request.world]
            self.clocked = None
        return reply

    def _step(self, host: Host, step: protocol.Step, packed: bool, diverted: bool = False) -> bytes:
        """Take a step, unless it has been taken already, by either way."""
        if step.id is None or step.id != host.last_id:
            reply = host.answer(step)
            if step.parts is not None:
                reply = host.abridged(reply, step.parts, diverted)
            if diverted and host.located:
                reply = reply | {"relay": True}
            host.last_id, host.last_reply = step.id, _encoded(reply, step.id, packed)
        return host.last_reply

    def _locate(self, host: Host) -> Data:
        """Say where a world's steps can be sent. One with a clock takes them from the service."""
        name, _, service_port = self._service_address.rpartition(":")
        found: Data = {"port": None, "service_port": int(service_port), "worker": self._name}
        if host is not self.clocked:
            if self._port is None:
                self._port = Port(f"{name}:0", self._keys)
                self.sources.append((self._port.socket, zmq.POLLIN))
            host.located, found["port"] = True, int(self._port.address.rpartition(":")[2])
        return found

    def _host(self, token: str) -> Host:
        if token not in self.hosts:
            raise Refusal("unknown_world", "this world has been closed")
        return self.hosts[token]

    def _build(self, token: str, order: Order) -> Data:
        def build(copies: int) -> World:
            world = build_world(order.scene, copies, order.request.train, self.station.body)
            world.keeps_endings = order.request.endings
            return world

        try:
            spread = len(order.parts) > 1
            world = cast(World, Spread(build, order.parts)) if spread else build(*order.parts)
        except BadInput as error:
            raise Refusal("bad_scene", str(error)) from None
        except NoPhysics as error:
            raise Refusal("no_physics", str(error)) from None
        if order.request.realtime:
            self.hosts[token] = self.clocked = RealTimeHost(world)
        elif order.scene.one_body:
            self.hosts[token] = self.station.host(world, order.port)
        else:
            self.hosts[token] = Host(world)
        return {"protocol": protocol.VERSION, "world": token, "spec": world.spec}


def _encoded(reply: Data, request_id: RequestId, packed: bool) -> bytes:
    return codec.encode(protocol.with_id({"ok": True, **reply}, request_id), packed)


def _refusal(error: Exception, request_id: RequestId, packed: bool) -> bytes:
    return codec.encode(protocol.error_reply(error, request_id), packed)


def _opening(message: bytes) -> protocol.Open:
    """Read an `open`. A scene's keys have types only once its kind is known."""
    request = codec.decode(message, protocol.Open)
    if isinstance(request.scene, dict) and not codec.is_packed(message):
        kind = kinds().get(str(request.scene.get("kind")))
        return structs.replace(request, scene=as_meant(request.scene, kind.Scene if kind else dict))
    return request


def _end_with_the_service(body: Body) -> None:
    """A worker that is deep in a long request would not notice its pipe closing."""
    service = multiprocessing.parent_process()
    assert service
    service.join()
    body.close()
    os._exit(0)

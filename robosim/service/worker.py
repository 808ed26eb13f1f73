"""A worker process: it holds some worlds, and answers one request at a time."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any, NamedTuple, cast

from msgspec import structs

from robosim.arrays import Data
from robosim.client import codec, protocol
from robosim.client.leniency import as_meant
from robosim.client.protocol import Refusal, RequestId
from robosim.errors import BadInput, Failure
from robosim.service.admission import Offer, Order
from robosim.service.hosting import REQUESTS, Host
from robosim.service.pipe import CLOSED, Waiter, WorkerPipe
from robosim.service.realtime import RealTimeHost
from robosim.service.shortcut import Shortcut
from robosim.service.spread import Spread
from robosim.world.bullet import NoPhysics
from robosim.world.kind import kinds
from robosim.world.world import World, build_world

# A controller at full speed asks again within this, or a little later if its steps are long.
PROMPT_SECONDS = 0.001

_read_request = codec.reader(REQUESTS)


class Check(NamedTuple):
    """Turn an `open` into an order. A large scene takes a while, so the service leaves it to us."""

    offer: Offer
    message: bytes
    cores: int  # over which a large world may be spread


class Build(NamedTuple):
    token: str
    order: Order


class Divert(NamedTuple):
    """Send a world's steps through the port, or let them take its shortcut again."""

    token: str
    diverted: bool


Task = bytes | Check | Build | Divert  # bytes are a request for an open world


def work(end: socket.socket) -> None:
    """Answer the service until it goes, however that comes about."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the service's to act on
    sys.stdout = sys.stderr  # an environment may print, and nobody need be reading our output
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    pipe, hosts, waiter, took = WorkerPipe(end), Hosts(), Waiter(), 0.0
    with suppress(*CLOSED):
        while True:
            if hosts.clocked:
                hosts.clocked.run_until(pipe.ready_within)
            readers = [end, *(it.socket for it in hosts.shortcuts.values() if not it.unsent)]
            writers = [it.socket for it in hosts.shortcuts.values() if it.unsent]
            # With two worlds behind the port, the messages of one need the idle moments.
            alone = len(hosts.hosts) == 1 or bool(hosts.shortcuts)
            awake = alone * (PROMPT_SECONDS + min(took, 3 * PROMPT_SECONDS))
            ready, began = waiter.wait(readers, writers, awake), time.perf_counter()
            for token, shortcut in list(hosts.shortcuts.items()):
                if shortcut.socket in ready and not shortcut.attend():
                    hosts.close_shortcut(token)
            if end in ready:  # after any step that its client sent first
                pipe.send(hosts.answer(*pipe.receive()))
            took = time.perf_counter() - began


class Hosts:
    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.shortcuts: dict[str, Shortcut] = {}
        self.clocked: RealTimeHost | None = None  # such a world has the worker to itself

    def answer(self, task: Task, request_id: RequestId, packed: bool) -> tuple[bool, Any]:
        """Return whether the task was done, and the reply."""
        try:
            if isinstance(task, bytes):
                request: protocol.WorldRequest = _read_request(task)
                request_id, reply = request.id, {"ok": True, **self._serve(request)}
            elif isinstance(task, Build):
                reply = {"ok": True, **self._build(*task)}
            elif isinstance(task, Divert):
                if shortcut := self.shortcuts.get(task.token):
                    shortcut.diverted = task.diverted
                return True, None
            else:
                return True, task.offer.order(_opening(task.message), task.cores)
            return True, codec.encode(protocol.with_id(reply, request_id), packed)
        except Failure as error:
            failure = error
        except Exception as error:  # a fault in one world must not take the worker's others
            traceback.print_exc()
            failure = Refusal("internal", f"the service failed on this request: {error!r}")
        return False, codec.encode(protocol.error_reply(failure, request_id), packed)

    def close_shortcut(self, token: str) -> None:
        if token in self.shortcuts:
            self.shortcuts.pop(token).socket.close()

    def _build(self, token: str, order: Order) -> Data:
        def build(copies: int) -> World:
            world = build_world(order.scene, copies, order.request.train)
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
        else:
            self.hosts[token] = Host(world)
        if order.shortcut:
            self.shortcuts[token] = Shortcut(token, lambda it: self.answer(it, None, True)[1])
        return {"protocol": protocol.VERSION, "world": token, "spec": world.spec}

    def _serve(self, request: protocol.WorldRequest) -> Data:
        if request.world not in self.hosts:
            raise Refusal("unknown_world", "this world has been closed")
        reply = self.hosts[request.world].answer(request)
        if type(request) is protocol.Close:
            del self.hosts[request.world]
            self.clocked = None
            self.close_shortcut(request.world)
        return reply


def _opening(message: bytes) -> protocol.Open:
    """Read an `open`. A scene's keys have types only once its kind is known."""
    request = codec.decode(message, protocol.Open)
    if isinstance(request.scene, dict) and not codec.is_packed(message):
        kind = kinds().get(str(request.scene.get("kind")))
        return structs.replace(request, scene=as_meant(request.scene, kind.Scene if kind else dict))
    return request


def _end_with_the_service() -> None:
    """A worker that is deep in a long request would not notice its pipe closing."""
    service = multiprocessing.parent_process()
    assert service
    service.join()
    os._exit(0)

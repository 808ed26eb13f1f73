"""A worker process: it holds some worlds, and answers one request at a time."""

import signal
import socket
import traceback
from contextlib import suppress
from typing import NamedTuple

from robosim.arrays import Data
from robosim.errors import BadInput, Failure
from robosim.physics.engine import NoPhysics
from robosim.scene.schema import Scene
from robosim.service import codec, protocol
from robosim.service.hosting import REQUESTS, Host
from robosim.service.pipe import CLOSED, Pipe
from robosim.service.protocol import Refusal, RequestId
from robosim.worlds.kinds import build_world


class Build(NamedTuple):
    """An `open` whose scene the service has resolved and checked."""

    token: str
    scene: Scene
    request: protocol.Open


def work(end: socket.socket) -> None:
    """Answer the service until its end of the pipe closes, however that comes about.

    A task is (what to do, the request's id, whether to pack the reply). The answer is
    (whether it was done, the reply's bytes).
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the service's to act on
    hosts: dict[str, Host] = {}
    pipe = Pipe(end)
    with suppress(*CLOSED):
        while True:
            pipe.send(_answer(hosts, *pipe.receive()))


def _answer(
    hosts: dict[str, Host], task: bytes | Build, request_id: RequestId, packed: bool
) -> tuple[bool, bytes]:
    try:
        result = _build(hosts, task) if isinstance(task, Build) else _serve(hosts, task)
        return True, codec.encode(protocol.with_id({"ok": True, **result}, request_id), packed)
    except Failure as error:
        failure = error
    except Exception as error:  # a fault in one world must not take the worker's others
        traceback.print_exc()
        failure = Refusal("internal", f"the service failed on this request: {error!r}")
    return False, codec.encode(protocol.error_reply(failure, request_id), packed)


def _build(hosts: dict[str, Host], task: Build) -> Data:
    try:
        world = build_world(task.scene, task.request.copies, task.request.train)
    except BadInput as error:
        raise Refusal("bad_scene", str(error)) from None
    except NoPhysics as error:
        raise Refusal("no_physics", str(error)) from None
    hosts[task.token] = Host(world)
    return {"protocol": protocol.VERSION, "world": task.token, "spec": world.spec}


def _serve(hosts: dict[str, Host], message: bytes) -> Data:
    request: protocol.WorldRequest = codec.decode(message, REQUESTS)
    if request.world not in hosts:
        raise Refusal("unknown_world", "this world has been closed")
    reply = hosts[request.world].answer(request)
    if isinstance(request, protocol.Close):
        del hosts[request.world]
    return reply

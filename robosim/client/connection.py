"""The Python client. It repeats a request that goes unanswered, and gives up at a deadline.

Requests go to the service's port, which relays them to the worker that holds their world. Steps go
straight to that worker, where it can be reached.
"""

import itertools
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import zmq
from numpy.typing import ArrayLike

from robosim.arrays import Data, Image
from robosim.client import codec
from robosim.client.codec import plain
from robosim.client.introduction import Attendance
from robosim.client.private import Device
from robosim.client.protocol import DEFAULT_ADDRESS, MAX_MESSAGE_BYTES, Refusal
from robosim.client.sockets import Waiter, open_socket
from robosim.errors import BadInput, Failure
from robosim.spec import Spec

DEFAULT_TIMEOUT = 20.0
REPEAT_INTERVAL = 0.5
CALLING_SECONDS = 10.0  # after which a worker that has not answered is taken to be out of reach
CURVE_BYTES = 33  # what encryption adds to a message
_EVENTS, _READABLE = zmq.EVENTS, int(zmq.POLLIN)


class Unreachable(Failure):
    """The service did not answer in time."""


class Rejected(Refusal, BadInput):
    """The service found fault with the request or its scene."""


@dataclass(slots=True)
class Pending:
    """A request that is under way."""

    id: int
    message: bytes
    socket: zmq.Socket[bytes]
    line: "DirectLine | None" = None  # of the world that it steps
    reply: Data | None = None
    held: bool = False  # by a viewer


class Client:
    """A connection to a service, for one thread.

    `timeout` is each request's deadline in seconds, and `keys` a folder from `robosim keygen`.
    Without `direct`, every step is relayed by the service's port.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        timeout: float = DEFAULT_TIMEOUT,
        keys: str | Path | None = None,
        direct: bool = True,
    ) -> None:
        self.address, self.timeout, self.direct = address, timeout, direct
        # Called whenever a reply is late. It may raise, to stop waiting.
        self.while_waiting: list[Callable[[], None]] = []
        self.on_notice: list[Callable[[str], None]] = []  # given words for whoever is at a rig
        self.device: Device | None = None
        self.worlds: list[RemoteWorld] = []
        self.attendance = Attendance(address)
        self.paused_seconds = 0.0  # spent waiting for steps that a viewer held
        self.open_socket = partial(
            open_socket, keys=keys, patience=min(timeout / 4, REPEAT_INTERVAL)
        )
        self._port = self.open_socket(address)
        self._ids = itertools.count(1)
        self._pending: dict[int, Pending] = {}
        self._answering = True
        self._waiter = Waiter()

    def open(
        self, scene: str | msgspec.Struct | Data, copies: int = 1, train: bool = False, **more: Any
    ) -> "RemoteWorld":
        """Open a scene from the service's catalogue, or one that was loaded here.

        `settings` takes dotted keys to lay over it.
        """
        request = {"op": "open", "scene": scene, "copies": copies, "train": train} | plain(more)
        self.attendance.introduce(self.request)
        reply = self.request({**request, "nonce": secrets.token_hex(16)})
        self.worlds.append(RemoteWorld(self, reply["world"], msgspec.convert(reply["spec"], Spec)))
        return self.worlds[-1]

    def request(self, message: Data) -> Data:
        return self.receive(self.send(message))

    def send(self, message: Data, line: "DirectLine | None" = None) -> Pending:
        """Start a request, so that other work can go on while the service answers it."""
        socket = (line and line.socket_for_step()) or self._port
        request_id = next(self._ids)
        packed = codec.encode({**message, "id": request_id}, packed=True)
        if len(packed) > MAX_MESSAGE_BYTES - CURVE_BYTES:
            raise BadInput(f"the request is past the limit of {MAX_MESSAGE_BYTES:,} bytes")
        _transmit(socket, packed)
        pending = self._pending[request_id] = Pending(request_id, packed, socket, line)
        return pending

    def post(self, message: Data, socket: zmq.Socket[bytes] | None = None) -> int:
        """Send what needs no reply, and may be lost. Return its id."""
        request_id = next(self._ids)
        _transmit(socket or self._port, codec.encode({**message, "id": request_id}, packed=True))
        return request_id

    def receive(self, pending: Pending) -> Data:
        """Return the reply to a request, or raise its error."""
        try:
            reply = self._await(pending)
        finally:
            del self._pending[pending.id]
        if self.attendance.paused:
            self.attendance.tell_if_resumed(self.request)
        if reply["ok"]:
            if pending.line:
                pending.line.diverted = reply.pop("relay", False)
            return reply
        code, message = reply["error"]["code"], reply["error"]["message"]
        if code in ("bad_request", "bad_scene", "limit"):
            raise Rejected(code, message)
        if code == "body":
            raise Refusal(code, message)
        raise Refusal(code, f"the service at {self.address} says: {message}")

    def close(self) -> None:
        for world in list(self.worlds):
            world.close()
        self._port.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def answering(self) -> bool:
        """False from a missed deadline until the next reply."""
        return self._answering and not self._port.closed

    def _await(self, pending: Pending) -> Data:
        """Wait for a reply. A late request is repeated only once a ping has been answered.

        A connection keeps its messages in order. So by then neither the request nor its reply is
        still crossing a slow link, which a second copy would only clog.
        """
        began = heard = time.monotonic()
        pings: set[int] = set()
        while pending.reply is None:
            if pending.socket.closed:
                self._relay(pending)
            if (arrived := self._next_reply(pending.socket)) is None:
                self._check_on(pending, time.monotonic() - heard)
                pings.add(self.post({"op": "ping"}, pending.socket))
            elif (request_id := arrived.get("id", 0)) in pings:
                pings.clear()
                _transmit(pending.socket, pending.message)  # the service never acts on an id twice
            elif answered := self._pending.get(request_id):
                code = None if arrived["ok"] else arrived["error"]["code"]
                if code == "paused":
                    heard, answered.held = time.monotonic(), True
                    if "by" in arrived["error"]:
                        self.attendance.tell_of_pause(str(arrived["error"]["by"]))
                elif code == "relay":
                    self._relay(answered)
                elif code != "busy" and answered.reply is None:
                    answered.reply = arrived
        if pending.held:
            self.paused_seconds += time.monotonic() - began
        return pending.reply

    def _next_reply(self, socket: zmq.Socket[bytes]) -> Data | None:
        """Return the next reply on a socket, or None if it is late."""
        try:
            message = self._waiter.wait(
                lambda: socket.recv() if socket.get(_EVENTS) & _READABLE else b"",  # type: ignore[operator]
                socket.recv,
            )
            self._answering = True
            return codec.unpack(message)
        except zmq.Again:
            self._answering = False
            return None
        except msgspec.DecodeError:
            raise Failure(f"what answers at {self.address} is not a robosim service") from None

    def _check_on(self, pending: Pending, waited: float) -> None:
        """Give up on a late request, or on its direct line, if the time has come."""
        for callback in self.while_waiting:
            callback()
        if pending.line and pending.socket is not self._port:
            if waited > self.timeout / 2:
                pending.line.close()
                self._relay(pending)
            else:
                pending.line.locate()  # so the service tells of a dead worker, or ends a stuck one
        elif waited > self.timeout:
            raise Unreachable(
                f"the service at {self.address} has not answered for {self.timeout:g} s; "
                "check that `robosim serve` is running there, and that either both sides "
                "use --keys, with this client's key listed, or neither does"
            )

    def _relay(self, pending: Pending) -> None:
        """Send a step by the port after all."""
        if pending.socket is not self._port:
            pending.socket = self._port
            _transmit(self._port, pending.message)


def _transmit(socket: zmq.Socket[bytes], message: bytes) -> None:
    try:
        socket.send(message)
    except zmq.Again:
        return  # it will be repeated


class DirectLine:
    """A socket to the worker that holds one world. Nothing ever waits for it to connect.

    Until the right worker has answered a ping on it, the world's steps go by the port.
    """

    def __init__(self, client: Client, token: str) -> None:
        self.diverted = False  # the service wants to see the steps, as when a viewer paces them
        self._client, self._token = client, token
        self._socket: zmq.Socket[bytes] | None = None
        self._answered = False
        self._given_up_at = time.monotonic() + CALLING_SECONDS
        with suppress(Rejected):  # a service need not offer its workers
            self._connect(self.locate())

    def socket_for_step(self) -> zmq.Socket[bytes] | None:
        if self._socket and not self._answered:
            self._look_for_answer(self._socket)
        return self._socket if self._answered and not self.diverted else None

    def locate(self) -> Data:
        return self._client.request({"op": "locate", "world": self._token})

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _connect(self, found: Data) -> None:
        """Call the host that the user named. Behind a tunnel, its other ports are not ours."""
        host, _, port = self._client.address.rpartition(":")
        if found["port"] and port == str(found["service_port"]):
            self.diverted = found["relay"]
            self._worker = found["worker"]  # the name with which it will answer
            self._socket = self._client.open_socket(f"{host}:{int(found['port'])}", queues=True)
            self._client.post({"op": "ping"}, self._socket)

    def _look_for_answer(self, socket: zmq.Socket[bytes]) -> None:
        if socket.poll(0):
            with suppress(msgspec.DecodeError):
                self._answered = codec.unpack(socket.recv()).get("worker") == self._worker
        elif time.monotonic() > self._given_up_at:
            self.close()


class RemoteWorld:
    """An open world. Replies are the protocol's, with read-only numpy arrays."""

    def __init__(self, client: Client, token: str, spec: Spec) -> None:
        self.client, self.token, self.spec = client, token, spec
        self._line = DirectLine(client, token) if client.direct else None

    def ask(self, op: str, **fields: Any) -> Data:
        return self.client.request({"op": op, "world": self.token, **fields})

    def reset(self, seed: int = 0, **more: Any) -> Data:
        return self.ask("reset", seed=seed, **more)

    def step(
        self, action: ArrayLike | None = None, *, command: ArrayLike | None = None, **more: Any
    ) -> Data:
        return self.client.receive(self.start_step(action, command=command, **more))

    def start_step(
        self, action: ArrayLike | None = None, *, command: ArrayLike | None = None, **more: Any
    ) -> Pending:
        message = {"op": "step", "world": self.token, **more}
        if action is not None:
            message["action"] = np.asarray(action)
        if command is not None:
            message["command"] = np.asarray(command, float)
        return self.client.send(message, self._line)

    def model(self) -> Data:
        return self.ask("model")["model"]

    def map(self) -> Data:
        return self.ask("map")["map"]

    def scenery(self) -> Data:
        return self.ask("scenery")["scenery"]

    def render(self, copy: int = 0, width: int = 480, height: int = 360, **more: Any) -> Image:
        return self.ask("render", copy=copy, width=width, height=height, **more)["image"]

    def close(self) -> None:
        """Free the world. It is no error if the world, or the service, has gone already."""
        if self in self.client.worlds:
            self.client.worlds.remove(self)
            if self._line:
                self._line.close()
            if self.client.answering:
                with suppress(Failure):
                    self.ask("close")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


connect = Client

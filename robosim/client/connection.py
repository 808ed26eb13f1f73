"""The Python client. It repeats a request that goes unanswered, and gives up at a deadline."""

import itertools
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import zmq
from numpy.typing import ArrayLike

from robosim.arrays import Data, Image
from robosim.client import codec
from robosim.client.introduction import Attendance
from robosim.client.protocol import DEFAULT_ADDRESS, MAX_MESSAGE_BYTES, Refusal
from robosim.client.settings import plain
from robosim.client.sockets import open_socket
from robosim.errors import BadInput, Failure
from robosim.spec import Spec

DEFAULT_TIMEOUT = 20.0
REPEAT_INTERVAL = 0.5
CURVE_BYTES = 33  # what encryption adds to a message


class Unreachable(Failure):
    """The service did not answer in time."""


class Pending(NamedTuple):
    id: int
    message: bytes


class Client:
    """A connection to a service, for one thread.

    `timeout` is each request's deadline in seconds, and `keys` a folder from `robosim keygen`.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        timeout: float = DEFAULT_TIMEOUT,
        keys: str | Path | None = None,
    ) -> None:
        self.address, self.timeout = address, timeout
        # Called whenever a reply is late. It may raise, to stop waiting.
        self.while_waiting: list[Callable[[], None]] = []
        self.worlds: list[RemoteWorld] = []
        self.attendance = Attendance(address)
        self.paused_seconds = 0.0  # spent waiting for steps that a viewer held
        self._held: set[int] = set()  # the ids of such steps
        self._ids = itertools.count(1)
        self._replies: dict[int, Data | None] = {}
        self._answering = True
        self._socket = open_socket(address, keys, patience=min(timeout / 4, REPEAT_INTERVAL))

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

    def send(self, message: Data) -> Pending:
        """Start a request, so that other work can go on while the service answers it."""
        self._transmit(pending := self._numbered(message))
        return pending

    def post(self, message: Data) -> int:
        """Send what needs no reply, and may be lost. Return its id."""
        del self._replies[request_id := self.send(message).id]
        return request_id

    def _numbered(self, message: Data) -> Pending:
        request_id = next(self._ids)
        pending = Pending(request_id, codec.encode({**message, "id": request_id}, packed=True))
        if len(pending.message) > MAX_MESSAGE_BYTES - CURVE_BYTES:
            raise BadInput(f"the request is past the limit of {MAX_MESSAGE_BYTES:,} bytes")
        self._replies[request_id] = None
        return pending

    def receive(self, pending: Pending) -> Data:
        """Return the reply to a request, or raise its error."""
        try:
            reply = self._await(pending)
        finally:
            del self._replies[pending.id]
        if self.attendance.paused:
            self.attendance.tell_if_resumed(self.request)
        if reply["ok"]:
            return reply
        code, message = reply["error"]["code"], reply["error"]["message"]
        if code in ("bad_request", "bad_scene", "limit"):
            raise Rejected(code, message)
        raise Refusal(code, f"the service at {self.address} says: {message}")

    def close(self) -> None:
        for world in list(self.worlds):
            world.close()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def answering(self) -> bool:
        """False from a missed deadline until the next reply."""
        return self._answering and not self._socket.closed

    def _transmit(self, pending: Pending) -> None:
        try:
            self._socket.send(pending.message)
        except zmq.Again:
            return  # it will be repeated

    def _await(self, pending: Pending) -> Data:
        """Wait for a reply. A late request is repeated only once a ping has been answered.

        A connection keeps its messages in order. So by then neither the request nor its reply is
        still crossing a slow link, which a second copy would only clog.
        """
        deadline, pings = (began := time.monotonic()) + self.timeout, set()
        while (reply := self._replies[pending.id]) is None:
            try:
                arrived = codec.unpack(self._socket.recv())
            except zmq.Again:
                self._answering = False
                for callback in self.while_waiting:
                    callback()
                if time.monotonic() > deadline:
                    raise Unreachable(
                        f"the service at {self.address} has not answered for {self.timeout:g} s; "
                        "check that `robosim serve` is running there, and that either both sides "
                        "use --keys, with this client's key listed, or neither does"
                    ) from None
                pings.add(self.post({"op": "ping"}))
                continue
            except msgspec.DecodeError:
                raise Failure(f"what answers at {self.address} is not a robosim service") from None
            self._answering = True
            code = None if arrived["ok"] else arrived["error"]["code"]
            if arrived.get("id") in pings:
                pings.clear()
                self._transmit(pending)  # safe: the service never acts on one id twice
            elif code == "paused":
                deadline = time.monotonic() + self.timeout
                self._held.add(arrived.get("id", 0))
                if "by" in arrived["error"]:
                    self.attendance.tell_of_pause(str(arrived["error"]["by"]))
            elif code != "busy" and self._replies.get(arrived.get("id", 0), True) is None:
                self._replies[arrived["id"]] = arrived
        if pending.id in self._held:
            self._held.remove(pending.id)
            self.paused_seconds += time.monotonic() - began
        return reply


class Rejected(Refusal, BadInput):
    """The service found fault with the request or its scene."""


class RemoteWorld:
    """An open world. Replies are the protocol's, with read-only numpy arrays."""

    def __init__(self, client: Client, token: str, spec: Spec) -> None:
        self.client, self.token, self.spec = client, token, spec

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
        return self.client.send(message)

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
            if self.client.answering:
                with suppress(Failure):
                    self.ask("close")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


connect = Client

"""The service's one ROUTER socket, and who is connected to it."""

import ipaddress
import itertools
from contextlib import suppress
from typing import NamedTuple

import zmq
from zmq.utils.monitor import recv_monitor_message

from robosim.errors import BadInput, Failure
from robosim.service.protocol import MAX_MESSAGE_BYTES

_MORE, _SOURCE = int(zmq.SNDMORE), int(zmq.SRCFD)  # plain ints: enums are slow to pass


class Caller(NamedTuple):
    envelope: list[bytes]  # the frames that lead a reply back
    connection: int | None  # a number that is never used again; None if it has closed already


class Port:
    def __init__(self, address: str) -> None:
        address = address.replace("//localhost:", "//127.0.0.1:")
        _require_loopback(address)
        self._context = zmq.Context()
        self.socket = self._context.socket(zmq.ROUTER)
        self.socket.linger = 0
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        self.socket.rcvhwm = self.socket.sndhwm = 1000
        self.socket.tcp_keepalive = 1
        self.socket.tcp_keepalive_idle = 60
        self.socket.ipv6 = "[" in address
        # Without a domain, ZeroMQ reads HTTP as its oldest framing, so a web page could reach us.
        self.socket.zap_domain = b"robosim"
        self.monitor = self.socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self.connections: dict[int, int] = {}  # file descriptor → connection
        self._numbers = itertools.count()
        try:
            self.socket.bind(address)
        except zmq.ZMQError as error:
            self.close()
            kind = Failure if error.errno == zmq.EADDRINUSE else BadInput
            raise kind(
                f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}. Choose another with "
                "--bind; port 0 picks a free one"
            ) from None
        self.address = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def receive(self) -> tuple[Caller, list[bytes]]:
        """Return the next request's sender, and its frames; there should be one."""
        frames = [self.socket.recv(copy=False)]
        while frames[-1].more:
            frames.append(self.socket.recv(copy=False))
        parts = [frame.bytes for frame in frames]
        # A REQ socket ends its envelope with an empty frame. A DEALER may leave that out.
        head = parts.index(b"", 1) + 1 if b"" in parts[1:-1][:2] else 1
        fd = frames[-1].get(_SOURCE)
        assert isinstance(fd, int)
        if fd not in self.connections:
            self.note_connections()
        return Caller(parts[:head], self.connections.get(fd)), parts[head:]

    def send(self, caller: Caller, reply: bytes) -> None:
        """Reply without waiting. ZeroMQ drops it if the caller has gone, or reads nothing."""
        for frame in caller.envelope:
            self.socket.send(frame, _MORE)
        self.socket.send(reply)

    def note_connections(self) -> None:
        with suppress(zmq.Again):
            while event := recv_monitor_message(self.monitor, zmq.NOBLOCK):
                if event["event"] == zmq.EVENT_ACCEPTED:
                    self.connections[int(event["value"])] = next(self._numbers)
                else:
                    self.connections.pop(int(event["value"]), None)

    def close(self) -> None:
        self.socket.disable_monitor()
        self._context.destroy(linger=0)


def _require_loopback(address: str) -> None:
    scheme, _, rest = address.partition("://")
    host, _, port = rest.rpartition(":")
    if scheme != "tcp" or not host or not (port == "*" or (port.isdecimal() and int(port) < 65536)):
        raise BadInput(f"--bind {address}: write an address such as tcp://127.0.0.1:5555")
    with suppress(ValueError):
        if ipaddress.ip_address(host.strip("[]")).is_loopback:
            return
    raise BadInput(f"--bind {address}: anyone on the network could use this; bind to 127.0.0.1")

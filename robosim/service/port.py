"""The ROUTER sockets of the service and its workers: who may connect, and who is connected."""

import ipaddress
import struct
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from robosim.client.protocol import MAX_MESSAGE_BYTES
from robosim.errors import BadInput, Failure

DOMAIN = "robosim"
LARGE_BYTES = 16_000  # a reply that a slow link may not deliver before its request is repeated
_MORE, _HAS_MORE = int(zmq.SNDMORE), zmq.RCVMORE  # enums are slow to pass, and to look up

Envelope = list[bytes]  # the frames that lead a reply back; the first names the connection


class Port:
    """A listening socket. Without keys it stays on loopback."""

    def __init__(self, address: str, keys: Path | None = None) -> None:
        address = address.replace("//localhost:", "//127.0.0.1:")
        host, _ = host_and_port(address, "--bind")
        if not (is_loopback(host) or keys):
            raise BadInput(
                f"--bind {address}: anyone on the network could use this service. Make keys with "
                "`robosim keygen` and add --keys DIR, or bind to 127.0.0.1"
            )
        self.keys = keys
        with ExitStack() as stack:
            context = zmq.Context()
            stack.callback(context.destroy, linger=0)
            self.socket = socket = context.socket(zmq.ROUTER)
            # This limits each frame. A client could still fill memory with very many frames.
            socket.maxmsgsize = MAX_MESSAGE_BYTES
            socket.rcvhwm, socket.sndhwm = 100, 1000
            # A machine that vanishes is noticed in two minutes. A paused process still answers.
            socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 60
            socket.tcp_keepalive_cnt, socket.tcp_keepalive_intvl = 6, 10
            socket.ipv6 = "[" in address
            # Without a domain, ZeroMQ reads HTTP as its oldest framing: a web page could reach us.
            socket.zap_domain = DOMAIN.encode()
            if keys:
                _lock(socket, keys, stack)
            self._before_binding(stack)
            self.address = _bind(socket, address)
            self.close = stack.pop_all().close

    def ready_within(self, seconds: float) -> bool:
        return bool(self.socket.poll(round(1000 * seconds)))

    def receive(self) -> tuple[Envelope, list[bytes]]:
        """Return the next request's envelope, and its frames; there should be one."""
        connection = self.socket.recv()
        parts = [connection, self._first_frame(connection)]
        while self.socket.get(_HAS_MORE):
            parts.append(self.socket.recv())
        # A REQ socket ends its envelope with an empty frame. A DEALER may leave that out.
        head = parts.index(b"", 1) + 1 if len(parts) > 2 and b"" in parts[1:-1][:2] else 1
        return parts[:head], parts[head:]

    def send(self, envelope: Envelope, reply: bytes) -> None:
        """Reply without waiting. ZeroMQ drops it if the caller has gone, or reads nothing."""
        for frame in envelope:
            self.socket.send(frame, _MORE)
        self.socket.send(reply)

    def _before_binding(self, stack: ExitStack) -> None:
        pass

    def _first_frame(self, connection: bytes) -> bytes:
        return self.socket.recv()


class ServicePort(Port):
    """The port that clients are told of. It also keeps track of who is connected."""

    def __init__(self, address: str, keys: Path | None = None) -> None:
        self.connections: dict[bytes, int] = {}  # those that have spoken, and their descriptors
        self.key_names: dict[bytes, str] = {}  # of those connections, where there are keys
        self._dealers: set[bytes] = set()  # those that can ask again before they have a reply
        self._descriptors: set[int] = set()
        super().__init__(address, keys)

    def would_clog(self, connection: bytes, reply: bytes) -> bool:
        """Say whether a reply is too large to repeat, where the first may still be under way."""
        return len(reply) > LARGE_BYTES and connection in self._dealers

    def note_connections(self) -> None:
        with suppress(zmq.Again):
            while frames := self._monitor.recv_multipart(zmq.NOBLOCK):
                event, descriptor = struct.unpack("=hi", frames[0])  # pyzmq's reader loads asyncio
                if event == zmq.EVENT_ACCEPTED:
                    self._descriptors.add(descriptor)
                else:
                    self._descriptors.discard(descriptor)
                    self.connections = {
                        name: other
                        for name, other in self.connections.items()
                        if other != descriptor
                    }
                    self._dealers &= self.connections.keys()
                    for name in self.key_names.keys() - self.connections.keys():
                        del self.key_names[name]

    def _before_binding(self, stack: ExitStack) -> None:
        self._monitor = self.socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        stack.callback(self.socket.disable_monitor)

    def _first_frame(self, connection: bytes) -> bytes:
        """A new connection's is read with what ZeroMQ knows of its sender."""
        if connection in self.connections:
            return self.socket.recv()
        frame = self.socket.recv(copy=False)
        self.note_connections()
        descriptor = frame.get(zmq.SRCFD)
        if isinstance(descriptor, int) and descriptor in self._descriptors:
            self.connections[connection] = descriptor
            if frame.get("Socket-Type") != "REQ":
                self._dealers.add(connection)
            if self.keys:
                self.key_names[connection] = str(frame.get("User-Id"))
        return frame.bytes


def _lock(socket: zmq.Socket[bytes], folder: Path, stack: ExitStack) -> None:
    """Encrypt with CURVE, and let in only the listed clients."""
    from zmq.auth.thread import ThreadAuthenticator

    from robosim.client.keys import SERVICE_SECRET, AllowList, secret_key

    socket.curve_secretkey = secret_key(folder / SERVICE_SECRET)
    socket.curve_server = True
    socket.zap_enforce_domain = 1  # should the authenticator stop, nobody gets in
    authenticator = ThreadAuthenticator(socket.context)
    authenticator.configure_curve_callback(DOMAIN, allowed := AllowList(folder))
    authenticator.curve_user_id = allowed.name_of  # type: ignore[method-assign]
    authenticator.start()
    stack.callback(authenticator.stop)


def _bind(socket: zmq.Socket[bytes], address: str) -> str:
    try:
        socket.bind(address)
    except zmq.ZMQError as error:
        kind = Failure if error.errno == zmq.EADDRINUSE else BadInput
        raise kind(
            f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}. Choose another with "
            "--bind; port 0 picks a free one"
        ) from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def host_and_port(address: str, flag: str) -> tuple[str, int]:
    scheme, _, rest = address.partition("://")
    host, _, port = rest.rpartition(":")
    if scheme != "tcp" or not host or not (port == "*" or (port.isdecimal() and int(port) < 65536)):
        raise BadInput(f"{flag} {address}: write an address such as tcp://127.0.0.1:5555")
    return host.strip("[]"), 0 if port == "*" else int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False

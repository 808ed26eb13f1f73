"""The protocol's JSON on a plain TCP socket, one request a line, for clients that have no ZeroMQ.

Each connection gets a thread, which passes its lines to a ZeroMQ port as an ordinary client. A
line must begin with a brace. HTTP, WebSocket and TLS do not, so no web page can send a request.
"""

import io
import socket
import threading
from contextlib import suppress
from selectors import EVENT_READ, DefaultSelector

import zmq

from robosim.client.sockets import open_socket
from robosim.errors import BadInput, Failure
from robosim.service.port import host_and_port, is_loopback

MAX_LINE_BYTES = 1_000_000
MAX_CONNECTIONS = 128
WAKING_SECONDS = 0.2  # a waiting thread looks this often to see whether the port has closed
ZEROMQ_GREETING = b"\xff"  # the first byte that a ZeroMQ client sends


class LinePort:
    """A plain socket on loopback. With `zeromq`, ZeroMQ clients may use the same address."""

    def __init__(self, address: str, zeromq: bool = False) -> None:
        host, port = host_and_port(address.replace("//localhost:", "//127.0.0.1:"), "--lines")
        if not is_loopback(host):
            raise BadInput(f"--lines {address}: plain lines have no keys, so use 127.0.0.1")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise Failure(
                f"cannot listen on {address}: {error.strerror}. Choose another with --lines; "
                "port 0 picks a free one"
            ) from None
        name = f"[{host}]" if ":" in host else host
        self.address = f"tcp://{name}:{self._listener.getsockname()[1]}"
        self._zeromq, self._closed = zeromq, False
        self._connections: set[socket.socket] = set()

    def relay_to(self, service: str) -> None:
        """Start taking connections, and pass their requests to a ZeroMQ address."""
        self._service = service
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._closed = True
        for end in (self._listener, *self._connections):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)  # which wakes the thread that waits on it
        self._listener.close()

    def _accept(self) -> None:
        while not self._closed:
            with suppress(OSError):
                connection, _ = self._listener.accept()
                if len(self._connections) < MAX_CONNECTIONS:
                    self._connections.add(connection)
                    threading.Thread(target=self._attend, args=(connection,), daemon=True).start()
                else:
                    connection.close()

    def _attend(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if self._zeromq and connection.recv(1, socket.MSG_PEEK) == ZEROMQ_GREETING:
                self._relay_bytes(connection)
            else:
                self._relay_lines(connection)
        self._connections.discard(connection)

    def _relay_lines(self, connection: socket.socket) -> None:
        with (
            connection.makefile("rb") as lines,
            open_socket(self._service, None, WAKING_SECONDS, queues=True) as service,
        ):
            while request := _next_request(lines):
                service.send(request)
                reply = b""
                while not (reply or self._closed):
                    with suppress(zmq.Again):
                        reply = service.recv()
                connection.sendall(reply + b"\n")

    def _relay_bytes(self, connection: socket.socket) -> None:
        address = host_and_port(self._service, "")
        with socket.create_connection(address) as service, DefaultSelector() as ends:
            service.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            ends.register(connection, EVENT_READ, (connection, service))
            ends.register(service, EVENT_READ, (service, connection))
            while True:
                for key, _ in ends.select():
                    source, destination = key.data
                    if not (data := source.recv(1 << 16)):
                        return
                    destination.sendall(data)


def _next_request(lines: io.BufferedReader) -> bytes | None:
    """Return the next line, or None as soon as what is arriving cannot be a request."""
    while (first := lines.read(1)).isspace():
        pass
    if first != b"{":
        return None
    line = first + lines.readline(MAX_LINE_BYTES)
    return line if line.endswith(b"\n") else None

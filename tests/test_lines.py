"""`serve --lines`: the protocol on a plain socket, and the learners that use it."""

import json
import shutil
import socket
import ssl
import subprocess
from contextlib import closing, suppress

import pytest
from driving import ROBOSIM, ROOT
from hypothesis import given
from hypothesis import strategies as st
from serving import ask, plain

from robosim.service.lines import MAX_LINE_BYTES, LinePort
from robosim.service.port import host_and_port

EXAMPLES = ROOT / "examples"
PING = b'{"op": "ping"}\n'


@pytest.fixture(scope="module")
def lines(address):
    with closing(LinePort("tcp://127.0.0.1:0")) as port:
        port.relay_to(address)
        yield port.address


def connect(lines):
    return socket.create_connection(host_and_port(lines, "--lines"), timeout=60)


def all_that_answers(lines, data):
    """Send some bytes, leave the connection open, and read until the service closes it."""
    received = b""
    with connect(lines) as wire, suppress(ConnectionError):
        wire.sendall(data)
        while chunk := wire.recv(4096):
            received += chunk
    return received


def tls_hello():
    outgoing = ssl.MemoryBIO()
    session = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
        ssl.MemoryBIO(), outgoing, server_hostname="localhost"
    )
    with suppress(ssl.SSLWantReadError):
        session.do_handshake()
    return outgoing.read()


def test_lines_get_the_replies_that_zeromq_gets(address, lines):
    def played(ask):
        world = ask({"op": "open", "scene": "cliff"})["world"]
        requests = [{"op": "reset"}, *({"op": "step", "action": n} for n in (0, 1, 9, 2))]
        return [ask(request | {"world": world}) for request in [*requests, {"op": "close"}]]

    def by_line(request):
        wire.sendall(json.dumps(request).encode() + b"\r\n")
        return json.loads(replies.readline())

    with plain(address) as zeromq, connect(lines) as wire, wire.makefile("rb") as replies:
        assert played(by_line) == played(lambda request: ask(zeromq, request))


@given(st.lists(st.integers(0, 60), max_size=4), st.sampled_from([b"\n", b"\r\n", b"\n\n "]))
def test_requests_are_answered_in_order_however_they_are_cut(lines, cuts, ending):
    data = ending.join([b'{"op": "ping", "id": 1}', b"{broken", b'{"op": "ping", "id": 3}', b""])
    with connect(lines) as wire, wire.makefile("rb") as replies:
        for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
            wire.sendall(data[start:end])
        wire.shutdown(socket.SHUT_WR)
        answers = [(reply["ok"], reply.get("id")) for reply in map(json.loads, replies)]

    assert answers == [(True, 1), (False, None), (True, 3)]


@pytest.mark.parametrize(
    "data",
    [
        b"POST / HTTP/1.1\r\nContent-Type: text/plain\r\n\r\n" + PING,
        b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n",
        tls_hello(),
        b"G",
        b"\xff" + bytes(8) + b"\x7f",
        b'{"op": "ping"' + b" " * MAX_LINE_BYTES + b"}\n",
    ],
    ids=["http", "websocket", "tls", "one byte", "zeromq", "overlong"],
)
def test_anything_else_is_dropped_with_no_reply(lines, data):
    assert all_that_answers(lines, data) == b""
    assert all_that_answers(lines, PING + b"GET\n" + PING) == b'{"ok":true}\n'


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_learner_in_c_finds_the_shortest_path(tmp_path):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-o", tmp_path / "q_learner"]
    subprocess.run(["gcc", *flags, EXAMPLES / "q_learner.c"], check=True)
    serve = [*ROBOSIM, "serve", "--bind", "tcp://127.0.0.1:0", "--lines", "tcp://localhost:0"]
    with subprocess.Popen(serve, text=True, stdout=subprocess.PIPE) as service:
        try:
            _, lines = (service.stdout.readline().split()[-1] for _ in range(2))
            said = subprocess.check_output([tmp_path / "q_learner", "cliff", lines], timeout=240)
        finally:
            service.terminate()

    assert said.splitlines()[-20:] == [b"return -13"] * 20  # up, eleven along, and down


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave and instrument-control")
def test_the_learner_in_matlabs_language_finds_the_shortest_path(lines):
    call = f"rand('seed', 0); q_learner('{lines}', 'cliff', 6000);"
    said = subprocess.check_output(["octave-cli", "--eval", call], cwd=EXAMPLES, timeout=240)

    assert said.splitlines()[-10:] == [b"return -13"] * 10

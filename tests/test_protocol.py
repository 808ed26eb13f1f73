"""The wire, as a client that has only ZeroMQ and the protocol page sees it."""

import itertools
import json
import re
import socket
import struct

import msgspec
import pytest
import zmq
from bad_requests import bad_requests
from driving import ROOT
from hypothesis import given
from hypothesis import strategies as st
from serving import ask, plain

from robosim.abstraction import Field
from robosim.client import protocol
from robosim.service.students import Introduce, Report
from robosim.service.viewers import Insight, Publish
from robosim.spec import Spec

PAGE = (ROOT / "docs" / "protocol.md").read_text("utf-8")


@pytest.fixture(scope="module")
def wire(address):
    with plain(address) as wire:
        yield wire


def started(wire, scene="cartpole", copies=2):
    world = ask(wire, {"op": "open", "scene": scene, "copies": copies})["world"]
    assert ask(wire, {"op": "reset", "world": world, "seed": 3})["ok"]
    return world


def agrees(shown, real):
    """The page leaves fields out, rounds numbers, and ends a shortened list with an ellipsis."""
    if isinstance(shown, dict):
        return all(agrees(value, real[key]) for key, value in shown.items())
    if isinstance(shown, list):
        if shown[-1:] == ["…"]:
            shown, real = shown[:-1], real[: len(shown) - 1]
        return len(shown) == len(real) and all(map(agrees, shown, real))
    return shown in ("TOKEN", "…") or real == pytest.approx(shown, abs=1e-3)


def test_every_exchange_on_the_page_is_true(wire):
    exchanges = re.findall(r"^→ (.*(?:\n  .*)*)\n← (.*(?:\n  .*)*)", PAGE, re.MULTILINE)
    assert len(exchanges) == PAGE.count("\n→ ") > 15
    token = ""
    for request, shown in exchanges:
        reply = ask(wire, request.replace("TOKEN", token).encode())
        assert agrees(json.loads(shown.replace("…", '"…"')), reply), (request, reply)
        token = reply.get("world", token)


def test_the_pages_packed_array_is_true(wire):
    array = bytes.fromhex(re.search(r"```text\n(c7[0-9a-f \n]+)```", PAGE)[1])
    request = {"op": "step", "world": started(wire), "action": msgspec.Raw(array)}
    packed = ask(wire, msgspec.msgpack.encode(request))["observation"]
    written = ask(wire, {"op": "step", "world": started(wire), "action": [0, 1]})["observation"]
    assert packed.code == 1
    assert struct.unpack("<3sB3I8d", packed.data) == (b"<f8", 2, 2, 4, 0, *written[0], *written[1])


def test_the_page_names_every_request_field_and_error(wire):
    requests = [it for it in vars(protocol).values() if hasattr(it, "__struct_fields__")]
    requests += [Introduce, Report, Publish, Insight]
    names = {name for kind in (*requests, Spec, Field) for name in kind.__struct_fields__}
    names |= set(ask(wire, {"op": "step", "world": started(wire, "arena", 1), "action": [0]}))
    for source in (ROOT / "robosim" / "service").glob("*.py"):
        names |= set(re.findall(r'Refusal\(\s*"(\w+)"', source.read_text()))
    assert [name for name in names if not re.search(f'`{name}`|"{name}":', PAGE)] == []


@pytest.mark.parametrize(
    ("message", "code", "cause"),
    [
        (b"", "bad_request", "JSON"),
        (b"[1]", "bad_request", "table"),
        (b"[" * 100_000, "bad_request", "nested"),
        (b'{"op": "open", "scene": {"a": ' + b"[" * 100_000, "bad_request", "nested"),
        ({"op": "stepp"}, "bad_request", "did you mean 'step'"),
        ({"op": "open", "scene": "cliff", "copise": 2}, "bad_request", "did you mean 'copies'"),
        ({"op": "open", "scene": "clif"}, "bad_scene", "did you mean 'cliff'"),
        ({"op": "open", "scene": str(ROOT / "scenes/cliff.toml")}, "bad_scene", "unknown scene"),
        ({"op": "open", "scene": {"kind": "grid", "extends": "cliff"}}, "bad_scene", "extends"),
        ({"op": "open", "scene": {"kind": "rover", "map": "a.yaml"}}, "bad_scene", "map"),
        ({"op": "open", "scene": {"kind": "rover", "scatter": 201}}, "bad_scene", "200"),
        ({"op": "open", "scene": "arena", "copies": 513}, "limit", "512"),
        ({"op": "step", "action": [0]}, "bad_request", "'world'"),
        ({"op": "step", "world": "0" * 32, "action": [0]}, "unknown_world", "closed"),
        ({"op": "worlds", "key": ""}, "forbidden", "viewer"),
    ],
    ids=itertools.count(),
)
def test_a_bad_request_is_told_its_cause(wire, message, code, cause):
    error = ask(wire, message)["error"]
    assert error["code"] == code
    assert cause in error["message"]


def test_refused_requests_change_nothing(wire):
    target, twin = started(wire), started(wire)
    for number, request in enumerate(itertools.islice(bad_requests(target), 1500)):
        reply = ask(wire, request)
        assert not reply["ok"] and reply["error"]["code"] != "internal", request
        if number % 30 == 0:
            step = {"op": "step", "action": [number // 30 % 2, 1]}
            assert ask(wire, step | {"world": target}) == ask(wire, step | {"world": twin})


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(
    op=st.sampled_from(["step", "reset", "open", "list", "model", "publish", "edit"]),
    fields=st.dictionaries(st.sampled_from(["action", "command", "seed", "scene"]), VALUES),
    packed=st.booleans(),
)
def test_any_request_gets_a_reply_in_its_own_form_with_its_id(wire, op, fields, packed):
    world = started(wire, "cliff", 1)
    request = {"op": op, "id": "mine", **({} if op == "open" else {"world": world}), **fields}
    form = msgspec.msgpack if packed else msgspec.json
    wire.send(form.encode(request))
    reply = form.decode(wire.recv())
    assert reply["id"] == "mine"
    assert reply["ok"] or reply["error"]["code"] in ("bad_request", "bad_scene")
    assert ask(wire, {"op": "close", "world": world})["ok"]


def test_a_repeated_id_steps_once_even_over_a_new_connection(wire, address):
    step = {"op": "step", "world": started(wire), "action": [0, 1], "id": 8}
    first = ask(wire, step)
    with plain(address) as other:
        assert ask(other, step) == first
        assert ask(other, step | {"id": 9})["length"] == [2, 2]


def test_only_an_open_with_a_nonce_is_taken_for_a_repeat(wire):
    request = {"op": "open", "scene": "cliff", "id": 1}
    assert ask(wire, request)["world"] != ask(wire, request)["world"]
    request["nonce"] = "5f0c3b7e9d1a4c62"
    assert ask(wire, request)["world"] == ask(wire, request)["world"]


def test_extra_frames_are_refused(address):
    with plain(address, zmq.DEALER) as dealer:
        dealer.send_multipart([b'{"op": "list"}', b"more"])
        assert "one frame" in dealer.recv_json()["error"]["message"]


def test_an_oversize_request_is_dropped_and_the_world_goes_on(wire, address):
    step = {"op": "step", "world": started(wire), "action": [0, 1]}
    with plain(address, seconds=0.5) as other, pytest.raises(zmq.Again):
        ask(other, json.dumps(step).encode().ljust(protocol.MAX_MESSAGE_BYTES + 1))
    assert ask(wire, json.dumps(step).encode().ljust(protocol.MAX_MESSAGE_BYTES))["length"][0] == 1


def test_http_never_becomes_a_request(wire, address):
    """In ZeroMQ's oldest framing a length, a flag and a body make a frame; "P" is a length."""
    world = started(wire)
    close = json.dumps({"op": "close", "world": world}).encode()
    post = b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n".ljust(1 + ord("P"))
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 30) as browser:
        browser.sendall(post + bytes([len(close) + 1, 0]) + close)
        assert b"ok" not in b"".join(iter(lambda: _read(browser), b""))
    assert ask(wire, {"op": "step", "world": world, "action": [0, 1]})["ok"]


def _read(connection):
    try:
        return connection.recv(4096)
    except ConnectionResetError:
        return b""

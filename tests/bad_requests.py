"""Generates requests that are each wrong in some way, for a cart-pole world of two copies."""

import json
import random
import struct

import msgspec
from msgspec.msgpack import Ext

# No field takes any of these.
NEVER = [[[[[]]]], [None], [{"a": 1}], ["x", 1], {"\0": {"kind": 1}}, "x" * 300, -1, -(2**63), -0.5]
WRONG = {
    "op": ["", "Step", "stepp", 0, True, None, "worlds", "../open", "ü" * 50],
    "world": ["", "0" * 32, 7, None, "../../x"],
    "scene": ["", "arenna", "scenes/arena.toml", "/arena", "gym:this:X-v0", {}, 3, None],
    "copies": [0, 1.5, "2", 10**9, 2**63, True, None],
    "train": [1, "yes", None],
    "lease": [0, 1e9, "long", float("inf"), float("nan")],
    "realtime": [1, "now"],
    "nonce": ["short", 5],
    "seed": [2**63, 1.5, "7", None, float("nan")],
    "first": [10**13, 0.5],
    "stride": [0, 10**13],
    "look": [1, "yes"],
    "action": [[], [0], [0, 1, 0], [0, 2], [-1, 0], [0.5, 1], [True, False], [2**63, 0], 1, None],
    "command": [[], [1.0], [[1, 2], [3, 4]], [[1], []], [float("nan"), 0], [0, float("inf")]],
    "copy": [2, 10**13],
    "width": [0, 15, 1921, 10**9],
    "insight": [{"q": 1}, {"epsilon": 2}, {"nothing": 0}],
}
SCENES = {
    "cartpole": ("gravity", "pole_mass", "dt", "time_limit", "reward", "abstraction", "delay"),
    "rover": ("bounds", "scatter", "obstacles", "robot", "lidar", "map", "goal", "actions"),
    "grid": ("slip", "step_limit", "marks", "discount"),
    "gymnasium": ("environment", "options", "levels"),
}


def bad_requests(world, seed=0):
    """Yield bytes for ever."""
    rng = random.Random(seed)
    good = [
        {"op": "open", "scene": "cartpole", "copies": 2, "train": True, "lease": 5},
        {"op": "open", "scene": "cliff", "realtime": False, "nonce": None},
        {"op": "reset", "world": world, "seed": 1, "first": 0, "stride": 1, "look": False},
        {"op": "step", "world": world, "action": [0, 1]},
        {"op": "step", "world": world, "command": [[1.0], [2.0]]},
        {"op": "render", "world": world, "copy": 0, "width": 16},
        {"op": "publish", "world": world, "insight": {}},
        {"op": "close", "world": world},
    ]
    spoilers = [*[_wrong_field] * 5, _stray_key, _bad_scene, _bad_array, _cut, _noise, _nested]
    while True:
        yield rng.choice(spoilers)(rng, dict(rng.choice(good)), world)


def _encoded(rng, request):
    return json.dumps(request).encode() if rng.random() < 0.5 else msgspec.msgpack.encode(request)


def _word(rng):
    return "".join(chr(rng.choice([rng.randrange(128), rng.randrange(0xD000)])) for _ in range(9))


def _wrong_field(rng, request, world):
    key = rng.choice(list(request))
    return _encoded(rng, request | {key: rng.choice(WRONG[key] + NEVER), "id": rng.getrandbits(62)})


def _stray_key(rng, request, world):
    return _encoded(rng, request | {_word(rng): rng.choice(NEVER)})


def _bad_scene(rng, request, world):
    kind = rng.choice(list(SCENES))
    key = rng.choice([*SCENES[kind], "extends", "kind", _word(rng)])
    return _encoded(rng, {"op": "open", "scene": {"kind": kind, key: rng.choice(NEVER)}})


def _bad_array(rng, request, world):
    sides = [rng.choice([0, 1, 3, 2**32 - 1]) for _ in range(3)]  # none is the 2 that is needed
    dtype = rng.choice([b"<i8", b"<f8", b"|O8", b"|b1", b">i4", rng.randbytes(3)])
    data = struct.pack("<3sB3I", dtype, rng.randrange(5), *sides) + bytes(rng.choice([0, 1, 8, 24]))
    array = Ext(rng.choice([1, 1, 1, 2, -1]), data[: rng.choice([5, 99, 99])])
    key = rng.choice(["action", "command"])
    return msgspec.msgpack.encode({"op": "step", "world": world, key: array})


def _cut(rng, request, world):
    whole = _encoded(rng, request)
    return whole[: rng.randrange(len(whole))]


def _noise(rng, request, world):
    return rng.randbytes(rng.randrange(300))


def _nested(rng, request, world):
    depth = rng.choice([20, 900, 5000])
    deep = rng.choice([b"[" * depth + b"]" * depth, b'{"a":' * depth + b"1" + b"}" * depth])
    return rng.choice(
        [b'{"op":"open","scene":{"kind":"grid","train":%s}}' % deep, deep, b"\x91" * depth + b"\0"]
    )

"""What a scene says that its world needs, against what is really allocated."""

import tracemalloc

import numpy as np
import pytest

from robosim.client import codec
from robosim.client.protocol import Open, Refusal
from robosim.kinds.pomdp.cassandra import parse
from robosim.service.admission import Limits, Offer
from robosim.world.loader import load_scene
from robosim.world.schemas import scene_from
from robosim.world.world import build_world


def pomdp(states, observations, moves, rewards=""):
    model = f"states: {states} actions: 1 observations: {observations} T: * {moves} O: * uniform"
    return {"kind": "pomdp", "discount": 0.9, "model": f"{model} {rewards}"}


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


SLIPPERY = {"kind": "grid", "rows": 60, "columns": 60, "slip": 0.1, "slip_to": "others"}
FINE = [{"feature": it, "bins": 900, "span": [-1, 1]} for it in ("angle", "velocity")]


@pytest.mark.parametrize(
    ("data", "copies"),
    [
        (pomdp(401, 2, "uniform"), 1),
        (pomdp(2, 1001, "identity"), 4096),
        (pomdp(61, 61, "uniform", "R: * : * : * : 0 0.123456789"), 1),
        (SLIPPERY, 1),
        ({**SLIPPERY, "lost": True}, 1),
        ({"kind": "grid", "layout": "#" * 200 + "\n#" * 200}, 1),
        ({"kind": "chain", "states": 20_000, "slip": 0.1}, 1),
        ({"kind": "bandit", "arms": 500, "drift": 0.1}, 512),
        ({"kind": "cartpole", "abstraction": {"mirror": True, "axes": FINE}}, 1),
    ],
)
def test_an_estimate_covers_the_world_and_its_largest_reply(data, copies):
    scene = scene_from(data)
    build_world(scene).close()  # imports are no part of it

    def serve():
        world = build_world(scene, copies)
        codec.encode({"spec": world.spec}, packed=False)
        world.reset(0)
        world.step(np.zeros(copies, int))
        if scene.kind not in ("bandit", "cartpole"):
            codec.encode(world.model(), packed=False)
        world.close()

    peak = peak_megabytes(serve)

    assert peak < scene.megabytes(copies) < 4 * peak


def test_a_short_text_of_a_large_model_is_refused_without_building_it(tmp_path):
    data = pomdp(2000, 2, "uniform")
    (tmp_path / "large.pomdp").write_text(data["model"])
    load_scene("tiger")

    def refuse(scene):
        order = Offer(tmp_path).order(Open(scene=scene))
        with pytest.raises(Refusal, match="this world needs about"):
            Limits(megabytes=200).require_room(order.megabytes, [])

    assert peak_megabytes(lambda: refuse(data)) < 2
    assert peak_megabytes(lambda: refuse("large")) < 15


def test_few_moves_among_many_states_take_little_memory():
    assert peak_megabytes(lambda: parse(pomdp(4096, 2, "identity")["model"])) < 20

import json

import numpy as np
import pytest
from driving import played, robosim_json, train
from hypothesis import given
from hypothesis import strategies as st

from robosim.errors import BadInput
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.world.loader import load_scene
from robosim.world.world import build_world

METHODS = [dynamic.value_iteration, dynamic.policy_iteration]


def model_of(name, **keys):
    return Model.from_message(build_world(load_scene(name, keys)).model())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "keys", "published"),
    [
        ("cliff", {}, -13),
        ("maze", {}, 0.513342),
        ("four-by-three", {}, 0.705308),
        ("four-rooms", {}, 0.083798),
        ("four-rooms", {"goal": [9, 9]}, 0.056287),
    ],
)
def test_start_values_are_the_published_ones(method, name, keys, published):
    model = model_of(name, **keys)

    assert dynamic.start_value(model, method(model).values) == pytest.approx(published, abs=1e-6)


def test_the_random_policy_on_the_books_small_grid():
    model = model_of("grid", layout="G...\n.S..\n....\n...G")  # Sutton & Barto, figure 4.1

    values = dynamic.policy_values(model, np.full((16, 4), 0.25))

    assert values[:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20])


def test_solve_prints_the_value_and_the_path():
    result = robosim_json("solve", "cliff")

    assert (result["start_value"], result["path_steps"]) == (-13, 13)


@pytest.mark.parametrize("method", METHODS)
def test_a_loop_that_pays_for_ever_asks_for_a_discount(method):
    with pytest.raises(BadInput, match="set a discount"):
        method(model_of("grid", layout="SC.G", marks={"C": {"reward": 5.0}}))


def test_the_world_slips_as_its_model_says(client):
    world = client.open(load_scene("four-rooms", {"start": [3, 3]}), 4096)
    start = world.reset()["state"][0]

    landed = np.bincount(world.step([1] * 4096)["state"], minlength=169) / 4096

    expected = Model.from_message(world.model()).transitions[[start * 4 + 1]].toarray()[0]
    assert expected[start + 1] == pytest.approx(2 / 3)
    assert landed == pytest.approx(expected, abs=0.02)


@given(st.integers(2, 9), st.integers(2, 9), st.floats(0, 1), st.integers(0, 99))
def test_a_random_grid_is_always_solvable(rows, columns, share, seed):
    obstacles = int(share * (rows - 1) * (columns - 1))
    scene = load_scene(
        "grid", {"rows": rows, "columns": columns, "obstacles": obstacles, "layout_seed": seed}
    )
    world = build_world(scene)
    model = Model.from_message(world.model())

    assert world.map()["blocked"].sum() == obstacles
    assert dynamic.value_iteration(model).values[0] == pytest.approx(2 - rows - columns)


@pytest.mark.parametrize("controller", ["q-learning", "td-lambda", "q-lambda", "actor-critic"])
@pytest.mark.slow
def test_learners_find_the_shortest_path(client, controller):
    plan, progress = train(client, "grid", controller, steps=60_000, copies=64)

    assert played(client, plan, progress, 2).length.tolist() == [14, 14]


def test_q_learning_nears_the_optimum_on_a_slippery_grid(client):
    _, progress = train(client, "grid", slip=0.2, copies=256)
    model = model_of("grid", slip=0.2)

    learned = dynamic.policy_values(model, dynamic.greedy_chances(progress.policy["q"][0]))

    assert learned[0] == pytest.approx(dynamic.value_iteration(model).values[0], rel=0.02)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"layout": "S#G"}, r"goal \[2, 0\] cannot be reached from start \[0, 0\]"),
        ({"layout": "S#\n.G", "start": [1, 0]}, r"start \[1, 0\] is inside a wall"),
        ({"layout": "S..\n.G"}, "ragged: line 2 has 2 cells"),
        ({"layout": "S?G"}, r"line 1 has '\?'"),
        ({"rows": 100_000}, "rows: expected a whole number <= 1024"),
        ({"layout": "." * 2000}, "limit of 1024"),
        ({"obstacles": 60}, "the most is 49"),
        ({"goal": [8, 0]}, "outside the grid"),
    ],
)
def test_a_bad_grid_names_its_cause(keys, cause):
    with pytest.raises(BadInput, match=cause):
        build_world(load_scene("grid", keys))


def test_a_movingai_map_opens_however_it_was_saved(tmp_path):
    path = tmp_path / "карта 1.MAP"
    text = "type octile\nheight 3\nwidth 4\nmap\n.T..\n.@W. \nGS..\n\n"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    model = model_of(path, start=[0, 0], goal=[2, 0])

    assert len(dynamic.likeliest_path(model, dynamic.value_iteration(model).policy)) == 8

    path.write_text(text.replace("GS..", "GS."))
    with pytest.raises(BadInput, match="line 7 has 3 cells"):
        load_scene(path)


def test_public_movingai_paths(public_data):
    expected = json.loads((public_data / "expected.json").read_text())
    maps = {name: facts for name, facts in expected.items() if name.startswith("movingai/")}
    assert maps
    for name, facts in maps.items():
        for path in facts["paths"]:
            model = model_of(public_data / name, start=path["start"], goal=path["goal"])
            policy = dynamic.value_iteration(model).policy
            assert len(dynamic.likeliest_path(model, policy)) == path["path_steps"]

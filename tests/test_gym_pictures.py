"""Gymnasium's environments can be seen: their own pictures, words and names, and a lake's grid."""

import gc
from contextlib import closing
from io import BytesIO
from textwrap import dedent

import gymnasium
import numpy as np
import psutil
import pytest
from driving import wait_for
from PIL import Image
from visiting import at_a_terminal

import robosim
from robosim.geometry.solids import Label, parts_of
from robosim.views.tables import TableMap
from robosim.world.body import Body
from robosim.world.loader import load_scene
from robosim.world.looks import Snapshot, looks_of
from robosim.world.telemetry import Telemetry
from robosim.world.world import build_world

LAMPS = '''
    import random, gymnasium, numpy as np

    class Lamp(gymnasium.Env):
        """# Lamp

        After [Edison](https://example.org). Turn the lamp up. It has three levels.

        More that need not be shown.
        """

        metadata = {"render_modes": ["rgb_array"]}
        action_space = gymnasium.spaces.Discrete(2)
        observation_space = gymnasium.spaces.Dict(
            view=gymnasium.spaces.Box(0, 255, (5, 5, 3), np.uint8)
        )

        def __init__(self, render_mode=None, fault=""):
            self.fault = fault

        def seen(self):
            return {"view": np.full((5, 5, 3), self.level, np.uint8)}

        def reset(self, *, seed=None, options=None):
            self.level = 0
            if self.fault == "unseeded":
                return {"view": np.frombuffer(random.randbytes(75), "u1").reshape(5, 5, 3)}, {}
            return self.seen(), {}

        def step(self, action):
            self.level = self.level + 1 if action == self.level % 2 else 0
            return self.seen(), float(self.level == 3), self.level == 3, False, {}

        def render(self):
            if self.fault == "package":
                import lamp_painter
            return np.full((80, 80, 3), (80 * self.level, 0, 200), np.uint8)

    class Dark(Lamp):
        metadata = {"render_modes": []}

    gymnasium.register("Lamp-v0", Lamp, max_episode_steps=20)
    gymnasium.register("Dark-v0", Dark, max_episode_steps=20)
'''


@pytest.fixture
def lamps(tmp_path, monkeypatch):
    (tmp_path / "lamps.py").write_text(dedent(LAMPS))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROBOSIM_GYM", "lamps:Lamp-v0 lamps:Dark-v0")


def world_of(name, copies=1, body=None, **keys):
    return closing(build_world(load_scene(f"gym:{name}", keys), copies, body=body))


def words_in(drawing):
    labels = (part.text for part in parts_of(drawing) if isinstance(part, Label))
    return " ".join(" ".join(labels).split())


def renderers():
    return {child.pid for child in psutil.Process().children()}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Pendulum-v1", "FrozenLake8x8-v1"])
def test_a_picture_is_gymnasiums_own_and_costs_nothing_until_it_is_drawn(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    theirs, before = gymnasium.make(name, render_mode="rgb_array"), renderers()
    with world_of(name, 3) as world:
        world.reset(5)
        theirs.reset(seed=world.look(1)["seed"])
        looks, pairs = looks_of(world.spec, world.scenery()), []
        for action in (2, 1, 2):
            world.step(np.array([0, action, 1]))
            theirs.step(np.array([2.0 * (action - 1)], "f") if "Pendulum" in name else action)
            pairs.append((world.look(1), theirs.render()))
        assert looks.fixed() and renderers() <= before

        for look, expected in (pairs[0], pairs[2], pairs[1]):  # which skips a step, and goes back
            np.testing.assert_array_equal(looks.draw(Snapshot(look))["picture"].colours, expected)
        assert all(environment.render_mode is None for environment in world.environments)

    del world, looks
    gc.collect()
    assert renderers() <= before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault", "reason"),
    [
        ("Dark-v0", "", "it has no rgb_array renderer"),
        ("Lamp-v0", "package", "its renderer failed: No module named 'lamp_painter'"),
        ("Lamp-v0", "unseeded", "it does not repeat an episode from its seed"),
    ],
)
def test_what_has_no_picture_says_why(lamps, name, fault, reason):
    with world_of(name, options={"fault": fault}) as world:
        world.reset(0)
        drawing = looks_of(world.spec, world.scenery()).draw(Snapshot(world.look(0)))

    assert f"There is no picture of {name}: {reason}" in words_in(drawing)


def test_a_real_body_is_not_made_again_for_a_picture():
    before = renderers()
    with world_of("CartPole-v1", body=Body(), one_body=True) as world:
        world.reset(0)
        drawing = looks_of(world.spec, world.scenery()).draw(Snapshot(world.look(0)))

    assert "a real body is never moved" in words_in(drawing) and renderers() <= before


def test_numbers_have_titles_and_keep_their_names():
    axes = [{"feature": "x0", "bins": 3}, {"feature": "pole_angle", "bins": 2}]
    with world_of("CartPole-v1", abstraction={"axes": axes}) as world:
        assert world.spec.action_names == ("push left", "push right")
        assert [field.name for field in world.spec.observation] == ["x0", "x1", "pole_angle", "x3"]
        assert world.abstraction.describe(5) == "cart position ≥ 1.6 m, pole angle ≥ 0°"
        assert world.spec.details["description"].startswith("A pole is attached")


def test_taxis_states_are_put_in_words_as_it_decodes_them():
    with world_of("Taxi-v4") as world:
        state = world.environments[0].unwrapped.encode(3, 1, 4, 2)
        words = world.abstraction.describe(state)

    assert words.endswith("row 3, column 1, passenger aboard, destination yellow")


@pytest.mark.parametrize(
    ("name", "shape", "up"), [("FrozenLake-v1", (4, 4), 3), ("CliffWalking-v1", (4, 12), 0)]
)
def test_a_lakes_or_a_cliffs_table_is_its_grid(name, shape, up):
    with world_of(name) as world:
        looks, telemetry = looks_of(world.spec, world.scenery()), Telemetry(world.spec)
        states = TableMap.of(world.abstraction).states
    q = np.zeros((states.size, 4))
    q[shape[1] + 2, up] = 1
    telemetry.take(
        {"q": q, "visited": None, "choices": (), "axes": [], "parameters": {}, "notes": []}
    )

    board = looks.draw(Snapshot({"observation": [0.0]}, telemetry=telemetry))["cells"]

    np.testing.assert_array_equal(states, np.arange(states.size).reshape(shape))
    assert np.argwhere(board.values == 1).tolist() == [[1, 2, 0]]  # the first of the moves is up


@pytest.mark.slow
def test_a_picture_in_a_dictionary_is_learned_and_filmed(lamps):
    run = robosim.train("gym:lamps:Lamp-v0", steps=8000, settings={"validation": False}, out="run")

    assert run.evaluate(4)["mean_steps"] == 3
    assert "Turn the lamp up. It has three levels.\n" in robosim.show("run").words
    with Image.open(run.film()) as film:
        film.seek(film.n_frames - 1)
        assert film.convert("RGB").getpixel((264, 220)) == (240, 0, 200)


@pytest.mark.slow
def test_the_page_shows_an_environments_picture_and_words(lamps, browse, tmp_path):
    with at_a_terminal("watch", "gym:lamps:Lamp-v0", cwd=tmp_path) as (_, url):
        page = browse(url)

        def colour():
            return Image.open(BytesIO(page.picture())).convert("RGB").getpixel((298, 300))

        page.sees("Turn the lamp up.")
        page.sees("drawn by the environment's own renderer")
        wait_for(lambda: np.allclose(colour()[1:], (0, 200), atol=15))  # the red varies

"""Gymnasium's environments as our scenes."""

import gymnasium
import numpy as np
import pytest
from driving import played, robosim, robosim_json, train

from robosim.abstraction import Abstraction, Axis, Declaration, Field
from robosim.errors import BadInput
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.world.loader import load_scene

CORRIDOR = """
import pathlib, gymnasium

pathlib.Path("imported").touch()

class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Dict({"at": gymnasium.spaces.Discrete(4, start=1)})
    action_space = gymnasium.spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.at = 4
        return {"at": 4}, {}

    def step(self, action):
        self.at += action
        return {"at": self.at}, float(self.at == 1), self.at == 1, action == 0, {}

gymnasium.register("Corridor-v0", Corridor)
"""
PICTURES = """
import gymnasium, numpy as np

class Ladder(gymnasium.Env):
    # Five rungs, seen as a white pixel. Going up takes another action at each rung.
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, side=7):
        self.observation_space = gymnasium.spaces.Box(0, 255, (side, side, 3), np.uint8)

    def picture(self):
        picture = np.zeros(self.observation_space.shape, np.uint8)
        picture[self.rung, 1] = 255
        return picture

    def reset(self, *, seed=None, options=None):
        self.rung = 0
        return self.picture(), {}

    def step(self, action):
        self.rung = self.rung + 1 if action == self.rung % 2 else 0
        return self.picture(), float(self.rung == 4), self.rung == 4, False, {}

gymnasium.register("Ladder-v0", Ladder, max_episode_steps=50)
"""


@pytest.mark.slow
def test_a_small_picture_is_learned_and_a_larger_one_gets_a_flag_that_works(tmp_path):
    (tmp_path / "ladder.py").write_text(PICTURES)
    command = ["train", "gym:ladder:Ladder-v0", "--steps", 20_000, "--set", "validation=false"]
    larger = ["--set", "options.side=21"]

    assert "Mean steps 4.0," in robosim(*command, "--out", "small", cwd=tmp_path).stdout
    refusal = robosim(*command, *larger, cwd=tmp_path, status=2).stderr
    assert "`-c dqn`" in refusal and len(refusal) < 250
    assert "Mean steps 4.0," in robosim(*command, *larger, "-c", "dqn", cwd=tmp_path).stdout


def test_a_vast_count_of_states_is_given_as_a_power_of_ten():
    fields = [Field(f"x{number}", "", 0, 99, discrete=True) for number in range(50)]

    with pytest.raises(BadInput, match=r"^about 10\^100 states are more than the limit"):
        Abstraction(Declaration(axes=tuple(Axis(field.name) for field in fields)), fields)


@pytest.mark.slow
def test_q_learning_nears_the_optimum_of_frozen_lake(client):
    plan, progress = train(client, "gym:FrozenLake-v1", steps=300_000, copies=128)
    with client.open(plan.scene) as world:
        model = Model.from_message(world.model())
    optimum = dynamic.start_value(model, dynamic.value_iteration(model).values)
    learned = dynamic.policy_values(model, progress.policy["q"][0].argmax(axis=1))
    assert optimum == pytest.approx(0.542, abs=1e-3)  # the well-known value at a discount of 0.99
    assert dynamic.start_value(model, learned) > 0.97 * optimum
    assert 0.6 < played(client, plan, progress, 200).success.mean() < 0.85


def test_box_actions_take_levels_or_commands(client):
    axes = [{"feature": "x2", "bins": 4}]
    world = client.open(load_scene("gym:Pendulum-v1", {"abstraction": {"axes": axes}}))
    assert (world.spec.actions, world.spec.step_limit) == (3, 200)
    theirs = gymnasium.make("Pendulum-v1").unwrapped
    for control, torque in (({"action": [0]}, -2.0), ({"command": [0.7]}, 0.7)):
        cos, sin, speed = world.reset(2)["observation"][0]
        theirs.state = np.array([np.arctan2(sin, cos), speed])
        expected = theirs.step(np.array([torque]))[0]
        np.testing.assert_allclose(world.step(**control)["observation"][0], expected, atol=1e-5)


def test_tuples_options_and_numbered_episodes(client):
    blackjack = client.open("gym:Blackjack-v1", 8)
    assert blackjack.spec.states == 32 * 11 * 2
    hands = blackjack.reset(1)["state"]
    assert len(set(hands)) > 4 and blackjack.reset(1, first=3)["state"][0] == hands[3]
    lake = load_scene("gym:FrozenLake-v1", {"options": {"map_name": "8x8"}})
    assert client.open(lake).spec.states == 64


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("CartPole-v1", {"abstraction": {"axes": [{"feature": "x1", "bins": 4}]}}, "span"),
        ("CartPole-v1", {"fields": ["a"]}, "4 different names"),
        ("Taxy-v4", {}, "did you mean"),
        ("Taxi-v4", {"options": {"colour": 1}}, "colour"),
        ("Taxi-v4", {"options": {"render_mode": "human"}}, "no windows"),
        ("Taxi-v4", {"options": {"xml_file": "../a.xml"}}, "never paths"),
        ("Taxi-v4", {"environment": "this:Taxi-v4"}, "never names a module"),
    ],
)
def test_what_cannot_work_says_why(client, name, keys, cause):
    with pytest.raises(BadInput, match=cause):
        client.open(load_scene(f"gym:{name}", keys))


@pytest.mark.slow
def test_only_a_module_that_the_user_types_is_imported(tmp_path):
    (tmp_path / "corridor.py").write_text(CORRIDOR)
    name, marker = "gym:corridor:Corridor-v0", tmp_path / "imported"
    arguments = ["--steps", 3000, "--out", "run", "--no-report"]
    robosim("train", name, *arguments, cwd=tmp_path)
    result = robosim_json("eval", "run", "--scene", name, "--episodes", 4, cwd=tmp_path)
    assert (result["success_rate"], result["mean_steps"]) == (1, 3)

    marker.unlink()
    (tmp_path / "theirs.toml").write_text(f'extends = "{name}"')
    for command in (["eval", "run"], ["show", "theirs.toml"]):
        assert "ROBOSIM_GYM=MODULE:" in robosim(*command, cwd=tmp_path, status=2).stderr
    assert not marker.exists()

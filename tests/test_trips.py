"""What `eval` says of how a rover drove, and what it is paid for driving smoothly."""

import math

import gymnasium
import numpy as np
import pytest

import robosim
from robosim.abstraction import Fields
from robosim.planning.navigation import shortest_length
from robosim.world.loader import load_scene
from robosim.world.world import build_world

EMPTY = {"scatter": 0, "start": [-2, 0, 0], "goal": [2, 0], "engine": "equations"}
FORWARD, SPIN, ARC = 0, 1, 3


def test_the_shortest_way_runs_at_any_angle_and_not_through_a_wall():
    free = np.ones((40, 60), bool)
    assert shortest_length(free, (2, 3), (25, 57)) == pytest.approx(math.hypot(23, 54))
    free[:, 30] = False
    assert shortest_length(free, (2, 3), (25, 57)) == math.inf


def test_the_shortest_way_round_a_cylinder_is_two_tangents_and_an_arc():
    cylinder = {"shape": "cylinder", "at": [0, 0], "radius": 0.88}  # 1 m with the robot's own
    world = build_world(load_scene("arena", EMPTY | {"obstacles": [cylinder]}))
    world.reset(0)
    way = 2 * math.sqrt(3) + math.pi / 3
    assert world.layouts.shortest_way(world.laid[0]) == pytest.approx(way - 0.25, rel=0.015)


def test_figures_of_a_wait_and_a_straight_drive(client):
    with client.open("arena", settings=EMPTY) as world:
        world.reset(0, figures=True)
        for steps in range(1, 100):
            reply = world.step(command=[[0.5 * (steps > 10), 0]])
            if reply["outcome"][0]:
                break
    driven = Fields(world.spec.observation).read(reply["final_observation"][0], "x") + 2
    figures = {name: ratios[0].tolist() for name, ratios in reply["figures"].items()}
    assert 3.75 <= driven <= 3.85
    assert figures["stopped_share"] == [10, steps]
    assert figures["mean_speed"] == pytest.approx([driven, 0.2 * steps])
    assert figures["path_ratio"] == pytest.approx([driven, 3.75], abs=0.05)


def test_only_ways_that_arrive_have_a_path_ratio(address, tmp_path):
    run = robosim.train(
        "arena", "straight", steps=32, settings=EMPTY, out=tmp_path, connect=address
    )
    assert run.evaluate(2)["path_ratio"] == pytest.approx(1, abs=0.03)
    short = run.evaluate(2, settings={"time_limit": 2})
    assert short["path_ratio"] is None and "path ratio" not in short.words
    assert short["mean_speed"] == pytest.approx(0.5 - 0.5**2 / (2 * 2) / 2, abs=0.01)


def test_stopping_and_swerving_are_charged():
    pay = {"progress": 0, "near": 0, "stopped": -3, "swerve": -1}
    world = build_world(load_scene("arena", EMPTY | {"reward": pay}))
    world.reset(0)
    rewards = [world.step(np.array([it]))["reward"][0] for it in (SPIN, SPIN, ARC, ARC, FORWARD)]
    assert rewards == pytest.approx([-3 - 2, -3, -0.8, 0, -1.2], abs=1e-6)


def test_models_saved_on_the_first_version_still_fit(address):
    with gymnasium.make("robosim/Arena-v2", address=address) as new:
        with pytest.warns(DeprecationWarning):
            old = gymnasium.make("robosim/Arena-v0", address=address, observation="state")
        assert (old.observation_space.n, old.action_space.n, new.action_space.n) == (288, 3, 6)
        motions = [it.unwrapped.bridge.spec.details["motions"] for it in (old, new)]
        assert motions[0] == motions[1][:3] == [[0.5, 0], [0, 2], [0, -2]]
        old.close()

import itertools
import math

import numpy as np
import pytest
from driving import played, train
from gymnasium.envs.classic_control import CartPoleEnv

from robosim.training.plan import make_plan
from robosim.world.loader import load_scene

STILL = {"start_spread": [0, 0, 0, 0]}
FREE = {**STILL, "angle_limit": 4.0, "track_limit": 1000.0}


@pytest.mark.parametrize("engine", ["bullet", "equations"])
def test_steps_over_the_wire_match_gymnasium(client, engine):
    world = client.open("cartpole", copies=40, settings={"engine": engine})
    reference = CartPoleEnv()
    reference.kinematics_integrator = "semi-implicit euler"
    rng, reply, falls = np.random.default_rng(0), world.reset(3), 0
    for _ in range(40):
        before, actions = reply["observation"], rng.integers(2, size=40)
        reply = world.step(actions)
        for copy, action in enumerate(actions):
            reference.state, reference.steps_beyond_terminated = before[copy], None
            _, reward, fell, _, _ = reference.step(action)
            assert reply["final_observation"][copy] == pytest.approx(reference.state, abs=1e-9)
            assert (reply["reward"][copy], reply["terminated"][copy]) == (reward, fell)
            falls += fell
    assert falls > 20


def test_a_small_push_gives_the_acceleration_of_the_equations(client):
    world = client.open(load_scene("cartpole", STILL))
    world.reset()

    velocity = world.step(command=[[0.01]])["observation"][0, 1]

    # With the pole upright, a uniform rod adds a quarter of its mass to the cart's.
    assert velocity == pytest.approx(0.01 / (1.0 + 0.1 / 4) * 0.02)


@pytest.mark.parametrize("dt", [1 / 240, 1 / 2400])
def test_a_hanging_pole_swings_with_the_period_of_a_rod(client, dt):
    keys = {**FREE, "start": [0, 0, math.pi - 0.02, 0], "cart_mass": 1000.0, "dt": dt}
    world = client.open(load_scene("cartpole", keys))
    world.reset()

    steps = 1
    while world.step(command=[0.0])["observation"][0, 2] > 0:  # it wraps at the bottom
        steps += 1

    assert 4 * steps * dt == pytest.approx(2 * math.pi * math.sqrt(2 / 3 / 9.8), rel=0.01)


def test_a_fall_on_the_last_step_is_both_endings_and_the_next_episode_is_apart(client):
    keys = {**STILL, "start": [0, 0, 0.2, 2.0], "time_limit": 0.02}
    world = client.open(load_scene("cartpole", keys))
    world.reset()

    reply = world.step([0])

    assert reply["terminated"][0] and reply["truncated"][0]
    assert world.spec.outcomes[reply["outcome"][0]] == "fall"
    assert reply["final_observation"][0, 2] > 0.21
    assert reply["observation"][0] == pytest.approx([0, 0, 0.2, 2.0])


def test_training_is_shaped_but_scores_by_the_tests_reward(client):
    world = client.open("cartpole", train=True)
    world.reset()

    replies = [world.step([step % 2]) for step in range(3)]

    assert all(reply["reward"][0] < 0 for reply in replies)
    assert [reply["score"][0] for reply in replies] == [1, 2, 3]


def test_a_delayed_push_arrives_late(client):
    world = client.open(load_scene("cartpole", {**STILL, "delay": 2}))
    world.reset()

    velocities = [world.step([1])["observation"][0, 1] for _ in range(3)]

    assert velocities[:2] == [0, 0] and velocities[2] > 0.19


def test_sizes_that_are_drawn_for_each_episode_move_alike_in_both_engines(client):
    drawn = {key: {"uniform": [0.5, 2]} for key in ("cart_mass", "pole_mass", "pole_length")}
    drawn |= {"force": {"uniform": [5, 10]}, "delay": {"uniform": [0, 2]}, **STILL}
    seen = []
    for engine in ("bullet", "equations"):
        world = client.open("cartpole", 5, settings={"engine": engine, **drawn})
        world.reset(0)
        seen.append(np.array([world.step([1] * 5)["final_observation"] for _ in range(100)]))

    assert seen[0] == pytest.approx(seen[1], abs=1e-9)
    assert (
        len(np.unique(seen[0][3, :, 1])) == 5 and (np.diff(seen[0][:, :, 0], axis=0) < 0).sum() > 5
    )


@pytest.mark.parametrize("delay", [0, 1, 4])
def test_the_axes_measure_what_the_pending_pushes_will_bring(client, delay):
    keys = {"gravity": 0, "delay": delay, "cart_mass": 3, "pole_length": 2, "engine": "equations"}
    world = client.open("cartpole", copies=8, settings=keys)
    axes, rng = world.spec.abstraction_named().axes, np.random.default_rng(0)
    world.reset(0)
    seen = np.array([world.step(rng.integers(2, size=8))["observation"] for _ in range(12)])

    for now, then in zip(seen, seen[delay:], strict=False):
        foreseen = np.column_stack([axis.feature.measure(now) for axis in axes])
        assert foreseen == pytest.approx(then[:, :4], abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change", [{"pole_length": 3}, {"track_limit": 0.4}, {"delay": 4}, {"cart_mass": 0.25}]
)
def test_the_defaults_follow_the_pole(client, change):
    run = train(client, "cartpole", copies=256, engine="equations", **change)

    assert played(client, *run, 32).success.mean() > 0.9


@pytest.mark.parametrize("gravity", [0, 100])
@pytest.mark.parametrize("large", [*itertools.product([False, True], repeat=3)])
def test_the_defaults_are_valid_at_the_limits_of_the_keys(gravity, large):
    ends = [
        ({"pole_length": 0.05, "dt": 0.1}, {"pole_length": 20, "dt": 1e-4}),
        ({"cart_mass": 0.001, "force": 1000}, {"cart_mass": 1000, "force": 0.001}),
        ({"track_limit": 0.01, "angle_limit": 4}, {"track_limit": 1000, "angle_limit": 0.001}),
    ]
    keys = {key: it for pair, end in zip(ends, large, strict=True) for key, it in pair[end].items()}

    assert 0 <= make_plan("cartpole", None, {**keys, "gravity": gravity}).parameters.gamma < 1

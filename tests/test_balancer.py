"""The balancer, against the equations of a wheeled pendulum, and what it learns."""

from contextlib import closing

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import robosim
from robosim.errors import BadInput
from robosim.learning.controller import Step, View
from robosim.training.loop import TRAINING, Setup, open_batches
from robosim.training.plan import make_plan
from robosim.world.loader import load_scene
from robosim.world.overlay import undotted
from robosim.world.world import COLLISION, FALL, build_world

# The default robot, on paper: a box of 2 kg, 0.08 × 0.16 × 0.5 m, on two solid wheels of 0.25 kg.
BOX, WHEEL, ARM, RADIUS, TRACK, G, DT = 2.0, 0.25, 0.25, 0.07, 0.2, 9.8, 0.04
SPEED, PITCH, PITCH_RATE, TURN_RATE = range(4)  # the columns, while no motion is wanted
SMALL = {"bounds": [-2, -2, 2, 2]}  # a floor that is quick to lay out


def world_of(copies=1, **keys):
    return closing(build_world(load_scene("balancer", undotted(SMALL | keys)), copies))


def lagrange(_, state, torque, push):
    """Return the rates of the axle's speed, the pitch and its rate, from Lagrange's equations."""
    _, pitch, rate = state
    sin, cos, coupling = np.sin(pitch), np.cos(pitch), BOX * ARM
    inertia = BOX * ((0.08**2 + 0.5**2) / 12 + ARM**2)
    masses = [[BOX + 3 * WHEEL, coupling * cos], [coupling * cos, inertia]]
    along = torque / RADIUS + coupling * sin * rate**2 + push
    about = coupling * G * sin - torque + push * ARM * cos
    acceleration, tipping = np.linalg.solve(masses, [along, about])
    return acceleration, rate, tipping


def stepped(state, torque, push=0.0):
    return solve_ivp(lagrange, (0, DT), state, args=(torque, push), rtol=1e-9).y[:, -1]


def as_observed(state):
    speed, pitch, rate = state
    return np.array([speed + ARM * np.cos(pitch) * rate, pitch, rate])


@pytest.mark.parametrize(("substep", "radians"), [(0.02, 0.015), (0.001, 0.008)])
@pytest.mark.parametrize("heading", [0.0, 2.0])
def test_torques_and_pushes_move_it_as_the_equations_say(substep, radians, heading):
    keys = {"start": [0, 0, heading], "start_pitch": 0.0, "substep": substep, "push.every": 0.12}
    with world_of(**keys) as world:
        world.reset(0)
        state, pushes, expected, seen = np.zeros(3), [], [], []
        for torque in (0.1, 0.1, -0.2, -0.3, 0.0, -0.1):
            seen.append(world.step(np.full((1, 2), torque))["observation"][0, :3])
            pushes.append(world.look(0)["push"])
            expected.append(as_observed(state := stepped(state, 2 * torque, pushes[-1])))

    assert np.abs(pushes) == pytest.approx(np.array([0, 0, 0, 1, 1, 0.5]) * 2.5 * G / 5)
    assert (np.ptp(expected, axis=0) > (0.2, 0.05, 1.2)).all()
    assert (np.abs(np.subtract(seen, expected)) < (0.015, radians, 0.08)).all()


def test_opposite_torques_turn_it_as_its_inertia_says():
    wheels = 2 * WHEEL * (1.5 * (TRACK / 2) ** 2 + RADIUS**2 / 4)
    inertia = BOX * (0.08**2 + 0.16**2) / 12 + wheels
    with world_of(start_pitch=0.0) as world:
        world.reset(0)
        for _ in range(5):
            seen = world.step(np.array([[-0.03, 0.03]]))["observation"][0]

    assert seen[TURN_RATE] == pytest.approx(0.03 / RADIUS * TRACK / inertia * 5 * DT, rel=0.04)


def test_the_linear_model_is_the_equations_near_upright():
    with world_of() as world:
        model = world.spec.details["linear_model"]
    state, torque = np.array([2e-3, 1e-3, -3e-3]), 1e-3

    predicted = np.dot(model["a"], [*as_observed(state), 0]) + np.dot(model["b"], [torque] * 2)

    assert predicted == pytest.approx([*as_observed(stepped(state, 2 * torque)), 0], abs=1e-7)


@pytest.mark.parametrize("keys", [{}, {"robot.torque": 0.0}])
def test_with_its_motors_off_it_falls_within_two_seconds(keys):
    with world_of(32, **keys) as world:
        world.reset(0)
        control = np.arange(32) % 25 if keys else np.zeros((32, 2))
        outcomes = np.array([world.step(control)["outcome"] for _ in range(round(2 / DT) - 1)])

    assert (outcomes == FALL).any(axis=0).all()


def test_on_ice_its_motors_cannot_move_its_centre_of_mass():
    with world_of(friction=0.0, start_pitch=0.0) as world:
        world.reset(0)
        for _ in range(4):
            world.step(np.full((1, 2), 0.3))
        look = world.look(0)

    assert look["pitch"] < -0.1
    assert look["pose"][0] + BOX / 2.5 * ARM * np.sin(look["pitch"]) == pytest.approx(0, abs=1e-3)


def test_its_lidar_reads_a_wall_that_its_head_hits_before_its_wheels():
    with world_of(start=[1.75, 0, 0], start_pitch=0.0, **{"lidar.beams": 3}) as world:
        assert world.reset(0)["observation"][0, -3:] == pytest.approx([2, 0.25, 2])
        while not (reply := world.step(np.full((1, 2), -0.02), look=True))["outcome"][0]:
            pass

    assert reply["outcome"][0] == COLLISION and reply["look"]["pose"][0] < 1.75


def test_a_wanted_motion_changes_the_errors_and_not_the_physics():
    with world_of() as still, world_of() as told:
        still.reset(0), told.reset(0)
        told.edit(0, {"wanted": [0.5, -1.0]})
        was, now = (it.step(np.array([3]))["observation"][0] for it in (still, told))

    assert now - was == pytest.approx([-0.5, 0, 0, 1, *[0] * (len(now) - 4)])


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"robot.mass": 0}, "robot.mass"),
        ({"robot.height": -1}, "robot.height"),
        ({"robot.torque": -1}, "robot.torque"),
        ({"gravity": 0}, "gravity"),
        ({"substep": 0.1}, "substep"),
        ({"start_pitch": 0.8}, "start_pitch"),
        ({"torques.drive": [0.5, 1.0]}, "torques"),
        ({"push.every": 0.01, "push.duration": 0.01}, "push.every"),
        ({"push.duration": 3}, "push.duration"),
        ({"goal": "random", "wanted.speed": 0.3}, "wanted"),
        ({"start": [5, 0, 0]}, "start"),
    ],
)
def test_an_impossible_setting_is_refused_by_name(keys, named):
    with pytest.raises(BadInput, match=named):
        world_of(**keys)


def test_each_table_is_paid_for_its_own_error_and_torque(client):
    skill = {"hindsight": 0, "alpha": 0.5, "motions": [{"name": "go", "speed": 0.4}]}
    plan = make_plan("balancer", keys=SMALL | {"skills": {"balance": skill}})
    agent = plan.new_agent()
    with open_batches(
        client, Setup(plan.controller, agent, plan.scene, 1, TRAINING, (0,))
    ) as batches:
        balance = batches[0].controller.options.skills[0]
    seen = np.zeros((2, 1, balance.fields.width))
    for name, value in {"speed": 0.1, "turn_rate": -0.2, "pitch_rate": 2.0}.items():
        seen[1, 0, balance.fields.column(name)] = value
    before, after = (View(it, None, None, balance.fields) for it in seen)
    step = Step(before, np.array([4 * 5 + 2]), None, after, None, None, np.array([FALL]))

    balance.learn(step, np.zeros(1, int), np.ones(1, bool))

    drive, steer = agent.tables["balance"][0], agent.tables["balance steering"][0]
    assert drive[:, 4][drive[:, 4] != 0] == pytest.approx([(-0.3 - 0.06 * 4 - 0.02 - 8) / 2] * 16)
    assert steer[:, 2][steer[:, 2] != 0] == pytest.approx([-0.2 / 2] * 8)
    assert np.count_nonzero(drive) == 16 and np.count_nonzero(steer) == 8


@pytest.mark.slow
def test_it_learns_to_stand_and_follow_and_then_to_cross_an_arena(address, tmp_path):
    stands = robosim.train("balancer", seed=7, out=tmp_path / "stands", connect=address)
    following = stands.evaluate(32, settings={"wanted.speed": 0.5, "wanted.turn_rate": -1.0})

    assert stands.evaluate(64).success_rate >= 0.95
    assert stands.evaluate(32, settings={"robot.torque": 0}).outcomes == {"fall": 32}
    assert following.success_rate >= 0.95
    assert following.mean_speed_error < 0.15 and following.mean_turn_error < 0.15

    arguments = {"reuse": tmp_path / "stands", "out": tmp_path / "crosses", "connect": address}
    crosses = robosim.train("balancer-arena", seed=7, steps=300_000, **arguments)

    assert crosses.evaluate(64).success_rate >= 0.8


@pytest.mark.slow
def test_a_run_repeats_bit_for_bit(address, tmp_path):
    one, other = (
        robosim.train("balancer-arena", steps=12_000, out=tmp_path / name, connect=address)
        for name in "ab"
    )
    tables, again = (run.stored.progress.policy for run in (one, other))

    assert len(tables) == 6 and all(it.tobytes() == again[n].tobytes() for n, it in tables.items())

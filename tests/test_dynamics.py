"""The rover's body against the equations of mechanics, in both engines."""

import math

import numpy as np
import pytest

from robosim.abstraction import foresight
from robosim.errors import BadInput
from robosim.world.loader import load_scene
from robosim.world.world import build_world

both_engines = pytest.mark.parametrize("engine", ["bullet", "equations"])
G = 9.8
TRACTION = 1 - 2 * 0.12  # the share of the weight that the two casters leave to the wheels
HASTY = {"acceleration": 100, "speed": 3}


def floor(scene="arena", copies=1, **keys):
    room = {"bounds": [-45, -45, 45, 45], "scatter": 0, "start": [0, 0, 0], "goal": [-40, 40]}
    world = build_world(load_scene(scene, room | {"time_limit": 600} | keys), copies)
    world.reset(0)
    return world


def drive(world, speed, turn, steps):
    """Return the first copy's x, y, heading, speed, turn rate and pitch after each step."""
    motions = []
    for _ in range(steps):
        world.step(np.tile([float(speed), float(turn)], (world.copies, 1)))
        motions.append(world.robot.motion[0].copy())
    return np.array(motions)


def acceleration(**keys):
    """Return the steady acceleration under full throttle, from the places that it reaches."""
    x, y = drive(floor(**keys), 3, 0, 4)[:, :2].T
    return np.diff(np.hypot(x, y), 2)[-1] / 0.2**2


def highest_wheel(world):
    shard = world.robot._dynamics._shards[0]
    states = shard.engine.getLinkStates(shard._bodies[0], (0, 1), computeForwardKinematics=1)
    return max(it[0][2] for it in states) - world.robot.chassis.wheel_radius


@both_engines
@pytest.mark.parametrize(
    ("robot", "speed", "turn"),
    [
        ({}, 0.5, 0),
        ({}, 0, 2),
        ({}, 0.3, -1),
        ({}, -0.1, 0.2),
        ({"radius": 0.27, "speed": 1.0}, 1, 0.5),
        ({"radius": 0.04}, 0.5, 2),
        ({"radius": 0.8}, 0.5, 1),
    ],
)
@pytest.mark.slow
def test_the_robot_moves_as_commanded(engine, robot, speed, turn):
    x, y, heading, speeds, turns, _ = drive(floor(engine=engine, robot=robot), speed, turn, 14)[
        6:
    ].T

    close = {"rel": 0.02, "abs": 0.003}
    assert np.hypot(np.diff(x), np.diff(y)).mean() / 0.2 == pytest.approx(abs(speed), **close)
    assert np.diff(np.unwrap(heading)).mean() / 0.2 == pytest.approx(turn, **close)
    assert (speeds[-1], turns[-1]) == pytest.approx((speed, turn), **close)


@pytest.mark.parametrize(("radius", "speed"), [(0.04, 0.5), (0.12, 0.5), (0.6, 1.0)])
@pytest.mark.slow
def test_a_robot_that_is_thrown_about_still_obeys_and_never_hops(radius, speed):
    world = floor(robot={"radius": radius, "speed": speed, "turn_acceleration": 5})
    for shares in np.random.default_rng(0).choice([-1.0, 0.0, 1.0], (200, 2)):
        for _ in range(8):
            reached = drive(world, *shares * (speed, 2), 1)[0, 3:5]
            assert highest_wheel(world) < 5e-4
        assert reached / (speed, 2) == pytest.approx(shares, abs=0.03)


@both_engines
def test_the_motors_ramp_at_their_limits(engine):
    robot = {"acceleration": 0.5, "turn_acceleration": 2}
    motions = drive(floor(engine=engine, robot=robot), 0.5, 2, 4)
    assert motions[:, 3:5] == pytest.approx(np.outer([0.2, 0.4, 0.6, 0.8], [0.5, 2]), abs=0.01)


@both_engines
@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("scene", ["arena", "car"])
@pytest.mark.slow
def test_a_robot_stops_by_its_brakes_and_reverses_by_its_motors(engine, scene, way):
    world = floor(scene, engine=engine, robot={"acceleration": 1, "braking": 0.25})
    cruising = drive(world, 0.5 * way, 0, 5)
    turning_back = drive(world, -0.5 * way, 0, 12)

    assert way * cruising[:3, 3] == pytest.approx([0.2, 0.4, 0.5], abs=0.02)
    speeds = [*np.arange(0.45, -0.01, -0.05), -0.2, -0.4]
    assert way * turning_back[:, 3] == pytest.approx(speeds, abs=0.02)
    assert way * (turning_back[9, 0] - cruising[-1, 0]) == pytest.approx(0.5, abs=0.02)  # v² / 2b


@pytest.mark.parametrize("braking", [0.25, 4.0])
def test_the_features_foresee_what_the_brakes_do(braking):
    robot = {"acceleration": 1, "braking": braking}
    world = floor(engine="equations", substep=0.001, robot=robot)
    field = next(field for field in world.spec.observation if field.name == "speed")
    for wanted in np.random.default_rng(0).uniform(-0.5, 0.5, 40):
        before = world.robot.motion[0].copy()
        after = drive(world, wanted, 0, 1)[0]

        foreseen = foresight.followed(before[3], wanted, field)
        assert foreseen == pytest.approx((after[3], after[0] - before[0]), abs=5e-4)
    assert foresight.braking(0.5, field) == pytest.approx(0.125 / braking)


def test_formulas_take_braking_to_be_the_acceleration_unless_it_is_given():
    def braking(**robot):
        keys = {"robot": robot, "time_limit": {"formula": "robot.braking"}}
        return load_scene("arena", keys).time_limit

    assert (braking(acceleration=3), braking(acceleration=3, braking=1)) == (3, 1)


@both_engines
@pytest.mark.parametrize(("torque", "mass"), [(0.03, 2), (0.06, 2), (0.06, 6)])
@pytest.mark.slow
def test_acceleration_is_bounded_by_torque_over_mass(engine, torque, mass):
    # Two motors on wheels of 4 cm push the mass, and spin up their own gears: half as much again.
    expected = 2 * torque / 0.04 / (1.5 * mass)
    robot = HASTY | {"torque": torque, "mass": mass}
    assert acceleration(engine=engine, robot=robot) == pytest.approx(expected, rel=0.03)


@both_engines
@pytest.mark.parametrize("heading", [0, math.pi / 4])
@pytest.mark.parametrize(("friction", "gravity"), [(0.1, G), (0.2, G), (0.2, 1.62)])
@pytest.mark.slow
def test_acceleration_is_bounded_by_grip(engine, heading, friction, gravity):
    keys = {"friction": friction, "gravity": gravity, "start": [0, 0, heading]}
    robot = HASTY | {"acceleration": 2 * friction * gravity}
    found = acceleration(engine=engine, robot=robot, **keys)
    assert found == pytest.approx(friction * gravity * TRACTION, rel=0.05)


@both_engines
def test_wheels_that_slip_roll_further_than_the_body(engine):
    world = floor(engine=engine, friction=0.02)
    x = drive(world, 0.5, 0, 5)[-1, 0]
    assert x < 0.1 and world.robot.rolled(np.array([0])).min() > 0.4


@pytest.mark.parametrize("height", [0.04, 0.08])
def test_braking_pitches_a_robot_in_proportion_to_its_height(height):
    world = floor(robot={"speed": 3, "acceleration": 1, "centre_of_mass": [0, height]})
    drive(world, 3, 0, 20)
    pitch = drive(world, 0, 0, 10)[-1, 5]

    # Two casters 0.1 m from the axle, each of which would give by 2 cm under the whole weight,
    # hold the moment of the mass's inertia and of the gears', while its lean adds to it.
    expected = (height + 0.5 * 0.04) * 1 / G / (2 * 0.1**2 / 0.02 - (height - 0.04))
    assert pitch == pytest.approx(expected, rel=0.03)


def test_a_tall_robot_that_brakes_hard_pitches_far_more():
    def worst(height):
        world = floor(robot={"speed": 1.5, "acceleration": 4, "centre_of_mass": [0, height]})
        drive(world, 1.5, 0, 15)
        return drive(world, 0, 0, 3)[:, 5].max()

    assert worst(0.2) > 1.5 * worst(0.03) > 0


@both_engines
@pytest.mark.parametrize("steering", [0.3, 0.6, 0.9])
@pytest.mark.slow
def test_a_car_turns_in_the_circle_of_its_geometry_and_not_on_the_spot(engine, steering):
    world = floor("car", engine=engine, robot={"steering": steering, "turn_rate": 8})
    assert np.abs(drive(world, 0, 8, 5)[-1, :3]).max() < 0.01

    x, y = drive(world, 0.3, 8, 100)[10:, :2].T
    assert (np.ptp(x) + np.ptp(y)) / 4 == pytest.approx(0.2 / math.tan(steering), rel=0.03)


def test_the_engines_agree_on_a_winding_way():
    worlds = [floor(engine=engine) for engine in ("bullet", "equations")]
    for command in np.random.default_rng(0).uniform(-1, 1, (25, 2)) * (0.5, 2):
        real, simple = (drive(world, *command, 2)[-1] for world in worlds)
    assert real[:3] == pytest.approx(simple[:3], abs=0.02)


@both_engines
def test_numbers_are_drawn_anew_for_each_episode_and_repeat(engine):
    robot = HASTY | {"torque": 0.06, "mass": {"uniform": [2, 6]}}
    world = floor(copies=18, engine=engine, robot=robot, time_limit=0.6)

    def masses():
        speeds = [world.step(np.tile([3.0, 0], (18, 1)))["final_observation"][:, 19] for _ in "abc"]
        return 2 * 0.06 / 0.04 / 1.5 / ((speeds[2] - speeds[1]) / 0.2)

    first, second = masses(), masses()
    world.reset(0)
    assert (masses() == first).all() and np.abs(first - second).max() > 1
    assert 1.9 < first.min() < 3 and 5 < first.max() < 6.2


def test_a_delay_is_drawn_in_whole_steps():
    world = floor(copies=64, engine="equations", delay={"uniform": [1, 3]})
    moving = [world.step(np.zeros(64, int))["observation"][:, 19] > 0 for _ in range(5)]
    assert set(np.argmax(moving, axis=0)) == {1, 2, 3}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"robot": {"drive": "car"}}, "cannot 'spin left' on the spot"),
        ({"robot": {"drive": "legs"}}, "unknown robot 'legs'"),
        ({"robot": {"footprint": [[0, 0], [0, 0.1], [0.1, 0]]}}, "convex outline, anticlockwise"),
        ({"friction": {"uniform": [1, 0.5]}}, "lowest, highest"),
        ({"friction": {"uniform": [-1, 0.5]}}, "friction"),
        ({"robot": {"radius": {"uniform": [0.1, 0.2]}}}, "robot.radius: expected a number"),
        ({"sensors": {"imu": {"nose": 1}}}, "did you mean 'noise'"),
        ({"sensors": {"sonnar": True}}, "unknown sensor"),
        ({"engine": "ode"}, "engine: unknown value"),
    ],
)
def test_an_impossible_robot_names_its_key(keys, cause):
    with pytest.raises(BadInput, match=cause):
        floor(**keys)

"""Rays and contacts against Bullet's own, and each sensor against what it should read."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_dynamics import both_engines, drive, floor

from robosim.abstraction import Abstraction, Axis, Declaration, Fields
from robosim.geometry import shapes
from robosim.geometry.obstacles import Footprint, gap
from robosim.geometry.solids import rotation
from robosim.world.bullet import Engine
from robosim.world.loader import load_scene
from robosim.world.world import build_world

OBLONG = [[-0.1, -0.05], [0.2, -0.05], [0.2, 0.05], [-0.1, 0.05]]
WALL = {"shape": "box", "at": [1.05, 0], "size": [0.1, 4]}


def body_of(engine, shape):
    x, y, yaw, half_x, half_y, radius = shape
    solid = (
        engine.createCollisionShape(engine.GEOM_SPHERE, radius)
        if radius
        else engine.createCollisionShape(engine.GEOM_BOX, halfExtents=(half_x, half_y, 1))
    )
    return engine.createMultiBody(0, solid, -1, (x, y, 0), rotation(yaw))


def reading(world, name, command=(0, 0)):
    reply = world.step(np.tile(np.array(command, float), (world.copies, 1)))
    return Fields(world.spec.observation).read(reply["final_observation"], name)


@pytest.fixture(scope="module")
def engine():
    yield (engine := Engine())
    engine.close()


@pytest.mark.parametrize(
    "lidar",
    [
        {"beams": 1440, "field_of_view": math.tau},
        {"beams": 360, "field_of_view": 4.7, "mount": [0.08, -0.03, 1.5]},
    ],
)
def test_rays_agree_with_bullets(engine, lidar):
    world = build_world(load_scene("arena", {"lidar": lidar}), 4)
    observations, keys = world.reset(0)["observation"], world.scene.lidar
    for copy, seen in enumerate(observations):
        engine.resetSimulation()
        for shape in world.truth.obstacles.standing(copy):
            body_of(engine, shape)
        x, y, heading = world.look(copy)["pose"]
        start = complex(x, y) + complex(*keys.mount[:2]) * np.exp(1j * heading)
        ends = start + 3 * np.exp(1j * (heading + keys.angles()))
        hits = engine.rayTestBatch(
            [(start.real, start.imag, 0)] * len(ends), [(it.real, it.imag, 0) for it in ends]
        )
        errors = np.abs(seen[: keys.beams] - [3 * hit[2] for hit in hits])
        assert np.mean(errors < 0.002) > 0.99  # Bullet rounds a box's corners


places = st.floats(-0.6, 0.6)


@given(places, places, st.floats(-4, 4), st.floats(-4, 4), st.booleans())
def test_a_footprints_gap_agrees_with_bullets(engine, x, y, heading, yaw, round_):
    shape = shapes.cylinder(0.1, 0, 0.15) if round_ else shapes.box(0.1, 0, 0.6, 0.04, yaw)
    engine.resetSimulation()
    corners = [(*it, z) for it in OBLONG for z in (-1, 1)]
    hull = engine.createCollisionShape(engine.GEOM_MESH, vertices=corners)
    robot = engine.createMultiBody(0, hull, -1, (x, y, 0), rotation(heading))
    expected = min(it[8] for it in engine.getClosestPoints(robot, body_of(engine, shape), 9))

    found = gap(Footprint(np.array(OBLONG), 0.21), x, y, heading, shape)
    assert max(found, 0) == pytest.approx(max(expected, 0), abs=0.002)


@both_engines
def test_the_footprint_collides_and_not_the_circle_around_it(engine):
    wall = {"shape": "box", "at": [2, 0.06 + 0.05], "size": [3, 0.1]}
    world = floor(engine=engine, robot={"footprint": OBLONG}, obstacles=[wall])

    def outcome(command, steps):
        return max(world.step(np.array([command], float))["outcome"][0] for _ in range(steps))

    assert outcome((0.5, 0), 15) == 0 and outcome((0, 2), 2) == 2


def test_a_mounted_lidar_reads_from_its_mount_and_features_from_the_centre():
    world = floor(obstacles=[WALL], lidar={"beams": 181, "mount": [0.1, 0.02, 0]})
    observation = world.reset(0)["observation"]
    axes = (Axis("nearest", edges=(1,)), Axis("travel", edges=(1,)))
    bins = Abstraction(Declaration(axes), world.spec.observation).axes

    assert observation[0, 90] == pytest.approx(0.9)
    assert [it.feature.measure(observation)[0] for it in bins] == pytest.approx([1, 0.88], abs=1e-3)


def test_readings_are_lost_at_the_stated_rate_and_within_the_least_range():
    world = floor(copies=16, lidar={"beams": 360, "dropout": 0.1})
    assert np.mean(reading(world, "ranges") == 0) == pytest.approx(0.1, abs=0.015)

    world = floor(obstacles=[WALL], lidar={"beams": 181, "min_range": 1 / math.cos(0.3)})
    assert ((reading(world, "ranges")[0] == 0) == (np.abs(world.scene.lidar.angles()) < 0.3)).all()


@both_engines
def test_odometry_is_half_a_metre_off_after_ten(engine):
    world = floor(copies=64, engine=engine, odometry={"drift": 0.05})
    drive(world, 0.5, 0, 100)
    seen = world.step(np.zeros(64, int))["observation"]
    errors = np.linalg.norm(seen[:, 16:18] - world.robot.motion[:, :2], axis=1)

    assert errors.mean() == pytest.approx(0.5, rel=0.25)
    assert seen[:, 21] == pytest.approx(np.linalg.norm(seen[:, 16:18] - (-40, 40), axis=1))


def test_odometry_believes_wheels_that_slip():
    world = floor(friction=0.02, odometry={"drift": 1e-6})
    assert [reading(world, "x", (0.5, 0))[0] for _ in range(5)][-1] > 0.4
    assert world.look(0)["pose"][0] < 0.1


def test_an_imu_feels_acceleration_ahead_and_to_the_side():
    exact = {"noise": [0] * 4, "bias": [0] * 4}
    world = floor(robot={"acceleration": 0.5}, sensors={"imu": exact})
    drive(world, 0.5, 0, 3)
    ahead = reading(world, "imu_ahead", (0.5, 0))[0]
    pitch = world.look(0)["pitch"]
    drive(world, 0.5, 2, 5)

    assert pitch < 0 and ahead == pytest.approx(0.5 - 9.8 * pitch, abs=0.01)
    assert reading(world, "imu_left", (0.5, 2))[0] == pytest.approx(0.5 * 2, rel=0.02)


def test_new_fields_come_after_the_old():
    scene = load_scene("crossing", {"sensors": {"imu": True, "bumper": True}})
    names = [it.name for it in build_world(scene).spec.observation]
    assert names[6:10] == ["goal_distance", "goal_bearing", "movers", "imu_ahead"]


@both_engines
@pytest.mark.parametrize(("footprint", "nose"), [([], 0.12), (OBLONG, 0.2)])
def test_with_a_bumper_a_wall_stops_the_robot_and_the_episode_goes_on(engine, footprint, nose):
    keys = {"robot": {"footprint": footprint}, "sensors": {"bumper": True}, "obstacles": [WALL]}
    world = floor(copies=2, engine=engine, **keys)

    bumps = [reading(world, "bumper", (0.5, 0))[1] for _ in range(20)]
    x = world.look(1)["pose"][0]
    freed = [reading(world, "bumper", (-0.5, 0))[1] for _ in range(6)]

    assert bumps[:6] == [0] * 6 and bumps[12:] == [1] * 8 and freed[-1] == 0
    assert x == pytest.approx(1 - nose, abs=0.004) and world.lengths[1] == 26


@pytest.mark.parametrize("solid", [False, True])
def test_in_bullet_an_episode_does_not_depend_on_its_copy_or_on_those_before_it(solid):
    keys = {
        "sensors": {"imu": True, "bumper": solid},
        "robot": {"mass": {"uniform": [1, 3]}, "wheel_noise": {"uniform": [0, 0.1]}},
        "odometry": {"drift": 0.05},
        "lidar": {"dropout": 0.05},
        "time_limit": 6,
    }
    many, one = (build_world(load_scene("arena", keys), copies) for copies in (18, 1))

    def last_episode(world, copy, episodes):
        replies = []
        while sum(it["outcome"][copy] > 0 for it in replies) < episodes:
            replies.append(world.step(np.tile([0.5, 0.3], (world.copies, 1))))
        return [it["final_observation"][copy] for it in replies[-replies[-1]["length"][copy] :]]

    many.reset(1, stride=18)
    one.reset(1, first=17 + 18)
    np.testing.assert_array_equal(last_episode(many, 17, 2), last_episode(one, 0, 1))

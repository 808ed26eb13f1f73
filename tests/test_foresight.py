"""Commands on their way, the mask, and the features that look past them."""

import math

import numpy as np
import pytest
from driving import played, train
from robosim_controllers.navigator.costmap import Costmap

from robosim.abstraction import Abstraction, Axis, Declaration, Field, Fields
from robosim.abstraction.lidar import clearance
from robosim.errors import BadInput
from robosim.world.loader import load_scene
from robosim.world.world import build_world

FORWARD, LEFT, RIGHT = range(3)
ALL_ROUND = {"beams": 720, "field_of_view": math.tau, "range": 10}


def room_with(scene="arena", **keys):
    empty = {"scatter": 0, "start": [0, 0, 0], "goal": [-2, 2], "engine": "equations"}
    world = build_world(load_scene(scene, empty | keys))
    return world, world.reset(0)


def after(world, *actions):
    return [world.step(np.array([it])) for it in actions][-1]


def measured(world, reply, feature, **keys):
    axis = Axis(feature, edges=(0.0,), **keys)
    (bins,) = Abstraction(Declaration((axis,)), world.spec.observation).axes
    return bins.feature.measure(reply["observation"])[0]


def test_a_delayed_rover_observes_its_commands_after_all_else():
    (prompt, _), (world, first) = room_with(), room_with(delay=2)

    assert world.spec.observation[:-2] == prompt.spec.observation
    assert first["observation"][0, -4:].tolist() == [0, 0, 0, 0]
    assert after(world, RIGHT, FORWARD, LEFT)["observation"][0, -4:].tolist() == [0, 0.5, 2, 0]


def test_a_delayed_cart_observes_its_pushes_after_all_else():
    world = build_world(load_scene("cartpole", {"delay": 2, "engine": "equations"}))

    assert world.reset(0)["observation"][0, 4:].tolist() == [0, 0]
    assert after(world, 0, 1)["observation"][0, 4:].tolist() == [10, -10]


def test_the_mask_heeds_a_spin_that_is_on_its_way_and_can_be_taken_off():
    world, _ = room_with(delay=2)

    assert after(world, LEFT, FORWARD)["allowed"].tolist() == [[True, True, False, *[True] * 3]]
    assert after(world, FORWARD)["allowed"].all()
    assert "allowed" not in after(room_with(spin_mask=False)[0], LEFT)


def test_a_car_keeps_turning_one_way_into_and_out_of_reverse():
    world, _ = room_with("car")

    def advised(name):
        names = np.array(world.spec.action_names)
        return {*names[after(world, names.tolist().index(name))["allowed"][0]]}

    assert advised("left") == {"forward", "left", "right", "back right"}
    assert advised("back right") == {"forward", "left", "back right"}


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_room_and_bearing_foretell_where_the_robot_comes_to_rest(delay):
    def rest(world):
        for _ in range(delay + 3):
            reply = world.step(np.zeros((1, 2)))
        return Fields(world.spec.observation), reply["observation"][0]

    world, _ = room_with(delay=delay, lidar=ALL_ROUND, substep=0.002)
    left = measured(world, after(world, *[FORWARD] * 4), "room", speed=0.5)
    after(world, FORWARD)
    fields, seen = rest(world)
    assert left == pytest.approx(3 - 0.12 - fields.read(seen, "x"), abs=0.01)

    bearing = measured(world, after(world, FORWARD, LEFT, LEFT), "coming_bearing")
    assert bearing == pytest.approx(fields.read(rest(world)[1], "goal_bearing"), abs=0.02)


@pytest.mark.parametrize("towards", [0, 0.3, -0.6, math.pi - 0.6, math.pi + 0.3, math.pi])
def test_an_arc_is_as_long_as_the_drive_to_a_collision(towards):
    keys = {"bounds": [-0.5, -0.45, 0.7, 0.45], "goal": "none", "lidar": ALL_ROUND}
    world, reply = room_with("car", abstraction={"axes": [], "mirror": False}, dt=0.05, **keys)
    foretold = measured(world, reply, "arc", towards=towards)

    speed = math.copysign(0.1, math.cos(towards))
    command = np.array([[speed, abs(speed) * math.tan(towards) / 0.2]])
    steps = next(n for n in range(1, 999) if world.step(command)["terminated"][0])

    assert foretold == pytest.approx(steps * 0.1 * 0.05, abs=0.03)


def test_only_a_robot_that_steers_has_arcs():
    with pytest.raises(BadInput, match="steers"):
        room_with(abstraction={"axes": [{"feature": "arc", "edges": [1]}]})


def test_clearance_is_from_the_body_whatever_the_lidars_mount_or_losses():
    lidar = ALL_ROUND | {"mount": [0.1, 0, 0], "dropout": 0.05}
    world, reply = room_with(start=[2, 0, 0], lidar=lidar)

    gap = clearance(reply["observation"], Fields(world.spec.observation))

    assert (reply["observation"][0, :720] == 0).any()
    assert gap == pytest.approx([1 - 0.12], abs=0.005)


@pytest.mark.parametrize(("drops", "taken"), [(False, 0.12), (True, 1.0)])
def test_a_sparse_lidars_lost_reading_is_a_touch_unless_it_loses_them_at_random(drops, taken):
    lidar = Field("ranges", "m", 0, 3, 3, angles=(-1, 0, 1), radius=0.12, drops=drops)

    assert Fields([lidar]).mended(np.array([[2.0, 0, 1]])).tolist() == [[2, taken, 1]]


def test_a_costmap_puts_hits_where_they_are_and_lost_readings_nowhere():
    lidar = Field("ranges", "m", 0, 3, 2, angles=(0, 1.5), radius=0.04, mount=(0.3, 0))
    names = ("x", "y", "heading", "goal_distance", "goal_bearing")
    fields = Fields([lidar, *(Field(it, "", -2, 2) for it in names)])
    costmap = Costmap({"bounds": [-2, -2, 2, 2], "walls": np.zeros((0, 6))}, fields, 1)

    costmap.update(np.array([[1, 0, 0, 0, math.pi / 2, 1, 1.0]]), np.array([True]), 0.3)

    blocked = costmap.floor.centre(*np.nonzero(costmap.picture(0)["blocked"]))
    assert len(blocked) and np.abs(blocked - (0, 1.3)).max() < 0.08


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "keys", "least"),
    [
        ("car", {}, 0.9),
        ("arena", {"delay": 1}, 0.95),
        ("arena", {"dt": 0.05}, 0.95),
        ("arena", {"robot": {"speed": 1.5}}, 0.9),
        (
            "arena",
            {"robot": {"radius": 0.33}, "bounds": [-6, -6, 6, 6], "clutter": {"gap": 1}},
            0.95,
        ),
    ],
)
def test_the_defaults_follow_the_robot(client, scene, keys, least):
    assert played(client, *train(client, scene, **keys), episodes=64).success.mean() >= least


@pytest.mark.parametrize("beams", [16, 360])
def test_axes_that_are_measured_together_have_the_values_that_each_has_alone(beams):
    scene = load_scene("arena", {"engine": "equations", "delay": 1, "lidar": {"beams": beams}})
    world, rng = build_world(scene, 8), np.random.default_rng(0)
    world.reset(0)
    seen = np.concatenate([world.step(rng.integers(6, size=8))["observation"] for _ in range(5)])
    one_beam = Axis("room", edges=(0.0,), sector=(1.57, 1.58), towards=1.0, speed=0.2)
    abstraction = Abstraction(
        Declaration((one_beam, *scene.abstraction.axes)), world.spec.observation
    )

    alone = [axis.feature.measure(seen) for axis in abstraction.axes]

    assert np.array_equal(abstraction.measures(seen), alone)

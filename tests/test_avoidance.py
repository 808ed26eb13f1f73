"""The baselines that steer by lidar, against geometry on paper and in short runs."""

from types import SimpleNamespace

import numpy as np
import pytest
from robosim_controllers.avoidance import (
    PotentialField,
    free_distance,
    stopping_speed,
    time_to_collision,
)

import robosim
from robosim.errors import BadInput
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan

NAMES = ("gap", "potential-field", "velocity-obstacles")


def played(client, controller, scene="arena", episodes=1, steps=None, **keys):
    """Return the results of some test episodes. Their steps are added to `steps`."""
    plan = make_plan(scene, controller, {"engine": "equations", "time_limit": 25.0, **keys})
    steps = [] if steps is None else steps
    arguments = client, plan.controller, plan.new_agent(), plan.scene, episodes
    return evaluate(*arguments, seed=100, on_step=lambda _, step: steps.append(step))


def test_the_stopping_speed_uses_up_the_gap():
    """At 1 m/s it covers 0.2 m in a step, and 0.25 m more while braking at 2 m/s²."""
    assert stopping_speed(np.array([0.45, 0, -1]), 2.0, 0.2) == pytest.approx([1, 0, 0])


def test_free_distance_ends_where_a_ray_enters_a_disc():
    """The disc at (2, 0.3) has a half chord of 0.4 along the x axis, by 3-4-5."""
    hits, radii = np.array([[2 + 0.3j, 3j]]), np.array([[0.5, 1.0]])

    ahead, left, behind = free_distance(hits, radii, np.array([0, np.pi / 2, np.pi]))[0]

    assert (ahead, left) == pytest.approx((1.6, 2.0))
    assert behind > 1000


@pytest.mark.parametrize(
    ("centre", "velocity", "expected"),
    [
        (2 + 0.3j, 0, 1.6),  # it stands in the way
        (4, -1, 1.75),  # head on, closing at 2 m/s over 3.5 m
        (2 - 2j, 1j, 2 - 0.5 / 2**0.5),  # on a constant bearing, from the right
        (2, 1j, np.inf),  # in the way now, but gone by then
        (2, 1, np.inf),  # it keeps its distance
        (-0.4, 0, np.inf),  # too near, but being left behind
        (4, 0, np.inf),  # beyond the horizon
    ],
)
def test_time_to_collision_at_one_metre_a_second(centre, velocity, expected):
    times = np.array([0.0, 1.0, 3.0])
    disc = np.array([[centre]], complex), np.array([[velocity]], complex), np.array([[0.5]])

    assert time_to_collision(times[None, None] + 0j, times, *disc) == pytest.approx(expected)


def test_the_push_is_the_slope_of_the_potential():
    parameters = PotentialField.Parameters(repulsion=3, influence=4, softening=0.5, vortex=0)
    field = SimpleNamespace(parameters=parameters, radius=0.1, spacing=0.2, groups=np.zeros((2, 1)))
    field.keep_out = lambda *_: 0.1

    def potential(rho):
        return 0.5 * 3 * (1 / rho - 1 / 4) ** 2

    # The hit to the left is 1.5 radii from the body. The one ahead is beyond all influence.
    force = PotentialField.force(field, np.array([5 + 0j]), np.array([[0.25j, 1]]), np.zeros(1))

    slope = (potential(2 + 1e-6) - potential(2 - 1e-6)) / 2e-6
    assert force == pytest.approx([1 + 0.2j * slope])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("side", [1, -1])
def test_it_passes_a_post_on_the_nearer_side(client, name, side):
    post, steps = {"shape": "cylinder", "at": [0, -0.1 * side], "radius": 0.3}, []
    layout = {"scatter": 0, "obstacles": [post], "start": [-1.5, 0, 0], "goal": [1.5, 0]}

    assert played(client, name, steps=steps, **layout).success.all()

    abreast = min((step.after for step in steps), key=lambda view: abs(view["x"][0]))
    assert 0.2 + 0.12 < side * abreast["y"][0] < 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "keys",
    [
        {"engine": "bullet"},
        {"lidar": {"beams": 5}},
        {"lidar": {"beams": 360, "field_of_view": 6.2832, "dropout": 0.05, "mount": [0.05, 0, 1]}},
        {"robot": {"speed": 1.5}, "delay": 1},
        {"robot": {"radius": 0.36, "speed": 1.0}, "variables": {"scale": 3}, "time_limit": 50.0},
    ],
    ids=["bullet", "sparse", "dense", "fast", "large"],
)
def test_the_defaults_suit_other_robots_and_lidars(client, name, keys):
    assert played(client, name, episodes=16, **keys).success.mean() >= 0.8


@pytest.mark.slow
def test_knowing_velocities_dodges_movers_that_a_scan_alone_does_not(client):
    told, untold = (played(client, name, "crossing", 64) for name in ("velocity-obstacles", "gap"))

    assert told.success.sum() >= 61 > untold.success.sum()


@pytest.mark.parametrize(
    ("scene", "keys", "cause"),
    [
        ("cliff", {}, "steers by a lidar, and cliff has none"),
        ("wander", {}, "drives to a goal, and wander has none"),
        ("car", {}, "turns on the spot, which the car in car cannot"),
        ("arena", {"lidar.mount": [0, 0, 3.14]}, "needs a lidar that looks ahead"),
        ("arena", {"alpha": 0.5}, "gap has no use for it"),
    ],
)
def test_what_it_cannot_drive_is_refused(address, tmp_path, scene, keys, cause):
    with pytest.raises(BadInput, match=cause):
        robosim.train(scene, "gap", steps=1, settings=keys, out=tmp_path, connect=address)

import math

import numpy as np
import psutil
import pytest
from scipy import ndimage

from robosim.abstraction import Fields
from robosim.errors import BadInput
from robosim.geometry.floor import FloorGrid
from robosim.world.loader import load_scene
from robosim.world.world import build_world


def empty_room(**keys):
    return load_scene("arena", {"scatter": 0, "start": [0, 0, 0], "goal": [-2.5, 2.5], **keys})


def read(world, reply, name):
    return Fields(world.spec.observation).read(reply["final_observation"], name)


def test_a_moved_and_turned_robot_reads_the_calculated_distances(client):
    x, y, heading = 1.0, -0.5, 2.2
    scene = empty_room(start=[x, y, heading], lidar={"range": 10, "field_of_view": 2 * math.pi})
    world = client.open(scene, copies=17)

    observations = world.reset()["observation"]

    cos, sin = (f(heading + scene.lidar.angles()) for f in (np.cos, np.sin))
    expected = np.minimum((3 * np.sign(cos) - x) / cos, (3 * np.sign(sin) - y) / sin)
    assert observations[:, :16] == pytest.approx(np.tile(expected, (17, 1)), abs=2e-3)
    assert observations[0, -2:] == pytest.approx(
        [math.hypot(3.5, 3), math.atan2(3, -3.5) - heading]
    )


def test_near_a_wall_is_no_collision_but_driving_into_it_is(client):
    world = client.open(empty_room(start=[3 - 0.12 - 0.003, 0, 0]))
    world.reset()

    outcomes = [world.step(command=[[speed, 0]])["outcome"][0] for speed in (0, 0, 0.5, 0)]

    assert [world.spec.outcomes[it] for it in outcomes] == ["running"] * 2 + [
        "collision",
        "running",
    ]


@pytest.mark.parametrize(("overlap", "outcome"), [(0.003, "collision"), (-0.003, "goal")])
def test_brushing_past_a_post_counts(client, overlap, outcome):
    post = {"shape": "cylinder", "at": [0.63, 0.12 + 0.05 - overlap], "radius": 0.05}
    world = client.open(empty_room(obstacles=[post], goal=[1.5, 0]))
    world.reset()

    while not (reply := world.step([0]))["terminated"][0]:
        pass

    assert world.spec.outcomes[reply["outcome"][0]] == outcome


def test_noise_has_the_stated_size(client):
    world = client.open(
        empty_room(lidar={"noise": 0.02, "range": 9}, robot={"wheel_noise": 0.1}), 64
    )
    ranges = world.reset()["observation"][:, :16]
    speeds = [read(world, world.step([0] * 64), "speed") for _ in range(5)][2:]

    assert ranges.std(axis=0).mean() == pytest.approx(0.02, rel=0.1)
    assert np.std(speeds) == pytest.approx(0.5 * 0.1 / math.sqrt(2), rel=0.2)


def test_undoing_a_spin_is_advised_against_but_still_runs(client):
    world = client.open(empty_room())
    world.reset()

    assert world.step([1])["allowed"].tolist() == [[True, True, False, True, True, True]]
    assert [read(world, world.step([2]), "turn_rate")[0] for _ in "ab"][1] < -1


@pytest.mark.parametrize("name", ["arena", "traps", "rooms", "thicket"])
def test_layouts_keep_their_promises(name):
    scene = load_scene(name)
    layouts, floor = build_world(scene).layouts, FloorGrid(scene.bounds, 0.04)
    for seed in range(12):
        layout = layouts.draw(np.random.default_rng(seed))
        gaps = floor.clearance(np.concatenate([layouts.fixed, layout.shapes]), 0.5)
        regions, _ = ndimage.label(gaps > scene.robot.radius)
        start, goal = regions[floor.locate(np.array([layout.start[:2], layout.goal]))]
        scattered = len(layout.shapes) - 6 * bool(scene.trap)
        assert start == goal != 0
        assert math.dist(layout.start[:2], layout.goal) >= scene.goal_distance
        assert scene.scatter_range[0] <= scattered <= scene.scatter_range[1]


@pytest.mark.slow
def test_memory_stays_flat_over_many_episodes():
    world = build_world(load_scene("arena", {"time_limit": 0.2}), 16)
    world.reset(0)

    def memory_after(episodes):
        for _ in range(episodes // 16):
            world.step(np.zeros(16, int))
        return psutil.Process().memory_info().rss

    warm = memory_after(320)
    assert memory_after(2000) - warm < 2e6


WALL = {"shape": "box", "at": [1, 0], "size": [0.1, 6]}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"start": [1, 0, 0], "obstacles": [WALL]}, r"start \[1.0, 0.0\] is in a wall"),
        ({"goal": [2, 0], "obstacles": [WALL]}, "cannot be reached"),
        ({"goal": [7, 0]}, "outside the bounds"),
        ({"scatter": 60}, "lower scatter"),
        ({"goal": "random", "goal_distance": 20}, "lower goal_distance"),
    ],
)
def test_an_impossible_floor_names_its_cause(client, keys, cause):
    with pytest.raises(BadInput, match=cause):
        client.open(empty_room(**keys))


def outcome_of(world, command):
    """Return how each copy's first episode ends under one command."""
    outcomes = np.zeros(world.copies, int)
    while not outcomes.all():
        latest = world.step(np.tile(command, (world.copies, 1)))["outcome"]
        outcomes = np.where(outcomes, outcomes, latest)
    return [world.spec.outcomes[it] for it in outcomes]


@pytest.mark.parametrize("x", np.linspace(1.0, 1.3, 7).tolist())
@pytest.mark.parametrize(("aside", "outcome"), [(0.09, "goal"), (0.11, "collision")])
def test_a_goal_that_is_passed_within_a_step_is_reached(x, aside, outcome):
    world = build_world(empty_room(goal=[x, aside], goal_radius=0.1, robot={"speed": 1.5}))
    world.reset(0)
    assert outcome_of(world, [1.5, 0.0]) == [outcome]


def test_a_goal_behind_a_thin_wall_is_not_reached():
    wall = {"shape": "box", "at": [1, 0], "size": [0.02, 2]}
    world = build_world(empty_room(goal=[1.05, 0], obstacles=[wall]))
    world.reset(0)
    assert outcome_of(world, [0.1, 0.0]) == ["collision"]


def test_no_mover_passes_through_the_robot():
    movers = {"count": 8, "radius": 0.02, "speed": [3, 3]}
    world = build_world(empty_room(movers=movers, robot={"radius": 0.05}), 16)
    world.reset(0)
    crossings = 0
    for _ in range(200):
        crowd, times = world.movers, np.linspace(0, 0.2, 200)[:, None, None, None]
        places = crowd.positions - world.robot.motion[:, None, :2]
        gaps = np.linalg.norm(places + times * crowd.velocities, axis=3).min(axis=(0, 2))
        outcome = world.step(np.zeros((16, 2)))["outcome"]
        assert (outcome[gaps < 0.068] == 2).all() and (outcome[gaps > 0.072] != 2).all()
        crossings += (gaps < 0.068).sum()
    assert crossings > 20


@pytest.mark.parametrize("robot", [{"speed": 1e-6}, {"turn_rate": 1e-6}])
def test_a_move_that_would_take_for_ever_is_refused(robot):
    with pytest.raises(BadInput, match="a move would take"):
        load_scene("floor", {"robot": robot})


@pytest.mark.parametrize(("overlay", "extra"), [({"scatter": 3}, 0), ({"reward": {"step": 2}}, 2)])
def test_a_score_is_by_the_reward_as_written_whatever_training_pays(overlay, extra):
    world = build_world(load_scene("arena", {"engine": "equations", "train": overlay}), 4, True)
    world.reset(0)

    reply = world.step(np.zeros(4, int))

    assert reply["reward"] == pytest.approx(reply["score"] + extra)

"""ROS maps, the navigator, movers, and the task with no goal."""

import json
import math

import numpy as np
import pytest
from driving import played, train
from PIL import Image
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from robosim.abstraction import Fields
from robosim.abstraction.declaration import Axis
from robosim.abstraction.foresight import passing, passing_side
from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.kinds.rover.maps import read_map
from robosim.kinds.rover.occupancy import NARROWEST, wide_enough
from robosim.planning import navigation
from robosim.views.replay import replay
from robosim.world.loader import load_scene
from robosim.world.world import build_world

YAML = """image: floor.png
resolution: 0.1
origin: [2.0, -3.0, 0.5]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""


@pytest.fixture
def office(tmp_path):
    """6 × 4 m, with one black pixel, an unknown strip, and a small room that is sealed off."""
    pixels = np.full((40, 60), 254, np.uint8)
    pixels[9, 45] = pixels[30, :10] = pixels[30:, 10] = 0
    pixels[:3, :20] = 205
    Image.fromarray(pixels).save(tmp_path / "floor.png")
    (tmp_path / "office.yaml").write_text(YAML)
    return tmp_path / "office.yaml"


def in_the_world(x, y):
    return 2 + x * math.cos(0.5) - y * math.sin(0.5), -3 + x * math.sin(0.5) + y * math.cos(0.5)


def test_a_known_pixel_lands_where_the_origin_puts_it(client, office):
    start = [*in_the_world(3.5, 3.05), 0.5]  # 1 m short of the black pixel, and facing it
    world = client.open(load_scene(office, {"start": start, "lidar": {"beams": 17}}))

    assert world.reset()["observation"][0, 8] == pytest.approx(1.0, abs=0.003)


def test_starts_and_goals_are_in_the_largest_known_region(office):
    layouts = build_world(load_scene(office)).layouts
    x, y = shapes.moved(np.pad(layouts.places - (2, -3), ((0, 0), (0, 4))), 0, 0, -0.5)[:, :2].T

    assert ((x > 0) & (x < 6) & (y > 0) & (y < 4)).all()
    assert not ((x < 1.1) & (y < 1)).any() and not ((x < 2) & (y > 3.7)).any()


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("", "", (2319, 21, 60)),
        ("0.1\n", "1e-1  # metres\r\n", (2319, 21, 60)),
        ("negate: 0", "negate: false\nmode: Trinary", (2319, 21, 60)),
        ("negate: 0", "negate: 1", (21, 2319, 60)),
        ("0.196", "0.25", (2319, 21, 60)),
        ("0.196", "0.25\nmode: scale", (2379, 21, 0)),
        ("negate: 0", "mode: raw", (21, 0, 2379)),
    ],
)
def test_pixels_are_read_as_map_server_reads_them(office, old, new, counts):
    office.write_text(YAML.replace(old, new), encoding="utf-8-sig")

    assert tuple(read_map(office).counts().values()) == counts


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("floor.png", "flor.png", "flor.png is missing"),
        ("floor.png", "office.yaml", "cannot read .* as PGM or PNG"),
        ("resolution", "resolutoin", "did you mean 'resolution'"),
        ("resolution: 0.1\n", "", "missing required field 'resolution'"),
        ("0.1\n", "0,1\n", "resolution: expected a number"),
        (", -3.0, 0.5]", "]", "origin: expected a list of length 3"),
        ("2.0", ".nan", r"origin\[0\]: expected a number"),
        ("free_thresh", "free_tresh", "did you mean 'free_thresh'"),
        ("floor.png", "huge.pgm", "limit of 150,000,000 pixels"),
    ],
)
def test_a_bad_map_names_its_cause(office, old, new, cause):
    office.with_name("huge.pgm").write_bytes(b"P5 13000 13000 255\n")
    office.write_text(YAML.replace(old, new))

    with pytest.raises(BadInput, match=f"office.yaml.*{cause}"):
        load_scene(office)


def test_public_maps_have_the_expected_pixels(public_data):
    expected = json.loads((public_data / "expected.json").read_text())
    maps = {name: facts for name, facts in expected.items() if name.startswith("rosmap/")}
    assert maps
    for name, facts in maps.items():
        assert load_scene(public_data / name).map.counts() == facts["counts"]


def test_time_suits_the_way(office):
    near, far = ([*in_the_world(x, 2)] for x in (2, 5))
    worlds = [
        build_world(load_scene(office, {"start": [*in_the_world(1, 2), 0], "goal": it}))
        for it in (near, far)
    ]
    for world in worlds:
        world.reset(0)

    seconds = [world.step_limits[0] * 0.2 for world in worlds]
    assert seconds == pytest.approx([30 + 6 * 1, 30 + 6 * 4], rel=0.05)


def test_floor_values_are_shortest_ways():
    costs, values = np.ones((5, 5), np.float32), np.empty((5, 5), np.float32)
    costs[:4, 2] = np.inf

    navigation.spread_values(values, costs, (0, 4), (0, 0), 0.0, 0.0)

    assert values[0, 0] == pytest.approx(4 + 4 * math.sqrt(2))
    assert navigation.downhill(values, (0, 0), 4.4) == (4, 2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_search_that_goes_on_after_changes_finds_what_dijkstra_does(seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((16, 24)).reshape(2, -1)
    lengths = np.hypot(rows[:, None] - rows, columns[:, None] - columns)
    lengths[lengths > 1.5] = 0
    costs, values, kept = np.ones((16, 24), np.float32), np.empty((16, 24), np.float32), 0.0

    for _ in range(10):
        start = int(rng.integers(16)), int(rng.integers(24))
        navigation.spread_values(values, costs, (8, 1), start, 1.0, kept)
        exact = dijkstra(lengths * costs.ravel(), indices=8 * 24 + 1).reshape(costs.shape)
        assert values[start] == pytest.approx(exact[start], rel=1e-3)

        row, column = rng.integers(1, 12), rng.integers(1, 20)
        costs[row : row + 4, column : column + 4] = rng.choice([1, 3, 50])
        kept = float(values[row - 1 : row + 5, column - 1 : column + 5].min())


@pytest.mark.parametrize("side", [1, 2, 3, 4])
def test_regions_and_openings_are_scipys(side):
    rng = np.random.default_rng(side)
    patchy, open_floor = rng.random((30, 40)) < 0.5, rng.random((30, 40)) < 0.9

    for diagonally, around in ((False, None), (True, np.ones((3, 3)))):
        found = navigation.connected_regions(patchy, diagonally)
        np.testing.assert_equal(found, ndimage.label(patchy, around))
    opened = ndimage.grey_opening(open_floor, size=(side, side), mode="constant")
    assert (wide_enough(open_floor, NARROWEST / side) == opened).all()


@pytest.mark.slow
def test_the_navigator_maps_a_trap_with_its_own_lidar_and_gets_out(client):
    walls = [([0.5, 0], [0.1, 2.1]), ([-0.25, 1], [1.5, 0.1]), ([-0.25, -1], [1.5, 0.1])]
    trap = [{"shape": "box", "at": at, "size": size} for at, size in walls]
    hidden = {"shape": "cylinder", "at": [1.0, 0], "radius": 0.1}
    scene = load_scene(
        "arena",
        {"obstacles": [*trap, hidden], "scatter": 0, "start": [-2.7, 0, 0], "goal": [2.5, 0]},
    )
    plan, progress = train(client, "arena", "navigator", steps=6000)

    episode = replay(client, plan.controller, progress.agent, scene, 0, 300)

    first, last = (episode.looks[step]["notes"]["floor"]["blocked"] for step in (1, -1))
    assert episode.outcome == "goal"
    assert not first[60, 80] and first.sum() < last.sum()  # it could not see behind the wall


def test_movers_keep_their_speeds_avoid_what_stands_and_are_tracked():
    world = build_world(load_scene("crossing"), 4)
    fields, reply = Fields(world.spec.observation), world.reset(0)
    speeds, tracked = [], 0
    for _ in range(60):
        before = world.look(0)
        tracks = fields.read(reply["observation"][0], "movers").reshape(5, 4)
        ranges = np.linalg.norm(before["pieces"][-5:, :2] - before["pose"][:2], axis=1)
        seen = tracks[:, 0] > -3
        assert np.hypot(*tracks[seen, :2].T) == pytest.approx(ranges[seen])
        tracked += seen.sum()
        reply = world.step(np.ones(4, int), look=True)
        movers, standing = reply["look"]["pieces"][-5:, :2], reply["look"]["pieces"][:-5]
        speeds += list(np.linalg.norm(movers - before["pieces"][-5:, :2], axis=1) / 0.2)
        assert (
            shapes.clearance(movers, np.concatenate([standing, world.layouts.fixed])).min() > 0.14
        )

    assert tracked > 30
    assert 0.2 <= np.quantile(speeds, 0.02) < max(speeds) <= 0.4


def test_a_mover_that_runs_into_a_standing_robot_is_a_collision(client):
    keys = {"scatter": 0, "bounds": [-1, -1, 1, 1], "goal_distance": 1, "movers": {"count": 8}}
    world = client.open(load_scene("crossing", keys), 8)
    world.reset()

    outcomes = [world.step(command=np.zeros((8, 2)))["outcome"] for _ in range(60)]

    assert {world.spec.outcomes[it] for it in np.ravel(outcomes)} == {"running", "collision"}


@pytest.mark.slow
def test_wandering_returns_the_metres_driven(client):
    plan, progress = train(client, "wander", steps=8000, time_limit=20.0)

    results = played(client, plan, progress, 8)

    assert results.success.mean() >= 0.75
    assert 5 < results.score[results.success].mean() < 0.5 * 20


@pytest.mark.parametrize(
    ("speed", "turn_rate", "mover", "nearest"),
    [
        (0.5, 0, [2, 0, 0, 0], 1.5),  # it goes on, for 0.5 m
        (0.0, 0, [2, 0, 0, 0], 1.5625),  # 0.25 s to reach its speed costs 6.25 cm
        (-0.5, 0, [2, 0, 0, 0], 1.75),  # and 0.5 s to reverse, 25 cm
        (0.5, 0, [2, 0.3, -1.5, 0], 0.3j),
        (0.5, 2, [2, 0, 0, 0], 2 * np.exp(-0.2j) - 0.5),  # it turns 0.2 rad more
    ],
)
def test_passing_allows_for_the_time_to_change_speed(speed, turn_rate, mover, nearest):
    world = build_world(load_scene("crossing", {"movers": {"count": 1}, "engine": "equations"}))
    fields, axis = Fields(world.spec.observation), Axis("passing", speed=0.5, horizon=1.0)
    observation = np.zeros((1, fields.width))
    for name, value in {"speed": speed, "turn_rate": turn_rate, "movers": mover}.items():
        observation[0, fields.column(name)] = value

    assert passing(axis, fields).measure(observation) == pytest.approx(abs(nearest))
    assert passing_side(axis, fields).measure(observation) == pytest.approx(nearest.imag)


def test_movers_go_round_an_obstacle_that_a_person_has_dragged():
    post = {"shape": "cylinder", "at": [2.0, 2.0], "radius": 0.8}
    keys = {"engine": "equations", "obstacles": [post], "scatter": 0, "start": [-2.5, -2.5, 0.0]}
    world = build_world(load_scene("crossing", keys))
    world.reset(0)
    world.edit(0, {"move": "obstacle", "to": [0.0, 0.0]})

    for episode in range(3):
        world.reset(episode)
        for _ in range(50):
            world.step(np.zeros((1, 2)))
            assert np.hypot(*world.look(0)["pieces"][:, :2].T).min() > 0.8

"""An exported policy drives by any honest laser scan, in Python and in C."""

import numpy as np
import pytest
from driving import ROOT
from exported import in_c, in_python
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import robosim
from robosim.abstraction import Field, Fields
from robosim.export.driving import Scan, within_body
from robosim.world.loader import load_scene, with_keys
from robosim.world.world import build_world

BEAMS = np.linspace(-np.pi / 2, np.pi / 2, 16)
LIDAR = Field("ranges", "m", 0, 3.0, 16, angles=tuple(BEAMS), radius=0.12)
ROUND = np.linspace(0, 2 * np.pi, 360, endpoint=False)
DEGREE, GOAL = ROUND[1], (3.0, 0.1)


def seen_in(ranges, angles, mount=0j, limits=(0, np.inf)):
    return Scan(np.array(ranges), angles, mount, LIDAR, limits).resampled(np.ones(16, bool))


def wall(angles, distance, facing=0.0):
    """Return the ranges to an endless wall."""
    return distance / np.maximum(np.cos(angles - facing), 1e-9)


def scan_with(first, last, reading, rest=2.0):
    ranges = np.full(360, rest)
    ranges[np.arange(first, last + 1)] = reading
    return ranges


@given(st.integers(200, 2000), st.floats(-7, 7), st.sampled_from([1, -1]), st.floats(-1, 1))
def test_a_wall_is_where_it_is_from_any_count_start_and_direction(count, start, way, facing):
    angles = start + way * 2 * np.pi / count * np.arange(count)
    seen = seen_in(wall(angles, 0.5, facing), angles)

    # A reading is at most half a step from each beam, which moves 1 / range by half a step / 0.5.
    assert 1 / seen == pytest.approx(1 / wall(BEAMS, 0.5, facing).clip(0, 3), abs=2 * np.pi / count)


def test_the_simulated_lidars_own_scan_is_unchanged():
    ranges = np.random.default_rng(0).uniform(0.15, 3, 16)

    assert seen_in(ranges, BEAMS) == pytest.approx(ranges)


def test_a_lidar_elsewhere_on_the_robot_is_allowed_for():
    seen = seen_in(wall(ROUND, 0.4), ROUND, mount=0.1 + 0.05j)

    assert seen[4:12] == pytest.approx(wall(BEAMS, 0.5)[4:12], rel=0.01)


@pytest.mark.parametrize("degrees", [1, 11, 12, -47])
def test_a_thin_post_between_two_beams_is_seen(degrees):
    seen = seen_in(scan_with(degrees, degrees, 0.4), ROUND)

    assert seen.min() == pytest.approx(0.4)
    assert abs(np.degrees(BEAMS[seen.argmin()]) - degrees) < 6.001


def test_a_post_is_seen_beside_something_nearer():
    ranges = scan_with(-20, 6, 0.3)
    ranges[15] = 0.6

    assert seen_in(ranges, ROUND)[8:11] == pytest.approx([0.3, 0.6, 2.0])


@pytest.mark.parametrize(
    ("reading", "expected"),
    [(np.inf, 3.0), (2.9, 3.0), (2.5, 3.0), (-np.inf, 0.12), (1.0, 1.0)],
)
def test_readings_mean_what_they_do_in_ros(reading, expected):
    assert seen_in([reading] * 360, ROUND, limits=(0.1, 2.5)) == pytest.approx([expected] * 16)


@pytest.mark.parametrize("lost", [np.nan, 0.0, 0.05])
def test_a_few_lost_readings_take_their_neighbours_range(lost):
    seen = seen_in(scan_with(4, 8, lost, rest=0.7), ROUND, limits=(0.1, 8))

    assert seen == pytest.approx([0.7] * 16)


@pytest.mark.parametrize("reading", [np.nan, 0.0, np.inf])
@pytest.mark.parametrize("facing", [0.0, 0.8])  # the first gap spans both ends of the scan
def test_a_wall_nearer_than_the_lidar_can_measure_is_still_there(reading, facing):
    ranges = wall(ROUND, 0.14, facing).clip(0, 8)
    ranges[ranges < 0.2] = reading

    assert seen_in(ranges, ROUND, limits=(0.2, 8)).min() == pytest.approx(0.14, abs=0.005)


@given(st.floats(0, 0.25), st.floats(-np.pi, np.pi))
def test_the_body_is_its_footprint_and_not_the_circle_around_it(distance, direction):
    corners = ((0.2, 0.1), (-0.05, 0.1), (-0.05, -0.1), (0.2, -0.1))
    place = distance * np.exp(1j * direction)
    depth = min(0.2 - place.real, place.real + 0.05, 0.1 - abs(place.imag))

    for footprint in (corners, corners[::-1]):
        inside = within_body(np.array([place]), replace(LIDAR, footprint=footprint))[0]
        assert inside == (depth > 0) or abs(depth) < 1e-9


@pytest.fixture(scope="module")
def run(address):
    return robosim.load(ROOT / "tests/stored/format-1/arena-run", connect=address)


@pytest.fixture(scope="module", params=[in_python, pytest.param(in_c, marks=pytest.mark.slow)])
def make(request, run, tmp_path_factory):
    return request.param(run, tmp_path_factory.mktemp("export"))


UNFIT = {
    "empty": ([], 0, DEGREE, GOAL),
    "one reading": ([2.0], 0, DEGREE, GOAL),
    "too coarse": ([2.0] * 8, 0, np.pi / 4, GOAL),
    "no increment": ([2.0] * 360, 0, 0.0, GOAL),
    "in degrees": ([2.0] * 360, 0, 1.0, GOAL),
    "all lost": ([np.nan] * 360, 0, DEGREE, GOAL),
    "all 0": ([0.0] * 360, 0, DEGREE, GOAL),
    "no echo": ([np.inf] * 360, 0, DEGREE, GOAL),
    "only its posts": (scan_with(43, 47, 0.08, rest=np.inf), 0, DEGREE, GOAL),
    "filtered ahead": (scan_with(-20, 20, 9.0), 0, DEGREE, GOAL, 0, 0, 0.1, 8.0),
    "its body ahead": (scan_with(10, 50, 0.08), 0, DEGREE, GOAL),
    "too close alongside": (scan_with(80, 100, -np.inf), 0, DEGREE, (0.0, -3.0), 0, 0, 0.1, 8.0),
    "lost ahead": (scan_with(-6, 6, np.nan), 0, DEGREE, GOAL),
    "two of 16 lost": ([2.0] * 7 + [0, 0] + [2.0] * 7, -np.pi / 2, np.pi / 15, GOAL),
    "too narrow": ([2.0] * 61, -30 * DEGREE, DEGREE, GOAL),
    "only behind": ([2.0] * 181, np.pi / 2, DEGREE, GOAL),
    "no angle": ([2.0] * 360, np.nan, DEGREE, GOAL),
    "no goal": ([2.0] * 360, 0, DEGREE, (np.nan, 0)),
    "arrived": ([2.0] * 360, 0, DEGREE, (0.05, 0)),
}


@pytest.mark.parametrize("name", UNFIT)
def test_it_stops_and_says_why(make, name):
    policy = make()

    assert policy.drive(*UNFIT[name]) == (0, 0) and policy.stopped
    assert any(policy.drive([2.0] * 360, 0, DEGREE, GOAL)) and not policy.stopped


def test_what_is_lost_where_it_does_not_look_does_not_stop_it(make):
    policy = make()

    assert any(policy.drive(scan_with(91, 269, np.nan), 0, DEGREE, GOAL))


def test_it_never_drives_at_what_is_too_close(make):
    policy = make()

    for first in range(-50, 50, 5):
        assert policy.drive(scan_with(first, first + 1, -np.inf), 0, DEGREE, GOAL)[0] == 0


@pytest.mark.parametrize("reading", [0.08, -np.inf])
def test_its_own_posts_do_not_change_its_choice(make, reading):
    ranges = np.full(360, 2.0)
    for post in (135, 225) if reading < 0 else (10, 45, 135, 225, 315):
        ranges[post - 7 : post + 7] = reading
    rest = 0, DEGREE, GOAL, 0, 0, 0.1, 8.0

    assert make().drive(ranges, *rest) == make().drive([2.0] * 360, *rest) != (0, 0)


def approach(policy, distances, nearest=0.0):
    """Return the speeds chosen while it nears a board 0.6 m wide, and loses what is too near."""
    speeds = []
    for distance in distances:
        ranges = wall(ROUND, distance)
        ranges[np.abs(ranges * np.sin(ROUND)) > 0.3] = 2.5
        ranges[(ranges < nearest) | (ranges > 3)] = np.inf
        speeds.append(policy.drive(ranges, 0, DEGREE, GOAL, 0.5, 0, 0.1, 8.0)[0])
    return speeds


def test_a_near_thing_that_turns_to_inf_is_still_there(make):
    distances = np.arange(1.2, 0.25, -0.1)

    assert approach(make(), distances) == approach(make(), distances, 0.6) == [0.5] * 9 + [0]


@pytest.mark.parametrize("last", [359, 130])
def test_it_stops_for_as_long_as_what_it_saw_is_gone(make, last):
    policy, rest = make(), (0, DEGREE, GOAL, 0, 0, 0.1, 8.0)
    policy.drive([2.0] * 360, *rest)

    for _ in range(20):
        assert policy.drive(scan_with(0, last, np.inf), *rest) == (0, 0)
        assert "what it saw" in policy.stopped or "that it saw" in policy.stopped
    assert any(policy.drive([2.0] * 360, *rest))


def test_it_drives_some_way_into_the_open_when_the_last_wall_leaves_its_range(make):
    policy, moving = make(), []

    for distance in np.arange(3.05, 7, 0.1):
        ranges = wall(ROUND, distance, np.pi)
        ranges[ranges > 4] = np.inf
        moving.append(any(policy.drive(ranges, 0, DEGREE, GOAL, 0.5, 0, 0.1, 4.0)))

    assert all(moving[:29]) and not any(moving[31:]) and "open_space" in policy.stopped.lower()


@pytest.fixture(params=["Python", pytest.param("C", marks=pytest.mark.slow)])
def make_with(request, run, tmp_path):
    if request.param == "C":
        return lambda **settings: in_c(run, tmp_path, **settings)()
    return in_python(run, tmp_path)


def test_in_open_space_it_believes_an_empty_scan_unless_something_should_be_in_view(make_with):
    policy, empty = make_with(open_space=True), [np.inf] * 360

    assert any(policy.drive(empty, 0, DEGREE, GOAL))
    assert any(policy.drive(scan_with(100, 120, 1.5, rest=np.inf), 0, DEGREE, GOAL, 0, 0))
    assert policy.drive(empty, 0, DEGREE, GOAL, 0, 0) == (0, 0)


def test_zeros_stop_it_and_name_the_setting(make):
    policy = make()

    assert policy.drive(scan_with(-40, 40, 0.0), 0, DEGREE, GOAL) == (0, 0)
    assert "no_return" in policy.stopped.lower()


def test_with_no_return_zeros_are_open_space_but_a_scan_of_them_is_blind(make_with):
    policy = make_with(no_return=0.0)

    assert policy.drive(scan_with(-40, 40, 0.0), 0, DEGREE, GOAL)[0] > 0
    assert policy.drive([0.0] * 360, 0, DEGREE, GOAL) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{}, {"no_return": 0.0, "upside_down": True, "open_space": True}]
)
def test_both_files_make_the_same_of_ragged_scans(run, tmp_path, settings):
    mount, rng, stops = (0.05, 0.02, 0.4), np.random.default_rng(0), 0
    policy = in_python(run, tmp_path)(mount, **settings)
    twin = in_c(run, tmp_path, mount, **settings)()

    for _ in range(1000):
        count, view = rng.integers(10, 600), rng.choice([4.0, 5.0, -2 * np.pi, 2 * np.pi])
        ranges = rng.choice([0.16, 0.3, 0.6, 2, 7, np.inf], 12)[np.arange(count) * 12 // count]
        ranges *= rng.uniform(1, 1.2, count)
        for reading in rng.choice([np.nan, 0, -np.inf, 0.25, 0.04, 9], rng.integers(4)):
            ranges[rng.integers(count) :][: rng.integers(1, 15)] = reading
        scan = ranges.astype(np.float32), rng.normal(-view / 2, 0.3), view / count
        given = *scan, rng.normal(0, 3, 2), rng.uniform(0, 0.5), rng.uniform(-2, 2), 0.1, 8.0
        assert policy.drive(*given) == twin.drive(*given)
        assert bool(policy.stopped) == bool(twin.stopped)
        stops += bool(policy.stopped)

    assert 100 < stops < 800


@pytest.mark.slow
def test_both_files_reach_goals_alike_with_a_lidar_that_they_never_had(address, tmp_path):
    corners = [[0.09, 0.07], [-0.09, 0.07], [-0.09, -0.07], [0.09, -0.07]]
    keys = {"engine": "equations", "delay": 1, "robot": {"footprint": corners}}
    run = robosim.train("arena", steps=40_000, settings=keys, out=tmp_path / "run", connect=address)
    mount = (0.06, -0.02, 2.0)
    policy, twin = in_python(run, tmp_path)(mount), in_c(run, tmp_path, mount)()
    lidar = {"beams": 247, "field_of_view": 6.3, "range": 8, "dropout": 0.03, "mount": mount}
    lidar["posts"] = [[0.075, 0.055, 0.006], [-0.075, -0.055, 0.006]]
    world = build_world(with_keys(load_scene("arena"), keys | {"lidar": lidar}))
    fields, reply, endings = Fields(world.spec.observation), world.reset(5), []
    first, second = fields["ranges"].angles[:2]

    while len(endings) < 40:
        now = {name: fields.read(reply["observation"][0], name) for name in fields.by_name}
        goal = now["goal_distance"] * np.exp(1j * now["goal_bearing"])
        scan = now["ranges"].astype(np.float32), first - mount[2], second - first
        given = *scan, (goal.real, goal.imag), now["speed"], now["turn_rate"]
        command = policy.drive(*given)
        assert command == twin.drive(*given)
        if outcome := (reply := world.step(np.array([command])))["outcome"][0]:
            endings.append(world.spec.outcomes[outcome])
            policy.reset(), twin.reset()

    assert endings.count("goal") >= 36

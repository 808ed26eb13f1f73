"""An exported policy drives by any honest laser scan, in Python and in C."""

import numpy as np
import pytest
from driving import ROOT
from exported import in_c, in_python
from hypothesis import given
from hypothesis import strategies as st

import robosim
from robosim.abstraction import Field, Fields
from robosim.export.portable.scans import resampled
from robosim.world.loader import load_scene, with_keys
from robosim.world.world import build_world

BEAMS = np.linspace(-np.pi / 2, np.pi / 2, 16)
LIDAR = Field("ranges", "m", 0, 3.0, 16, angles=tuple(BEAMS), radius=0.12)
ROUND = np.linspace(0, 2 * np.pi, 360, endpoint=False)
DEGREE, GOAL = ROUND[1], (3.0, 0.1)


def seen_in(ranges, angles, mount=0j, limits=(0, np.inf)):
    return resampled(np.array(ranges), angles, mount, LIDAR, np.ones(16, bool), limits)[0]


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
    [(np.inf, 3.0), (40.0, 3.0), (2.5, 3.0), (-np.inf, 0.12), (1.0, 1.0)],
)
def test_readings_mean_what_they_do_in_ros(reading, expected):
    assert seen_in([reading] * 360, ROUND, limits=(0.1, 2.5)) == pytest.approx([expected] * 16)


@pytest.mark.parametrize("lost", [np.nan, 0.0, 0.05])
def test_a_few_lost_readings_take_their_neighbours_range(lost):
    seen = seen_in(scan_with(4, 8, lost, rest=0.7), ROUND, limits=(0.1, 8))

    assert seen == pytest.approx([0.7] * 16)


def test_readings_lost_beside_a_near_wall_are_taken_to_be_touching():
    ranges = wall(ROUND, 0.14, np.pi / 2)

    assert seen_in(ranges, ROUND, limits=(0.15, 8))[-2:] == pytest.approx([0.12, 0.12])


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


@pytest.mark.slow
def test_both_files_make_the_same_of_ragged_scans(run, tmp_path):
    mount, rng, stops = (0.05, 0.02, 0.4), np.random.default_rng(0), 0
    policy, twin = in_python(run, tmp_path)(mount), in_c(run, tmp_path, mount)()

    for _ in range(1000):
        count, view = rng.integers(10, 600), rng.choice([4.0, 5.0, -2 * np.pi, 2 * np.pi])
        ranges = rng.choice([0.16, 0.3, 0.6, 2, 9, np.inf], 12)[np.arange(count) * 12 // count]
        ranges *= rng.uniform(1, 1.2, count)
        for reading in rng.choice([np.nan, 0, -np.inf, 0.25], rng.integers(4)):
            ranges[rng.integers(count) :][: rng.integers(1, 15)] = reading
        scan = ranges.astype(np.float32), rng.normal(-view / 2, 0.3), view / count
        given = *scan, rng.normal(0, 3, 2), rng.uniform(0, 0.5), rng.uniform(-2, 2), 0.1, 8.0
        assert policy.drive(*given) == twin.drive(*given)
        assert bool(policy.stopped) == bool(twin.stopped)
        stops += bool(policy.stopped)

    assert 100 < stops < 700


@pytest.mark.slow
def test_both_files_reach_goals_alike_with_a_lidar_that_they_never_had(address, tmp_path):
    keys = {"engine": "equations", "delay": 1}
    run = robosim.train("arena", steps=40_000, settings=keys, out=tmp_path / "run", connect=address)
    mount = (0.06, -0.02, 2.0)
    policy, twin = in_python(run, tmp_path)(mount), in_c(run, tmp_path, mount)()
    lidar = {"beams": 247, "field_of_view": 6.3, "range": 8, "dropout": 0.03, "mount": mount}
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

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robosim.abstraction import Abstraction, Axis, Declaration, Field
from robosim.abstraction.lidar import free_travel, goal_of, retargeted
from robosim.errors import BadInput
from robosim.world.loader import load_scene
from robosim.world.world import build_world

NUMBERS = st.floats(-100, 100)
ARENA = load_scene("arena", {"engine": "equations"})
ROVER = build_world(ARENA).abstraction
PLANE = (Field("a", "m", -1, 1, odd=True), Field("b", "rad", -1, 1, odd=True))


def test_states_count_with_the_last_axis_fastest_and_edges_go_up():
    axes = (Axis("a", edges=(0.0,)), Axis("b", edges=(-0.5, 0.25)))
    abstraction = Abstraction(Declaration(axes), PLANE)

    states = abstraction(np.array([[-1, -1], [-1, -0.5], [-1, 0.3], [0, -9], [9, 9]]))

    assert states.tolist() == [0, 1, 2, 3, 5]
    assert abstraction.describe(4) == "a ≥ 0 m, b -28.6 to 14.3°"


@given(st.lists(NUMBERS, min_size=1, max_size=8, unique=True), NUMBERS, NUMBERS)
def test_a_state_leads_back_to_intervals_that_hold_the_observation(edges, a, b):
    axes = (Axis("a", edges=tuple(sorted(edges))), Axis("b", bins=5))
    abstraction = Abstraction(Declaration(axes), PLANE)

    intervals = abstraction.intervals(abstraction(np.array([[a, b]]))[0])

    assert intervals["a"][0] <= a < intervals["a"][1]
    assert intervals["b"][0] <= b < intervals["b"][1]


@given(
    st.lists(st.floats(0.1, 0.6), min_size=16, max_size=16),
    st.floats(0.31, 3) | st.floats(0.01, 0.29),
)
def test_the_mirror_of_a_state_is_the_state_of_the_mirrored_world(ranges, bearing):
    seen = np.array(
        [[*ranges, 0, 0, 0, 0, 0, 1, bearing], [*ranges[::-1], 0, 0, 0, 0, 0, 1, -bearing]]
    )

    state, image = ROVER(seen)

    assert (ROVER.mirror[state], ROVER.mirror[image]) == (image, state)


def test_lopsided_edges_have_no_mirror():
    with pytest.raises(BadInput, match="'a' has no single mirror image"):
        Abstraction(Declaration((Axis("a", edges=(0.0, 0.5)),), mirror=True), PLANE)


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(BadInput, match="limit of 5,000,000"):
        Abstraction(Declaration((Axis("a", bins=9000), Axis("b", bins=9000))), PLANE)


def test_a_disc_travels_until_its_rim_meets_a_hit():
    hit = np.array([math.hypot(1.0, 0.3)]), np.array([math.atan2(0.3, 1.0)])

    assert free_travel(*hit, radius=0.5, limit=3.0) == pytest.approx(1.0 - 0.4)
    assert free_travel(*hit, radius=0.29, limit=3.0) == 3.0


@given(NUMBERS, NUMBERS, st.floats(-3, 3), NUMBERS, NUMBERS)
def test_a_retargeted_observation_sights_the_new_goal(x, y, heading, east, north):
    seen = np.array([[*[1.0] * 16, x, y, heading, 0, 0, 1, 0]])

    changed = retargeted(seen, ROVER.fields, np.array([[east, north]]))

    assert goal_of(changed, ROVER.fields)[0] == pytest.approx([east, north], abs=1e-9)


def test_the_library_imports_no_physics():
    code = "import sys, robosim.abstraction; print({'pybullet', 'zmq', 'numba'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def lidar_state(ranges, feature="nearest"):
    angles = tuple(np.linspace(-1.5, 1.5, len(ranges)))
    lidar = Field("ranges", "m", 0, 3, len(ranges), angles=angles, radius=0.1)
    axes = (Axis(feature=feature, sector=(-0.5, 0.5), edges=(0.3, 1.0)),)
    return Abstraction(Declaration(axes), [lidar])(np.array([ranges], float))[0]


@pytest.mark.parametrize("feature", ["nearest", "travel"])
@pytest.mark.parametrize(("reading", "state"), [(np.nan, 0), (0, 0), (-np.inf, 0), (np.inf, 2)])
def test_a_lost_reading_is_never_free_space(feature, reading, state):
    assert lidar_state([3, 3, reading, 3, 3], feature) == state
    assert lidar_state([reading] * 181, feature) == state


def test_a_lost_reading_takes_its_close_neighbours():
    ranges = np.full(181, 3.0)
    ranges[[70, 90]] = np.nan
    assert lidar_state(ranges) == 2
    ranges[91] = 0.5
    assert lidar_state(ranges) == 1


def test_any_other_nan_is_refused():
    abstraction = Abstraction(Declaration((Axis("x", edges=(0.0,)),)), [Field("x", "m", -1, 1)])
    with pytest.raises(BadInput, match="'x' is NaN"):
        abstraction(np.array([[np.nan]]))

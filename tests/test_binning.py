"""The compiled numbering of states, against counting edges one by one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robosim.abstraction import Abstraction, Axis, Declaration, Field
from robosim.errors import BadInput
from robosim.world.binning import Binning

FIELDS = [Field(name, "", -50, 50) for name in "ab"]
EDGES = st.lists(st.integers(-40, 40).map(float), min_size=1, max_size=40, unique=True).map(sorted)
VALUE = st.integers(-41, 41).map(float) | st.floats(allow_nan=False)


def binning(*edges):
    axes = tuple(Axis(name, edges=tuple(its)) for name, its in zip("ab", edges, strict=True))
    return Binning(Abstraction(Declaration(axes), FIELDS))


@given(EDGES, EDGES, st.lists(st.tuples(VALUE, VALUE), min_size=1, max_size=20))
def test_a_state_counts_the_edges_that_each_value_has_reached(first, second, rows):
    expected = [
        sum(a >= it for it in first) * (len(second) + 1) + sum(b >= it for it in second)
        for a, b in rows
    ]

    assert binning(first, second)(np.array(rows)).tolist() == expected


def test_nan_is_refused_by_name():
    with pytest.raises(BadInput, match="'b' is NaN"):
        binning([0.0], [0.0])(np.array([[1.0, 1.0], [1.0, np.nan]]))

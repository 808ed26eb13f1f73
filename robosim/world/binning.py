"""An abstraction's states, numbered in compiled code, since a world needs them at every step."""

import numpy as np

from robosim.abstraction import Abstraction
from robosim.arrays import Floats, Ints
from robosim.compiling import compiled, inlined

FEW_EDGES = 16  # trying each on the whole batch is then faster than searching


class Binning:
    """Gives the same states as calling the abstraction, which has only numpy to work with."""

    def __init__(self, abstraction: Abstraction) -> None:
        self._abstraction = abstraction
        self._edges = np.concatenate([np.empty(0), *(axis.edges for axis in abstraction.axes)])
        self._shape = np.array(abstraction.shape, np.int64)

    def __call__(self, observation: Floats) -> Ints:
        states = np.zeros(len(observation), np.int64)
        if not number(states, self._abstraction.measures(observation), self._edges, self._shape):
            return self._abstraction(observation)  # which says what is NaN
        return states


@compiled(allocates=False)
def number(states: Ints, measures: Floats, edges: Floats, shape: Ints) -> bool:
    """Fill in the states, given a row of measures for each axis. Return False if one is NaN."""
    first, copies, lost = 0, len(states), 0
    for axis in range(len(shape)):
        row, own = measures[axis], edges[first : first + shape[axis] - 1]
        for copy in range(copies):
            lost += np.isnan(row[copy])
            states[copy] *= shape[axis]
        if len(own) <= FEW_EDGES:
            for edge in own:
                for copy in range(copies):
                    states[copy] += row[copy] >= edge
        else:
            for copy in range(copies):
                states[copy] += _edges_passed(own, row[copy])
        first += len(own)
    return not lost


@inlined
def _edges_passed(edges: Floats, measure: float) -> int:
    """A binary search, with no branch for the processor to guess wrongly."""
    passed, left = 0, len(edges)
    while left:
        half = left // 2
        passed += (edges[passed + half] <= measure) * (left - half)
        left = half
    return passed

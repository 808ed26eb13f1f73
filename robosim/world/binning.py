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
        columns = [axis.feature.column for axis in abstraction.axes]
        self._must_measure = None in columns  # or else the observation can be read as it stands
        self._columns = np.array(range(len(columns)) if self._must_measure else columns, np.int64)

    def __call__(self, observation: Floats) -> Ints:
        values = self._abstraction.measures(observation).T if self._must_measure else observation
        states = np.zeros(len(observation), np.int64)
        if not _number_states(states, values, self._columns, self._edges, self._shape):
            return self._abstraction(observation)  # which says what is NaN
        return states


@compiled
def _number_states(states: Ints, values: Floats, columns: Ints, edges: Floats, shape: Ints) -> bool:
    """Fill in the states, given each axis's column of `values`. Return False if one is NaN."""
    first, copies, nans = 0, len(states), 0
    measures = np.empty(copies)  # side by side, so that several are compared at once
    for axis in range(len(shape)):
        column, bins = columns[axis], shape[axis]
        own_edges = edges[first : first + bins - 1]
        first += bins - 1
        for copy in range(copies):
            measures[copy] = values[copy, column]
        for copy in range(copies):
            nans += np.isnan(measures[copy])
            states[copy] *= bins
        if len(own_edges) <= FEW_EDGES:
            for edge in own_edges:
                for copy in range(copies):
                    states[copy] += measures[copy] >= edge
        else:
            for copy in range(copies):
                states[copy] += _edges_passed(own_edges, measures[copy])
    return nans == 0


@inlined
def _edges_passed(edges: Floats, measure: float) -> int:
    """A binary search, with no branch for the processor to guess wrongly."""
    passed, left = 0, len(edges)
    while left:
        half = left // 2
        passed += left - half if edges[passed + half] <= measure else 0
        left = half
    return passed

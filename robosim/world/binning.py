"""An abstraction's states, numbered in compiled code, since a world needs them at every step."""

import numpy as np

from robosim.abstraction import Abstraction
from robosim.arrays import Floats, Ints
from robosim.compiling import compiled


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


@compiled
def number(states: Ints, measures: Floats, edges: Floats, shape: Ints) -> bool:
    """Fill in the states, given a row of measures for each axis. Return False on meeting NaN."""
    first = 0  # of the axis's edges
    for axis in range(len(shape)):
        for copy in range(len(states)):
            measure, passed, left = measures[axis, copy], 0, shape[axis] - 1
            if np.isnan(measure):
                return False
            while left:  # a binary search with no branch for the processor to guess wrongly
                half = left // 2
                passed += (edges[first + passed + half] <= measure) * (left - half)
                left = half
            states[copy] = states[copy] * shape[axis] + passed
        first += shape[axis] - 1
    return True

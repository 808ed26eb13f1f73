"""From observations to the rows of a table: bins, tile coding, fuzzy sets and hashed tiles.

Exports hold a copy of this module, so it needs only numpy. What checks a declaration, and puts a
state in words, is built on it in states.py, fuzzy.py and automatic.py.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.fields import TOUCHING, Feature, Fields
from robosim.arrays import Flags, Floats, Ints
from robosim.errors import BadInput


@dataclass(eq=False)
class AxisFeature:
    """The feature that a function makes of an axis's keys."""

    function: Callable[[Axis, Fields], Feature]
    axis: Axis
    fields: Fields

    def __post_init__(self) -> None:
        self.feature = self.function(self.axis, self.fields)


@dataclass(eq=False)
class Cut(AxisFeature):
    """A feature and the edges that cut it into bins. A value on an edge goes to the upper bin."""

    edges: Floats
    one_per_value: bool = False  # the feature is a whole number, with a bin for each value

    @property
    def count(self) -> int:
        """The number of bins. The outer two are open-ended."""
        return len(self.edges) + 1

    def __call__(self, observation: Floats) -> Ints:
        return self.edges.searchsorted(self.feature.measure(observation), "right")

    def shifted(self, observation: Floats, shares: Floats) -> Ints:
        """Return a column of bins for each share of a bin's width by which edges move down."""
        if not shares.any():
            return self(observation)[:, None]
        below, above = 2 * self.edges[0] - self.edges[1], 2 * self.edges[-1] - self.edges[-2]
        knots = np.concatenate([[below], self.edges, [above]])
        position = np.interp(self.feature.measure(observation), knots, np.arange(self.count + 1))
        return np.minimum((position[:, None] + shares).astype(np.int64), self.count - 1)


@dataclass(eq=False)
class States:
    """Numbers the combinations of one bin from each axis. The last axis counts fastest."""

    fields: Fields
    axes: Sequence[Cut]
    tilings: int = 1

    def __post_init__(self) -> None:
        self.shape = tuple(axis.count for axis in self.axes)
        self.states = math.prod(self.shape)

    def __call__(self, observation: Floats) -> Ints:
        """Return the state of each observation in a batch."""
        if not self.axes:
            return np.zeros(len(observation), np.int64)
        observation = self.checked(observation)
        return np.ravel_multi_index([axis(observation) for axis in self.axes], self.shape)

    def tiles(self, observation: Floats) -> Ints:
        """Return each observation's tile in every tiling, numbered through all the tilings."""
        observation = self.checked(observation)
        tile = np.tile(np.arange(self.tilings), (len(observation), 1))
        for axis, shares in zip(self.axes, self.shifts, strict=True):
            tile = tile * axis.count + axis.shifted(observation, shares)
        return tile

    @cached_property
    def shifts(self) -> Floats:
        """For each axis and tiling, the share of a bin by which its edges are displaced.

        Tilings are displaced by 1, 3, 5… steps along successive axes (Sutton & Barto, 9.5.4).
        """
        steps = 2 * np.arange(len(self.axes))[:, None] + 1
        shifts = steps * np.arange(self.tilings) % self.tilings / self.tilings
        shifts[[axis.one_per_value or axis.count < 3 for axis in self.axes]] = 0
        return shifts

    def features(self, observation: Floats) -> Floats:
        """Return a row for each observation, of what each axis measures."""
        values = [axis.feature.measure(observation) for axis in self.axes]
        return np.reshape(values, (len(self.axes), len(observation))).T

    def checked(self, observation: Floats) -> Floats:
        """Return observations that are fit to be measured."""
        return self.fields.mended(observation)


# Fuzzy sets.


@dataclass(eq=False)
class FuzzySets(States):
    """Triangular sets along each axis. A rule takes one from each, and is numbered as a state."""

    peaks: Sequence[Floats] = ()  # for each axis, where each of its sets is 1

    def strengths(self, observation: Floats) -> Floats:
        """Return how strongly each rule fires, with a row for each observation."""
        observation, strengths = self.checked(observation), np.ones((len(observation), 1))
        for axis, peaks in zip(self.axes, self.peaks, strict=True):
            degrees = memberships(axis.feature.measure(observation), peaks)
            strengths = (strengths[:, :, None] * degrees[:, None]).reshape(len(observation), -1)
        return strengths


def memberships(values: Floats, peaks: Floats) -> Floats:
    """Return each value's degree of membership in each set."""
    sets = np.arange(len(peaks))
    return np.maximum(0, 1 - np.abs(np.interp(values, peaks, sets)[:, None] - sets))


# Hashed tiles, for the abstraction `auto`.

TILES = 4096  # rows of the table for each tiling; its tiles are hashed into them


@dataclass(eq=False)
class TileInputs:
    """The logarithm of the nearest hit in each of a lidar's sectors, and then plain columns."""

    fields: Fields
    sectors: list[AxisFeature]
    columns: list[int]
    names: list[str]

    def __call__(self, observation: Floats) -> Floats:
        """Return a row of inputs for each observation."""
        observation = self.fields.mended(observation)
        values = observation[:, self.columns]
        if self.sectors:  # a centimetre matters more beside a wall than far from it
            ranges = np.array([sector.feature.measure(observation) for sector in self.sectors]).T
            values = np.hstack([np.log(np.maximum(ranges, TOUCHING)), values])
        values = np.ascontiguousarray(values[:, : len(self.names)], float)
        if not np.isfinite(values).all():
            name = self.names[np.argwhere(~np.isfinite(values))[0, 1]]
            raise BadInput(f"'{name}' is NaN or infinite, which belongs in no tile")
        return values


@dataclass(eq=False)
class HashedTiles:
    """Tilings over a few scaled inputs each. Its arrays are those of `hashed`, for one learner."""

    features: TileInputs
    scales: Floats
    layouts: Floats
    whole: Flags

    @property
    def tilings(self) -> int:
        return self.layouts.shape[1]

    def tiles(self, observation: Floats) -> Ints:
        learners = np.zeros(len(observation), np.int64)
        return hashed(self.features(observation), learners, self.scales, self.layouts, self.whole)


def hashed(inputs: Floats, learners: Ints, scales: Floats, layouts: Floats, whole: Flags) -> Ints:
    """Return a row of the table for each tiling. It is written in loops, for numba to compile.

    A learner's `scales` are the inputs' medians and deviations. Its layout has, for each tiling and
    each input that this cuts: the input, a width and an offset. `whole` inputs are not scaled.
    """
    tilings, each = layouts.shape[1:3]
    rows, scaled = np.empty((len(inputs), tilings), np.int64), np.empty(inputs.shape[1])
    for copy, learner in enumerate(learners):
        median, deviation, layout = scales[learner, 0], scales[learner, 1], layouts[learner]
        if not deviation[0]:  # the scales are not yet found
            rows[copy] = np.arange(tilings) * TILES
            continue
        for number, value in enumerate(inputs[copy]):
            scaled[number] = np.arcsinh((value - median[number]) / deviation[number])
        for tiling in range(tilings):
            code = 0
            for place in range(each):
                number = int(layout[tiling, place, 0])
                if whole[number]:
                    position = inputs[copy, number]
                else:
                    position = scaled[number] / layout[tiling, place, 1] + layout[tiling, place, 2]
                # Knuth's multiplicative hash, whose high bits are the well mixed ones.
                code = (code + math.floor(position)) * 2654435761 & 0xFFFFFFFF
            rows[copy, tiling] = tiling * TILES + 1 + (code * (TILES - 1) >> 32)
    return rows

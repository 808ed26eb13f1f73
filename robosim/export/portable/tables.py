"""Tables: from an observation to its rows, and from their values to a choice."""

import base64
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.features import Feature
from robosim.abstraction.fields import TOUCHING, Fields
from robosim.arrays import Array, Flags, Floats


def observed(axis: Axis, fields: Fields) -> Feature:
    """The field that an axis names, as it is."""
    field, column = fields[axis.feature], fields.column(axis.feature)
    return Feature(lambda observation: observation[:, column], field.unit, field.low, field.high)


@dataclass
class Cut:
    """A feature, and the edges that cut it into bins. A value on an edge goes to the upper bin."""

    feature: Callable[[Axis, Fields], Feature]
    axis: Axis
    edges: Floats


@dataclass
class States:
    """Gives a table's row for each combination of bins. The last axis counts fastest."""

    fields: Fields
    cuts: list[Cut]

    def __post_init__(self) -> None:
        self.measures = [cut.feature(cut.axis, self.fields).measure for cut in self.cuts]

    def __call__(self, observation: Floats) -> list[int]:
        state = 0
        for cut, measure in zip(self.cuts, self.measures, strict=True):
            index = cut.edges.searchsorted(measure(observation)[0], "right")
            state = state * (len(cut.edges) + 1) + int(index)
        return [state]


@dataclass
class Tilings(States):
    """Tile coding: a row in each of several tilings, whose edges are displaced."""

    shifts: Floats  # for each axis and tiling, in bins

    def __call__(self, observation: Floats) -> list[int]:
        tiles = np.arange(self.shifts.shape[1])
        for cut, measure, shifts in zip(self.cuts, self.measures, self.shifts, strict=True):
            edges, value = cut.edges, measure(observation)[0]
            position = edges.searchsorted(value, "right")
            if shifts.any():
                knots = [2 * edges[0] - edges[1], *edges, 2 * edges[-1] - edges[-2]]
                position = np.interp(value, knots, np.arange(len(knots)))
            tiles = tiles * (len(edges) + 1) + np.minimum(position + shifts, len(edges)).astype(int)
        return tiles.tolist()


@dataclass
class Inputs:
    """The logarithm of the nearest hit in each of a lidar's sectors, and then plain columns."""

    fields: Fields
    feature: Any
    sectors: list[Axis]
    columns: list[int]

    def __post_init__(self) -> None:
        self.measures = [self.feature(axis, self.fields).measure for axis in self.sectors]

    def __call__(self, observation: Floats) -> Floats:
        ranges = [measure(observation)[0] for measure in self.measures]
        return np.append(np.log(np.maximum(ranges, TOUCHING)), observation[0, self.columns])


@dataclass
class HashedTiles:
    """The abstraction `auto`: tilings over a few scaled inputs each, hashed into the table."""

    inputs: Inputs
    whole: Flags  # the inputs of which each value has tiles of its own
    medians: Floats
    deviations: Floats
    layout: Floats  # for each tiling and each input that it cuts: the input, a width and an offset
    rows: int  # for each tiling

    def __call__(self, observation: Floats) -> list[int]:
        inputs = self.inputs(observation)
        scaled, rows = np.arcsinh((inputs - self.medians) / self.deviations), []
        for tiling, cuts in enumerate(self.layout.tolist()):
            code = 0
            for number, width, offset in cuts:
                n = int(number)
                position = inputs[n] if self.whole[n] else scaled[n] / width + offset
                code = (code + math.floor(position)) * 2654435761 % 2**32
            rows.append(tiling * self.rows + 1 + (code * (self.rows - 1) >> 32))
        return rows


@dataclass
class Table:
    """Chooses the allowed action with the highest value."""

    states: Callable[[Floats], list[int]]
    values: Floats  # a row for each state, and a column for each action

    def __call__(self, observation: Floats, allowed: Flags, best: Callable) -> int:
        return best(self.values[self.states(observation)].mean(axis=0), allowed)


@dataclass
class Tried:
    """Stands in for an environment's own mask: it allows what the run ever did in each state."""

    states: Callable[[Floats], list[int]]
    tried: Flags

    def __call__(self, observation: Floats, taken: list[int], step: int) -> Flags:
        return self.tried[self.states(observation[None])[0]]


@dataclass
class Unknown:
    """Stands in for a mask that only the environment knows."""

    def __call__(self, observation: Floats, taken: list[int], step: int) -> Flags:
        raise ValueError("this policy learned with a mask; give it, as act(observation, allowed)")


def unpacked(kind: str, shape: tuple[int, ...], text: str) -> Array:
    """Return an array that is too large to write in figures."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), kind).reshape(shape)

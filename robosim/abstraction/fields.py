"""Finds an observation's quantities by name. Exports hold a copy of it, so it needs only numpy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from robosim.abstraction.declaration import Axis, Field
from robosim.arrays import Array, Floats
from robosim.errors import unknown

NEIGHBOURLY = 0.06  # radians within which a beam may stand in for one that was lost
TOUCHING = 0.001  # metres
PLACES = ("floor_cell", "x", "y", "heading")  # a floor need not look the same in a mirror


class Fields:
    """Finds quantities in observations by name."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self.by_name = {field.name: field for field in fields}
        self._columns: dict[str, int | slice] = {}
        self._lidars = [name for name, field in self.by_name.items() if field.angles]
        self.width = 0
        for field in self.by_name.values():
            end = self.width + field.size
            many = field.size > 1 or bool(field.angles)
            self._columns[field.name] = slice(self.width, end) if many else self.width
            self.width = end

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    def __getitem__(self, name: str) -> Field:
        if name not in self.by_name:
            raise unknown("observation field", name, self.by_name)
        return self.by_name[name]

    def column(self, name: str) -> int | slice:
        """Return where a field lies in an observation."""
        return self._columns[self[name].name]

    def mirrored(self, observation: Floats) -> Floats:
        """Return what would be observed with left and right swapped."""
        image = observation.copy()
        for name, field in self.by_name.items():
            if field.odd or field.angles or field.twin:
                values = self.read(observation, field.twin or name)
                values = values[..., ::-1] if field.angles else values
                image[..., self.column(name)] = -values if field.odd else values
        return image

    def mended(self, observation: Floats) -> Floats:
        """Return observations in which no lost lidar reading passes for free space.

        As in ROS, inf is clear, -inf is too close, and NaN and 0 are lost. A lost reading takes the
        shortest of its close neighbours'. With none, something is taken to be touching the body.
        Where losses come at random, the next beams count as close however far apart they are.
        """
        for name in self._lidars:
            ranges, lidar = self.read(observation, name), self[name]
            if not (ranges.min(initial=1) > 0 and ranges.max(initial=0) <= lidar.high):
                rows = ~((ranges > 0) & (ranges <= lidar.high)).all(axis=1)
                observation = observation.copy()
                observation[rows, self.column(name)] = _filled_in(ranges[rows], lidar)
        return observation

    def read(self, observation: Floats, name: str) -> Floats:
        """Return a view of one field, for a batch of observations or for a single one."""
        return observation[..., self.column(name)]


def _filled_in(ranges: Floats, lidar: Field) -> Floats:
    lost = np.isnan(ranges) | (ranges == 0)
    known = np.where(lost, np.inf, np.minimum(ranges, lidar.high))
    known[known < 0] = touching = max(lidar.radius, TOUCHING)
    reach = max(int(NEIGHBOURLY / (lidar.angles[1] - lidar.angles[0])), lidar.drops)
    rows, beams = lost.nonzero()
    neighbours = (beams[:, None] + np.arange(-reach, reach + 1)).clip(0, ranges.shape[1] - 1)
    nearest = known[rows[:, None], neighbours].min(axis=1)
    known[lost] = np.where(nearest < np.inf, nearest, touching)
    return known


@dataclass(frozen=True)
class Feature:
    """One number for each observation of a batch."""

    measure: Callable[[Floats], Array]
    unit: str
    low: float
    high: float
    discrete: bool = False
    odd: bool = False  # it changes sign in the mirror image
    words: Callable[[int], str] = str  # names a value of a discrete feature
    column: int | None = None  # of the observation, if the feature is that column as it stands
    constants: Mapping[str, Any] | None = None  # what it has worked out, for its twin in C


def observed(axis: Axis, fields: Fields) -> Feature:
    """The field that an axis names, as it is."""
    return as_it_is(fields[axis.feature], fields)


def as_it_is(field: Field, fields: Fields) -> Feature:
    column = fields.column(field.name)
    words = dict(enumerate(field.words, int(field.low))) if field.words else {}
    return Feature(
        lambda observation: observation[:, column],
        field.unit,
        field.low,
        field.high,
        field.discrete,
        field.odd,
        lambda value: words.get(value, str(value)),
        cast(int, column),
    )

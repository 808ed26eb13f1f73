"""The names and units of an observation's columns."""

from collections.abc import Iterable

import msgspec
import numpy as np

from robosim.arrays import Floats
from robosim.errors import unknown

NEIGHBOURLY = 0.06  # radians within which a beam may stand in for one that was lost
TOUCHING = 0.001  # metres


class Field(msgspec.Struct, frozen=True):
    """One measured quantity. It fills `size` neighbouring columns of an observation."""

    name: str
    unit: str
    low: float
    high: float
    size: int = 1
    discrete: bool = False  # it takes only the whole numbers from low to high
    odd: bool = False  # it changes sign in the world's mirror image
    angles: tuple[float, ...] = ()  # lidar: each beam's direction, anticlockwise from ahead
    radius: float = 0.0  # lidar: that of the circle around the body that carries it; movers: theirs
    mount: tuple[float, float] = (0.0, 0.0)  # lidar: its place, ahead and left of that one's centre
    drops: bool = False  # lidar: it loses readings at random, whatever is there
    footprint: tuple[tuple[float, float], ...] = ()  # lidar: the body's corners; none for a disc
    wheelbase: float = 0.0  # lidar: from the body's centre to the wheels that steer, if any do
    acceleration: float = 0.0  # a speed or a rate: the most by which it changes in a second
    braking: float = 0.0  # a speed: the same while it slows down; 0 if that is `acceleration`
    dt: float = 0.0  # a speed or a rate: the seconds for which one command holds
    twin: str = ""  # the field with which it changes places in the mirror image
    words: tuple[str, ...] = ()  # discrete: a name for each of its values, from the lowest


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

"""What one rover's lidar has found on its floor, beside the walls of its map.

Lengths are in cells, and a place is a fractional row and column.
"""

import math

import numpy as np

from robosim.arrays import Array, Flags, Floats
from robosim.compiling import compiled, inlined

SIGHTINGS = 2.0  # how often beams must pass through a mark before it is forgotten
PAST = 2.0  # cells by which they must go beyond it


class ObstacleLayer:
    """`gaps` has each cell's distance to the nearest wall or mark, up to `reach`."""

    def __init__(self, mapped: Array, reach: float) -> None:
        self._mapped, self._reach = mapped, reach
        self.clear()

    def clear(self) -> None:
        self.gaps = self._mapped.copy()
        self._marks, self._sightings = np.empty((0, 2)), np.empty(0)

    def mark(self, hits: Floats) -> bool:
        """Add the hits that are not on anything known, and tell whether there were any."""
        new = _mark(self.gaps, hits, self._reach)
        if len(new):
            self._marks = np.concatenate([self._marks, hits[new]])
            self._sightings = np.concatenate([self._sightings, np.zeros(len(new))])
        return len(new) > 0

    def see_through(self, origin: Floats, angles: Floats, ranges: Floats) -> bool:
        """Forget the marks that beams keep passing through, and tell whether there were any."""
        if not _count_sightings(self._sightings, self._marks, origin, angles, ranges):
            return False
        gone = self._sightings >= SIGHTINGS
        _erase(self.gaps, self._mapped, self._marks, gone, self._reach)
        self._marks, self._sightings = self._marks[~gone], self._sightings[~gone]
        return True


@compiled
def _mark(gaps: Array, hits: Floats, reach: float) -> Array:
    new, count = np.empty(len(hits), np.int64), 0
    for n in range(len(hits)):
        y, x = hits[n, 0], hits[n, 1]
        if 0 <= y < gaps.shape[0] and 0 <= x < gaps.shape[1] and gaps[int(y), int(x)] >= 1:
            _lower(gaps, y, x, reach)
            new[count], count = n, count + 1
    return new[:count]


@compiled
def _count_sightings(
    sightings: Floats, marks: Floats, origin: Floats, angles: Floats, ranges: Floats
) -> bool:
    """Judge each mark by the beams on either side of it. Tell whether any is to be forgotten.

    A thin post can stand between two beams, so the further apart they are, the less they count.
    """
    spacing, any_gone = angles[1] - angles[0], False
    all_round = len(angles) * spacing > math.tau - 0.01
    for n in range(len(marks)):
        east, north = marks[n, 1] - origin[1], origin[0] - marks[n, 0]
        beam = int((math.atan2(north, east) - angles[0]) % math.tau / spacing)
        if beam >= len(angles) - 1 + all_round:
            continue
        distance = math.hypot(east, north)
        beyond = min(ranges[beam], ranges[(beam + 1) % len(angles)]) - distance
        apart = distance * spacing
        if beyond > PAST + apart / 2:
            sightings[n] += min(1.0, 1 / apart)
            any_gone |= sightings[n] >= SIGHTINGS
        elif beyond > -PAST:
            sightings[n] = 0
    return any_gone


@compiled
def _erase(gaps: Array, mapped: Array, marks: Floats, gone: Flags, reach: float) -> None:
    """Restore the map around the marks that are gone, and then the marks that stay near them."""
    near = np.zeros(len(marks), np.bool_)
    for n in range(len(marks)):
        if gone[n]:
            y, x = marks[n, 0], marks[n, 1]
            for row in _within(y, reach, gaps.shape[0]):
                for column in _within(x, reach, gaps.shape[1]):
                    gaps[row, column] = mapped[row, column]
            for other in range(len(marks)):
                near[other] |= (
                    max(abs(marks[other, 0] - y), abs(marks[other, 1] - x)) < 2 * reach + 2
                )
    for n in range(len(marks)):
        if near[n] and not gone[n]:
            _lower(gaps, marks[n, 0], marks[n, 1], reach)


@inlined
def _lower(gaps: Array, y: float, x: float, reach: float) -> None:
    for row in _within(y, reach, gaps.shape[0]):
        for column in _within(x, reach, gaps.shape[1]):
            distance = math.sqrt((row + 0.5 - y) ** 2 + (column + 0.5 - x) ** 2)
            gaps[row, column] = min(gaps[row, column], distance)


@inlined
def _within(middle: float, reach: float, size: int) -> range:
    return range(max(0, int(middle - reach)), min(size, int(middle + reach) + 1))

"""The measurement model: how well a scan fits the map from each of many poses (section 6.4).

A point is the complex number x + iy, so that turning it is a multiplication.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robosim.abstraction import Field
from robosim.abstraction.lidar import hits_of
from robosim.arrays import Array, Data, Floats
from robosim.compiling import compiled, inlined
from robosim.geometry.floor import FloorGrid

FINEST_CELL, MOST_CELLS = 0.05, 2_000_000
BORDER = 6  # cells of wall around the bounds
MOST_HITS, MOST_MISSES = 20, 8  # the beams of a scan that are weighed

HIT_SPREAD = 2.0  # cells; the s.d. of a hit about the wall that it came from
UNMAPPED = 0.1  # the likelihood of a hit far from any wall, where one on a wall has 1
THROUGH_A_WALL = 0.3  # a factor for a beam that a wall should have stopped; it may have only grazed
# Neighbouring beams share their errors, so each counts as this much of an independent reading.
INDEPENDENCE = 0.3


class Scan(NamedTuple):
    """Points in the robot's frame, as ahead + i × left."""

    mount: complex
    hits: Array
    misses: Array  # the ends of the beams that met nothing

    @classmethod
    def of(cls, ranges: Floats, lidar: Field) -> "Scan":
        """A lost reading says nothing, and is left out."""
        ends, missed = hits_of(ranges, lidar), ranges >= lidar.high
        return cls(complex(*lidar.mount), ends[(ranges > 0) & ~missed], ends[missed])

    def thinned(self, rng: np.random.Generator) -> "Scan":
        """Return a few of the beams, evenly spaced from a random first one."""

        def some(ends: Array, most: int) -> Array:
            if len(ends) <= most:
                return ends
            return ends[((np.arange(most) + rng.random()) * len(ends) / most).astype(int)]

        return Scan(self.mount, some(self.hits, MOST_HITS), some(self.misses, MOST_MISSES))


class LikelihoodField:
    """The distance from every point to the nearest face of a wall. It is negative inside one."""

    def __init__(self, known: Data) -> None:
        left, bottom, right, top = bounds = tuple(known["bounds"])
        self.cell = cell = max(FINEST_CELL, math.sqrt((right - left) * (top - bottom) / MOST_CELLS))
        floor = FloorGrid(bounds, cell)
        walls = np.pad(
            floor.clearance(known["walls"], cell) < 0.45 * cell, BORDER, constant_values=1
        )
        walls = walls[::-1].T.copy()  # by x and then y, from the bottom left corner
        self._corner = complex(left - BORDER * cell, top - (floor.rows + BORDER) * cell)
        outside, inside = (ndimage.distance_transform_edt(it) - 0.5 for it in (~walls, walls))
        self._gaps = np.where(walls, -inside, outside).astype(np.float32)  # in cells
        east, north = np.gradient(self._gaps)
        self._away = np.exp(1j * np.arctan2(north, east)).astype(np.complex64)

    def gap(self, points: Array) -> Floats:
        """Return the metres to the nearest wall."""
        return self._gaps.take(self._cells_of(points)) * self.cell

    def away(self, points: Array) -> Array:
        """Return the direction that leads straight away from the nearest wall, with length 1."""
        return self._away.take(self._cells_of(points))

    def places(self, least_gap: float) -> Array:
        """Return the middle of each cell that has this much room, or else of the roomiest."""
        x, y = np.nonzero(self._gaps >= min(least_gap / self.cell, self._gaps.max()))
        return self._corner + self.cell * (x + 0.5 + 1j * (y + 0.5))

    def likelihood(self, poses: Floats, scan: Scan) -> Floats:
        """Return p(scan | pose) for each pose, scaled so that a perfect fit has 1."""
        beams = (it / self.cell for it in scan)
        return _likelihood(self._gaps, *self._in_cells(poses), *beams) ** INDEPENDENCE

    def misfit(self, poses: Floats, hits: Array, most: float) -> Floats:
        """Return the mean metres from a hit to a wall, with none counted as more than `most`."""
        cell = self.cell
        return cell * _misfit(self._gaps, *self._in_cells(poses), hits / cell, most / cell)

    def _in_cells(self, poses: Floats) -> tuple[Array, Floats]:
        places = poses[:, 0] + 1j * poses[:, 1]
        return (places - self._corner) / self.cell, poses[:, 2].copy()

    def _cells_of(self, points: Array) -> Array:
        place = (points - self._corner) / self.cell
        cells = np.real(place).astype(int), np.imag(place).astype(int)
        return np.ravel_multi_index(cells, self._gaps.shape, mode="clip")


@compiled(fastmath=True)
def _likelihood(
    gaps: Array, places: Array, headings: Floats, mount: complex, hits: Array, misses: Array
) -> Floats:
    """The plain likelihood field sees through walls, and so mistakes one room for the next."""
    likelihood = np.ones(len(places))
    for n in range(len(places)):
        turn = complex(math.cos(headings[n]), math.sin(headings[n]))
        origin = places[n] + turn * mount
        for hit in hits:
            end = places[n] + turn * hit
            near_a_wall = math.exp(-0.5 * (_gap(gaps, end) / HIT_SPREAD) ** 2)
            likelihood[n] *= (1 - UNMAPPED) * near_a_wall + UNMAPPED
            if _is_blocked(gaps, origin, end):
                likelihood[n] *= THROUGH_A_WALL
        for miss in misses:
            if _is_blocked(gaps, origin, places[n] + turn * miss):
                likelihood[n] *= UNMAPPED * THROUGH_A_WALL
    return likelihood


@inlined
def _is_blocked(gaps: Array, origin: complex, end: complex) -> bool:
    """Tell whether a beam meets a wall well short of its end. Each stride is the gap there."""
    way = end - origin
    length, gone = math.sqrt(way.real**2 + way.imag**2), 0.0
    way *= 1 / length
    while gone < length - 3 * HIT_SPREAD:
        gap = _gap(gaps, origin + gone * way)
        if gap < 0:
            return True
        gone += gap + 0.5
    return False


@compiled(fastmath=True)
def _misfit(gaps: Array, places: Array, headings: Floats, hits: Array, most: float) -> Floats:
    total = np.zeros(len(places))
    for n in range(len(places)):
        turn = complex(math.cos(headings[n]), math.sin(headings[n]))
        for hit in hits:
            total[n] += min(abs(_gap(gaps, places[n] + turn * hit)), most)
    return total / len(hits)


@inlined
def _gap(gaps: Array, point: complex) -> float:
    x = min(max(int(point.real), 0), gaps.shape[0] - 1)
    return gaps[x, min(max(int(point.imag), 0), gaps.shape[1] - 1)]

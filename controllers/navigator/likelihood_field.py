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


class ScanPoints(NamedTuple):
    """Points in the robot's frame, as ahead + i × left."""

    mount: complex
    hits: Array
    misses: Array  # the ends of the beams that met nothing

    @classmethod
    def of(cls, ranges: Floats, lidar: Field) -> "ScanPoints":
        """A lost reading says nothing, and is left out."""
        ends, missed = hits_of(ranges, lidar), ranges >= lidar.high
        return cls(complex(*lidar.mount), ends[(ranges > 0) & ~missed], ends[missed])

    def thinned(self, rng: np.random.Generator) -> "ScanPoints":
        """Return a few of the beams, evenly spaced from a random first one."""

        def some(ends: Array, most: int) -> Array:
            if len(ends) <= most:
                return ends
            return ends[((np.arange(most) + rng.random()) * len(ends) / most).astype(int)]

        return ScanPoints(self.mount, some(self.hits, MOST_HITS), some(self.misses, MOST_MISSES))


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
        outside, inside = (ndimage.distance_transform_edt(cells) - 0.5 for cells in (~walls, walls))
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

    def likelihood(self, poses: Floats, scan: ScanPoints) -> Floats:
        """Return p(scan | pose) for each pose, scaled so that a perfect fit has 1."""
        beams = (points / self.cell for points in scan)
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


TRIED, KEPT = 2400, 60  # poses for each scan
ANCHORS = 3  # the nearest thing may not be on the map, so the next ones get a turn
SLOP = 0.05  # metres by which the distance to the nearest wall may differ from that to its hit
MATCHING = (0.5, 0.3, 0.2, 0.1)  # in each round, the metres from a wall at which a hit counts half


class Search:
    """Draws poses from a scan, for a robot that may be anywhere (section 8.3.6).

    Particles spread evenly over a building would need to number millions for one to start near the
    truth. So these are put only where the nearest hit would be on a wall, and then slid to fit.
    """

    def __init__(self, field: LikelihoodField, radius: float) -> None:
        self._field, places = field, field.places(radius / 2)
        self._places = places[field.gap(places).argsort()]
        self._gaps = field.gap(self._places).astype(float)

    def anywhere(self, count: int, rng: np.random.Generator, least_gap: float = 0.0) -> Floats:
        """Return poses spread evenly over the floor that has this much room."""
        places = self._drawn(count, least_gap, np.inf, rng)
        return _poses(places, rng.uniform(-np.pi, np.pi, count))

    def fitting(self, scan: ScanPoints, rng: np.random.Generator) -> Floats:
        """Return some of the poses from which this scan could have been taken."""
        field, hits = self._field, scan.thinned(rng).hits
        if not len(hits):
            return self.anywhere(KEPT, rng, np.abs(scan.misses).max(initial=0))
        anchors, tried = _nearest_things(scan.hits), []
        for anchor in anchors:
            places = self._drawn(TRIED // len(anchors), abs(anchor) - SLOP, abs(anchor) + SLOP, rng)
            tried.append(_poses(places, np.angle(-field.away(places) / anchor)))
        poses = np.concatenate(tried)
        best = field.misfit(poses, hits, MATCHING[0]).argpartition(KEPT)[:KEPT]
        return matched(poses[best], hits, field)

    def _drawn(self, count: int, least: float, most: float, rng: np.random.Generator) -> Array:
        """Return places whose distance from the nearest wall is within a range."""
        first, last = self._gaps.searchsorted([least, most])
        return self._places.take(rng.uniform(first, last, count).astype(int), mode="clip")


def matched(poses: Floats, hits: Array, field: LikelihoodField) -> Floats:
    """Slide and turn each pose until its hits lie on walls: scan matching, by Gauss-Newton."""
    for scale in MATCHING:
        arms = np.exp(1j * poses[:, 2:]) * hits
        ends = poses[:, :1] + 1j * poses[:, 1:2] + arms
        gaps, away = field.gap(ends), field.away(ends)
        # How each hit's gap changes with the pose's x, y and heading.
        slopes = np.stack([away.real, away.imag, (away * arms.conj()).imag], axis=1)
        weighted = slopes / (1 + (gaps[:, None] / scale) ** 2)
        damping = 0.1 * np.eye(3)  # a corridor has no curvature along it
        curvature = weighted @ slopes.swapaxes(1, 2) + damping
        poses = poses - np.linalg.solve(curvature, weighted @ gaps[..., None])[..., 0]
    return poses


def _nearest_things(hits: Array) -> Array:
    """Return the nearest of the hits that are nearer than their neighbours."""
    distances = ndimage.uniform_filter1d(np.abs(hits), len(hits) // 60 * 2 + 1, mode="wrap")
    feet = hits[distances == ndimage.minimum_filter1d(distances, len(hits) // 8 + 1, mode="wrap")]
    return feet[np.abs(feet).argsort()[:ANCHORS]]


def _poses(places: Array, headings: Floats) -> Floats:
    return np.column_stack([places.real, places.imag, headings])

"""Poses drawn from a scan, for a robot that may be anywhere (section 8.3.6).

Particles spread evenly over a building would need to number millions for one to start near the
truth. So these are put only where the nearest hit would be on a wall, and then slid until they fit.
"""

import numpy as np
from scipy import ndimage

from robosim.arrays import Array, Floats
from robosim.learning.localisation.likelihood_field import LikelihoodField, Scan

TRIED, KEPT = 2400, 60  # poses for each scan
ANCHORS = 3  # the nearest thing may not be on the map, so the next ones get a turn
SLOP = 0.05  # metres by which the distance to the nearest wall may differ from that to its hit
MATCHING = (0.5, 0.3, 0.2, 0.1)  # in each round, the metres from a wall at which a hit counts half


class Search:
    def __init__(self, field: LikelihoodField, radius: float) -> None:
        self._field, places = field, field.places(radius / 2)
        self._places = places[field.gap(places).argsort()]
        self._gaps = field.gap(self._places).astype(float)

    def anywhere(self, count: int, rng: np.random.Generator, least_gap: float = 0.0) -> Floats:
        """Return poses spread evenly over the floor that has this much room."""
        places = self._drawn(count, least_gap, np.inf, rng)
        return _poses(places, rng.uniform(-np.pi, np.pi, count))

    def fitting(self, scan: Scan, rng: np.random.Generator) -> Floats:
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
        curvature = weighted @ slopes.swapaxes(1, 2) + 0.1 * np.eye(
            3
        )  # a corridor has none along it
        poses = poses - np.linalg.solve(curvature, weighted @ gaps[..., None])[..., 0]
    return poses


def _nearest_things(hits: Array) -> Array:
    """Return the nearest of the hits that are nearer than their neighbours."""
    distances = ndimage.uniform_filter1d(np.abs(hits), len(hits) // 60 * 2 + 1, mode="wrap")
    feet = hits[distances == ndimage.minimum_filter1d(distances, len(hits) // 8 + 1, mode="wrap")]
    return feet[np.abs(feet).argsort()[:ANCHORS]]


def _poses(places: Array, headings: Floats) -> Floats:
    return np.column_stack([places.real, places.imag, headings])

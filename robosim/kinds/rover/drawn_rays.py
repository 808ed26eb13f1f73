"""The lidar between two steps. The world casts it only at each step's end, but the robot glides."""

import numpy as np

from robosim.arrays import Floats
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, outer_radius


def cast(pose: Floats, angles: Floats, shapes: Floats, reach: float) -> Floats:
    """Return how far each ray from a pose goes before it meets a shape."""
    away = complex(*pose[:2]) - shapes[:, 0] - 1j * shapes[:, 1]
    near = np.abs(away) < reach + outer_radius(shapes)
    shapes, unturn = shapes[near], np.exp(-1j * shapes[near, YAW])
    # In each shape's own frame, as complex numbers, with a row for each ray.
    start, way = away[near] * unturn, np.exp(1j * (pose[2] + angles))[:, None] * unturn
    with np.errstate(divide="ignore", invalid="ignore"):
        slabs = [
            (-part(start) / part(way), np.abs(shapes[:, half] / part(way)))
            for part, half in ((np.real, HALF_X), (np.imag, HALF_Y))
        ]
        enters = np.maximum(*(middle - half for middle, half in slabs))
        leaves = np.minimum(*(middle + half for middle, half in slabs))
        passing = start / way  # along the ray and across it
        discs = -passing.real - np.sqrt(shapes[:, RADIUS] ** 2 - passing.imag**2)
    hits = np.where(shapes[:, RADIUS] > 0, discs, np.where(enters <= leaves, enters, np.inf))
    return np.where(hits > 0, hits, np.inf).min(axis=1, initial=reach)

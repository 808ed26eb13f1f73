"""What happens along a step, and not only at its end. Points are complex: x + iy."""

import numpy as np

from robosim.arrays import Array, Floats
from robosim.geometry import shapes

SIGHT_STRIDE = 0.001  # metres between the points of a line of sight; no wall is thinner


def arc(before: Floats, after: Floats, dt: float, pieces: int) -> Array:
    """Return points along the arc between two motions, both ends included: (copies, pieces + 1)."""
    start, end = before[:, :2] @ (1, 1j), after[:, :2] @ (1, 1j)
    turn = after[:, 4:5] * dt
    chords = np.exp(1j * turn * np.arange(pieces) / pieces).cumsum(axis=1)
    steady = chords * after[:, 3:4] * np.exp(1j * before[:, 2:3]) * dt / pieces
    rest = (end - start)[:, None] - steady[:, -1:]  # what speeding up and slipping have changed
    way = steady + rest * np.arange(1, pieces + 1) / pieces
    return start[:, None] + np.pad(way, ((0, 0), (1, 0)))


def nearest_to_origin(path: Array) -> Array:
    """Return the point of each piece of a path, along the last axis, that is nearest to 0."""
    start, way = path[..., :-1], np.diff(path)
    share = -(start * way.conj()).real / np.maximum(np.abs(way) ** 2, 1e-18)
    return start + way * share.clip(0, 1)


def in_sight(start: complex, end: complex, obstacles: Floats) -> bool:
    """Tell whether the straight line between two points is clear."""
    length = abs(end - start)
    near = obstacles[shapes.distances(np.array([end.real, end.imag]), obstacles) <= length]
    line = np.linspace(start, end, int(length / SIGHT_STRIDE) + 2)
    return bool((shapes.clearance(np.column_stack([line.real, line.imag]), near) > 0).all())

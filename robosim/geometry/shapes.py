"""Obstacles as seen from above.

A shape is a row of six numbers: x, y, yaw, half length, half width and radius. A box has no
radius and a cylinder no length or width, so one formula gives the distance to either.
"""

import numpy as np

from robosim.arrays import Flags, Floats

X, Y, YAW, HALF_X, HALF_Y, RADIUS = range(6)
NO_SHAPES: Floats = np.empty((0, 6))

Bounds = tuple[float, float, float, float]  # x min, y min, x max, y max


def box(x: float, y: float, length: float, width: float, yaw: float = 0.0) -> Floats:
    return np.array([x, y, yaw, length / 2, width / 2, 0.0])


def cylinder(x: float, y: float, radius: float) -> Floats:
    return np.array([x, y, 0.0, 0.0, 0.0, radius])


def walls_around(bounds: Bounds, thickness: float) -> Floats:
    """Return four boxes whose inner faces are the bounds."""
    left, bottom, right, top = bounds
    x, y, half = (left + right) / 2, (bottom + top) / 2, thickness / 2
    width, height = right - left + 2 * thickness, top - bottom
    return np.array(
        [
            box(x, bottom - half, width, thickness),
            box(x, top + half, width, thickness),
            box(left - half, y, thickness, height),
            box(right + half, y, thickness, height),
        ]
    )


def moved(shapes: Floats, x: float, y: float, yaw: float) -> Floats:
    """Return shapes turned about the origin, and then carried to (x, y)."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    result = shapes.copy()
    result[:, X] = x + cos * shapes[:, X] - sin * shapes[:, Y]
    result[:, Y] = y + sin * shapes[:, X] + cos * shapes[:, Y]
    result[:, YAW] += yaw
    return result


def outer_radius(shapes: Floats) -> Floats:
    """Return the radius of the circle around each shape."""
    return np.hypot(shapes[..., HALF_X], shapes[..., HALF_Y]) + shapes[..., RADIUS]


def distances(points: Floats, shapes: Floats) -> Floats:
    """Return the distance from each point to each shape, on a new last axis; 0 or less inside."""
    east, north = points[..., 0, None] - shapes[:, X], points[..., 1, None] - shapes[:, Y]
    cos, sin = np.cos(shapes[:, YAW]), np.sin(shapes[:, YAW])
    along = np.maximum(np.abs(cos * east + sin * north) - shapes[:, HALF_X], 0.0)
    across = np.maximum(np.abs(cos * north - sin * east) - shapes[:, HALF_Y], 0.0)
    return np.hypot(along, across) - shapes[:, RADIUS]


def clearance(points: Floats, shapes: Floats) -> Floats:
    """Return the distance from each point to the nearest shape."""
    return distances(points, shapes).min(axis=-1, initial=np.inf)


def boxes_covering(filled: Flags, cell: float) -> Floats:
    """Merge filled cells into few boxes. Row 0 is the top; the bottom left corner is (0, 0).

    Each row is cut into runs, and a run that the next row repeats grows downwards.
    """
    rows = len(filled)
    boxes = []
    growing: dict[tuple[int, int], int] = {}  # a run's first and last edge → its top row
    for row, cells in enumerate(np.pad(filled, ((0, 1), (1, 1)))):
        edges = np.flatnonzero(cells[1:] != cells[:-1]).reshape(-1, 2).tolist()
        runs = {(left, right): growing.pop((left, right), row) for left, right in edges}
        for (left, right), top in growing.items():
            x, y = (left + right) / 2, rows - (top + row) / 2
            boxes.append(box(x * cell, y * cell, (right - left) * cell, (row - top) * cell))
        growing = runs
    return np.array(boxes).reshape(-1, 6)

"""A goal is reached from any point of the way that is near it, with nothing between."""

import numpy as np

from robosim.arrays import Flags, Floats
from robosim.compiling import compiled
from robosim.geometry.obstacles import Obstacles


def arrivals(paths: Floats, goals: Floats, radius: float, obstacles: Obstacles) -> Flags:
    """Tell which copies' paths reach their goals."""
    reached = np.zeros(len(paths), bool)
    for number, x, y in _near_points(paths, goals, radius).tolist():
        if not reached[copy := int(number)]:
            reached[copy] = obstacles.in_sight(copy, complex(x, y), complex(*goals[copy]))
    return reached


@compiled
def _near_points(paths: Floats, goals: Floats, radius: float) -> Floats:
    """Return the copy, x and y of each straight piece's nearest point, if that is near enough."""
    points, count = np.empty((paths.shape[0] * paths.shape[1], 3)), 0
    for copy in range(len(paths)):
        for n in range(1, paths.shape[1]):
            x, y = paths[copy, n - 1, 0] - goals[copy, 0], paths[copy, n - 1, 1] - goals[copy, 1]
            dx, dy = paths[copy, n, 0] - goals[copy, 0] - x, paths[copy, n, 1] - goals[copy, 1] - y
            share = min(max(-(x * dx + y * dy) / max(dx * dx + dy * dy, 1e-18), 0.0), 1.0)
            x, y = x + share * dx, y + share * dy
            if x * x + y * y <= radius * radius:
                points[count, 0] = copy
                points[count, 1], points[count, 2] = goals[copy, 0] + x, goals[copy, 1] + y
                count += 1
    return points[:count]

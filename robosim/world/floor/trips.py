"""How well a robot drove in an episode: how fast, how steadily, and how far out of its way."""

import math

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.planning.navigation import shortest_length
from robosim.world.floor.layouts import Layout, Layouts

UNITS = {"mean_speed": "m/s", "stopped_share": "share", "path_ratio": ""}
STOPPED = 0.1  # of top speed


class Trips:
    def __init__(self, copies: int, dt: float) -> None:
        self._dt = dt
        self._driven, self._steps, self._stops = np.zeros((3, copies))

    def reset(self, copies: Ints) -> None:
        self._driven[copies] = self._steps[copies] = self._stops[copies] = 0

    def add_path(self, path: Floats) -> None:
        self._driven += np.linalg.norm(np.diff(path[..., :2], axis=1), axis=2).sum(axis=1)

    def add_step(self, stopped: Flags) -> None:
        self._steps += 1
        self._stops += stopped

    def figures(
        self, copy: int, end: Floats, layouts: Layouts, layout: Layout, arrived: bool
    ) -> dict[str, tuple[float, float]]:
        """Only a way that led to the goal is compared with the shortest."""
        figures = {
            "mean_speed": (math.dist(layout.start[:2], end), self._steps[copy] * self._dt),
            "stopped_share": (self._stops[copy], self._steps[copy]),
        }
        if arrived and 0 < (shortest := shortest_way(layouts, layout)) < math.inf:
            figures["path_ratio"] = self._driven[copy], shortest
        return figures


def shortest_way(layouts: Layouts, layout: Layout) -> float:
    """Return the metres from the start to the rim of the goal, for a disc that grazes corners."""
    floor, radius = layouts.floor, layouts.radius
    free = (layouts.gaps > radius) & (floor.clearance(layout.shapes, 2 * radius) > radius)
    start, goal = floor.cell_of(layout.start), floor.cell_of(layout.goal)
    return floor.cell * shortest_length(free, start, goal) - layouts.scene.goal_radius

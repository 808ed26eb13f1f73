"""Obstacles that glide in straight legs between random points, heedless of the robot."""

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.geometry import shapes
from robosim.geometry.obstacles import Footprint, Obstacles, gap
from robosim.kinds.rover.scene import RoverScene
from robosim.world.floor.layouts import Layout, Layouts

TRIES = 12  # directions, or first places, tried at once
HEAD_START = 1.0  # metres between a mover and the robot as an episode begins
LEG = np.linspace(0, 3.0, 31)[1:]  # metres along a leg at which to look for things in the way


class MovingObstacles:
    """Every copy's movers. They go round what stands still, and pass through each other."""

    def __init__(self, scene: RoverScene, layouts: Layouts, obstacles: Obstacles) -> None:
        self._movers, self._dt = scene.movers, scene.dt
        self._layouts, self._obstacles = layouts, obstacles
        self._room = Footprint(np.empty((0, 2)), scene.movers.radius + 0.02)
        obstacles.movers[..., shapes.RADIUS] = scene.movers.radius
        self.velocities = np.zeros_like(self.positions)
        self._steps_left = np.zeros(self.positions.shape[:2], np.int64)
        self._episodes: dict[int, tuple[Layout, np.random.Generator]] = {}

    @property
    def positions(self) -> Floats:
        return self._obstacles.movers[..., :2]

    def begin(self, copy: int, layout: Layout, rng: np.random.Generator) -> None:
        if not self._movers.count:
            return
        self._episodes[copy] = layout, rng
        places = self._layouts.places
        for mover in range(self._movers.count):
            spots = places[rng.integers(len(places), size=4 * TRIES)]
            distance = np.linalg.norm(spots - layout.start[:2], axis=1)
            merit = (
                self._count_clear(spots[None], layout) + np.minimum(distance / HEAD_START, 1) * 2
            )
            self.positions[copy, mover] = spots[merit.argmax()]
            self._turn(copy, mover)

    def advance(self) -> None:
        if not self._movers.count:
            return
        self.positions[:] += self._dt * self.velocities
        self._steps_left -= 1
        for copy, mover in np.argwhere(self._steps_left <= 0).tolist():
            self._turn(copy, mover)

    def _turn(self, copy: int, mover: int) -> None:
        """Pick a new leg, favouring directions with room."""
        layout, rng = self._episodes[copy]
        headings, speed = rng.uniform(0, 2 * np.pi, TRIES), rng.uniform(*self._movers.speed)
        ways = np.column_stack([np.cos(headings), np.sin(headings)])
        points = self.positions[copy, mover] + LEG[:, None, None] * ways
        lengths = self._count_clear(points, layout) * LEG[0]
        lengths *= rng.uniform(0.3, 1, TRIES)
        steps = int(lengths.max() / (speed * self._dt))
        self.velocities[copy, mover] = speed * ways[lengths.argmax()] * (steps > 0)
        self._steps_left[copy, mover] = steps

    def _count_clear(self, points: Floats, layout: Layout) -> Ints:
        """Return how far down each column of points a mover fits, before it first does not."""
        fixed = self._layouts.gaps[self._layouts.floor.locate(points)]
        return _count_clear(points, fixed > self._room.radius, self._room, layout.shapes)


@compiled
def _count_clear(points: Floats, free: Flags, room: Footprint, pieces: Floats) -> Ints:
    counts = np.zeros(points.shape[1], np.int64)
    for column in range(len(counts)):
        for row in range(len(points)):
            x, y, clear = points[row, column, 0], points[row, column, 1], free[row, column]
            for piece in pieces:
                reach = piece[shapes.HALF_X] + piece[shapes.HALF_Y] + piece[shapes.RADIUS]
                if max(abs(piece[shapes.X] - x), abs(piece[shapes.Y] - y)) <= reach + room.radius:
                    clear &= gap(room, x, y, 0.0, piece) > 0
            if not clear:
                break
            counts[column] += 1
    return counts

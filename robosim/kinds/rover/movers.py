"""Obstacles that glide in straight legs between random points, heedless of the robot."""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.geometry import shapes
from robosim.kinds.rover.layouts import Layout, Layouts
from robosim.kinds.rover.scene import Movers, RoverScene

TRIES = 12  # directions, or first places, tried at once
HEAD_START = 1.0  # metres between a mover and the robot as an episode begins
LEG = np.linspace(0, 3.0, 31)[1:]  # metres along a leg at which to look for things in the way


class MovingObstacles:
    """Every copy's movers. They go round what stands still, and pass through each other."""

    def __init__(self, scene: RoverScene, copies: int, layouts: Layouts) -> None:
        self._movers: Movers = scene.movers
        self._dt, self._layouts, self._angles = scene.dt, layouts, scene.lidar.angles()
        self.positions, self.velocities = np.zeros((2, copies, scene.movers.count, 2))
        self._steps_left = np.zeros((copies, scene.movers.count), np.int64)
        self._episodes: dict[int, tuple[Layout, np.random.Generator]] = {}

    def begin(self, copy: int, layout: Layout, rng: np.random.Generator) -> None:
        self._episodes[copy] = layout, rng
        places = self._layouts.places
        for mover in range(self._movers.count):
            spots = places[rng.integers(len(places), size=4 * TRIES)]
            distance = np.linalg.norm(spots - layout.start[:2], axis=1)
            merit = self._is_clear(spots, layout) + np.minimum(distance / HEAD_START, 1) * 2
            self.positions[copy, mover] = spots[merit.argmax()]
            self._turn(copy, mover)

    def advance(self, substeps: int) -> Floats:
        """Move for one step. Return the places on the way: (copies, substeps + 1, movers, 2)."""
        times = self._dt * np.arange(substeps + 1)[:, None, None] / substeps
        path = self.positions[:, None] + times * self.velocities[:, None]
        self.positions = path[:, -1].copy()
        self._steps_left -= 1
        for copy, mover in np.argwhere(self._steps_left <= 0).tolist():
            self._turn(copy, mover)
        return path

    def outlines(self, copy: int) -> Floats:
        outlines = [shapes.cylinder(x, y, self._movers.radius) for x, y in self.positions[copy]]
        return np.array(outlines).reshape(-1, 6)

    def tracks(self, copies: Ints, poses: Floats, ranges: Floats) -> Floats:
        """Return each mover's place and velocity in the robot's frame, as a tracker would.

        One that the lidar cannot see reads as standing still, `reach` behind the robot.
        """
        angles, reach = self._angles, self._layouts.scene.lidar.range
        turn = np.exp(-1j * poses[:, 2:3])
        place = ((self.positions[copies] - poses[:, None, :2]) @ (1, 1j)) * turn
        velocity = (self.velocities[copies] @ (1, 1j)) * turn
        off = np.abs(np.angle(place[..., None] * np.exp(-1j * angles)))
        looking = np.take_along_axis(ranges, off.argmin(axis=2), axis=1)
        seen = (np.abs(place) < np.minimum(looking + 1.1 * self._movers.radius, reach)) & (
            off.min(axis=2) <= angles[1] - angles[0]
        )
        place, velocity = np.where(seen, place, -reach), velocity * seen
        return np.stack([place.real, place.imag, velocity.real, velocity.imag], axis=2).reshape(
            len(copies), -1
        )

    def _turn(self, copy: int, mover: int) -> None:
        """Pick a new leg, favouring directions with room."""
        layout, rng = self._episodes[copy]
        headings, speed = rng.uniform(0, 2 * np.pi, TRIES), rng.uniform(*self._movers.speed)
        ways = np.column_stack([np.cos(headings), np.sin(headings)])
        points = self.positions[copy, mover] + LEG[:, None, None] * ways
        lengths = self._is_clear(points, layout).cumprod(axis=0).sum(axis=0) * LEG[0]
        lengths *= rng.uniform(0.3, 1, TRIES)
        steps = int(lengths.max() / (speed * self._dt))
        self.velocities[copy, mover] = speed * ways[lengths.argmax()] * (steps > 0)
        self._steps_left[copy, mover] = steps

    def _is_clear(self, points: Floats, layout: Layout) -> Ints:
        layouts, radius = self._layouts, self._movers.radius
        fixed = layouts.gaps[layouts.floor.locate(points)]
        return 1 * (np.minimum(fixed, shapes.clearance(points, layout.shapes)) > radius + 0.02)

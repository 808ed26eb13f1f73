"""What each copy of a rover knows of its floor, and the waypoints that follow from it."""

import math

import numpy as np

from robosim.abstraction import Fields
from robosim.abstraction.lidar import goal_of, hits_of, point_at, pose_of
from robosim.arrays import Array, Data, Flags, Floats
from robosim.geometry.floor import FloorGrid
from robosim.planning import navigation

FINEST_CELL, MOST_CELLS = 0.05, 400_000
COMFORT = 0.3  # metres beside the body, below which a cell costs more to cross
TIGHT = 0.04  # and below which it is a last resort
SLACK = 1.5  # metres of detour for which values are worked out as well
REPLAN_STEPS = 5
MOST_SHOWN = 150  # cells along the side of a picture


class Costmap:
    """It starts from the scene's map, and learns the rest from lidar. The unseen counts as free."""

    def __init__(self, known: Data, fields: Fields, copies: int) -> None:
        left, bottom, right, top = bounds = tuple(known["bounds"])
        cell = max(FINEST_CELL, math.sqrt((right - left) * (top - bottom) / MOST_CELLS))
        self.floor, self._fields, self._lidar = FloorGrid(bounds, cell), fields, fields["ranges"]
        self._reach = self._lidar.radius + COMFORT
        # Distances to the nearest known thing, in cells.
        self._mapped = (self.floor.clearance(known["walls"], self._reach) / cell).astype(np.float32)
        self._gaps = np.tile(self._mapped, (copies, 1, 1))
        self._values = np.full_like(self._gaps, np.inf)
        self._goals = np.full((copies, 2), -1)
        self._stale, self._age = np.ones(copies, bool), np.zeros(copies, np.int64)

    def forget(self, copies: Flags) -> None:
        self._gaps[copies], self._goals[copies] = self._mapped, -1

    def update(self, observation: Floats, copies: Flags, lookahead: float) -> Floats:
        """Add some copies' scans, and return points this far along their best ways to the goal."""
        floor, fields = self.floor, self._fields
        poses, ranges = pose_of(observation, fields), fields.read(observation, "ranges")
        # A reading that is clear, lost or too close to measure marks no place on the floor.
        ranges = np.where((ranges > 0) & (ranges < 0.97 * self._lidar.high), ranges, 0)
        ends = hits_of(ranges, self._lidar)
        hits = point_at(poses[:, None], np.abs(ends), np.angle(ends))
        hits = np.stack([floor.top - hits[..., 1], hits[..., 0] - floor.left], axis=-1) / floor.cell
        waypoints = goal_of(observation, fields)
        starts, goals = (np.column_stack(floor.locate(it)).tolist() for it in (poses, waypoints))
        self._age[copies] += 1
        reach, slack = self._reach / floor.cell, SLACK / floor.cell
        for copy in np.flatnonzero(copies).tolist():
            seen = hits[copy, ranges[copy] > 0]
            self._stale[copy] |= navigation.note_hits(self._gaps[copy], seen, reach)
            start, goal, values = tuple(starts[copy]), tuple(goals[copy]), self._values[copy]
            moved = np.abs(self._goals[copy] - goal).max() > 1 or self._goals[copy, 0] < 0
            due = self._age[copy] >= REPLAN_STEPS and (self._stale[copy] or np.isinf(values[start]))
            if moved or due:
                navigation.spread_values(values, self._costs(self._gaps[copy]), goal, start, slack)
                self._goals[copy], self._stale[copy], self._age[copy] = goal, False, 0
            ahead = navigation.downhill(values, start, lookahead / floor.cell)
            if 0 < values[ahead] < np.inf:
                waypoints[copy] = floor.centre(*ahead)
        return waypoints

    def picture(self, copy: int) -> Data:
        """Return one copy's grid for a view, in metres to the goal, and thinned if it is large."""
        floor, stride = self.floor, math.ceil(max(self.floor.shape) / MOST_SHOWN)
        values = self._values[copy, ::stride, ::stride]
        cell, (rows, columns) = floor.cell * stride, values.shape
        return {
            "bounds": [floor.left, floor.top - rows * cell, floor.left + columns * cell, floor.top],
            "cell": cell,
            "values": np.where(np.isfinite(values), -values * floor.cell, np.nan),
            "blocked": self._gaps[copy, ::stride, ::stride] * floor.cell < self._lidar.radius,
        }

    def _costs(self, gaps: Array) -> Array:
        """Noise swells what has been seen, so only a deep overlap is impossible."""
        room = gaps * np.float32(self.floor.cell) - np.float32(self._lidar.radius)
        costs = 1 + 5 * (1 - room / np.float32(COMFORT)) ** 2
        costs[room < TIGHT] += 100
        costs[room < 0] += 1000
        costs[room < -self._lidar.radius / 2] = np.inf
        return costs

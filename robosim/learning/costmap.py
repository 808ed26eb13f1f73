"""What each copy of a rover knows of its floor, and the waypoints that follow from it."""

import math

import numpy as np
from scipy import ndimage

from robosim.abstraction import Fields
from robosim.abstraction.lidar import goal_of, hits_of, point_at, pose_of
from robosim.arrays import Array, Data, Flags, Floats
from robosim.geometry.floor import FloorGrid
from robosim.learning.obstacle_layer import ObstacleLayer
from robosim.planning import navigation

FINEST_CELL, MOST_CELLS = 0.05, 400_000
COMFORT = 0.3  # metres beside the body, below which a cell costs more to cross
TIGHT = 0.04  # and below which it is a last resort
SLACK = 1.5  # metres of detour for which values are worked out as well
REPLAN_STEPS = 5
POSE_ERROR = 0.15  # metres from a wall within which a hit is taken for that wall
SIGHT = 0.75  # of the lidar's range; further from a wall, a cell costs double (Roy and Thrun, 1999)
MOST_SHOWN = 150  # cells along the side of a picture


class Costmap:
    """It starts from the scene's map, and learns the rest from lidar. The unseen counts as free.

    If it `localises`, poses are estimates, which are better within sight of a wall.
    """

    def __init__(
        self,
        known: Data,
        fields: Fields,
        copies: int,
        forgets: bool = True,
        localises: bool = False,
    ) -> None:
        left, bottom, right, top = bounds = tuple(known["bounds"])
        cell = max(FINEST_CELL, math.sqrt((right - left) * (top - bottom) / MOST_CELLS))
        self.floor, self._fields, self._lidar = FloorGrid(bounds, cell), fields, fields["ranges"]
        self._forgets, self._localises = forgets, localises
        reach = self._lidar.radius + COMFORT
        # Distances to the nearest wall, in cells.
        self._mapped = (self.floor.clearance(known["walls"], reach) / cell).astype(np.float32)
        self._layers = [ObstacleLayer(self._mapped, reach / cell) for _ in range(copies)]
        self._blind = np.zeros(self.floor.shape, bool)
        if localises:
            to_wall = cell * ndimage.distance_transform_edt(self._mapped >= 1)
            self._blind = to_wall > SIGHT * self._lidar.high
        self._values = np.full((copies, *self.floor.shape), np.inf, np.float32)
        self._goals = np.full((copies, 2), -1)
        self._stale, self._age = np.ones(copies, bool), np.zeros(copies, np.int64)

    def forget(self, copies: Flags) -> None:
        self._goals[copies] = -1
        for copy in np.flatnonzero(copies).tolist():
            self._layers[copy].clear()

    def update(self, observation: Floats, copies: Flags, lookahead: float) -> Floats:
        """Add some copies' scans, and return points this far along their best ways to the goal."""
        floor, fields = self.floor, self._fields
        poses, waypoints = pose_of(observation, fields), goal_of(observation, fields)
        self._add_scans(poses, fields.read(observation, "ranges"), copies)
        starts, goals = (np.column_stack(floor.locate(it)).tolist() for it in (poses, waypoints))
        self._age[copies] += 1
        for copy in np.flatnonzero(copies).tolist():
            start, goal, values = tuple(starts[copy]), tuple(goals[copy]), self._values[copy]
            moved = np.abs(self._goals[copy] - goal).max() > 1 or self._goals[copy, 0] < 0
            due = self._age[copy] >= REPLAN_STEPS and (self._stale[copy] or np.isinf(values[start]))
            if moved or due:
                self._plan(copy, start, goal)
            ahead = navigation.downhill(values, start, lookahead / floor.cell)
            if 0 < values[ahead] < np.inf:
                waypoints[copy] = floor.centre(*ahead)
        return waypoints

    def _add_scans(self, poses: Floats, ranges: Floats, copies: Flags) -> None:
        floor, lidar = self.floor, self._lidar
        # A reading that is clear, lost or too close to measure marks no place on the floor.
        marks = (ranges > 0) & (ranges < 0.97 * lidar.high)
        ends = np.insert(hits_of(np.where(marks, ranges, 0), lidar), 0, complex(*lidar.mount), 1)
        points = point_at(poses[:, None], np.abs(ends), np.angle(ends))
        if self._localises:  # or each error in the pose would thicken the walls, and close doors
            marks &= self._mapped[floor.locate(points[:, 1:])] * floor.cell > POSE_ERROR
        cells = np.stack([floor.top - points[..., 1], points[..., 0] - floor.left], -1) / floor.cell
        angles, lengths = poses[:, 2:] + lidar.angles, ranges / floor.cell
        for copy in np.flatnonzero(copies).tolist():
            layer, origin, hits = self._layers[copy], cells[copy, 0], cells[copy, 1:]
            if self._forgets:
                self._stale[copy] |= layer.see_through(origin, angles[copy], lengths[copy])
            self._stale[copy] |= layer.mark(hits[marks[copy]])

    def _plan(self, copy: int, start: navigation.Cell, goal: navigation.Cell) -> None:
        values, layer, slack = self._values[copy], self._layers[copy], SLACK / self.floor.cell
        navigation.spread_values(values, self._costs(layer.gaps), goal, start, slack)
        self._goals[copy], self._stale[copy], self._age[copy] = goal, False, 0
        if self._forgets and np.isinf(values[start]):  # what bars the way may have left unseen
            layer.clear()

    def picture(self, copy: int) -> Data:
        """Return one copy's grid for a view, in metres to the goal, and thinned if it is large."""
        floor, stride = self.floor, math.ceil(max(self.floor.shape) / MOST_SHOWN)
        values, gaps = (
            it[::stride, ::stride] for it in (self._values[copy], self._layers[copy].gaps)
        )
        cell, (rows, columns) = floor.cell * stride, values.shape
        return {
            "bounds": [floor.left, floor.top - rows * cell, floor.left + columns * cell, floor.top],
            "cell": cell,
            "values": np.where(np.isfinite(values), -values * floor.cell, np.nan),
            "blocked": gaps * floor.cell < self._lidar.radius,
        }

    def _costs(self, gaps: Array) -> Array:
        """Noise swells what has been seen, so only a deep overlap is impossible."""
        room = gaps * np.float32(self.floor.cell) - np.float32(self._lidar.radius)
        costs = 1 + 5 * (1 - room / np.float32(COMFORT)) ** 2
        costs += self._blind
        costs[room < TIGHT] += 100
        costs[room < 0] += 1000
        costs[room < -self._lidar.radius / 2] = np.inf
        return costs

"""What each copy of a rover knows of its floor, and the waypoints that follow from it."""

import math

import numpy as np
from scipy import ndimage

from robosim.abstraction import Fields
from robosim.abstraction.lidar import goal_of, hits_of, point_at, pose_of
from robosim.arrays import Array, Data, Flags, Floats
from robosim.compiling import compiled, inlined
from robosim.geometry.floor import FloorGrid
from robosim.planning import navigation

FINEST_CELL, MOST_CELLS = 0.05, 400_000
COMFORT = 0.3  # metres beside the body, below which a cell costs more to cross
TIGHT = 0.04  # and below which it is a last resort
SLACK = 1.5  # metres of detour for which values are worked out as well
REPLAN_STEPS = 5
POSE_ERROR = 0.15  # metres from a wall within which a hit is taken for that wall
SIGHT = 0.75  # of the lidar's range; further from a wall, a cell costs double (Roy and Thrun, 1999)
MOST_SHOWN = 150  # cells along the side of a picture
ROUTE_STRIDE = 0.3  # metres between the points of a route that is shown


class Costmap:
    """A floor grid for each copy, with each cell's cost of reaching the goal.

    It starts from the scene's map, and learns the rest from lidar. The unseen counts as free.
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
        self._starts, self._goals = np.full((2, copies, 2), -1)  # the robots' cells, and the goals'
        self._age = np.zeros(copies, np.int64)

    def forget(self, copies: Flags) -> None:
        self._goals[copies] = -1
        for copy in np.flatnonzero(copies).tolist():
            self._layers[copy].clear()

    def update(self, observation: Floats, copies: Flags, lookahead: float) -> Floats:
        """Add some copies' scans, and return points this far along their best ways to the goal."""
        floor, fields = self.floor, self._fields
        poses, waypoints = pose_of(observation, fields), goal_of(observation, fields)
        self._add_scans(poses, fields.read(observation, "ranges"), copies)
        starts, goals = (
            np.column_stack(floor.locate(points)).tolist() for points in (poses, waypoints)
        )
        self._age[copies] += 1
        for copy in np.flatnonzero(copies).tolist():
            start, goal, values = tuple(starts[copy]), tuple(goals[copy]), self._values[copy]
            self._starts[copy] = start
            moved = np.abs(self._goals[copy] - goal).max() > 1 or self._goals[copy, 0] < 0
            stale = self._layers[copy].changes or np.isinf(values[start])
            if moved or (stale and self._age[copy] >= REPLAN_STEPS):
                self._plan(copy, start, goal, anew=moved)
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
                layer.see_through(origin, angles[copy], lengths[copy])
            layer.mark(hits[marks[copy]])

    def _plan(self, copy: int, start: navigation.Cell, goal: navigation.Cell, anew: bool) -> None:
        """Values that are nearer the goal than every change to the floor need no working out."""
        values, layer, slack = self._values[copy], self._layers[copy], SLACK / self.floor.cell
        kept = 0.0 if anew else layer.least_near_changes(values)
        if anew:
            self._goals[copy] = goal
        costs = _costs(layer.gaps, self._blind, self.floor.cell, self._lidar.radius)
        navigation.spread_values(values, costs, tuple(self._goals[copy]), start, slack, kept)
        layer.changes, self._age[copy] = [], 0
        if self._forgets and np.isinf(values[start]):  # what bars the way may have left unseen
            layer.clear()

    def route(self, copy: int) -> Floats:
        """Return points along one copy's best way to its goal, for a view."""
        cells, stride = [tuple(self._starts[copy].tolist())], ROUTE_STRIDE / self.floor.cell
        while (ahead := navigation.downhill(self._values[copy], cells[-1], stride)) != cells[-1]:
            cells.append(ahead)
        return self.floor.centre(*np.transpose(cells))

    def picture(self, copy: int) -> Data:
        """Return one copy's grid for a view, in metres to the goal, and thinned if it is large."""
        floor, stride = self.floor, math.ceil(max(self.floor.shape) / MOST_SHOWN)
        values, gaps = (
            grid[::stride, ::stride] for grid in (self._values[copy], self._layers[copy].gaps)
        )
        cell, (rows, columns) = floor.cell * stride, values.shape
        return {
            "bounds": [floor.left, floor.top - rows * cell, floor.left + columns * cell, floor.top],
            "cell": cell,
            "values": np.where(np.isfinite(values), -values * floor.cell, np.nan),
            "blocked": gaps * floor.cell < self._lidar.radius,
        }


@compiled
def _costs(gaps: Array, blind: Flags, cell: float, radius: float) -> Array:
    """Noise swells what has been seen, so only a deep overlap is impossible."""
    costs = np.empty_like(gaps)
    for row in range(gaps.shape[0]):
        for column in range(gaps.shape[1]):
            room = gaps[row, column] * cell - radius
            cost = 1 + 5 * (1 - room / COMFORT) ** 2
            if blind[row, column]:
                cost += 1
            if room < TIGHT:
                cost += 100
            if room < 0:
                cost += 1000
            costs[row, column] = np.inf if room < -radius / 2 else cost
    return costs


SIGHTINGS = 2.0  # how often beams must pass through a mark before it is forgotten
PAST = 2.0  # cells by which they must go beyond it


class ObstacleLayer:
    """What one rover's lidar has found on its floor, beside the walls of its map.

    `gaps` has each cell's distance to the nearest wall or mark, up to `reach`. Lengths are in
    cells, and a place is a fractional row and column.
    """

    def __init__(self, mapped: Array, reach: float) -> None:
        self._mapped, self._reach = mapped, reach
        self.changes: list[Floats] = []  # the marks that have come or gone since the last plan
        self._marks = np.empty((0, 2))
        self.clear()

    def clear(self) -> None:
        self.changes.append(self._marks)
        self.gaps = self._mapped.copy()
        self._marks, self._sightings = np.empty((0, 2)), np.empty(0)

    def mark(self, hits: Floats) -> None:
        """Add the hits that are not on anything known."""
        new = _mark(self.gaps, hits, self._reach)
        if len(new):
            self._marks = np.concatenate([self._marks, hits[new]])
            self._sightings = np.concatenate([self._sightings, np.zeros(len(new))])
            self.changes.append(hits[new])

    def see_through(self, origin: Floats, angles: Floats, ranges: Floats) -> None:
        """Forget the marks that beams keep passing through."""
        if not _count_sightings(self._sightings, self._marks, origin, angles, ranges):
            return
        gone = self._sightings >= SIGHTINGS
        self.changes.append(self._marks[gone])
        _erase(self.gaps, self._mapped, self._marks, gone, self._reach)
        self._marks, self._sightings = self._marks[~gone], self._sightings[~gone]

    def least_near_changes(self, values: Array) -> float:
        """Return the least value in or beside the cells whose gaps have changed."""
        places = np.concatenate([np.empty((0, 2)), *self.changes])
        return _least_near(values, places, self._reach + 1)


@compiled
def _least_near(values: Array, places: Floats, reach: float) -> float:
    least = np.inf
    for n in range(len(places)):
        for row in _within(places[n, 0], reach, values.shape[0]):
            for column in _within(places[n, 1], reach, values.shape[1]):
                least = min(least, values[row, column])
    return least


@compiled
def _mark(gaps: Array, hits: Floats, reach: float) -> Array:
    new, count = np.empty(len(hits), np.int64), 0
    for n in range(len(hits)):
        y, x = hits[n, 0], hits[n, 1]
        if 0 <= y < gaps.shape[0] and 0 <= x < gaps.shape[1] and gaps[int(y), int(x)] >= 1:
            _lower(gaps, y, x, reach)
            new[count], count = n, count + 1
    return new[:count]


@compiled
def _count_sightings(
    sightings: Floats, marks: Floats, origin: Floats, angles: Floats, ranges: Floats
) -> bool:
    """Judge each mark by the beams on either side of it. Tell whether any is to be forgotten.

    A thin post can stand between two beams, so the further apart they are, the less they count.
    """
    spacing, any_gone = angles[1] - angles[0], False
    all_round = len(angles) * spacing > math.tau - 0.01
    for n in range(len(marks)):
        east, north = marks[n, 1] - origin[1], origin[0] - marks[n, 0]
        beam = int((math.atan2(north, east) - angles[0]) % math.tau / spacing)
        if beam >= len(angles) - 1 + all_round:
            continue
        distance = math.hypot(east, north)
        beyond = min(ranges[beam], ranges[(beam + 1) % len(angles)]) - distance
        apart = distance * spacing
        if beyond > PAST + apart / 2:
            sightings[n] += min(1.0, 1 / apart)
            any_gone |= sightings[n] >= SIGHTINGS
        elif beyond > -PAST:
            sightings[n] = 0
    return any_gone


@compiled
def _erase(gaps: Array, mapped: Array, marks: Floats, gone: Flags, reach: float) -> None:
    """Restore the map around the marks that are gone, and then the marks that stay near them."""
    near = np.zeros(len(marks), np.bool_)
    for n in range(len(marks)):
        if gone[n]:
            y, x = marks[n, 0], marks[n, 1]
            for row in _within(y, reach, gaps.shape[0]):
                for column in _within(x, reach, gaps.shape[1]):
                    gaps[row, column] = mapped[row, column]
            for other in range(len(marks)):
                near[other] |= (
                    max(abs(marks[other, 0] - y), abs(marks[other, 1] - x)) < 2 * reach + 2
                )
    for n in range(len(marks)):
        if near[n] and not gone[n]:
            _lower(gaps, marks[n, 0], marks[n, 1], reach)


@inlined
def _lower(gaps: Array, y: float, x: float, reach: float) -> None:
    for row in _within(y, reach, gaps.shape[0]):
        for column in _within(x, reach, gaps.shape[1]):
            distance = math.sqrt((row + 0.5 - y) ** 2 + (column + 0.5 - x) ** 2)
            gaps[row, column] = min(gaps[row, column], distance)


@inlined
def _within(middle: float, reach: float, size: int) -> range:
    return range(max(0, int(middle - reach)), min(size, int(middle + reach) + 1))

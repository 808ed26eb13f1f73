"""Draws a robot's start, goal and obstacles for each episode, always with a way through."""

import math
from dataclasses import dataclass

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.geometry.floor import FloorGrid
from robosim.geometry.obstacles import distance
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, X, Y
from robosim.planning.navigation import connected_regions, shortest_length, spread_values
from robosim.world.floor.scene import GOAL_DISTANCE, WALL_THICKNESS, FloorScene, Trap

SHORTEST_ALLOWANCE = 30.0  # seconds
ATTEMPTS = 200
CANDIDATES = 64  # starts and goals that are drawn at once
SPOTS = 64  # places that are drawn for each scattered piece
PASSING_ROOM = 0.05  # beside the robot, along some way from the start to the goal
STANDING_ROOM = 0.2  # around the robot, where a start or a goal is drawn
MOST_PLACES = 20_000  # for starts and goals, that an arena of many robots keeps
FEWEST_PAIRS = 0.05  # the share of starts and goals that a default goal_distance must allow

_ALL = np.ones(CANDIDATES, bool)


@dataclass
class FloorLayout:
    """One episode's floor."""

    start: Floats  # x, y, heading
    goal: Floats
    shapes: Floats  # the trap's and the scattered pieces
    added: int = 0  # how many of those a person has added


class Layouts:
    """What all of a scene's episodes share: its fixed shapes, and the pieces to scatter."""

    def __init__(self, scene: FloorScene) -> None:
        self.scene, self.radius, self.trap = scene, scene.radius, scene.trap_drawn
        self.walls, self.obstacles = scene.walls(), scene.fixed_obstacles()
        self.fixed = np.concatenate([self.walls, self.obstacles])
        self._clutter = clutter = clutter_pieces(scene)

        left, bottom, right, top = scene.bounds
        area = (right - left) * (top - bottom)
        self.floor = FloorGrid(scene.bounds, max(0.05, math.sqrt(area / 4e6)))
        widest = shapes.outer_radius(clutter).max(initial=0.0)
        reach = max(self.radius + STANDING_ROOM, widest + scene.clutter.gap, scene.mover_radius)
        reach += 2 * self.floor.cell
        self.gaps = self.floor.clearance(self.fixed, reach)
        self._zones = np.array(scene.clutter.zones or [scene.bounds], float)
        self.places = self._places()
        self.goal_distance = self._goal_distance()
        self.draw(np.random.default_rng(0))  # an impossible scene fails now, and not mid-run

    def draw(self, rng: np.random.Generator) -> FloorLayout:
        lacking = ""
        for _ in range(ATTEMPTS):
            try:
                return self._attempt(rng)
            except _NoRoom as error:
                lacking = str(error)
        raise BadInput(f"no layout found in {ATTEMPTS} tries: {lacking}")

    def open_cells(self, layout: FloorLayout) -> Flags:
        """Tell which of the `places` stay roomy among a layout's pieces, and joined to most."""
        room = self.radius + STANDING_ROOM
        gaps = self.floor.clearance(layout.shapes, 2 * room)
        passable = np.minimum(self.gaps, gaps) > self.radius + PASSING_ROOM
        regions, _ = connected_regions(passable, False)
        cells = self.floor.locate(self.places)
        regions, gaps = regions[cells], gaps[cells]
        joined = regions == np.bincount(regions[regions > 0], minlength=1).argmax()
        return joined & (gaps >= min(room, gaps[joined].max()))

    def places_in(self, layout: FloorLayout) -> Floats:
        """Return where other robots' starts and goals may be drawn, among a layout's pieces."""
        places = self.places[self.open_cells(layout)]
        return places[:: math.ceil(len(places) / MOST_PLACES)].copy()

    def trip(
        self, rng: np.random.Generator, places: Floats, others: Floats, spacing: float
    ) -> tuple[Floats, Floats]:
        """Draw a start and a goal from some places, with the start `spacing` from other robots.

        Where a crowd leaves no such start, it is the farthest from them that was drawn.
        """
        best, heading = (-math.inf, places[0], places[0]), rng.uniform(-np.pi, np.pi)
        for attempt in range(ATTEMPTS):
            starts, goals = self._pairs(rng, CANDIDATES, places)
            room = np.minimum(_nearest(starts, others), spacing)
            # A start that touches nobody comes first, then a goal that is far enough, then room.
            merit = room + spacing * (self._far_enough(starts, goals) & (room > 2 * self.radius))
            if merit[first := merit.argmax()] > best[0]:
                best = merit[first], starts[first], goals[first]
            if best[0] >= 2 * spacing or (attempt >= 3 and best[0] > spacing):
                break
        return np.append(best[1], heading), best[2]

    def time_allowed(self, layout: FloorLayout) -> float:
        """Return an episode's seconds: more for a longer way, up to the scene's limit."""
        scene, floor = self.scene, self.floor
        costs = np.where(self.gaps > self.radius, np.float32(1), np.float32(np.inf))
        start, goal = floor.cell_of(layout.start), floor.cell_of(layout.goal)
        values = np.empty_like(costs)
        spread_values(values, costs, goal, start, 0.0, 0.0)
        metres = float(values[start]) * floor.cell
        return min(scene.time_limit, SHORTEST_ALLOWANCE + scene.time_per_metre * metres)

    def shortest_way(self, layout: FloorLayout) -> float:
        """Return the metres from the start to the goal's rim, for a disc that grazes corners."""
        floor, radius = self.floor, self.radius
        free = (self.gaps > radius) & (floor.clearance(layout.shapes, 2 * radius) > radius)
        start, goal = floor.cell_of(layout.start), floor.cell_of(layout.goal)
        return floor.cell * shortest_length(free, start, goal) - self.scene.goal_radius

    def _attempt(self, rng: np.random.Generator) -> FloorLayout:
        start, goal = self._ends(rng)
        placed = shapes.NO_SHAPES
        if self.trap:
            placed = trap_walls(self.trap, start, goal, rng)
            self._check_trap(placed, start, goal)
        fewest, most = self.scene.scatter_range
        chosen = rng.permutation(len(self._clutter))[: rng.integers(fewest, most + 1)]
        chosen.sort()
        pieces = self._clutter.take(chosen, axis=0)
        if not self._scatter(pieces, placed, start, goal, rng):
            raise _NoRoom(
                f"{len(pieces)} scattered obstacles do not fit; lower scatter (0 for none), "
                "clutter.size or clutter.gap"
            )
        placed = np.concatenate([placed, pieces]) if len(placed) else pieces
        # Pieces that leave room to pass on every side cannot cut the floor in two.
        roomy = self.scene.clutter.gap >= 2 * (self.radius + PASSING_ROOM)
        if len(placed) and not roomy and not self._passable(placed, start, goal):
            raise _NoRoom("obstacles cut the goal off; lower scatter or clutter.size")
        return FloorLayout(start, goal, placed)

    def _scatter(
        self, pieces: Floats, placed: Floats, start: Floats, goal: Floats, rng: np.random.Generator
    ) -> bool:
        """Turn each piece and move it clear of those `placed`. Tell whether all found room."""
        zone = rng.integers(len(self._zones)) if len(self._zones) > 1 else 0
        shares, turns = rng.random((len(pieces), SPOTS, 2)), rng.random(len(pieces))
        grid = self.gaps, float(self.floor.left), float(self.floor.top), self.floor.cell
        room = float(self.scene.clutter.gap), self.radius + STANDING_ROOM
        return _place(pieces, shares, turns, self._zones, zone, *grid, placed, start, goal, *room)

    def _places(self) -> Floats:
        """Return where starts and goals may be drawn: roomy spots in one connected region."""
        scene = self.scene
        given = {
            key: np.array(point[:2])
            for key, point in (("start", scene.start), ("goal", scene.goal))
            if isinstance(point, tuple)
        }
        # A way that the user has fixed need only exist; one that is drawn must have room to spare.
        room = -self.floor.cell / 4 if len(given) == 2 else PASSING_ROOM
        regions, count = connected_regions(self.gaps > self.radius + room, True)
        if not count:
            raise BadInput(f"a robot of radius {self.radius:g} m fits nowhere within the bounds")
        found = {self._region_of(key, point, regions) for key, point in given.items()}
        if len(found) > 1:
            raise BadInput(
                f"goal {list(scene.goal)} cannot be reached from start {list(scene.start)} by a "
                f"robot of radius {self.radius:g} m"
            )
        inside = regions == (found.pop() if found else np.bincount(regions[regions > 0]).argmax())
        wanted = min(self.radius + STANDING_ROOM, np.median(self.gaps[inside]))
        return self.floor.centre(*np.nonzero(inside & (self.gaps >= wanted)))

    def _goal_distance(self) -> float:
        """The usual one shrinks to the median, where this robot's region is too small for it."""
        scene = self.scene
        if scene.goal_distance != "auto":
            return scene.goal_distance
        if "random" not in (scene.start, scene.goal) or scene.goal == "none":
            return 0.0
        starts, goals = self._pairs(np.random.default_rng(0), 4096, self.places)
        distances = np.linalg.norm(goals - starts, axis=1)
        if (distances >= GOAL_DISTANCE).mean() >= FEWEST_PAIRS:
            return GOAL_DISTANCE
        distances = distances[distances > scene.goal_radius]  # or it would start at its goal
        if not len(distances):
            raise BadInput(
                f"a robot of radius {self.radius:g} m has no room to start more than "
                f"{scene.goal_radius:g} m from its goal; lower robot.radius or goal_radius"
            )
        return float(np.median(distances))

    def _region_of(self, key: str, point: Floats, regions: Ints) -> int:
        left, bottom, right, top = self.scene.bounds
        if not (left < point[0] < right and bottom < point[1] < top):
            raise BadInput(
                f"{key} {point.tolist()} is outside the bounds {[left, bottom, right, top]}"
            )
        if shapes.clearance(point, self.fixed) <= (self.radius if key == "start" else 0):
            raise BadInput(f"{key} {point.tolist()} is in a wall or an obstacle; move it clear")
        rows, columns = np.nonzero(regions)
        away = np.linalg.norm(self.floor.centre(rows, columns) - point, axis=1)
        nearest = away.argmin()
        if away[nearest] > (self.scene.goal_radius if key == "goal" else 0) + 2 * self.floor.cell:
            raise BadInput(f"{key} {point.tolist()} is in a gap too narrow for the robot")
        return regions[rows[nearest], columns[nearest]]

    def _pairs(self, rng: np.random.Generator, count: int, places: Floats) -> tuple[Floats, Floats]:
        """Draw places for starts and for goals, where the scene does not fix them."""
        scene = self.scene
        places = places.take(rng.integers(len(places), size=2 * count), axis=0)
        starts, goals = places[:count], places[count:]
        if scene.start_cell:
            cells = FloorGrid(scene.bounds, scene.start_cell)
            starts, goals = cells.centre(*cells.locate(starts)), cells.centre(*cells.locate(goals))
        if scene.start != "random":
            starts[:] = scene.start[:2]
        if scene.goal != "random":
            goals[:] = starts if scene.goal == "none" else scene.goal
        return starts, goals

    def _ends(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        scene = self.scene
        starts, goals = self._pairs(rng, CANDIDATES, self.places)
        heading = rng.uniform(-np.pi, np.pi)
        if scene.start != "random":
            heading = scene.start[2]
        good = self._far_enough(starts, goals)
        if scene.start_cell:
            good = good & (shapes.clearance(starts, self.fixed) > self.radius)
        if not good[first := good.argmax()]:
            raise _NoRoom(
                f"no start and goal are {self.goal_distance:g} m apart; lower goal_distance"
            )
        return np.array([*starts[first].tolist(), heading]), goals[first]

    def _far_enough(self, starts: Floats, goals: Floats) -> Flags:
        """Tell which starts are far enough from their goals, and in other zones."""
        scene = self.scene
        if "random" not in (scene.start, scene.goal) or scene.goal == "none":
            return _ALL
        squares = np.square(goals - starts)
        good = np.sqrt(squares[:, 0] + squares[:, 1]) >= self.goal_distance
        if len(scene.clutter.zones) > 1:
            good &= self._zone_of(starts) != self._zone_of(goals)
        return good

    def _zone_of(self, points: Floats) -> Ints:
        """Return the zone that each point is in, or is nearest to."""
        zones = self._zones
        beyond = np.maximum(zones[:, :2] - points[:, None], points[:, None] - zones[:, 2:])
        return beyond.max(axis=2).argmin(axis=1)

    def _check_trap(self, trap: Floats, start: Floats, goal: Floats) -> None:
        ends = np.array([start[:2], goal])
        reach = self.scene.clutter.gap + shapes.outer_radius(trap)
        if (shapes.clearance(ends, trap) < self.radius + STANDING_ROOM).any() or (
            shapes.clearance(trap[:, :2], self.fixed) < reach
        ).any():
            raise _NoRoom("the trap does not fit; raise goal_distance or bounds, or shrink it")

    def _passable(self, placed: Floats, start: Floats, goal: Floats) -> bool:
        room = self.radius + PASSING_ROOM
        regions, _ = connected_regions(
            np.minimum(self.gaps, self.floor.clearance(placed, 2 * room)) > room, False
        )
        here, there = regions[self.floor.locate(np.array([start[:2], goal]))]
        return bool(here) and here == there


def _nearest(points: Floats, others: Floats) -> Floats:
    """Return the distance from each point to the nearest of some others."""
    east, north = points[:, :1] - others[:, 0], points[:, 1:] - others[:, 1]
    return np.sqrt((east * east + north * north).min(axis=1))


class _NoRoom(Exception):
    """This try at a layout has failed; the message says what to change if all do."""


def trap_walls(trap: Trap, start: Floats, goal: Floats, rng: np.random.Generator) -> Floats:
    """Return a U of overlapping boxes, half-way to the goal and open towards the start."""
    (shortest, longest), (width, depth) = trap.size, rng.uniform(*trap.size, 2)
    along = np.linspace(-0.5, 0.5, math.ceil(longest / shortest))
    walls = np.tile(shapes.box(0, 0, shortest, WALL_THICKNESS), (3, len(along), 1))
    back, arms = walls[0], walls[1:]
    back[:, X], back[:, Y], back[:, YAW] = depth / 2, along * (width - shortest), np.pi / 2
    arms[..., X], arms[..., Y] = along * (depth - shortest), [[-width / 2], [width / 2]]
    (x, y), (east, north) = (start[:2] + goal) / 2, goal - start[:2]
    yaw = math.atan2(north, east) + rng.uniform(-trap.skew, trap.skew)
    return shapes.moved(walls.reshape(-1, 6), x, y, yaw)


def clutter_pieces(scene: FloorScene) -> Floats:
    """Return half as many pieces again as an episode can use, from the largest to the smallest."""
    count = math.ceil(1.5 * scene.scatter_range[1])
    smallest, largest = scene.clutter.size
    pieces = []
    for number, across in enumerate(np.linspace(largest, smallest, count)):
        if scene.clutter.shapes[number % len(scene.clutter.shapes)] == "cylinder":
            pieces.append(shapes.cylinder(0, 0, across / 2))
        else:
            slant = (0.79, 0.5, 0.65)[number % 3]  # of the diagonal: a square, and two oblongs
            pieces.append(shapes.box(0, 0, across * math.cos(slant), across * math.sin(slant)))
    return np.array(pieces).reshape(-1, 6)


@compiled
def _place(
    pieces: Floats,
    shares: Floats,
    turns: Floats,
    zones: Floats,
    first_zone: int,
    gaps: Floats,
    left: float,
    top: float,
    cell: float,
    placed: Floats,
    start: Floats,
    goal: Floats,
    gap: float,
    standing_room: float,
) -> bool:
    """Put each piece at the first of its spots with room. A spot is two shares of its zone.

    A piece keeps `gap` from all other shapes, and `standing_room` from the start and the goal.
    """
    radii = np.empty(len(pieces))
    for n in range(len(pieces)):
        radii[n] = radius = math.hypot(pieces[n, HALF_X], pieces[n, HALF_Y]) + pieces[n, RADIUS]
        pieces[n, YAW] = math.pi * turns[n]
        zone, fits = (first_zone + n) % len(zones), False
        for spot in range(SPOTS):
            x = zones[zone, 0] + (zones[zone, 2] - zones[zone, 0]) * shares[n, spot, 0]
            y = zones[zone, 1] + (zones[zone, 3] - zones[zone, 1]) * shares[n, spot, 1]
            pieces[n, X], pieces[n, Y] = x, y
            row = min(max(int((top - y) / cell), 0), gaps.shape[0] - 1)
            column = min(max(int((x - left) / cell), 0), gaps.shape[1] - 1)
            fits = gaps[row, column] >= radius + gap + cell * 0.71  # anywhere in the cell
            fits &= _apart(x - start[0], y - start[1], radius + standing_room)
            fits &= _apart(x - goal[0], y - goal[1], radius + standing_room)
            for k in range(n):
                fits &= _apart(x - pieces[k, X], y - pieces[k, Y], radius + radii[k] + gap)
            for k in range(len(placed)):
                fits &= distance(x, y, placed[k]) >= radius + gap
            if fits:
                break
        if not fits:
            return False
    return True


@compiled
def _apart(east: float, north: float, least: float) -> bool:
    return east * east + north * north >= least * least

"""All that stands on each copy's floor, and where rays and moving footprints meet it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, X, Y, box, cylinder

SLACK = 1e-6  # metres around a shape, so that rounding hides it from no beam
FINEST = 5e-4  # metres between two tests along a path, however close the footprint comes


class Footprint(NamedTuple):
    """A robot seen from above: a convex outline, anticlockwise, or with no corners a disc."""

    corners: Floats
    radius: float  # of the circle around it, about the robot's origin

    def outline(self) -> Floats:
        """Return it as shapes in the robot's frame: a cylinder, or a flat box for each side."""
        if not len(self.corners):
            return cylinder(0, 0, self.radius)[None]
        corners = self.corners @ (1, 1j)
        sides = np.roll(corners, -1) - corners
        pairs = zip(corners + sides / 2, sides, strict=True)
        return np.array([box(at.real, at.imag, abs(side), 0, np.angle(side)) for at, side in pairs])


class Obstacles:
    """The `fixed` shapes that all copies have, and each one's own: its movers, then its pieces."""

    def __init__(self, fixed: Floats, copies: int, movers: int) -> None:
        self.fixed, self._movers = fixed, movers
        self._own = np.zeros((copies, movers, 6))
        self._counts = np.full(copies, movers)

    @property
    def movers(self) -> Floats:
        """(copies, movers, 6), to be written to."""
        return self._own[:, : self._movers]

    def pieces(self, copy: int) -> Floats:
        return self._own[copy, self._movers : self._counts[copy]]

    def standing(self, copy: int) -> Floats:
        return np.concatenate([self.fixed, self.pieces(copy)])

    def lay_out(self, copy: int, pieces: Floats) -> None:
        self._counts[copy] = count = self._movers + len(pieces)
        if (lacking := count - self._own.shape[1]) > 0:
            self._own = np.pad(self._own, ((0, 0), (0, lacking), (0, 0)))
        self._own[copy, self._movers : count] = pieces

    def cast(self, copies: Ints, origins: Floats, angles: Floats, reach: float) -> Floats:
        """Return ranges from an x, y and heading in each copy, along rising angles."""
        everyone = len(copies) == len(self._own) and (copies[1:] > copies[:-1]).all()
        own = self._own if everyone else self._own.take(copies, axis=0)
        return cast(origins, angles, reach, self.fixed, own, self._counts[copies])

    def in_sight(self, copy: int, start: complex, end: complex) -> bool:
        """Tell whether nothing stands on the line between two points, x + iy."""
        origin = np.array([[start.real, start.imag, np.angle(end - start)]])
        length = abs(end - start)
        pieces = self.pieces(copy)[None].copy()
        counts = np.array([pieces.shape[1]])
        return cast(origin, np.zeros(1), length, self.fixed, pieces, counts)[0, 0] >= length

    def first_touches(
        self, paths: Floats, footprint: Footprint, skin: float, shifts: Floats | None
    ) -> Floats:
        """Return when each path first comes within `skin` of anything; inf for never.

        Meanwhile each mover goes on by its row of `shifts`. With none, movers do not count.
        """
        own, counts = self._own, self._counts
        if shifts is None:
            own, counts = own[:, self._movers :].copy(), counts - self._movers
            shifts = np.zeros((len(paths), 0, 2))
        return first_touches(paths, footprint, skin, self.fixed, own, counts, shifts)


class SharedObstacles(Obstacles):
    """Obstacles on floors that groups of `robots` copies share. Each robot is one for the others.

    `poses` gives each robot's present x, y and heading, as the first columns of a row.
    """

    def __init__(
        self,
        fixed: Floats,
        copies: int,
        robots: int,
        footprint: Footprint,
        poses: Callable[[], Floats],
    ) -> None:
        super().__init__(fixed, copies, 0)
        self._robots, self._outline, self._poses = robots, footprint.outline(), poses

    def cast(self, copies: Ints, origins: Floats, angles: Floats, reach: float) -> Floats:
        ranges = super().cast(copies, origins, angles, reach)
        bodies = _placed(self._outline, self._poses())
        _cast_at_others(ranges, copies, origins, angles, reach, bodies, self._robots)
        return ranges

    def first_touches(
        self, paths: Floats, footprint: Footprint, skin: float, shifts: Floats | None
    ) -> Floats:
        times = super().first_touches(paths, footprint, skin, shifts)
        _touch_each_other(times, paths, footprint, skin, self._outline, self._robots)
        return times


@compiled
def _placed(outline: Floats, poses: Floats) -> Floats:
    """Return an outline's shapes as they stand at each pose: (poses, shapes, 6)."""
    bodies = np.empty((len(poses), len(outline), 6))
    for copy in range(len(poses)):
        cos, sin = math.cos(poses[copy, 2]), math.sin(poses[copy, 2])
        for n in range(len(outline)):
            bodies[copy, n, X] = poses[copy, 0] + cos * outline[n, X] - sin * outline[n, Y]
            bodies[copy, n, Y] = poses[copy, 1] + sin * outline[n, X] + cos * outline[n, Y]
            bodies[copy, n, YAW] = poses[copy, 2] + outline[n, YAW]
            for size in (HALF_X, HALF_Y, RADIUS):
                bodies[copy, n, size] = outline[n, size]
    return bodies


@compiled
def _cast_at_others(
    ranges: Floats,
    copies: Ints,
    origins: Floats,
    angles: Floats,
    reach: float,
    bodies: Floats,
    robots: int,
) -> None:
    """Shorten the ranges of some copies, wherever a beam meets another body in the same arena."""
    directions = _directions(angles)
    for n, copy in enumerate(copies):
        first = copy - copy % robots
        for other in range(first, min(first + robots, len(bodies))):
            if other != copy:
                _scan(ranges[n], origins[n], angles, directions, reach, bodies[other])


@compiled
def _touch_each_other(
    times: Floats, paths: Floats, footprint: Footprint, skin: float, outline: Floats, robots: int
) -> None:
    """Bring forward the times of first touch, for each pair of robots that meet in an arena.

    Seen from one of the two, the other drives past an outline that stands still.
    """
    relative, no_shifts = np.empty(paths.shape[1:]), np.empty((0, 2))
    lengths = np.zeros(len(paths))
    for copy in range(len(paths)):
        for n in range(1, paths.shape[1]):
            east, north = paths[copy, n, 0], paths[copy, n, 1]
            lengths[copy] += math.hypot(east - paths[copy, n - 1, 0], north - paths[copy, n - 1, 1])
    for one in range(len(paths)):
        for other in range(one - one % robots, one):
            reach = 2 * footprint.radius + skin + lengths[one] + lengths[other] + FINEST
            east, north = (
                paths[one, 0, 0] - paths[other, 0, 0],
                paths[one, 0, 1] - paths[other, 0, 1],
            )
            if east * east + north * north > reach * reach:
                continue
            for n in range(len(relative)):
                east = paths[one, n, 0] - paths[other, n, 0]
                north = paths[one, n, 1] - paths[other, n, 1]
                heading = paths[other, n, 2] if len(footprint.corners) else 0.0
                relative[n, 0] = math.cos(heading) * east + math.sin(heading) * north
                relative[n, 1] = math.cos(heading) * north - math.sin(heading) * east
                relative[n, 2] = paths[one, n, 2] - heading
            time = _first_touch(relative, footprint, skin, math.inf, outline, no_shifts)
            times[one], times[other] = min(times[one], time), min(times[other], time)


@inlined
def _directions(angles: Floats) -> Floats:
    directions = np.empty((2, len(angles)))
    for beam in range(len(angles)):
        directions[0, beam], directions[1, beam] = math.cos(angles[beam]), math.sin(angles[beam])
    return directions


@compiled
def cast(
    origins: Floats, angles: Floats, reach: float, shared: Floats, own: Floats, counts: Ints
) -> Floats:
    """Return the range along each rising angle from each origin's x, y and heading.

    Every origin sees the `shared` shapes, and the first `counts` of its `own`.
    """
    ranges, directions = np.empty((len(origins), len(angles))), _directions(angles)
    for n in range(len(origins)):
        for beam in range(len(angles)):
            ranges[n, beam] = reach
        _scan(ranges[n], origins[n], angles, directions, reach, shared)
        _scan(ranges[n], origins[n], angles, directions, reach, own[n, : counts[n]])
    return ranges


@compiled(allocates=False)
def _scan(
    ranges: Floats, origin: Floats, angles: Floats, directions: Floats, reach: float, shapes: Floats
) -> None:
    """Try each shape against only those beams that point into the circle around it."""
    middle, half_blind = origin[2] + (angles[0] + angles[-1]) / 2, angles[-1] - angles[0] <= math.pi
    facing = math.cos(middle), math.sin(middle)
    for n in range(len(shapes)):
        east, north = shapes[n, X] - origin[0], shapes[n, Y] - origin[1]
        half_x, half_y, radius = shapes[n, HALF_X], shapes[n, HALF_Y], shapes[n, RADIUS]
        size = math.sqrt(half_x * half_x + half_y * half_y) + radius + SLACK
        behind = half_blind and east * facing[0] + north * facing[1] < -size
        if behind or east * east + north * north > (reach + size) * (reach + size):
            continue
        distance, bearing = math.hypot(east, north), math.atan2(north, east) - origin[2]
        sine = size / distance
        spread = sine + 0.571 * sine * sine * sine if sine < 1 else math.pi  # at least its arcsine
        # The origin, and the turn from its frame, in the shape's frame.
        c, s = math.cos(origin[2] - shapes[n, YAW]), math.sin(origin[2] - shapes[n, YAW])
        ahead, left = distance * math.cos(bearing), distance * math.sin(bearing)
        x, y = s * left - c * ahead, -s * ahead - c * left
        start = bearing - spread - math.tau * np.floor((bearing - spread - angles[0]) / math.tau)
        for beam, low in ((0, start - math.tau), (_first_from(angles, start), start)):
            while beam < len(angles) and angles[beam] <= low + 2 * spread:
                dx = c * directions[0, beam] - s * directions[1, beam]
                dy = s * directions[0, beam] + c * directions[1, beam]
                if radius:
                    hit = _ray_to_circle(x, y, dx, dy, radius)
                else:
                    hit = _ray_to_box(x, y, dx, dy, half_x, half_y)
                ranges[beam] = min(ranges[beam], hit)
                beam += 1


@inlined
def _first_from(angles: Floats, angle: float) -> int:
    """Bisect. numpy's searchsorted takes seconds to compile."""
    low, high = 0, len(angles)
    while low < high:
        middle = (low + high) // 2
        if angles[middle] < angle:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _ray_to_circle(x: float, y: float, dx: float, dy: float, radius: float) -> float:
    along = -(x * dx + y * dy)
    chord = radius * radius - (x * x + y * y - along * along)  # its half, squared
    if chord < 0 or along + math.sqrt(chord) < 0:
        return math.inf
    return max(0.0, along - math.sqrt(chord))


@inlined
def _ray_to_box(x: float, y: float, dx: float, dy: float, half_x: float, half_y: float) -> float:
    """A ray is in a box while it is between both pairs of its sides (Kay and Kajiya, 1986)."""
    side_x, side_y = math.copysign(half_x, dx), math.copysign(half_y, dy)
    enters = max((-side_x - x) / dx, (-side_y - y) / dy, 0.0)
    return enters if enters <= min((side_x - x) / dx, (side_y - y) / dy) else math.inf


@compiled
def first_touches(
    paths: Floats,
    footprint: Footprint,
    skin: float,
    shared: Floats,
    own: Floats,
    counts: Ints,
    shifts: Floats,
) -> Floats:
    """Return the last time at which each copy was `skin` clear of all, or inf if it stayed so.

    Paths are (copies, poses, 3), and time counts their poses. Over a whole path, each of a
    copy's first shapes moves by its row of `shifts`.
    """
    times = np.empty(len(paths))
    for copy in range(len(paths)):
        path = paths[copy]
        reach = footprint.radius + skin
        for n in range(1, len(path)):
            reach += math.hypot(path[n, 0] - path[n - 1, 0], path[n, 1] - path[n - 1, 1])
        times[copy] = min(
            _first_touch(path, footprint, skin, reach, shared, shifts[copy, :0]),
            _first_touch(path, footprint, skin, reach, own[copy, : counts[copy]], shifts[copy]),
        )
    return times


@compiled(allocates=False)
def _first_touch(
    path: Floats, footprint: Footprint, skin: float, reach: float, shapes: Floats, shifts: Floats
) -> float:
    """Conservative advancement (Mirtich, 1996): go on by as much as could not close the gap."""
    first, pieces = math.inf, len(path) - 1
    for n in range(len(shapes)):
        east, north = (shifts[n, 0], shifts[n, 1]) if n < len(shifts) else (0.0, 0.0)
        size = shapes[n, HALF_X] + shapes[n, HALF_Y] + shapes[n, RADIUS] + abs(east) + abs(north)
        if max(abs(shapes[n, X] - path[0, 0]), abs(shapes[n, Y] - path[0, 1])) > reach + size:
            continue
        if distance(path[0, 0], path[0, 1], shapes[n]) > reach + abs(east) + abs(north) + FINEST:
            continue  # as from most walls, which are too long for the test above
        time = clear = 0.0
        while clear < min(first, pieces):
            piece = min(int(time), pieces - 1)
            dx = path[piece + 1, 0] - path[piece, 0] - east / pieces
            dy = path[piece + 1, 1] - path[piece, 1] - north / pieces
            turn = path[piece + 1, 2] - path[piece, 2]
            x = path[piece, 0] - east * piece / pieces + (time - piece) * dx
            y = path[piece, 1] - north * piece / pieces + (time - piece) * dy
            room = gap(footprint, x, y, path[piece, 2] + (time - piece) * turn, shapes[n]) - skin
            if room <= 0:
                first = clear
                break
            speed = math.hypot(dx, dy)
            if len(footprint.corners):  # a disc's turning brings it no nearer
                speed += abs(turn) * footprint.radius
            clear, time = time, min(time + max(room, FINEST) / speed, piece + 1.0)
    return first


@compiled(allocates=False)
def gap(footprint: Footprint, x: float, y: float, heading: float, shape: Floats) -> float:
    """Return the distance from a footprint to a shape; 0 or less where they overlap."""
    half_x, half_y, corners = shape[HALF_X], shape[HALF_Y], footprint.corners
    if not len(corners):
        return distance(x, y, shape) - footprint.radius

    # Convex outlines are apart if a side of either has all the other's corners beyond it. They
    # are then nearest at a corner of one of them.
    x, y = _in_frame(x, y, shape)
    cos, sin = math.cos(heading - shape[YAW]), math.sin(heading - shape[YAW])
    nearest, apart = math.inf, False
    left = bottom = math.inf
    right = top = -math.inf
    for n in range(len(corners)):
        ax = x + cos * corners[n - 1, 0] - sin * corners[n - 1, 1]
        ay = y + sin * corners[n - 1, 0] + cos * corners[n - 1, 1]
        dx = x + cos * corners[n, 0] - sin * corners[n, 1] - ax
        dy = y + sin * corners[n, 0] + cos * corners[n, 1] - ay
        left, right, bottom, top = min(left, ax), max(right, ax), min(bottom, ay), max(top, ay)
        apart |= dx * ay - dy * ax > abs(dy) * half_x + abs(dx) * half_y
        nearest = min(nearest, _to_box(ax, ay, half_x, half_y))
        for px in (-half_x - ax, half_x - ax):
            for py in (-half_y - ay, half_y - ay):
                share = min(1.0, max(0.0, (px * dx + py * dy) / (dx * dx + dy * dy)))
                nearest = min(nearest, math.hypot(px - share * dx, py - share * dy))
    apart |= left > half_x or right < -half_x or bottom > half_y or top < -half_y
    return nearest - shape[RADIUS] if apart else 0.0


@compiled(allocates=False)
def distance(x: float, y: float, shape: Floats) -> float:
    """Return the distance from a point to a shape; 0 or less inside."""
    x, y = _in_frame(x, y, shape)
    return _to_box(x, y, shape[HALF_X], shape[HALF_Y]) - shape[RADIUS]


@compiled(allocates=False)
def _in_frame(x: float, y: float, shape: Floats) -> tuple[float, float]:
    cos, sin = math.cos(shape[YAW]), math.sin(shape[YAW])
    return cos * (x - shape[X]) + sin * (y - shape[Y]), cos * (y - shape[Y]) - sin * (x - shape[X])


@compiled
def _to_box(x: float, y: float, half_x: float, half_y: float) -> float:
    return math.hypot(max(abs(x) - half_x, 0.0), max(abs(y) - half_y, 0.0))

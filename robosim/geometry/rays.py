"""Casts level rays among shapes, exactly."""

import math

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, X, Y

SLACK = 1e-6  # metres around a shape, so that rounding hides it from no beam


@compiled
def cast(
    origins: Floats, angles: Floats, reach: float, shared: Floats, own: Floats, counts: Ints
) -> Floats:
    """Return the range along each rising angle from each origin's x, y and heading.

    Every origin sees the `shared` shapes, and the first `counts` of its `own`.
    """
    ranges, ways = np.empty((len(origins), len(angles))), np.empty((2, len(angles)))
    for beam in range(len(angles)):
        ways[0, beam], ways[1, beam] = math.cos(angles[beam]), math.sin(angles[beam])
    for n in range(len(origins)):
        for beam in range(len(angles)):
            ranges[n, beam] = reach
        _scan(ranges[n], origins[n], angles, ways, reach, shared)
        _scan(ranges[n], origins[n], angles, ways, reach, own[n, : counts[n]])
    return ranges


@compiled(allocates=False)
def _scan(
    ranges: Floats, origin: Floats, angles: Floats, ways: Floats, reach: float, shapes: Floats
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
                dx, dy = (
                    c * ways[0, beam] - s * ways[1, beam],
                    s * ways[0, beam] + c * ways[1, beam],
                )
                if radius:
                    hit = _to_circle(x, y, dx, dy, radius)
                else:
                    hit = _to_box(x, y, dx, dy, half_x, half_y)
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
def _to_circle(x: float, y: float, dx: float, dy: float, radius: float) -> float:
    along = -(x * dx + y * dy)
    chord = radius * radius - (x * x + y * y - along * along)  # its half, squared
    if chord < 0 or along + math.sqrt(chord) < 0:
        return math.inf
    return max(0.0, along - math.sqrt(chord))


@inlined
def _to_box(x: float, y: float, dx: float, dy: float, half_x: float, half_y: float) -> float:
    """A ray is in a box while it is between both pairs of its sides (Kay and Kajiya, 1986)."""
    side_x, side_y = math.copysign(half_x, dx), math.copysign(half_y, dy)
    enters = max((-side_x - x) / dx, (-side_y - y) / dy, 0.0)
    return enters if enters <= min((side_x - x) / dx, (side_y - y) / dy) else math.inf

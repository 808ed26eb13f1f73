"""Finds when a footprint first touches a shape, at any moment of its path."""

import math
from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, X, Y

FINEST = 5e-4  # metres between looks, however close the footprint comes


class Footprint(NamedTuple):
    """A robot seen from above: a convex outline, anticlockwise, or with no corners a disc."""

    corners: Floats
    radius: float  # of the circle around it, about the robot's origin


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
            speed = math.hypot(dx, dy) + abs(turn) * footprint.radius * (len(footprint.corners) > 0)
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

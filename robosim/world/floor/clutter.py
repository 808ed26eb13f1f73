"""The boxes and cylinders that each episode scatters over its floor."""

import math

import numpy as np

from robosim.arrays import Floats
from robosim.compiling import compiled
from robosim.geometry import shapes
from robosim.geometry.contacts import distance
from robosim.geometry.floor import FloorGrid
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, X, Y
from robosim.world.floor.scene import FloorScene

SPOTS = 64  # places that are drawn for each piece


class Scattering:
    """Places pieces on a floor, whose `gaps` say how far each cell is from what is fixed."""

    def __init__(self, scene: FloorScene, floor: FloorGrid, gaps: Floats, berth: float) -> None:
        """`berth` is how far every piece must be from the start and the goal."""
        self._zones = np.array(scene.clutter.zones or [scene.bounds], float)
        self._grid = gaps, float(floor.left), float(floor.top), floor.cell
        self._gap, self._berth = float(scene.clutter.gap), berth

    def place(
        self, pieces: Floats, placed: Floats, start: Floats, goal: Floats, rng: np.random.Generator
    ) -> bool:
        """Turn each piece and move it clear of those `placed`. Tell whether all found room."""
        zone = rng.integers(len(self._zones)) if len(self._zones) > 1 else 0
        shares, turns = rng.random((len(pieces), SPOTS, 2)), rng.random(len(pieces))
        around = placed, start, goal, self._gap, self._berth
        return _place(pieces, shares, turns, self._zones, zone, *self._grid, *around)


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
    berth: float,
) -> bool:
    """Put each piece at the first of its spots with room. A spot is two shares of its zone."""
    radii = np.empty(len(pieces))
    for n in range(len(pieces)):
        radii[n] = radius = math.hypot(pieces[n, HALF_X], pieces[n, HALF_Y]) + pieces[n, RADIUS]
        pieces[n, YAW] = math.pi * turns[n]
        zone, fits = (first_zone + n) % len(zones), False
        for spot in range(SPOTS):
            pieces[n, X] = x = (
                zones[zone, 0] + (zones[zone, 2] - zones[zone, 0]) * shares[n, spot, 0]
            )
            pieces[n, Y] = y = (
                zones[zone, 1] + (zones[zone, 3] - zones[zone, 1]) * shares[n, spot, 1]
            )
            row = min(max(int((top - y) / cell), 0), gaps.shape[0] - 1)
            column = min(max(int((x - left) / cell), 0), gaps.shape[1] - 1)
            fits = gaps[row, column] >= radius + gap + cell * 0.71  # anywhere in the cell
            fits &= _apart(x - start[0], y - start[1], radius + berth)
            fits &= _apart(x - goal[0], y - goal[1], radius + berth)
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

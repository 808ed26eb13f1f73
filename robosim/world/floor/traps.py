"""A U-shaped trap of any size, built from overlapping lengths of wall of one size."""

import math

import numpy as np

from robosim.arrays import Floats
from robosim.geometry import shapes
from robosim.world.floor.scene import Trap


def trap_pieces(trap: Trap, thickness: float) -> Floats:
    """Return enough lengths of wall for the back and both arms."""
    shortest, longest = trap.size
    return np.tile(shapes.box(0, 0, shortest, thickness), (3 * math.ceil(longest / shortest), 1))


def trap_poses(
    trap: Trap, pieces: Floats, start: Floats, goal: Floats, rng: np.random.Generator
) -> Floats:
    """Lay the pieces out as a U, half-way to the goal and open towards the start."""
    width, depth = rng.uniform(*trap.size, 2)
    walls = pieces.copy().reshape(3, -1, 6)
    along = np.linspace(-0.5, 0.5, walls.shape[1])
    back, arms = walls[0], walls[1:]
    back[:, shapes.X], back[:, shapes.YAW] = depth / 2, np.pi / 2
    back[:, shapes.Y] = along * (width - trap.size[0])
    arms[..., shapes.X] = along * (depth - trap.size[0])
    arms[..., shapes.Y] = [[-width / 2], [width / 2]]
    (x, y), (east, north) = (start[:2] + goal) / 2, goal - start[:2]
    yaw = math.atan2(north, east) + rng.uniform(-trap.skew, trap.skew)
    return shapes.moved(walls.reshape(-1, 6), x, y, yaw)

"""The four moves between neighbouring cells."""

import numpy as np

from robosim.arrays import Flags, Ints

MOVE_NAMES = ("up", "right", "down", "left")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # rows down and columns right


def neighbours(blocked: Flags) -> Ints:
    """Return the cell that each move leads to from each cell: itself, where the way is blocked."""
    columns = blocked.shape[1]
    cells = np.arange(blocked.size)
    row, column = cells[:, None] // columns + MOVES[:, 0], cells[:, None] % columns + MOVES[:, 1]
    barred = np.pad(blocked, 1, constant_values=True)[row + 1, column + 1] | blocked.reshape(-1, 1)
    return np.where(barred, cells[:, None], row * columns + column)

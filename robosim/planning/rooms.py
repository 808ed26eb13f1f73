"""Finds the rooms of a floor plan, and the doorways between them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from robosim.arrays import Flags, Ints


@dataclass(frozen=True)
class Rooms:
    room: Ints  # each cell's room, or -1
    doorway: Ints  # each cell's doorway, or -1
    joins: Flags  # (doorways, rooms): which rooms each doorway opens on

    def around(self, doorway: int) -> Flags:
        """Return the cells of the rooms on either side of a doorway."""
        return np.isin(self.room, np.flatnonzero(self.joins[doorway]))

    def approaches(self, doorway: int) -> Flags:
        """Return the cells that lead straight to a doorway: its rooms, and their other doorways."""
        neighbours = np.flatnonzero(self.joins @ self.joins[doorway])
        return self.around(doorway) | np.isin(self.doorway, neighbours[neighbours != doorway])

    def centre(self, doorway: int) -> tuple[float, float]:
        """Return a doorway's mean row and column."""
        row, column = np.argwhere(self.doorway == doorway).mean(axis=0)
        return float(row), float(column)


def find_rooms(blocked: Flags, door_width: int = 1) -> Rooms:
    """A room is what a square one cell wider than a door can sweep.

    What is left over is a doorway if it touches two rooms or more, and else a nook of one room.
    """
    side, free = door_width + 1, ~blocked
    swept = ndimage.binary_opening(free, np.ones((side, side), bool))
    room, rooms = ndimage.label(swept)
    rest, _ = ndimage.label(free & ~swept)

    padded = np.pad(room, 1)
    beside = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    touches = (beside > 0) & (rest > 0)
    pairs = np.unique(
        np.stack([np.broadcast_to(rest, beside.shape)[touches], beside[touches]]), axis=1
    )
    is_doorway = np.bincount(pairs[0], minlength=rest.max() + 1) > 1
    numbers = np.where(is_doorway, is_doorway.cumsum() - 1, -1)

    doors, nooks = pairs[:, is_doorway[pairs[0]]], pairs[:, ~is_doorway[pairs[0]]]
    joins = np.zeros((is_doorway.sum(), rooms), bool)
    joins[numbers[doors[0]], doors[1] - 1] = True
    owner = np.zeros(len(numbers), np.int64)
    owner[nooks[0]] = nooks[1]
    return Rooms(room + owner[rest] - 1, numbers[rest], joins)

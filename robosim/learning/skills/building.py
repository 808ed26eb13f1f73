"""A rover's known walls, read as rooms and doorways."""

import math

import numpy as np
from scipy import ndimage

from robosim.arrays import Data, Floats, Ints
from robosim.geometry.floor import FloorGrid
from robosim.planning.rooms import find_rooms

CELL = 0.1


class Building:
    """A passage is one way through a doorway: from one room into another."""

    def __init__(self, known: Data, door_width: float) -> None:
        self.floor = floor = FloorGrid(tuple(known["bounds"]), CELL)
        rooms = find_rooms(floor.clearance(known["walls"], CELL) <= 0, math.ceil(door_width / CELL))
        self.room_count = max(1, rooms.joins.shape[1])
        # Doorways and walls count as the room that they are nearest to.
        nearest = ndimage.distance_transform_edt(rooms.room < 0, return_indices=True)[1]
        self._room = np.maximum(rooms.room[tuple(nearest)], 0)

        passages = []
        for doorway, joined in enumerate(rooms.joins):
            rim = ndimage.binary_dilation(rooms.doorway == doorway)
            sills = {
                room: floor.centre(*np.nonzero(rim & (rooms.room == room))).mean(axis=0)
                for room in np.flatnonzero(joined).tolist()
            }
            passages += [(a, b, *sills[a], *sills[b]) for a in sills for b in sills if a != b]
        table = np.array(passages).reshape(-1, 6)
        self.leaves, self.enters = table[:, :2].astype(np.int64).T
        self.near_sills, self.far_sills = table[:, 2:4], table[:, 4:]

    def room_at(self, points: Floats) -> Ints:
        return self._room[self.floor.locate(points)]

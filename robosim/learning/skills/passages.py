"""A rover's options in a building: through each doorway, and to a goal in the same room."""

import math

import numpy as np
from scipy import ndimage

from robosim.abstraction import Field
from robosim.abstraction.lidar import goal_of, pose_of
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Positive
from robosim.geometry.floor import FloorGrid
from robosim.learning.controller import Step, View
from robosim.learning.skills.seeking import Pursuing, PursuingSettings
from robosim.planning.rooms import find_rooms

CELL = 0.1  # metres
DOORSTEP = 0.3  # metres before and beyond a doorway's sills


class Building:
    """Known walls, read as rooms. A passage is one way through a doorway between two."""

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
        ways = self.far_sills - self.near_sills
        self.ways = ways / np.linalg.norm(ways, axis=1, keepdims=True)

    def room_at(self, points: Floats) -> Ints:
        return self._room[self.floor.locate(points)]

    def waypoint(self, points: Floats, passage: Ints) -> Floats:
        """Head for the doorstep until squarely before the doorway, and then for beyond it."""
        way, near, far = self.ways[passage], self.near_sills[passage], self.far_sills[passage]
        east, north = (points - near).T
        aside = np.abs(east * way[:, 1] - north * way[:, 0])
        before = -(east * way[:, 0] + north * way[:, 1])
        square = (aside < DOORSTEP * 0.8 + 0.3 * np.maximum(before, 0)) | (before < 0)
        return np.where(square[:, None], far + DOORSTEP * way, near - DOORSTEP * way)

    def is_past(self, points: Floats, passage: Ints) -> Flags:
        """Return where a point is through a passage, or has left its room some other way."""
        beyond = points - self.far_sills[passage]
        through = (beyond * self.ways[passage]).sum(axis=1) > DOORSTEP / 2
        astray = np.linalg.norm(beyond, axis=1) > 3 * DOORSTEP
        return (self.room_at(points) != self.leaves[passage]) & (through | astray)


class Passages(Pursuing):
    """Option 0 seeks the goal; each other takes one of the building's passages."""

    class Settings(PursuingSettings, frozen=True, kw_only=True, tag="passages"):
        """A rover takes a door of its map, or seeks the goal. It stops in another room."""

        door_width: Positive = 1.0  # for passages: an opening of more metres is no doorway

    def prepare(self) -> list[str]:
        super().prepare()
        self.building = building = Building(self.owner.world.map(), self.settings.door_width)
        passages = zip(building.leaves + 1, building.enters + 1, strict=True)
        return ["to the goal", *(f"from room {a} to {b}" for a, b in passages)]

    def context_fields(self) -> list[Field]:
        count = self.building.room_count
        return [Field(name, "", 1, count, discrete=True) for name in ("room", "goal_room")]

    def context(self, view: View) -> list[Array]:
        return [room + 1 for room in self.rooms(view)]

    def rooms(self, view: View) -> tuple[Ints, Ints]:
        """Return the room that each robot is in, and its goal's."""
        points = pose_of(view.observation, self.fields), goal_of(view.observation, self.fields)
        return self.building.room_at(points[0]), self.building.room_at(points[1])

    def can_start(self, view: View) -> Flags:
        here, goal = self.rooms(view)
        exits = self.building.leaves == here[:, None]
        return np.column_stack([(here == goal) | ~exits.any(axis=1), exits])

    def subgoal(self, view: View, option: Ints) -> Floats:
        points, passing = goal_of(view.observation, self.fields), option > 0
        places = pose_of(view.observation, self.fields)[passing, :2]
        points[passing] = self.building.waypoint(places, option[passing] - 1)
        return points

    def stops(self, step: Step, option: Ints) -> Flags:
        stops, passing = np.not_equal(*self.rooms(step.after)), option > 0
        places = pose_of(step.after.observation, self.fields)[passing, :2]
        stops[passing] = self.building.is_past(places, option[passing] - 1)
        return stops

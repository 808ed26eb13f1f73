"""A rover's skills: seeking the goal, following a wall, and passing through doorways."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from robosim_controllers.waypoints import COLLISION, PER_METRE, risk, waypoint_reward
from scipy import ndimage

from robosim.abstraction import Field
from robosim.abstraction.lidar import clearance, goal_of, pose_of, retargeted
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import NonNegative, Positive, Real
from robosim.errors import BadInput
from robosim.geometry.floor import FloorGrid
from robosim.learning.controller import Step, View
from robosim.learning.skills.skill import Settings, Skill, Termination
from robosim.planning.rooms import find_rooms

from .policy import WallPolicy


class DrivingSettings(Settings, frozen=True, kw_only=True):
    # For any rover's skill: a step that ends with less room than this many metres costs 1.
    near_gap: NonNegative = 0.06
    collision: Real = COLLISION  # for any rover's skill: the reward for hitting something


class PursuingSettings(DrivingSettings, frozen=True, kw_only=True):
    progress: Real = PER_METRE  # for seek and passages: the reward for each metre gained


class Driving(Skill):
    """What rover skills share: coming close to things costs, and hitting them costs more."""

    def prepare(self) -> list[str]:
        self.owner.require("ranges", "goal_bearing")
        return super().prepare()

    def crash(self, step: Step) -> Floats:
        return np.where(self.collided(step), self.settings.collision, 0.0)


class Pursuing(Driving):
    """The table sees a sub-goal where it would see the goal, and is paid for nearing it."""

    baselines = ("random", "straight")

    @abstractmethod
    def subgoal(self, view: View, option: Ints) -> Floats: ...

    def reward(self, step: Step, option: Ints) -> Floats:
        point = self.subgoal(step.before, option)
        near_gap, progress = self.settings.near_gap, self.settings.progress
        return waypoint_reward(step, self.fields, point, near_gap, self.crash(step), progress)


class Seek(Pursuing):
    """One option: head for the goal."""

    class Settings(PursuingSettings, frozen=True, kw_only=True, tag="seek"):
        """A rover heads for the goal. It starts anywhere, and stops only by `termination`."""

    @classmethod
    def is_one_option(cls, settings: Any) -> bool:
        return True

    def prepare(self) -> list[str]:
        super().prepare()
        return ["seek the goal"]

    def subgoal(self, view: View, option: Ints) -> Floats:
        return goal_of(view.observation, self.fields)


class WallTermination(Termination, frozen=True):
    # Giving it adds the Bug rule: leave the wall once the goal is this many metres nearer than
    # ever, or is in plain view, or no wall has been near for ten steps.
    gain: NonNegative | None = None


class FollowWall(Driving, WallPolicy):
    """Learns to keep a wall on the left. In a mirror, that also keeps one on the right."""

    remembers = True

    class Settings(DrivingSettings, frozen=True, kw_only=True, tag="follow-wall"):
        """A rover keeps a wall on its left, or on its right, and is paid for speed at the gap."""

        gap: Positive = 0.15  # metres to keep between the body and the wall
        reach: Positive = 0.35  # it starts only within this many metres of a wall
        # For follow-wall: the Bug rule, unless this is given without a `gain`.
        termination: WallTermination = WallTermination(gain=0.3)
        gain: NonNegative | None = None  # how stored runs and scenes may spell termination.gain

        def __post_init__(self) -> None:
            super().__post_init__()
            self._move_to_termination("gain", "gain")

    def prepare(self) -> list[str]:
        super().prepare()
        if self.spec.action_mirror is None:
            raise BadInput("following a wall on either side needs a mirror image of each action")
        if self.abstraction.declaration.mirror:
            raise BadInput("the table is for a wall on the left only; set mirror = false")
        self.orders = np.array([range(self.spec.actions), self.spec.action_mirror])
        speeds = [speed for speed, _ in self.spec.details.get("motions", ()) if speed > 0]
        self._pace = max(speeds) if speeds else self.spec.command[0].high
        self._left = np.array(self.fields["ranges"].angles) > 0
        keys = self.settings
        self.reach, self.gain, self.margin = keys.reach, keys.termination.gain, keys.near_gap
        return ["wall on the left", "wall on the right"]

    def images(self) -> tuple[int, ...]:
        return 1, 0

    def reward(self, step: Step, option: Ints) -> Floats:
        """Pay for speed along the wall at the right gap, and charge a little for standing."""
        gap = clearance(self.seen(step.after, option), self.fields, self._left)
        speed = self.fields.read(step.after.observation, "speed") / self._pace
        aim = np.maximum(-1, 1 - np.abs(gap - self.settings.gap) / self.settings.gap)
        penalty = risk(step, self.fields, self.settings.near_gap, self.crash(step))
        return speed * aim - np.where(speed < 0.1, 0.1, 0.0) + penalty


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

    def states(self, view: View, option: Ints) -> Ints:
        point = self.subgoal(view, option)
        return self.abstraction(retargeted(view.observation, self.fields, point))

    def stops(self, step: Step, option: Ints) -> Flags:
        stops, passing = np.not_equal(*self.rooms(step.after)), option > 0
        places = pose_of(step.after.observation, self.fields)[passing, :2]
        stops[passing] = self.building.is_past(places, option[passing] - 1)
        return stops

"""Options: a table that chooses among skills, and the skills that it then follows."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robosim.abstraction.fields import Fields
from robosim.abstraction.lidar import clearance, travel_to_goal
from robosim.arrays import Flags, Floats, Ints
from robosim.export.portable.tables import Table

NOTICEABLE = 0.01  # metres; a step that gains less on the goal counts as stalled
LOST_STEPS = 10  # with no wall near, after which the Bug rule gives up


@dataclass
class Option:
    """Follows a skill's table for some steps."""

    name: str
    table: Table
    usable: Flags  # the actions that it keeps to, unless the mask bars them all
    timeout: float

    def can_start(self, observation: Floats) -> bool:
        return True

    def stops(self, observation: Floats, closest: float) -> bool:
        """`closest` is the nearest that the goal had been when the option began."""
        return False

    def __call__(self, observation: Floats, allowed: Flags, best: Callable) -> int:
        own = allowed & self.usable
        return self.table(observation, own if own.any() else allowed, best)


@dataclass
class WallOption(Option):
    """The table follows a wall on the left. For one on the right, it sees and acts in a mirror."""

    fields: Fields
    reach: float  # it starts only this near to a wall
    mirror: Ints | None = None  # each action's image

    def can_start(self, observation: Floats) -> bool:
        return clearance(observation, self.fields)[0] < self.reach

    def __call__(self, observation: Floats, allowed: Flags, best: Callable) -> int:
        if self.mirror is None:
            return super().__call__(observation, allowed, best)
        image = self.fields.mirrored(observation)
        return int(self.mirror[super().__call__(image, allowed[self.mirror], best)])


@dataclass
class BugOption(WallOption):
    """Leaves its wall once the goal is nearer than ever or in plain view, or the wall is lost."""

    gain: float = 0.0
    margin: float = 0.0
    lost: int = 0  # steps

    def stops(self, observation: Floats, closest: float) -> bool:
        distance = self.fields.read(observation, "goal_distance")[0]
        self.lost = (self.lost + 1) * (clearance(observation, self.fields)[0] > 2 * self.reach)
        clear_run = travel_to_goal(observation, self.fields, self.margin)[0] >= distance
        return distance < closest - self.gain or clear_run or self.lost > LOST_STEPS


@dataclass
class DoorwayOption(Option):
    """Heads for a grid's doorway, from the rooms beside it."""

    starts: Flags  # for each cell
    inside: Flags

    def can_start(self, observation: Floats) -> bool:
        return self.starts[self.table.states(observation)[0]]

    def stops(self, observation: Floats, closest: float) -> bool:
        return not self.inside[self.table.states(observation)[0]]


@dataclass
class PolicyOverOptions:
    """Starts the best option whenever the last has stopped."""

    fields: Fields
    table: Table  # a column for each option, and with `primitives` then one for each action
    options: list[Option]
    primitives: bool
    interruption: bool  # an option also stops when another looks better

    def __post_init__(self) -> None:
        self.running: Any = None
        self.closest = self.closest_then = np.inf  # to the goal: ever, and as the option began
        self.number = self.age = self.stalled = 0

    def __call__(self, observation: Floats, allowed: Flags, best: Callable) -> int:
        values = self.table.values[self.table.states(self.with_memory(observation))[0]]
        available = [option.can_start(observation) for option in self.options]
        offered = np.append(available, allowed if self.primitives else []).astype(bool)
        offered[0] |= not offered.any()
        self.age += 1
        if (
            self.running is None
            or self.running.stops(observation, self.closest_then)
            or self.age >= self.running.timeout
            or (self.interruption and values[self.number] < values[offered].max())
        ):
            self.number, self.age, self.closest_then = best(values, offered), 0, self.closest
            if self.number >= len(self.options):
                self.running = None
                return self.number - len(self.options)
            self.running = copy.copy(self.options[self.number])
        return self.running(observation, allowed, best)

    def with_memory(self, observation: Floats) -> Floats:
        """Fill in the last three columns: steps with no progress, the option, and the setback."""
        has_goal = "goal_distance" in self.fields
        distance = self.fields.read(observation, "goal_distance")[0] if has_goal else 0.0
        self.stalled = (self.stalled + 1) * (self.closest - distance < NOTICEABLE)
        self.closest = min(self.closest, distance)
        observation[0, -3:] = self.stalled, self.number, distance - self.closest
        return observation

"""What a world does for its controller, and an exported policy must then do for itself.

A mask is given one observation, the latest actions (the latest first, and −1 for none) and the
steps so far, and returns which actions to choose from. Its source is copied into the exported file.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robosim.arrays import Flags, Floats

Mask = Callable[[Floats, list[int], int], Flags]


@dataclass(frozen=True)
class Deployment:
    """What an exported policy must know of its world."""

    commands: Floats | None = None  # a row for each numbered action
    mask: Mask | None = None  # without one, a world's `allowed` must come from the caller
    mount: tuple[float, float, float] | None = None  # of the lidar that it can drive by: x, y, yaw
    goal_radius: float = 0.0
    parts: tuple[tuple, ...] = ()  # where an observation is nested, the keys that lead to each part
    upside_down: bool = False  # whether the lidar hangs so
    mount_from_file: bool = False  # whether its place is the real robot's, and not a scene's guess


@dataclass
class NoUndoing:
    """A mask that bars what would undo a recent turn, or a table would dither for ever."""

    allowed_after: Flags  # a row for each action
    steps: int = 1  # for which an action counts, unless a later one bars something

    def __call__(self, observation: Floats, taken: list[int], step: int) -> Flags:
        for action in taken[: self.steps]:
            if action >= 0 and not self.allowed_after[action].all():
                return self.allowed_after[action]
        return np.ones(len(self.allowed_after), bool)


@dataclass
class Holding:
    """A mask that holds an action for some steps, while a column of the observation is large."""

    actions: int
    steps: int
    column: int
    beyond: float

    def __call__(self, observation: Floats, taken: list[int], step: int) -> Flags:
        if step % self.steps and abs(observation[self.column]) > self.beyond:
            return np.arange(self.actions) == taken[0]
        return np.ones(self.actions, bool)


@dataclass
class Vacancies:
    """A mask for a board, where each action fills one square that must be empty."""

    def __call__(self, observation: Floats, taken: list[int], step: int) -> Flags:
        return observation == 0

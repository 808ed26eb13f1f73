"""What a rover is paid for, and when its episode ends. The world measures; a task judges."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.checking import Record
from robosim.world.world import COLLISION, GOAL

if TYPE_CHECKING:
    from robosim.kinds.rover.scene import RoverScene


class Measurements(NamedTuple):
    """What each copy truly did in one step. Lengths are in metres."""

    motion: Floats  # x, y, heading, speed, turn rate and pitch, at its end
    progress: Floats  # towards the goal
    travel: Floats  # forwards
    gap: Floats  # between the circle around the body and the nearest lidar hit
    touched: Flags  # at any moment
    arrived: Flags  # likewise
    stopped: Flags  # under a tenth of top speed, at its end
    swerve: Floats  # the size of the change in turn rate


class Task(ABC):
    """Rewards and endings. Name a subclass under `robosim.tasks`, and `task = NAME` chooses it."""

    Keys: ClassVar[type[Record]] = Record  # those of `[task]`, beside its `name`
    successes: tuple[str, ...] = ("goal",)  # the outcomes that count

    def __init__(self, keys: Any, scene: "RoverScene", copies: int) -> None:
        self.keys, self.scene = keys, scene

    def reset(self, copies: Ints) -> None:  # noqa: B027
        """Begin an episode in some copies."""

    @abstractmethod
    def judge(self, step: Measurements) -> tuple[Floats, Ints]:
        """Return each copy's reward and outcome: `RUNNING`, `GOAL`, `COLLISION` or `FALL`."""


class Navigate(Task):
    """Reach the goal, or with none last until time is up. Without a bumper, a touch is the end."""

    def __init__(self, keys: Any, scene: "RoverScene", copies: int) -> None:
        super().__init__(keys, scene, copies)
        self._deceleration = scene.braking
        if scene.goal == "none":
            self.successes = () if scene.solid else ("time-out",)

    def judge(self, step: Measurements) -> tuple[Floats, Ints]:
        pay = self.scene.reward
        outcome = np.where(step.touched & (not self.scene.solid), COLLISION, GOAL * step.arrived)
        braking = step.motion[:, 3] ** 2 / (2 * self._deceleration)
        within = np.maximum(pay.near_gap - (step.gap - pay.near_braking * braking), 0)
        reward = (
            pay.step
            + pay.progress * step.progress
            + pay.travel * step.travel
            + pay.backing * np.maximum(-step.travel, 0)
            + pay.stopped * step.stopped
            + pay.swerve * step.swerve
            + pay.near * (within > 0)
            + pay.nearer * within
            + pay.collision * step.touched
            + pay.goal * (outcome == GOAL)
        )
        return reward, outcome


def judged_alike(one: "RoverScene", other: "RoverScene") -> bool:
    """Tell whether one verdict serves two scenes. A plug-in's task might read any key."""
    if one.task == other.task == "navigate":
        ours, theirs = ((scene.reward, scene.solid, scene.braking) for scene in (one, other))
        return ours == theirs
    return one == other

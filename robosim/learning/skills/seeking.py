"""A rover's skill of driving to a point without touching anything."""

from abc import abstractmethod
from typing import Any

import numpy as np

from robosim.abstraction.lidar import goal_of, retargeted
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import NonNegative, Real
from robosim.learning.controller import Step, View
from robosim.learning.skills.skill import Settings, Skill
from robosim.learning.waypoints import COLLISION, PER_METRE, waypoint_reward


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
        return self.settings.collision * self.collided(step)


class Pursuing(Driving):
    """The table sees a sub-goal where it would see the goal, and is paid for nearing it."""

    baselines = ("random", "straight")

    @abstractmethod
    def subgoal(self, view: View, option: Ints) -> Floats: ...

    def states(self, view: View, option: Ints) -> Ints:
        point = self.subgoal(view, option)
        return self.abstraction(retargeted(view.observation, self.fields, point))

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

    def stops(self, step: Step, option: Ints) -> Flags:
        return np.zeros(len(option), bool)

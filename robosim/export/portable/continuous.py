"""Rules that give a command of real numbers, and not an action's number."""

from dataclasses import dataclass

import numpy as np

from robosim.abstraction.fuzzy import memberships
from robosim.arrays import Floats
from robosim.export.portable.tables import States


@dataclass
class FuzzyRules:
    """A rule for each combination of fuzzy sets. Their strengths blend their conclusions."""

    inputs: States  # whose edges are the peaks of the sets
    conclusions: list[int]  # each rule's candidate; the last input counts fastest
    candidates: Floats

    def __call__(self, observation: Floats) -> Floats:
        strengths = np.ones(1)
        for cut, measure in zip(self.inputs.cuts, self.inputs.measures, strict=True):
            strengths = np.outer(strengths, memberships(measure(observation), cut.edges)).ravel()
        return strengths @ self.candidates[self.conclusions]


@dataclass
class Feedback:
    """Each number of the command is a weighted sum of the observation, within a limit."""

    gains: Floats
    limits: Floats
    bang_bang: bool = False  # it always goes to the limit

    def __call__(self, observation: Floats) -> Floats:
        command = -self.gains @ observation[0]
        if self.bang_bang:
            return np.copysign(self.limits, command)
        return command.clip(-self.limits, self.limits)

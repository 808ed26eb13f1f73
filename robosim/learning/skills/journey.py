"""What a chooser remembers of an episode, as extra fields for its abstraction."""

import numpy as np

from robosim.abstraction import Field, Fields
from robosim.arrays import Array, Flags, Floats
from robosim.learning.controller import View
from robosim.spec import Spec

NOTICEABLE = 0.01  # metres


class Journey:
    """In a world with no distance to a goal, only the last option changes."""

    def __init__(self, spec: Spec, options: int) -> None:
        self._observed = Fields(spec.observation)
        self.fields = [
            Field("stalled", "steps", 0, spec.step_limit),  # since the closest approach
            Field("last_option", "", 0, options - 1, discrete=True),
        ]
        self.closest = np.full(spec.copies, np.inf)
        self.stalled, self.last_option = np.zeros((2, spec.copies), np.int64)

    def columns(self) -> list[Array]:
        return [self.stalled, self.last_option]

    def restart(self, view: View, copies: Flags) -> None:
        self.closest[copies] = self._distance(view)[copies]
        self.stalled[copies] = self.last_option[copies] = 0

    def advance(self, view: View) -> Floats:
        """Return how much nearer the goal each copy is than it has ever been."""
        gain = np.maximum(self.closest - self._distance(view), 0)
        self.closest -= gain
        self.stalled = (self.stalled + 1) * (gain < NOTICEABLE)
        return gain

    def _distance(self, view: View) -> Floats:
        if "goal_distance" in self._observed:
            return self._observed.read(view.observation, "goal_distance")
        return np.zeros(len(view.state))

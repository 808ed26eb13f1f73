"""A balancer's episode, with its torques and the pushes on it."""

import numpy as np

from robosim.arrays import Floats
from robosim.world.episode import Episode, Signal


class BalancerEpisode(Episode):
    def commands(self) -> Floats | None:
        if self.actions.ndim == 2:
            return super().commands()
        return np.array(self.spec.details["torques"])[self.actions]

    def hidden(self) -> list[Signal]:
        return [Signal("push", "N", np.array([look["push"] for look in self.looks[1:]]))]

    def plotted(self) -> list[Signal]:
        """What never changes, such as the distance where there is no goal, is left out too."""
        left_out = {"x", "y", "heading", "speed_error", "turn_error", "action", "reward"}
        signals = (it for it in (*super().plotted(), *self.hidden()) if it.name not in left_out)
        return [it for it in signals if np.ptp(it.values) or it.name == "pitch"]

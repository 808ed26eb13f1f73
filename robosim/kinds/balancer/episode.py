"""A balancer's episode as a control engineer reads it: its lean, its motion and its torques."""

import numpy as np

from robosim.arrays import Floats
from robosim.world.episode import Episode, Measure, Signal


class BalancerEpisode(Episode):
    def commands(self) -> Floats | None:
        return np.array([look["torques"] for look in self.looks[1:]])

    def hidden(self) -> list[Signal]:
        return [Signal("push", "N", np.array([look["push"] for look in self.looks[1:]]))]

    def plotted(self) -> list[Signal]:
        seen = {it.name: it for it in self.observed()}
        torques = [it for it in self.chosen() if not it.levels]
        return [self._pitch(), seen["speed"], seen["turn_rate"], *torques, *self.hidden()]

    def measures(self, band: float | None) -> list[Measure]:
        effort = np.square([look["torques"] for look in self.looks[1:]]).sum() * self.spec.dt
        return [
            Measure("control_effort", "N²·m²·s", float(effort)),
            Measure("largest_pitch", "°", float(np.abs(self._pitch().values).max())),
        ]

    def _pitch(self) -> Signal:
        return Signal("pitch", "°", np.degrees([look["pitch"] for look in self.looks]))

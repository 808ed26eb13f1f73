"""A cart-pole's episode as a control engineer reads it: true state, force, settling and effort."""

from itertools import pairwise

import numpy as np

from robosim.arrays import Floats
from robosim.world.episode import Episode, Measure, Signal
from robosim.world.timing import steps_in

STAY = 0.5  # seconds within the band, without which a pole is only passing through it


class CartPoleEpisode(Episode):
    band = 1.0  # degrees from upright

    def commands(self) -> Floats | None:
        if self.actions.ndim == 2:
            return super().commands()
        return self.spec.command[0].high * np.array([[-1.0], [1.0]])[self.actions]

    def hidden(self) -> list[Signal]:
        state = [Signal(f"true_{it.name}", it.unit, self._true(it.name)) for it in self._state]
        return [*state, *self._forces()]

    def plotted(self) -> list[Signal]:
        force, push = self._forces()
        return [
            Signal("pole angle", "°", np.degrees(self._true("angle")), settles=True),
            Signal("angular velocity", "°/s", np.degrees(self._true("angular_velocity"))),
            Signal("cart position", "m", self._true("position")),
            Signal("cart velocity", "m/s", self._true("velocity")),
            force,
            *([push] if push.values.any() else []),
        ]

    def measures(self, band: float | None) -> list[Measure]:
        """Settling is timed from the start, and recovery from each push, each up to the next."""
        assert band
        dt, angles = self.spec.dt, np.degrees(self._true("angle"))
        force, push = (it.values for it in self._forces())
        pushes = np.flatnonzero((push != 0) & (np.diff(np.sign(push), prepend=0) != 0)).tolist()
        spans = list(pairwise([0, *pushes, len(force)]))
        times = [settling_time(angles[first : last + 1], dt, band) for first, last in spans]
        if self.outcome == "fall":
            times[-1] = None
        elif pushes and len(force) - pushes[-1] < pushes[0]:
            times.pop()  # the episode ended before the last push had had its full time
        settling, *recoveries = times
        known = [it for it in recoveries if it is not None]
        slowest = max(known) if known and known == recoveries else None
        return [
            Measure("settling_time", "s", settling),
            *([Measure("recovery_time", "s", slowest)] if recoveries else []),
            Measure("control_effort", "N²·s", float(force @ force * dt)),
            Measure("largest_angle", "°", float(np.abs(angles).max())),
        ]

    @property
    def _state(self) -> tuple:
        return self.spec.observation[:4]

    def _true(self, name: str) -> Floats:
        return np.array([look[name] for look in self.looks])

    def _forces(self) -> list[Signal]:
        """Return the motor's force, after any delay and limit, and the push from outside."""
        return [Signal(name, "N", self._true(name)[1:]) for name in ("force", "push")]


def settling_time(values: Floats, dt: float, band: float) -> float | None:
    """Return the time of the first sample from which all are within `band` of 0, if they stay."""
    outside = np.flatnonzero(np.abs(values) > band)
    first = int(outside[-1]) + 1 if len(outside) else 0
    return round(first * dt, 9) if first + steps_in(STAY, dt) < len(values) else None

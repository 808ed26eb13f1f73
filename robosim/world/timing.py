"""Time in worlds that have a clock."""

import math

import numpy as np

from robosim.arrays import Floats, Ints


def steps_in(seconds: float, dt: float) -> int:
    """Return how many steps it takes for this much time to pass."""
    return math.ceil(seconds / dt - 1e-9)


class Delay:
    """Holds commands back for some steps. Until an episode's first arrives, the motors get 0."""

    def __init__(self, steps: int, copies: int, width: int) -> None:
        self._waiting = np.zeros((steps, copies, width))

    def __call__(self, command: Floats) -> Floats:
        if not len(self._waiting):
            return command
        due, self._waiting = self._waiting[0], np.concatenate([self._waiting[1:], [command]])
        return due

    def clear(self, copies: Ints) -> None:
        self._waiting[:, copies] = 0

"""Time in worlds that have a clock."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.arrays import Floats, Ints
from robosim.world.randomisation import Randomised, Uniform
from robosim.world.streams import Streams

Steps = Annotated[int, Meta(ge=0, le=100)]


def steps_in(seconds: float, dt: float) -> int:
    """Return how many steps it takes for this much time to pass."""
    return math.ceil(seconds / dt - 1e-9)


class Delay:
    """Holds commands back for some steps. Until an episode's first arrives, the motors get 0."""

    def __init__(self, steps: int | Uniform[int], copies: int, width: int) -> None:
        self._steps = Randomised(steps, copies)
        self._sent = np.zeros((self._steps.highest + 1, copies, width))  # the latest first

    def __call__(self, command: Floats) -> Floats:
        if not self._steps.highest:
            return command
        self._sent = np.concatenate([[command], self._sent[:-1]])
        return self._sent[self._steps.values, np.arange(len(command))]

    def reset(self, streams: Streams, copies: Ints) -> None:
        self._steps.draw(streams, copies)
        self._sent[:, copies] = 0

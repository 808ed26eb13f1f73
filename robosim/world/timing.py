"""Time in worlds that have a clock: seconds as steps, and commands that arrive late."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from robosim.abstraction import Field
from robosim.arrays import Floats, Ints
from robosim.world.randomisation import Randomised, Uniform, highest
from robosim.world.streams import Streams

Steps = Annotated[int, Meta(ge=0, le=100)]


def steps_in(seconds: float, dt: float) -> int:
    """Return how many steps it takes for this much time to pass."""
    return math.ceil(seconds / dt - 1e-9)


def pending_fields(command: tuple[Field, ...], delay: int | Uniform[int]) -> tuple[Field, ...]:
    """Return the fields of the commands that are still on their way, the latest first."""
    if not (steps := highest(delay)):
        return ()
    return tuple(replace(field, name=f"pending_{field.name}", size=steps) for field in command)


class Delay:
    """Holds commands back for some steps. Until an episode's first arrives, the motors get 0."""

    def __init__(self, steps: int | Uniform[int], copies: int, width: int) -> None:
        self._steps = Randomised(steps, copies)
        self._sent = np.zeros((self._steps.highest + 1, copies, width))  # the latest first

    def __call__(self, command: Floats) -> Floats:
        if not self._steps.highest:
            self._sent[0] = command
            return command
        self._sent = np.concatenate([[command], self._sent[:-1]])
        return self._sent[self._steps.values, np.arange(len(command))]

    @property
    def latest(self) -> Floats:
        """The last command that was sent, and those before it that may still be on their way."""
        return self._sent[: max(1, self._steps.highest)]

    def appended_to(self, observation: Floats, copies: Ints | slice = slice(None)) -> Floats:
        """Return some copies' observations with the columns of `pending_fields` after them.

        Where the delay is drawn, they reach back to its longest, and so do not give it away.
        """
        if not self._steps.highest:
            return observation
        pending = self._sent[:-1, copies].transpose(1, 2, 0)
        return np.concatenate([observation, pending.reshape(len(observation), -1)], axis=1)

    def reset(self, streams: Streams, copies: Ints) -> None:
        self._steps.draw(streams, copies)
        self._sent[:, copies] = 0

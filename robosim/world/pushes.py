"""Pushes from outside, which test how well a robot keeps its balance."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.arrays import Floats, Ints
from robosim.checking import Record
from robosim.errors import BadInput
from robosim.world.randomisation import Randomised, Uniform, highest
from robosim.world.scene import Seconds
from robosim.world.streams import Streams
from robosim.world.timing import steps_in

Newtons = Annotated[float, Meta(ge=0, le=1000)]


class Push(Record, frozen=True):
    """A push of random sign begins `every` seconds after the last, or after the episode's start."""

    force: Newtons | Uniform[Newtons] = 0.0  # newtons; each push has a random sign
    # Seconds from the start to the first push, and from each push to the next; rounded up to whole
    # steps.
    every: Seconds = 2.0
    duration: Seconds = 0.1  # seconds that each push lasts

    def __post_init__(self) -> None:
        if self.duration > self.every:
            raise ValueError("push.duration cannot be longer than push.every")


class Pushes:
    """The force from outside on each copy. With no force, it draws no random numbers."""

    def __init__(self, push: Push, dt: float, copies: int) -> None:
        self.strongest = highest(push.force)
        if self.strongest and push.every < dt:
            raise BadInput(f"push.every: expected at least one step, which is {dt:g} s")
        self._period = max(1, steps_in(push.every, dt))
        self._duration = round(push.duration / dt, 9)  # in steps
        self._force, self._signs = Randomised(push.force, copies), np.zeros(copies)
        self.forces = np.zeros(copies)  # newtons, in the latest step

    def reset(self, streams: Streams, copies: Ints) -> None:
        if self.strongest:
            self._force.draw(streams, copies)
            self.forces = self.forces.copy()  # the old one may be in use
            self.forces[copies] = self._signs[copies] = 0

    def step(self, streams: Streams, lengths: Ints) -> Floats:
        """Return the forces for the step that follows so many of each copy's episode.

        A push that ends within a step is spread over that step, so its impulse is exact.
        """
        if self.strongest:
            since = lengths % self._period
            if len(due := ((since == 0) & (lengths > 0)).nonzero()[0]):
                self._signs[due] = np.where(streams.uniform(1, due)[:, 0] < 0.5, -1, 1)
            share = np.clip(self._duration - since, 0, 1)
            self.forces = np.where(share > 0, share * self._signs * self._force.values, 0.0)
        return self.forces

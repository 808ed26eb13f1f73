"""Numbers that are drawn anew for each episode: `mass = { uniform = [1.0, 3.0] }`."""

from typing import Any, Generic, TypeVar

import numpy as np

from robosim.arrays import Ints
from robosim.checking import Record
from robosim.world.streams import Streams

T = TypeVar("T")


class Uniform(Record, Generic[T], frozen=True):
    """A range from which a number is drawn for each episode."""

    uniform: tuple[T, T]

    def __post_init__(self) -> None:
        if self.uniform[0] > self.uniform[1]:  # type: ignore[operator]
            raise ValueError("uniform is [lowest, highest]")


def highest(setting: T | Uniform[T]) -> T:
    """Return a number, or the top of its range."""
    return setting.uniform[1] if isinstance(setting, Uniform) else setting


class Randomised:
    """Each copy's value of a number. A whole number stays whole, and may be either limit."""

    def __init__(self, setting: Any, copies: int) -> None:
        self._range = setting.uniform if isinstance(setting, Uniform) else None
        self.highest = highest(setting)
        self.values = np.full(copies, self.highest)
        self.varies = self._range is not None

    def draw(self, streams: Streams, copies: Ints) -> None:
        if self._range:
            low, high = self._range
            span = high - low + 1 if isinstance(high, int) else high - low
            self.values[copies] = low + span * streams.uniform(1, copies)[:, 0]

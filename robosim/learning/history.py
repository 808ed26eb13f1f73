"""The episodes that a run has finished, and the scores of its tests."""

import numpy as np

from robosim.arrays import Array
from robosim.checking import Count, PositiveCount, Record, Share

EPISODE = np.dtype(
    [
        ("step", np.int64),  # of the whole run, when the episode ended
        ("seconds", np.float64),
        ("phase", np.int64),
        ("learner", np.int64),
        ("length", np.int64),
        ("return", np.float64),  # by the test's reward
        ("outcome", np.int64),  # a number that the spec names
        ("success", np.float64),  # 1 or 0; NaN for practice
    ]
)


class Score(Record, frozen=True):
    """How the greedy policy did in a test, after so many steps of training."""

    step: Count
    episodes: PositiveCount
    success_rate: Share | None  # None where the scene has no such thing
    mean_return: float
    mean_steps: float


class History:
    """A table that grows by doubling."""

    def __init__(self, episodes: Array | None = None) -> None:
        self._room = np.zeros(0, EPISODE) if episodes is None else episodes
        self._count = len(self._room)

    def __len__(self) -> int:
        return self._count

    @property
    def episodes(self) -> Array:
        return self._room[: self._count]

    def extend(self, count: int) -> Array:
        """Add rows, and return them to be filled in."""
        if self._count + count > len(self._room):
            self._room = np.concatenate([self._room, np.zeros(self._count + count, EPISODE)])
        self._count += count
        return self._room[self._count - count : self._count]

    def recent_success(self, count: int = 100) -> float | None:
        """Return the share of successes among the latest episodes that were not practice."""
        latest = self.episodes["success"][-count:]
        judged = latest[~np.isnan(latest)]
        return float(judged.mean()) if len(judged) else None

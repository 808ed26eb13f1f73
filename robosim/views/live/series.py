"""Learning curves that take the same room however long the run."""

from dataclasses import dataclass, field

import numpy as np

from robosim.arrays import Floats

BLOCKS = 256
SMOOTHING = 20  # a curve is a running mean over one part in this many of its length
MEASURES = ("return", "steps", "success", "error")


class Series:
    """Values by episode, summed in blocks. When the blocks run out, neighbours merge."""

    def __init__(self) -> None:
        self.width = 1
        self._totals = np.zeros((3, BLOCKS))  # of ones, episode numbers and values

    def add(self, episodes: Floats, values: Floats) -> None:
        while episodes.max(initial=0) >= BLOCKS * self.width:
            merged = self._totals.reshape(3, -1, 2).sum(axis=2)
            self._totals, self.width = np.hstack([merged, np.zeros_like(merged)]), 2 * self.width
        blocks = (episodes // self.width).astype(int)
        for totals, weights in zip(self._totals, (None, episodes, values), strict=True):
            totals += np.bincount(blocks, weights, BLOCKS)

    def curve(self) -> Floats:
        """Return rows of episode and running mean."""
        counts, numbers, values = self._totals[:, self._totals[0] > 0]
        if not len(counts):
            return np.empty((0, 2))
        window = np.ones(max(len(counts) // SMOOTHING, min(len(counts) // 4, 10), 1))
        means = (np.convolve(values, window) / np.convolve(counts, window))[: len(counts)]
        return np.column_stack([numbers / counts, means])


@dataclass
class Try:
    """One run, as far as it has come."""

    name: str
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    share: float = 0.0  # of its budget
    curves: dict[str, Series] = field(default_factory=lambda: {it: Series() for it in MEASURES})
    recent: Floats = field(default_factory=lambda: np.empty((0, 3)))
    error: float | None = None
    scored: bool = True  # False where no ending counts as success

    def add(self, rows: Floats) -> None:
        """Take a row of return, steps and success for each new episode."""
        numbers = np.arange(1, len(rows) + 1, dtype=np.float64) + self.episodes
        for name, values in zip(MEASURES, rows.T, strict=False):
            self.curves[name].add(numbers, values)
        self.episodes += len(rows)
        self.recent = np.concatenate([self.recent, rows[-100:]])[-100:]

    def add_error(self, error: float) -> None:
        if np.isfinite(error):
            self.error = error
            self.curves["error"].add(np.array([float(self.episodes)]), np.array([error]))

    def latest(self, measure: str) -> float | None:
        """Return a measure's mean over the last 100 episodes."""
        if measure == "error":
            return self.error
        if measure == "success" and not self.scored:
            return None
        return float(self.recent[:, MEASURES.index(measure)].mean()) if self.episodes else None

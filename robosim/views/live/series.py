"""Learning curves that take the same room however long the run."""

import math
from dataclasses import dataclass, field
from string import ascii_lowercase

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.views.live.differences import Settings, in_words, label_of

BLOCKS = 256
SMOOTHING = 20  # a curve is a running mean over one part in this many of its length
NEAR = 0.04  # the share of a try's episodes within which changes have one mark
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


@dataclass(eq=False)
class Try:
    """One run, as far as it has come."""

    name: str
    number: int = 1
    episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    share: float = 0.0  # of its budget
    curves: dict[str, Series] = field(default_factory=lambda: {it: Series() for it in MEASURES})
    recent: Floats = field(default_factory=lambda: np.empty((0, 3)))
    error: float | None = None
    scored: bool = True  # False where no ending counts as success
    scene: str = ""  # its name; curves are compared only within one
    settings: Settings = field(default_factory=dict)  # that it started from
    marks: list[tuple[int, Data]] = field(default_factory=list)  # changes and phases, by episode
    folder: str = ""
    test: str = ""  # its result in words
    path: tuple[str, str] | None = None  # a picture of a test episode as an address, and words

    @property
    def colour(self) -> palette.Colour:
        return palette.of_try(self.number)

    def state(self) -> tuple:
        """Return what differs whenever it is to be drawn again."""
        progress = self.episodes, self.error, int(self.seconds), len(self.marks)
        return self.name, self.number, *progress, self.scored, self.test, bool(self.path)

    def marked(self) -> list[tuple[str, int, str]]:
        """Return a letter, an episode and words for each group of marks that are close together."""
        groups: list[tuple[int, dict[str, list]]] = []
        for episode, change in self.marks:
            if not groups or episode > groups[-1][0] + NEAR * self.episodes:
                groups.append((episode, {}))
            groups[-1][1].setdefault(str(change.get("key")), []).append(change.get("value"))
        return [
            (letter, episode, "; ".join(_change(*it) for it in changes.items()))
            for letter, (episode, changes) in zip(ascii_lowercase, groups, strict=False)
        ]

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

    @property
    def later(self) -> Floats:
        """The later half of the episodes, or at most the last 100."""
        return self.recent[-math.ceil(self.episodes / 2) :]

    def latest(self, measure: str) -> float | None:
        """Return a measure's mean over the later episodes, or where the TD error's curve ends."""
        if measure == "error":
            return None if self.error is None else float(self.curves[measure].curve()[-1, 1])
        if measure == "success" and not self.scored:
            return None
        return float(self.later[:, MEASURES.index(measure)].mean()) if self.episodes else None


def _change(key: str, values: list) -> str:
    words = [*map(in_words, values)]
    if key == "phase":
        return f"phase: {', then '.join(words)}"
    if key == "world":
        return f"you {', '.join(dict.fromkeys(words))}"
    return " → ".join([label_of(key), *(words if len(words) <= 3 else ["…", words[-1]])])

"""A try: one run as the live view knows it."""

import math
from dataclasses import dataclass, field
from string import ascii_lowercase

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.views.curves import Series
from robosim.views.live.differences import Settings, in_words, label_of

NEAR = 0.04  # the share of a try's episodes within which changes have one mark
MEASURES = ("return", "steps", "success", "error")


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
    practice: bool = False  # all its episodes are, so only its tests tell of the task
    # For each test: the episodes before it, and its return, steps and success, where known.
    tests: list[tuple[float | None, ...]] = field(default_factory=list)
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
        progress = self.episodes, self.error, int(self.seconds), len(self.marks), len(self.tests)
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
        """Take a row of return, steps and success (NaN for practice) for each new episode."""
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
        values = self.later[:, MEASURES.index(measure)]
        values = values[~np.isnan(values)]
        return float(values.mean()) if len(values) else None

    def tested(self, measure: str) -> Floats:
        """Return rows of episode and value, for the tests that have a measure."""
        if measure == "error":
            return np.empty((0, 2))
        rows = np.array(self.tests, float).reshape(-1, 4)[:, [0, 1 + MEASURES.index(measure)]]
        return rows[~np.isnan(rows[:, 1])]

    def success(self) -> tuple[float | None, str]:
        """Return the best news of how it does at its task, and a name that says where from."""
        tests = self.tested("success")
        if len(tests) and (self.practice or tests[-1, 0] >= self.episodes):
            return float(tests[-1, 1]), "test success"
        rate = self.latest("success")
        return rate, "success" if rate is None else "success, exploring"


def _change(key: str, values: list) -> str:
    words = [*map(in_words, values)]
    if key == "phase":
        return f"phase: {', then '.join(words)}"
    if key == "world":
        return f"you {', '.join(dict.fromkeys(words))}"
    return " → ".join([label_of(key), *(words if len(words) <= 3 else ["…", words[-1]])])

"""Learning curves. The report, the film, the comparison and the live view all draw these."""

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import EngFormatter, PercentFormatter

from robosim.arrays import Array, Floats
from robosim.errors import unknown
from robosim.runs.folder import StoredRun
from robosim.training.evaluation import phase_names, practice_phases
from robosim.training.progress import Score
from robosim.views.style import StyledFigure, add_legend, legend_label, styled

TITLES = {"return": "Return", "success": "Success", "length": "Episode steps"}
SCORES = {"return": "mean_return", "success": "success_rate", "length": "mean_steps"}
RESOLUTION = 100  # a block holds one episode, or about one part in this many of those before it
FEWEST, MOST = 20, 200  # episodes in a mean, which takes in a fifth of those so far


class Series:
    """A running mean of values, one for each episode. It takes little room however long the run.

    Episodes are summed in blocks, which widen as the run goes on.
    """

    def __init__(self) -> None:
        self._count = 0
        self._totals = np.zeros((3, 0))  # of ones, places and values, in each block

    def add(self, places: Floats, values: Floats) -> None:
        """Take some more episodes, with their places along the axis. Leave out any NaN."""
        known = ~np.isnan(values)
        numbers = self._count + np.arange(known.sum())
        blocks = (RESOLUTION * np.log1p(numbers / RESOLUTION)).round().astype(int)
        size = max(self._totals.shape[1], blocks.max(initial=-1) + 1)
        self._totals = np.pad(self._totals, [(0, 0), (0, size - self._totals.shape[1])])
        for totals, weights in zip(self._totals, (None, places[known], values[known]), strict=True):
            totals += np.bincount(blocks, weights, size)
        self._count += len(numbers)

    def curve(self, skipped: int = 0) -> Floats:
        """Return rows of place and running mean, from after the first `skipped` episodes."""
        counts, places, values = self._totals[:, self._totals[0] > 0]
        ends, sums = np.r_[0, counts.cumsum()], np.r_[0, values.cumsum()]
        window = (ends[1:] // 5).clip(min(self._count // 4 + 1, FEWEST), MOST)
        first = (ends.searchsorted(ends[1:] - window, "right") - 1).clip(0)
        means = (sums[1:] - sums[first]) / (ends[1:] - ends[first])
        places = places / counts
        last_there = np.diff(places, append=np.inf) != 0  # many copies may end on one step
        return np.column_stack([places, means])[last_there & (ends[1:] > skipped)]


@dataclass(frozen=True)
class Curves:
    """How a run went. Each curve has rows of step and value."""

    episodes: Array  # of training
    scores: list[Score]
    practice: bool  # all of training was practice, so only the tests are of the task
    phases: list[tuple[str, int]]  # if it had several: the name of each, and its first step
    copies: int

    @classmethod
    def of(cls, run: StoredRun, scores: list[Score]) -> "Curves":
        episodes, names, phases = run.episodes, phase_names(run.plan), []
        numbers, firsts = np.unique(episodes["phase"], return_index=True)
        if len(names) > 1:
            starts = np.r_[0, episodes["step"]][firsts].tolist()
            phases = [(names[number], step) for number, step in zip(numbers, starts, strict=True)]
        return cls(episodes, scores, practice_phases(run.plan)[-1], phases, run.plan.budget.copies)

    def training(self, column: str) -> list[Floats]:
        """Return a running mean for each phase that has the column. No mean mixes two tasks."""
        curves = []
        for phase in np.unique(self.episodes["phase"]):
            episodes, series = self.episodes[self.episodes["phase"] == phase], Series()
            series.add(episodes["step"], episodes[column])
            # Of many copies' episodes, the shortest end first, so the curve waits for a few more.
            curves.append(series.curve(min(len(episodes) // 10, self.copies - 1)))
        return [curve for curve in curves if len(curve)]

    def tests(self, column: str) -> Floats:
        rows = [(score.step, getattr(score, SCORES[column])) for score in self.scores]
        return np.array([row for row in rows if row[1] is not None], float).reshape(-1, 2)

    def of_task(self, column: str) -> Floats:
        """Return the one curve that shows how well it does the task, and not its practice."""
        if self.practice:
            return self.tests(column)
        on_task = self.episodes["phase"][-1:][~np.isnan(self.episodes["success"][-1:])]
        return self.training(column)[-1] if len(on_task) else np.empty((0, 2))

    def title(self, column: str) -> str:
        return f"{TITLES[column]} {'in tests' if self.practice else 'in training'}"

    def best_columns(self, judged: bool) -> list[str]:
        """Return the two columns to plot: those that vary, if there are such."""
        if not judged:  # the scene has no such thing as success
            return ["return", "length"]
        returns, successes = self.of_task("return"), self.of_task("success")
        if not self.varies("return") or np.array_equal(returns, successes):
            return ["length", "success"]
        solved = not self.varies("success") and successes[:, 1].all()
        return ["return", "length" if solved and self.varies("length") else "success"]

    def varies(self, column: str) -> bool:
        values = self.of_task(column)[:, 1]
        return not np.allclose(values, values[:1])


@styled()
def comparison_figure(runs: list[tuple[str, Curves]], column: str) -> StyledFigure:
    """Draw several named runs on one pair of axes. A curve of tests has a dot for each."""
    if column not in TITLES:
        raise unknown("column", column, TITLES)
    figure = StyledFigure(8, 4)
    axes = figure.subplots()
    for name, curves in runs:
        line = "o-" if curves.practice else "-"
        axes.plot(*curves.of_task(column).T, line, markersize=4, label=legend_label(name))
    titles = {curves.title(column) for _, curves in runs}
    mixed = f"{TITLES[column]} in tests (dots), or else in training"
    axes.set(title=titles.pop() if len(titles) == 1 else mixed, xlabel="steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if column == "success":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, [axes], "outside lower center", 3, 30)
    return figure

"""A run's learning curve as its film shows it, and the stages that are spread along it."""

import numpy as np

from robosim.arrays import Floats
from robosim.learning.plan import Plan
from robosim.learning.progress import Progress
from robosim.learning.stages import FIRST_STAGE
from robosim.views.curves import telling_columns

MOST_STAGES = 4  # with the last
POINTS = 120
FEWEST_EPISODES, MOST_EPISODES = 12, 200  # in a mean, which takes in more as the run goes on


class Curve:
    """Each point is `across` and `up`, from 0 to 1. It has none if no episode has ended.

    Most is learned early, so the steps have a log scale, unless that would crowd out later phases.
    """

    def __init__(self, progress: Progress, plan: Plan, judged: bool) -> None:
        phases = [it.name for it in plan.controller.phases(plan.parameters)]
        episodes, self.steps = progress.history.episodes, max(progress.steps, 1)
        numbers, firsts = np.unique(episodes["phase"], return_index=True)
        self.logarithmic = len(numbers) < 2 and self.steps > 10 * FIRST_STAGE
        self.begins = min([FIRST_STAGE, *episodes["step"][:1]]) if self.logarithmic else 0
        starts = self.across_at(episodes["step"][firsts]) * (firsts > 0)
        self.phases = [(phases[n], at) for n, at in zip(numbers, starts, strict=True)]

        columns = telling_columns(episodes, judged)
        successes = episodes["success"].sum() / max(len(episodes), 1)
        varies = "success" in columns and 0.05 < successes < 0.98
        self.column = "success" if varies else columns[0]
        places = self.across_at(episodes["step"])
        ends = np.unique(places.searchsorted(np.linspace(0, 1, POINTS), "right"))
        # Of many copies' episodes, the shortest end first, so the curve waits for a few more.
        ends = ends[ends > min(len(episodes) // 10, plan.budget.copies - 1)]
        of_phase = firsts[firsts.searchsorted(ends) - 1]  # no mean mixes two phases' tasks
        fewest = min(len(episodes) // 10 + 1, FEWEST_EPISODES)
        counts = ((ends - of_phase) // 3).clip(fewest, MOST_EPISODES)
        begins, sums = np.maximum(ends - counts, of_phase), np.r_[0, episodes[self.column].cumsum()]
        means = (sums[ends] - sums[begins]) / (ends - begins)

        self.low, self.high = 0.0, 1.0
        if len(means) and not varies:
            self.low, self.high = float(means.min()), float(means.max())
        self.across: Floats = places[ends - 1]
        self.up: Floats = np.full(len(means), 0.5)
        if not np.isclose(self.low, self.high):
            self.up = (means - self.low) / (self.high - self.low)

    def across_at(self, steps: Floats | int) -> Floats:
        if self.logarithmic:
            return np.log(np.divide(steps, self.begins)) / np.log(self.steps / self.begins)
        return np.divide(steps, self.steps)

    def up_at(self, across: Floats | float) -> Floats:
        """Before the first episodes have ended, this is the level at which the curve begins."""
        if not len(self.up):
            return np.zeros_like(across)
        return np.asarray(np.interp(across, self.across, self.up))


def stages_to_show(progress: Progress, curve: Curve) -> list[int]:
    """Return the first stage, and those a quarter and half of the way along the curve from it.

    A test, which does not explore, is ahead of the curve, so later ones would look like the last.
    A stage whose tables are the final ones is left out, so what learns nothing is shown once.
    """
    policy = progress.policy
    kept = [
        steps
        for steps, tables in progress.stages.items()
        if not all(np.array_equal(it, policy.get(name, ())) for name, it in tables.items())
    ]
    if len(kept) < MOST_STAGES:
        return kept
    across = curve.across_at(np.array([*kept, progress.steps]))
    moves = np.hypot(np.diff(across), np.diff(curve.up_at(across)))
    along, chosen = np.r_[0, moves.cumsum()] / moves.sum(), [0]
    for left in range(MOST_STAGES - 2, 0, -1):
        wanted = along[chosen[-1]] + (1 - along[chosen[-1]]) / (left + 2)
        candidates = np.arange(chosen[-1] + 1, len(kept) - left + 1)
        chosen.append(candidates[np.abs(along[candidates] - wanted).argmin()])
    return [kept[it] for it in chosen]

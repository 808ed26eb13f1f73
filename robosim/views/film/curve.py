"""A run's learning curve as its film shows it, and the stages that are spread along it."""

import numpy as np

from robosim.arrays import Floats
from robosim.learning.progress import Progress
from robosim.learning.stages import FIRST_STAGE
from robosim.views.curves import Curves

MOST_STAGES = 4  # with the last


class Curve:
    """Each point is `across` and `up`, from 0 to 1. It has none if no episode has ended.

    Most is learned early, so the steps have a log scale, unless that would crowd out later phases
    or the tests.
    """

    def __init__(self, curves: Curves, steps: int, judged: bool) -> None:
        self.steps, self.tested = max(steps, 1), curves.practice
        self.logarithmic = not (curves.phases or self.tested) and steps > 10 * FIRST_STAGE
        self.begins = min([FIRST_STAGE, *curves.episodes["step"][:1]]) if self.logarithmic else 0
        self.phases = [(name, float(self.across_at(step))) for name, step in curves.phases]

        columns = curves.telling_columns(judged)
        # A rate that is nearly always 100% shows less than the return, but one of 0% is the news.
        successes = curves.of_task("success")[:, 1]
        is_rate = "success" in columns and len(successes) > 0 and successes.mean() < 0.98
        self.column = "success" if is_rate else columns[0]
        self.title = curves.title(self.column)
        places, means = curves.of_task(self.column).T

        self.low, self.high = 0.0, 1.0
        if len(means) and not is_rate:
            self.low, self.high = float(means.min()), float(means.max())
        self.across: Floats = self.across_at(places)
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
    A stage whose tables are the policy's is left out, so what learns nothing is shown once. So
    is any from after the policy was learned.
    """
    policy, last = progress.policy, progress.policy_steps or progress.steps
    kept = [
        steps
        for steps, tables in progress.stages.items()
        if steps <= last
        and not all(np.array_equal(it, policy.get(name, ())) for name, it in tables.items())
    ]
    if len(kept) < MOST_STAGES:
        return kept
    across = curve.across_at(np.array([*kept, last]))
    moves = np.hypot(np.diff(across), np.diff(curve.up_at(across)))
    along, chosen = np.r_[0, moves.cumsum()] / moves.sum(), [0]
    for left in range(MOST_STAGES - 2, 0, -1):
        wanted = along[chosen[-1]] + (1 - along[chosen[-1]]) / (left + 2)
        candidates = np.arange(chosen[-1] + 1, len(kept) - left + 1)
        chosen.append(candidates[np.abs(along[candidates] - wanted).argmin()])
    return [kept[it] for it in chosen]

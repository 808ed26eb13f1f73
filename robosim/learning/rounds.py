"""Whether a run whose budget leaves it room should go on for another round."""

import numpy as np

from robosim.checking import Count, PositiveCount, Record, Share
from robosim.learning.history import History

GOOD = 0.97  # a rate of success
PATIENCE = 2  # rounds in a row that may bring no gain
GROWTH = 1.05  # of the visited states in a round, past which a run is still finding its way about
FEWEST_EPISODES = 10  # from which to take a mean


class Check(Record, frozen=True):
    """How the greedy policy did at the end of a round."""

    steps: PositiveCount  # the budget up to there
    success: Share | None  # None where the scene has no such thing
    mean_return: float
    visited: Count  # states
    rising: bool | None  # training's returns

    @property
    def rank(self) -> tuple[float, float]:
        return self.success or 0.0, self.mean_return


def worth_going_on(checks: list[Check]) -> bool:
    """A poor policy may stay as poor for long, while its values spread. So any gain counts."""
    latest = checks[-1]
    if latest.success is None:
        return bool(latest.rising)
    recent = range(len(checks))[-PATIENCE:]
    return latest.success < GOOD and any(_gained(checks[n], checks[:n]) for n in recent)


def _gained(check: Check, earlier: list[Check]) -> bool:
    return (
        all(check.rank > other.rank for other in earlier)
        or check.visited > GROWTH * earlier[-1].visited
        or check.rising is not False
    )


def returns_are_rising(history: History) -> bool | None:
    """Tell whether training's last quarter beat its third, by two standard errors.

    Return None if they have too few episodes to say.
    """
    if not len(episodes := history.episodes):
        return None
    episodes = episodes[episodes["phase"] == episodes["phase"][-1]]
    first, last = episodes["step"][[0, -1]]
    quarter = (4 * (episodes["step"] - first) // (last - first + 1)).astype(np.int64)
    before, after = (episodes["return"][quarter == n] for n in (2, 3))
    if min(len(before), len(after)) < FEWEST_EPISODES:
        return None
    error = np.sqrt(before.var() / len(before) + after.var() / len(after))
    return bool(after.mean() - before.mean() > 2 * error + 1e-9 * abs(before.mean()))

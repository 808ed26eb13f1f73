"""95% intervals over seeds, and whether a difference stands out from them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from robosim.arrays import Floats, Ints

RESAMPLES = 2000
FEWEST_SEEDS = 5  # with fewer, there is no interval, and no difference is called clear


@dataclass(frozen=True)
class Estimate:
    """A statistic over some runs, with its bootstrap distribution."""

    value: float
    samples: Floats  # the same statistic of each resample
    runs: int

    @property
    def interval(self) -> tuple[float, float]:
        if self.runs < FEWEST_SEEDS:
            return math.nan, math.nan
        low, high = _tails(self.samples, self.runs)
        return float(low), float(high)

    def differs_from(self, other: "Estimate") -> bool:
        """Tell whether the interval of the difference leaves out 0."""
        if (runs := min(self.runs, other.runs)) < FEWEST_SEEDS:
            return False
        with np.errstate(invalid="ignore"):  # two runs that never converge are a tie
            low, high = _tails(np.nan_to_num(self.samples - other.samples), runs)
        tiny = 1e-9 * min(abs(self.value), abs(other.value))  # rounding is no difference
        return bool(low > tiny or high < -tiny)


def estimate(values: Floats, median: bool = False) -> Estimate:
    """Leave out runs that have no value. A median copes with those that have an infinite one."""
    values, statistic = values[~np.isnan(values)], np.median if median else np.mean
    if not len(values):
        return Estimate(math.nan, np.full(RESAMPLES, np.nan), 0)
    with np.errstate(all="ignore"):
        samples = [statistic(values[picks], axis=1) for picks in _resamples(len(values))]
        return Estimate(float(statistic(values)), np.concatenate(samples), len(values))


def band(curves: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean of (runs, points) curves, and its lower and upper bound at each point."""
    runs, known = len(curves), np.isfinite(curves)
    values = np.where(known, curves, 0.0)
    with np.errstate(all="ignore"):
        samples = []
        for picks in _resamples(runs):
            weights = np.array([np.bincount(row, minlength=runs) for row in picks], float)
            samples.append(weights @ values / (weights @ known))
        mean = values.sum(axis=0) / known.sum(axis=0)
    if runs < FEWEST_SEEDS:
        return mean, mean, mean
    return mean, *_tails(np.concatenate(samples), runs)


@lru_cache(maxsize=2)
def _resamples(runs: int) -> list[Ints]:
    """Cases share their seeds, so they share their resamples too. These come in small pieces."""
    picks = np.random.default_rng(runs).integers(runs, size=(RESAMPLES, runs), dtype=np.int32)
    return np.array_split(picks, 20)


def _tails(samples: Floats, runs: int) -> tuple[Floats, Floats]:
    """The expanded percentile interval: plain percentiles are too narrow with few runs."""
    share = special.ndtr(math.sqrt(runs / (runs - 1)) * special.stdtrit(runs - 1, 0.025))
    ordered, cut = np.sort(samples, axis=0), int(share * len(samples))
    return ordered[cut], ordered[-1 - cut]

"""Estimates and comparisons in words."""

import math
from dataclasses import dataclass

import numpy as np

from robosim.studies.bootstrap import FEWEST_SEEDS, Estimate
from robosim.studies.findings import Runs, best_of

NOTHING = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    verdict: str
    columns: list[str]
    rows: list[list[Cell]]


def number(value: float, share: bool = False) -> str:
    if not math.isfinite(value):
        return NOTHING if math.isnan(value) else "never" if value > 0 else "−∞"
    if share:
        return f"{value:.0%}" if value in (0, 1) or 0.1 <= value <= 0.9 else f"{value:.1%}"
    text = f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{round(value, 9) + 0.0:.3g}"
    return text.replace("-", "−")


def cell(estimate: Estimate, share: bool = False) -> Cell:
    low, high = (number(end, share) for end in estimate.interval)
    return Cell(number(estimate.value, share), f"{low} to {high}" if low != high else "")


def count(runs: Runs, figure: str) -> Cell:
    """Say how many runs a yes-or-no figure is false for."""
    return Cell(f"{int((runs.figures[figure] == 0).sum()):,} of {len(runs.seeds):,}")


def listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def verdict(cases: list[Runs], figure: str, sign: int, best_is: str) -> str:
    """Name the best case, and say which others cannot be told from it."""
    cases = [runs for runs in cases if runs.estimate(figure).runs]
    if len(cases) < 2:
        return ""
    best = best_of(cases, figure, sign)
    top, others = best.estimate(figure), [runs for runs in cases if runs is not best]
    if math.isinf(top.value):
        return "Most runs of every contender never got there."
    if all(it.estimate(figure).value == top.value for it in others):
        return f"{best_is}: all are equal."
    never = [it.case.label for it in others if np.isinf(it.figures[figure]).all()]
    others = [it for it in others if it.case.label not in never]
    behind = [it.case.label for it in others if top.differs_from(it.estimate(figure))]
    close = [it.case.label for it in others if it.case.label not in behind]
    words = f"{best_is}: {best.case.label}."
    if max(runs.estimate(figure).runs for runs in cases) < FEWEST_SEEDS:
        words += f" Fewer than {FEWEST_SEEDS} runs are too few to tell a difference from noise."
    groups = {"Within the noise of it": close, "Clearly behind": behind, "Never got there": never}
    return words + "".join(f" {title}: {listed(it)}." for title, it in groups.items() if it)

"""From curves to figures for each run: its score, when it converged, and how well it held on."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.errors import BadInput, unknown
from robosim.studies.batches import Result, Work, marks_of, points_before_change
from robosim.studies.bootstrap import Estimate, estimate
from robosim.studies.cases import Case, Study
from robosim.studies.measures import CLOCKS, OF_EPISODES
from robosim.training.evaluation import practice_phases

LOWER_IS_BETTER = ("length", "steps", "detour", "error", "regret", "loss", "updates")
OF_TRAINING = (*OF_EPISODES, "reward")  # measures that include exploring, and any practice
MOST_SHOWN = 8  # with more cases on a problem, each contender is shown at its best setting


@dataclass(eq=False)
class Runs:
    """The runs of one case. Arrays have a row for each seed that finished."""

    case: Case
    marks: Ints
    before: int  # how many marks come before the change
    seeds: list[int]
    failures: dict[int, str]  # by seed
    size: int  # states × actions
    curves: dict[str, Floats]
    figures: dict[str, Floats]
    _estimates: dict[str, Estimate] = field(default_factory=dict)

    def curve(self, name: str) -> Floats:
        return self.curves.get(name, np.full((len(self.seeds), len(self.marks)), np.nan))

    def estimate(self, figure: str) -> Estimate:
        if figure not in self._estimates:
            values = self.figures.get(figure, np.empty(0))
            self._estimates[figure] = estimate(values, is_median(figure))
        return self._estimates[figure]


@dataclass(frozen=True)
class Problem:
    name: str
    cases: list[Runs]
    shown: list[Runs]
    target: float
    target_after: float  # the change

    def has(self, figure: str) -> bool:
        """A scene with no way to succeed has no figures of success."""
        return not figure.endswith("success") or any(
            figure in runs.curves or figure in runs.figures for runs in self.shown
        )


@dataclass(frozen=True)
class Findings:
    study: Study
    cases: list[Runs]  # all, even those with no run that finished
    problems: list[Problem]

    def sign(self, measure: str | None = None) -> int:
        return sign_of(self.study, measure or self.study.measure)

    @cached_property
    def practises(self) -> bool:
        """Whether some case's training has episodes that are only practice."""
        return any(any(practice_phases(runs.case.plan)) for runs in self.cases)


def is_median(figure: str) -> bool:
    """Costs are infinite for runs that never arrive, so they have medians and not means."""
    return figure.endswith(("_to_target", "_to_recover"))


def sign_of(study: Study, measure: str) -> int:
    """Return 1 if more of a measure is better, and otherwise −1."""
    if measure == study.measure and study.better:
        return 1 if study.better == "higher" else -1
    return -1 if any(word in measure for word in LOWER_IS_BETTER) else 1


def gather(study: Study, case: Case, batches: Iterable[tuple[Work, Result]]) -> Runs:
    marks = np.array(marks_of(study, case))
    runs = Runs(case, marks, points_before_change(study, len(marks)), [], {}, 0, {}, {})
    done = []
    for work, result in batches:
        seeds = range(work.seed, work.seed + work.learners)
        if isinstance(result, str):
            runs.failures |= dict.fromkeys(seeds, result)
        else:
            runs.seeds += seeds
            runs.size = int(result["size"])
            done.append(result)
    for key in dict.fromkeys(key for result in done for key in result if key != "size"):
        if key.endswith("/success") and not case.successes:
            continue
        # A measure is missing from a batch in which, say, no episode ended.
        values = np.concatenate([it.get(key, it["curve/steps"] * np.nan) for it in done])
        kind, _, name = key.partition("/")
        if (
            key == "curve/success"
            and name not in study.measures
            and any(practice_phases(case.plan))
        ):
            values = values * np.nan  # as in episodes.csv, practice has no success
        if kind == "curve":
            runs.curves[name] = values
        else:
            number, _, name = name.partition("/")
            runs.figures[f"{list(case.tests)[int(number)]}_{name}"] = values
    return runs


def judge(study: Study, cases: list[Runs]) -> Findings:
    by_problem: dict[str, list[Runs]] = {}
    for runs in cases:
        if runs.seeds:
            by_problem.setdefault(runs.case.problem, []).append(runs)
    recorded = set(OF_EPISODES).union(*(runs.curves for runs in cases))
    if by_problem and (strays := {*study.measures, *study.costs} - recorded):
        raise BadInput(f"{unknown('measure', min(strays), recorded)} (the finished runs are kept)")
    if study.measure == "length" and not study.better:
        study = _with_better_length(study, [runs for runs in cases if runs.seeds])
    with warnings.catch_warnings(action="ignore"):  # numpy warns of runs that have no values
        return Findings(study, cases, [_problem(study, *item) for item in by_problem.items()])


def best_of(cases: Iterable[Runs], figure: str, sign: int) -> Runs:
    return max(cases, key=lambda it: np.nan_to_num(sign * it.estimate(figure).value, nan=-np.inf))


def ranking(study: Study, cases: list[Runs]) -> tuple[str, int]:
    """Return the figure that says which of some cases is best, and its sign.

    Training's measures flatter a learner that explores little, so a test that tells the cases
    apart comes first.
    """
    for figure in ("test_success", "test_return") if study.measure in OF_TRAINING else ():
        values = np.array([runs.estimate(figure).value for runs in cases])
        if np.isfinite(values).all() and not np.allclose(values, values[0]):
            return figure, 1
    return "score", sign_of(study, study.measure)


def _with_better_length(study: Study, cases: list[Runs]) -> Study:
    """Where the task is to last, as for a pole, longer episodes are the better ones."""
    lasting = {"time-out" in runs.case.successes for runs in cases}
    if len(lasting) > 1:
        raise BadInput(
            "measure: long episodes are good in some of these scenes and bad in others; use "
            "return (the finished runs are kept)"
        )
    return msgspec.structs.replace(study, better="higher" if any(lasting) else "lower")


def _problem(study: Study, name: str, cases: list[Runs]) -> Problem:
    sign, curves = sign_of(study, study.measure), [runs.curve(study.measure) for runs in cases]
    parts = [np.hsplit(curve, [runs.before]) for curve, runs in zip(curves, cases, strict=True)]
    target, target_after = study.target, study.change.target if study.change else math.nan
    if target is None:
        target = _natural_target([before for before, _ in parts], sign)
    if target_after is None:
        target_after = _natural_target([after for _, after in parts], sign)

    for runs, (before, after) in zip(cases, parts, strict=True):
        runs.figures = {
            **_levels(study, runs),
            **_convergence(study, runs, before, sign * before >= sign * target),
            **(
                _recovery(study, runs, after, sign * after >= sign * target_after)
                if after.size
                else {}
            ),
            **runs.figures,
        }
    shown = cases
    if len(cases) > MOST_SHOWN:
        names = dict.fromkeys(runs.case.contender for runs in cases)
        groups = [[runs for runs in cases if runs.case.contender == it] for it in names]
        shown = [best_of(group, *ranking(study, group)) for group in groups]
    return Problem(name, cases, shown, target, target_after)


def _natural_target(curves: list[Floats], sign: int) -> float:
    """Return the level nine tenths of the way from the worst beginning to the best ending.

    One dreadful beginning would drag that down to where a poor learner levels off. So it stays
    within a tenth of the best ending, or else within that ending's own scatter.
    """
    endings = [sign * it[:, -_fifth(it) :] for it in curves]
    ending = max(endings, key=lambda it: np.nan_to_num(np.nanmean(it), nan=-np.inf))
    best, scatter = np.nanmean(ending), 2 * np.nanstd(ending)
    begun = [it[:, ~np.isnan(it).all(axis=0)] for it in curves]
    worst = np.nanmin([sign * np.nanmean(it[:, : _fifth(it)]) for it in begun])
    margin = np.minimum(0.1 * (best - worst), max(0.1 * abs(best), scatter))
    return float(sign * (best - np.fmax(margin, 0.02 * abs(best))))


def _levels(study: Study, runs: Runs) -> dict[str, Floats]:
    """Average each measure over the study's window, which by default is the last fifth."""
    scored = np.arange(len(runs.marks)) >= len(runs.marks) - _fifth(runs.curve("steps"))
    if study.window:
        scored = (runs.marks >= study.window[0]) & (runs.marks <= study.window[1])
        if not scored.any():
            raise BadInput(
                f"window: no point lies in it; runs are measured from {runs.marks[0]} to "
                f"{runs.marks[-1]} {runs.case.unit} (the finished runs are kept)"
            )
    figures = {"score": np.nanmean(runs.curve(study.measure)[:, scored], axis=1)}
    figures |= {name: runs.curves[name][:, -1] for name in CLOCKS}
    for name, curve in runs.curves.items():
        if name not in CLOCKS:
            figures[f"mean_{name}"] = np.nanmean(curve[:, scored], axis=1)
            figures[f"final_{name}"] = curve[:, -1]
    return figures


def _convergence(study: Study, runs: Runs, curve: Floats, good: Flags) -> dict[str, Floats]:
    arrived, point = _arrival(good, study.hold)
    later = (np.arange(curve.shape[1]) >= point[:, None]) & arrived[:, None]
    figures = {"converged": arrived.astype(float)}
    for cost in (*CLOCKS, *study.costs):
        if cost in runs.curves:
            spent = runs.curves[cost][np.arange(len(point)), point]
            figures[f"{cost}_to_target"] = np.where(arrived, spent, np.inf)
    figures["held"] = (good & later).sum(axis=1) / later.sum(axis=1)
    figures["late_share"] = good[:, good.shape[1] // 2 :].mean(axis=1)
    figures["wobble"] = np.nanstd(np.where(later, curve, np.nan), axis=1)
    return figures


def _recovery(study: Study, runs: Runs, after: Floats, good: Flags) -> dict[str, Floats]:
    arrived, point = _arrival(good, study.hold)
    before, steps = runs.curve(study.measure)[:, : runs.before], runs.curves["steps"]
    spent = steps[np.arange(len(point)), runs.before + point] - steps[:, runs.before - 1]
    return {
        "before_change": np.nanmean(before[:, -_fifth(before) :], axis=1),
        "just_after_change": np.nanmean(after[:, : _fifth(after)], axis=1),
        "long_after_change": np.nanmean(after[:, -_fifth(after) :], axis=1),
        "recovered": arrived.astype(float),
        "steps_to_recover": np.where(arrived, spent, np.inf),
    }


def _arrival(good: Flags, hold: int) -> tuple[Flags, Ints]:
    """Return whether each run has `hold` good points in a row, and where the first such begin.

    A poor learner has lucky streaks too, so one counts only if half the points from it on are good.
    """
    streaks = np.lib.stride_tricks.sliding_window_view(good, min(hold, good.shape[1]), axis=1)
    stays = np.where(good, 1, -1)[:, ::-1].cumsum(axis=1)[:, ::-1] >= 0
    held = streaks.all(axis=2) & stays[:, : streaks.shape[1]]
    return held.max(axis=1), held.argmax(axis=1)


def _fifth(curves: Floats) -> int:
    return max(1, curves.shape[1] // 5)

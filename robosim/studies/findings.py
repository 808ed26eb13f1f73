"""What a study's curves show: each run's score, convergence and stability, and the trends."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from robosim.arrays import Data, Flags, Floats, Ints
from robosim.errors import BadInput, unknown
from robosim.studies.batches import Result, Work, marks_of, points_before_change
from robosim.studies.bootstrap import Estimate, estimate
from robosim.studies.cases import Case, Study, titled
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
    """The cases in one world, which share a target."""

    name: str
    cases: list[Runs]
    shown: list[Runs]  # all the cases, or if they are many, each contender's best
    target: float
    target_after: float  # the change

    def name_of(self, runs: Runs) -> str:
        """Name a case in a legend. Where only its best setting is shown, that is left out."""
        return runs.case.label if self.shown is self.cases else runs.case.contender

    def has(self, figure: str) -> bool:
        """A scene with no way to succeed has no figures of success."""
        return not figure.endswith("success") or any(
            figure in runs.curves or figure in runs.figures for runs in self.shown
        )


@dataclass(frozen=True)
class Findings:
    """A study's runs, judged."""

    study: Study
    cases: list[Runs]  # all, even those with no run that finished
    problems: list[Problem]

    @property
    def sign(self) -> int:
        return sign_of(self.study)

    @cached_property
    def practises(self) -> bool:
        """Whether some case's training has episodes that are only practice."""
        return any(any(practice_phases(runs.case.plan)) for runs in self.cases)


def is_median(figure: str) -> bool:
    """Costs are infinite for runs that never arrive, so they have medians and not means."""
    return figure.endswith(("_to_target", "_to_recover"))


def sign_of(study: Study) -> int:
    """Return 1 if more of a study's measure is better, and otherwise −1."""
    if study.better:
        return 1 if study.better == "higher" else -1
    return -1 if any(word in study.measure for word in LOWER_IS_BETTER) else 1


def gather(study: Study, case: Case, batches: Iterable[tuple[Work, Result]]) -> Runs:
    """Put the results of a case's batches together."""
    marks = np.array(marks_of(study, case))
    runs = Runs(case, marks, points_before_change(study, len(marks)), [], {}, 0, {}, {})
    done, practises = [], any(practice_phases(case.plan))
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
        values = np.concatenate([batch.get(key, batch["curve/steps"] * np.nan) for batch in done])
        kind, _, name = key.partition("/")
        if key == "curve/success" and name not in study.measures and practises:
            values = values * np.nan  # as in episodes.csv, practice has no success
        if kind == "curve":
            runs.curves[name] = values
        else:
            number, _, name = name.partition("/")
            runs.figures[f"{list(case.tests)[int(number)]}_{name}"] = values
    return runs


def judge(study: Study, cases: list[Runs]) -> Findings:
    """Set each problem's target, and work out the figures of each run."""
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
    """Return the case that is best by a figure. The test's return breaks a tie in its success."""
    figures = [figure, "test_return"] if figure == "test_success" else [figure]

    def merit(runs: Runs) -> list[float]:
        values = sign * np.array([runs.estimate(name).value for name in figures])
        return np.where(np.isnan(values), -np.inf, values.round(12)).tolist()

    return max(cases, key=merit)


def ranking(study: Study, cases: list[Runs]) -> tuple[str, int]:
    """Return the figure that says which of some cases is best, and its sign.

    Training's measures flatter a learner that explores little, so a test that tells the cases
    apart comes first.
    """
    for figure in ("test_success", "test_return") if study.measure in OF_TRAINING else ():
        values = np.array([runs.estimate(figure).value for runs in cases])
        if np.isfinite(values).all() and not np.allclose(values, values[0]):
            return figure, 1
    return "score", sign_of(study)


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
    sign, curves = sign_of(study), [runs.curve(study.measure) for runs in cases]
    parts = [np.hsplit(curve, [runs.before]) for curve, runs in zip(curves, cases, strict=True)]
    target, target_after = study.target, study.change.target if study.change else math.nan
    if target is None:
        target = _natural_target([before for before, _ in parts], sign)
    if target_after is None:
        target_after = _natural_target([after for _, after in parts], sign)

    for runs, (before, after) in zip(cases, parts, strict=True):
        figures = _levels(study, runs)
        figures |= _convergence(study, runs, before, sign * before >= sign * target)
        if after.size:
            figures |= _recovery(study, runs, after, sign * after >= sign * target_after)
        runs.figures = figures | runs.figures
    shown = cases
    if len(cases) > MOST_SHOWN:
        shown = [best_of(own, *ranking(study, own)) for own in _by_contender(cases).values()]
    return Problem(name, cases, shown, target, target_after)


def _by_contender(cases: list[Runs]) -> dict[str, list[Runs]]:
    groups = defaultdict(list)
    for runs in cases:
        groups[runs.case.contender].append(runs)
    return groups


def _natural_target(curves: list[Floats], sign: int) -> float:
    """Return the level nine tenths of the way from the worst beginning to the best ending.

    One dreadful beginning would drag that down to where a poor learner levels off. So it stays
    within a tenth of the best ending, or else within that ending's own scatter.
    """
    endings = [sign * curve[:, -_fifth(curve) :] for curve in curves]
    ending = max(endings, key=lambda points: np.nan_to_num(np.nanmean(points), nan=-np.inf))
    best, scatter = np.nanmean(ending), 2 * np.nanstd(ending)
    begun = [curve[:, ~np.isnan(curve).all(axis=0)] for curve in curves]
    worst = np.nanmin([sign * np.nanmean(curve[:, : _fifth(curve)]) for curve in begun])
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


# Trends across cases.

Line = list[tuple[Any, Runs]]  # each value of a key, and the case that has it


@dataclass(frozen=True)
class Trend:
    """Cases that differ in one key, or in their problem's size: a line for each contender."""

    title: str
    key: str
    lines: dict[str, Line]


def sweeps(findings: Findings) -> list[Trend]:
    """Vary one key at a time. A contender's other parameters stay at their best."""
    trends: dict[tuple[str, str], dict[str, Line]] = defaultdict(lambda: defaultdict(list))
    for problem in findings.problems:
        for name, own in _by_contender(problem.cases).items():
            best = best_of(own, *ranking(findings.study, own)).case.setting
            for key in best:
                for runs in own:
                    if _without(runs.case.setting, key) == _without(best, key):
                        trends[problem.name, key][name].append((runs.case.setting[key], runs))
        for runs in problem.shown:
            case, name = runs.case, problem.name_of(runs)
            for key, value in case.world.items():
                title = titled(case.scene, _without(case.world, key))
                trends[title, key][name].append((value, runs))
    found = [Trend(title, key, dict(lines)) for (title, key), lines in trends.items()]
    return [trend for trend in found if any(len(line) > 1 for line in trend.lines.values())]


def growths(findings: Findings) -> list[Trend]:
    """Line up problems of one kind by size, keeping apart those that differ in anything else."""
    examples = [problem.cases[0] for problem in findings.problems]
    sizing = {
        key
        for one, other in combinations(examples, 2)
        if one.case.scene == other.case.scene and one.size != other.size
        for key in one.case.world
        if _without(one.case.world, key) == _without(other.case.world, key)
    }
    trends: dict[str, dict[str, Line]] = defaultdict(lambda: defaultdict(list))
    for problem in findings.problems:
        for runs in problem.shown:
            title = titled(runs.case.plan.scene.kind, _without(runs.case.world, *sizing))
            trends[title][problem.name_of(runs)].append((runs.size, runs))
    return [
        Trend(title, "size", {name: sorted(lines[name], key=itemgetter(0)) for name in lines})
        for title, lines in trends.items()
        if len({size for line in lines.values() for size, _ in line}) > 1
    ]


def exponent(line: Line, figure: str) -> Estimate:
    """Fit cost = c × sizeᵏ and return k, from the sizes at which the cost is surely finite."""
    costs = [(size, runs.estimate(figure)) for size, runs in line]
    costs = [(size, c) for size, c in costs if np.isfinite(c.samples).all() and c.samples.all()]
    if len({size for size, _ in costs}) < 2:
        return Estimate(np.nan, np.empty(0), 0)
    logs = np.log([[cost.value, *cost.samples] for _, cost in costs])
    slopes = np.polyfit(np.log([size for size, _ in costs]), logs, 1)[0]
    return Estimate(float(slopes[0]), slopes[1:], min(cost.runs for _, cost in costs))


def _without(keys: Data, *left_out: str) -> Data:
    return {key: value for key, value in keys.items() if key not in left_out}

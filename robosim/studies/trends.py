"""Cases that differ in one thing: a varied key, or the size of their problem."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from robosim.arrays import Data
from robosim.studies.bootstrap import Estimate
from robosim.studies.cases import titled
from robosim.studies.findings import Findings, Runs, best_of

Line = list[tuple[Any, Runs]]  # each value of a key, and the case that has it


@dataclass(frozen=True)
class Trend:
    title: str
    key: str
    lines: dict[str, Line]


def sweeps(findings: Findings) -> list[Trend]:
    """Vary one key at a time. A contender's other parameters stay at their best."""
    trends: dict[tuple[str, str], dict[str, Line]] = defaultdict(lambda: defaultdict(list))
    for problem in findings.problems:
        for name in dict.fromkeys(runs.case.contender for runs in problem.cases):
            own = [runs for runs in problem.cases if runs.case.contender == name]
            best = best_of(own, "score", findings.sign()).case.setting
            for key in best:
                for runs in own:
                    if _without(runs.case.setting, key) == _without(best, key):
                        trends[problem.name, key][name].append((runs.case.setting[key], runs))
        for runs in problem.shown:
            case, name = runs.case, _name(runs, problem.shown is problem.cases)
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
            trends[title][_name(runs, problem.shown is problem.cases)].append((runs.size, runs))
    return [
        Trend(title, "size", {name: sorted(it, key=lambda p: p[0]) for name, it in lines.items()})
        for title, lines in trends.items()
        if len({size for line in lines.values() for size, _ in line}) > 1
    ]


def exponent(line: Line, figure: str) -> Estimate:
    """Fit cost = c × sizeᵏ and return k, from the sizes at which the cost is surely finite."""
    pairs = [(size, runs.estimate(figure)) for size, runs in line]
    pairs = [(size, it) for size, it in pairs if np.isfinite(it.samples).all() and it.samples.all()]
    if len({size for size, _ in pairs}) < 2:
        return Estimate(np.nan, np.empty(0), 0)
    costs = np.log([[it.value, *it.samples] for _, it in pairs])
    slopes = np.polyfit(np.log([size for size, _ in pairs]), costs, 1)[0]
    return Estimate(float(slopes[0]), slopes[1:], min(it.runs for _, it in pairs))


def _name(runs: Runs, with_setting: bool) -> str:
    return runs.case.label if with_setting else runs.case.contender


def _without(keys: Data, *left_out: str) -> Data:
    return {key: value for key, value in keys.items() if key not in left_out}

"""What a study's report says: the results, and the answer to each of five questions."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from robosim.arrays import Data
from robosim.learning.tabular import Tabular
from robosim.studies.bootstrap import FEWEST_SEEDS, Estimate, band
from robosim.studies.cases import Case, shown
from robosim.studies.findings import (
    OF_TRAINING,
    Findings,
    Line,
    Problem,
    Runs,
    Trend,
    best_of,
    exponent,
    growths,
    ranking,
    sweeps,
)
from robosim.studies.measures import CLOCKS, OF_EPISODES
from robosim.world.schemas import data_of

SHARES = ("success", "best_arm", "share")  # measures that are shown as percentages
USUAL = (*OF_EPISODES, "reward", *CLOCKS)
NOTHING = "–"
CLOSE, BEHIND, NEVER = "Within the noise of it", "Clearly behind", "Never got there"


class Cell(NamedTuple):
    text: str
    interval: str = ""


class Comparison(NamedTuple):
    """A table with a row for each case, and what it shows."""

    title: str
    verdict: str
    columns: list[str]
    rows: list[list[Cell]]


class Answer(NamedTuple):
    """One section of the report."""

    name: str
    heading: str
    method: str
    tables: list[Comparison]


Column = str | Callable[[Runs], Cell]  # the name of a figure, or what fills in a case's cell


def answers(findings: Findings) -> list[Answer]:
    questions = results, speed, stability, scaling, adaptation, sensitivity, settings
    return [question(findings) for question in questions]


def results(findings: Findings) -> Answer:
    study, tables = findings.study, []
    measure = measure_title(findings, study.measure)
    span = "the last fifth of each run"
    if study.window:
        span = f"{findings.cases[0].case.unit} {study.window[0]:,} to {study.window[1]:,}"
    for problem in findings.problems:
        columns = {measure_title(findings, name): f"mean_{name}" for name in study.measures}
        for runs in problem.shown:
            extras = [name for name in runs.curves if name not in (*USUAL, *study.measures)]
            columns |= {f"final {title_of(name)}": f"final_{name}" for name in extras}
        lines = [verdict(problem.shown, "score", findings.sign, f"Best {measure}")]
        if study.test_episodes:
            names = "return", "success", "steps", *problem.shown[0].case.spec.figures
            columns |= {f"test {title_of(name)}": f"test_{name}" for name in names}
            figures = ["test_return"]
            if ranking(study, problem.shown)[0] == "test_success":
                figures.insert(0, "test_success")
            tested = [verdict(problem.shown, each, 1, f"Best {title_of(each)}") for each in figures]
            lines = tested + lines if study.measure in OF_TRAINING else lines + tested
        if unlike := sorted(set().union(*own_worlds(problem))):
            lines.append(
                f"Their worlds differ in {listed(unlike)}, which may explain a difference."
            )
        tables.append(_table(problem, lines, columns))
    method = (
        f"A run's score is its mean {measure} over {span}; "
        f"{'higher' if findings.sign > 0 else 'lower'} is better."
    )
    if study.measure in OF_EPISODES:
        method += " A curve begins once every copy of the world has ended an episode."
    if study.measure in OF_TRAINING and findings.practises:
        method += " Practice has other rules than the test, or mostly explores."
    if study.test_episodes:
        method += " After training, each run is tested on new episodes, without exploring."
    if any(problem.shown is not problem.cases for problem in findings.problems):
        method += " Each contender is shown at its best setting, chosen on these same seeds."
    return Answer("results", "Results", method, side_by_side(findings.problems, tables))


def speed(findings: Findings) -> Answer:
    study, tables = findings.study, []
    for problem in findings.problems:
        lines = [
            verdict(problem.shown, f"{cost}_to_target", -1, f"Fewest {cost}")
            for cost in ("steps", *study.costs)
        ]
        columns: dict[str, Column] = {
            **{title_of(cost): f"{cost}_to_target" for cost in (*CLOCKS, *study.costs)},
            "never converged": partial(_never, "converged"),
            "mean curve arrives": partial(_mean_arrival, findings, problem),
        }
        tables.append(_table(problem, lines, columns, problem.target))
    method = (
        f"A run has converged at the first of {study.hold} points in a row that reach the target, "
        "if at least half of its points from there on do. "
        "Costs are medians, in which a run that never converged counts as the slowest. Seconds "
        "are a run's share of its batch's time, and depend on the machine."
    )
    if study.target is None:
        method += (
            " All contenders on a problem have one target, close to the best ending among them. "
            "It says nothing of how good that ending is."
        )
    tables = side_by_side(findings.problems, tables)
    return Answer("speed", "How fast does each converge?", method, tables)


def stability(findings: Findings) -> Answer:
    columns: dict[str, Column] = {
        "at the target in the second half": "late_share",
        "at the target once converged": "held",
        "standard deviation": "wobble",
        "runs that converged": lambda runs: Cell(f"{runs.estimate('held').runs:,}"),
    }
    best_is = f"Most often at the target of {measure_title(findings, findings.study.measure)}"
    tables = [
        _table(problem, [verdict(problem.shown, "late_share", 1, best_is)], columns)
        for problem in findings.problems
    ]
    method = (
        "The first figure is the share of points at the target, over the second half of every run "
        "up to any change. The others cover only the runs that converged, from then on."
    )
    tables = side_by_side(findings.problems, tables)
    return Answer("stability", "How stable is it afterwards?", method, tables)


def scaling(findings: Findings) -> Answer:
    costs, tables = ("steps", "seconds", *findings.study.costs), []
    for trend in growths(findings):
        fits = {
            name: [exponent(line, f"{cost}_to_target") for cost in costs]
            for name, line in trend.lines.items()
        }
        steps = {name: fit[0] for name, fit in fits.items() if fit[0].runs}
        words = ""
        if len(steps) > 1:
            best = min(steps, key=lambda name: steps[name].value)
            close = [n for n in steps if n != best and not steps[n].differs_from(steps[best])]
            words = f"Steps grow most slowly for: {best}. "
            words += f"Within the noise of it: {listed(close)}." if close else "That is clear."
        rows = [[Cell(name), *map(cell, fit)] for name, fit in fits.items()]
        tables.append(Comparison(trend.title, words, ["", *(f"k for {c}" for c in costs)], rows))
    method = (
        "The cost of converging is fitted as c × sizeᵏ, where size is states × actions. Sizes at "
        "which too many runs never converged are left out."
        if tables
        else "This study does not say. List scenes of one kind in several sizes to find out."
    )
    return Answer("scaling", "How does it scale with the problem's size?", method, tables)


def adaptation(findings: Findings) -> Answer:
    study, tables, methods = findings.study, [], []
    if study.change:
        methods.append(
            f"After {study.change.at:.0%} of each run the world changes, in its "
            f"{listed(list(study.change.set))}. Recovering is converging again."
        )
        stages = ("before_change", "just_after_change", "long_after_change", "steps_to_recover")
        columns: dict[str, Column] = {title_of(stage): stage for stage in stages}
        columns["never recovered"] = partial(_never, "recovered")
        for problem in findings.problems:
            words = verdict(problem.shown, "steps_to_recover", -1, "Quickest to recover")
            tables.append(_table(problem, [words], columns, problem.target_after))
        tables = side_by_side(findings.problems, tables)
    if study.tests:
        methods.append("The learned policies are tested in worlds that they never trained in.")
        columns = {"return, as trained": "test_return"}
        for name in study.tests:
            columns |= {f"return, {name}": f"{name}_return", f"success, {name}": f"{name}_success"}
        tested = []
        for problem in findings.problems:
            lines = [
                verdict(problem.shown, f"{name}_return", 1, f"Best, {name}") for name in study.tests
            ]
            tested.append(_table(problem, lines, columns))
        tables += side_by_side(findings.problems, tested)
    method = " ".join(methods) or "This study does not say. Add [change] or [tests] to find out."
    return Answer("adaptation", "How does it adapt to another world?", method, tables)


def sensitivity(findings: Findings) -> Answer:
    tables = []
    for trend in sweeps(findings):
        figure, sign, title = sweep_ranking(findings, trend)
        columns = ["", "best value", title, "worst value", title, "as good as the best"]
        rows = [[Cell(name), *_extremes(line, figure, sign)] for name, line in trend.lines.items()]
        tables.append(Comparison(f"{trend.title}: {trend.key}", "", columns, rows))
    method = (
        "One key changes at a time, and a contender's other parameters stay at their best. A value "
        "is as good as the best if the difference is within the noise."
        if tables
        else "This study does not say. List some values under [vary] to find out."
    )
    return Answer("sensitivity", "How sensitive is it to its parameters?", method, tables)


def settings(findings: Findings) -> Answer:
    tables = []
    for problem in findings.problems:
        rows = [
            [Cell(runs.case.label), Cell(shown(_settings_of(runs.case) | world)[1:-1])]
            for runs, world in zip(problem.shown, own_worlds(problem), strict=True)
        ]
        tables.append(Comparison(problem.name, "", ["", "settings"], rows))
    method = (
        "A controller takes from the scene only the keys that it has, so compare these before "
        "crediting a difference to the algorithm. A mirrored table learns each step for its mirror "
        "image too."
    )
    tables = side_by_side(findings.problems, tables)
    return Answer("settings", "What was each given?", method, tables)


def _settings_of(case: Case) -> Data:
    plan = case.plan
    keys = msgspec.to_builtins(plan.parameters) | {"copies": plan.budget.copies} | case.engines
    keys[case.unit] = getattr(plan.budget, case.unit) or ""
    if plan.scene.abstraction.mirror and issubclass(plan.controller, Tabular):
        keys["mirrored"] = True
    return {key: value for key, value in keys.items() if value != ""}


# Tables.


def _table(
    problem: Problem, lines: list[str], columns: Mapping[str, Column], target: float | None = None
) -> Comparison:
    """Compare the cases on a problem, under the `lines` of a verdict."""

    def fill(column: Column, runs: Runs) -> Cell:
        if callable(column):
            return column(runs)
        return cell(runs.estimate(column), column.endswith((*SHARES, "held")))

    kept = {title: each for title, each in columns.items() if callable(each) or problem.has(each)}
    aim = {} if target is None else {"target": Cell(number(target))}
    rows = [
        [Cell(runs.case.label), *aim.values(), *(fill(column, runs) for column in kept.values())]
        for runs in problem.shown
    ]
    return Comparison(problem.name, "\n".join(filter(None, lines)), ["", *aim, *kept], rows)


def _never(figure: str, runs: Runs) -> Cell:
    """Say how many runs a yes-or-no figure is false for."""
    if figure not in runs.figures:
        return Cell("")
    return Cell(f"{int((runs.figures[figure] == 0).sum()):,} of {len(runs.seeds):,}")


def _mean_arrival(findings: Findings, problem: Problem, runs: Runs) -> Cell:
    mean = band(runs.curve(findings.study.measure)[:, : runs.before])[0]
    reached = np.flatnonzero(findings.sign * mean >= findings.sign * problem.target)
    return Cell(f"{runs.marks[reached[0]]:,} {runs.case.unit}" if len(reached) else "never")


def _extremes(line: Line, figure: str, sign: int) -> list[Cell]:
    values = {runs: shown(value) for value, runs in line}
    best, worst = best_of(values, figure, sign), best_of(values, figure, -sign)
    top, share = best.estimate(figure), figure.endswith(SHARES)
    close = [
        value
        for runs, value in values.items()
        if runs is not best and runs.estimate(figure).runs
        if not top.differs_from(runs.estimate(figure))
    ]
    bottom = cell(worst.estimate(figure), share)
    ends = [Cell(values[best]), cell(top, share), Cell(values[worst]), bottom]
    if top.runs < FEWEST_SEEDS:
        return [*ends, Cell("too few runs to tell")]
    return [*ends, Cell(", ".join(close) or NOTHING)]


def side_by_side(problems: list[Problem], tables: list[Comparison]) -> list[Comparison]:
    """Given a table for each problem, return one for each scene, with all its variants."""
    scenes = defaultdict(list)
    for problem, table in zip(problems, tables, strict=True):
        scenes[problem.cases[0].case.source].append((problem, table))
    return [_joined(variants) for variants in scenes.values()]


def _joined(variants: list[tuple[Problem, Comparison]]) -> Comparison:
    if len(variants) == 1:
        return variants[0][1]
    cases = [problem.cases[0].case for problem, _ in variants]
    title, names = cases[0].plan.scene.name, [case.problem for case in cases]
    if len({case.scene for case in cases}) == 1:
        title, names = cases[0].scene, [shown(case.world)[1:-1] for case in cases]
    columns = list(dict.fromkeys(column for _, table in variants for column in table.columns))
    rows, verdicts = [], []
    for name, (_, table) in zip(names, variants, strict=True):
        verdicts += [f"{name}: {line}" for line in table.verdict.split("\n") if line]
        for row in table.rows:
            cells = dict(zip(table.columns, row, strict=True))
            cells[""] = Cell(f"{name}: {row[0].text}")
            rows.append([cells.get(column, Cell(NOTHING)) for column in columns])
    return Comparison(title, "\n".join(verdicts), columns, rows)


def own_worlds(problem: Problem) -> list[Data]:
    """Return, for each contender on show, the scene keys in which they do not all agree."""
    worlds = []
    for runs in problem.shown:
        keys = data_of(runs.case.plan.scene)
        train = keys.pop("train", {})
        keys |= {f"train.{key}": train[key] for key in train if key in keys}
        worlds.append({key: keys[key] for key in keys if "abstraction" not in key})
    return [
        {key: world[key] for key in world if any(other.get(key) != world[key] for other in worlds)}
        for world in worlds
    ]


# Words.


def verdict(cases: list[Runs], figure: str, sign: int, best_is: str) -> str:
    """Name the best case, and say which others cannot be told from it."""
    cases = [runs for runs in cases if runs.estimate(figure).runs]
    if len(cases) < 2:
        return ""
    best = best_of(cases, figure, sign)
    top, others = best.estimate(figure), [runs for runs in cases if runs is not best]
    if math.isinf(top.value):
        return f"{best_is}: none, since half or more of each one's runs never got there."
    if all(runs.estimate(figure).value == top.value for runs in others):
        return f"{best_is}: all are equal."
    groups: dict[str, list[str]] = {CLOSE: [], BEHIND: [], NEVER: []}
    for runs in others:
        group = BEHIND if top.differs_from(runs.estimate(figure)) else CLOSE
        groups[NEVER if np.isinf(runs.figures[figure]).all() else group].append(runs.case.label)
    words = f"{best_is}: {best.case.label}."
    if max(runs.estimate(figure).runs for runs in cases) < FEWEST_SEEDS:
        words += f" Fewer than {FEWEST_SEEDS} runs are too few to tell a difference from noise."
    return words + "".join(f" {key}: {listed(names)}." for key, names in groups.items() if names)


def title_of(measure: str) -> str:
    return "reward a step" if measure == "reward" else measure.replace("_", " ")


def measure_title(findings: Findings, measure: str) -> str:
    """Name a curve's measure, so that training's is not taken for the test's."""
    if measure not in OF_TRAINING:
        return title_of(measure)
    return f"{'practice' if findings.practises else 'training'} {title_of(measure)}"


def sweep_ranking(findings: Findings, trend: Trend) -> tuple[str, int, str]:
    """Return the figure by which a key's values are compared, its sign and its name."""
    study = findings.study
    figure, sign = ranking(study, [runs for line in trend.lines.values() for _, runs in line])
    name = measure_title(findings, study.measure) if figure == "score" else title_of(figure)
    return figure, sign, name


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


def listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"

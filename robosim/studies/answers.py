"""What a study's report says: the results, and the answer to each of five questions."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from robosim.arrays import Data
from robosim.learning.tabular import Tabular
from robosim.studies.bootstrap import band
from robosim.studies.cases import Case, shown
from robosim.studies.findings import OF_TRAINING, Findings, Problem, Runs, best_of, ranking
from robosim.studies.recorder import CLOCKS, OF_EPISODES
from robosim.studies.trends import Line, Trend, exponent, growths, sweeps
from robosim.studies.variants import own_worlds, side_by_side
from robosim.studies.wording import NOTHING, Cell, Table, cell, count, listed, number, verdict

SHARES = ("success", "best_arm", "share")  # measures that are shown as percentages
USUAL = (*OF_EPISODES, "reward", *CLOCKS)


@dataclass(frozen=True)
class Answer:
    name: str
    heading: str
    method: str
    tables: list[Table] = field(default_factory=list)


def answers(findings: Findings) -> list[Answer]:
    questions = results, speed, stability, scaling, adaptation, sensitivity, settings
    return [question(findings) for question in questions]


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
        lines = [verdict(problem.shown, "score", findings.sign(), f"Best {measure}")]
        if study.test_episodes:
            names = "return", "success", "steps", *problem.shown[0].case.spec.figures
            columns |= {f"test {title_of(name)}": f"test_{name}" for name in names}
            figures = ["test_return"]
            if ranking(study, problem.shown)[0] == "test_success":
                figures.insert(0, "test_success")
            tested = [verdict(problem.shown, it, 1, f"Best {title_of(it)}") for it in figures]
            lines = tested + lines if study.measure in OF_TRAINING else lines + tested
        if unlike := sorted(set().union(*own_worlds(problem))):
            lines.append(
                f"Their worlds differ in {listed(unlike)}, which may explain a difference."
            )
        tables.append(_table(problem, "\n".join(filter(None, lines)), columns))
    method = (
        f"A run's score is its mean {measure} over {span}; "
        f"{'higher' if findings.sign() > 0 else 'lower'} is better."
    )
    if study.measure in OF_EPISODES:
        method += " A curve begins once every copy of the world has ended an episode."
    if study.measure in OF_TRAINING and findings.practises:
        method += " Practice has other rules than the test, or mostly explores."
    if study.test_episodes:
        method += " Then it is tested on new episodes, without exploring."
    if any(problem.shown is not problem.cases for problem in findings.problems):
        method += " Each contender is shown at its best setting, chosen on these same seeds."
    return Answer("results", "Results", method, side_by_side(findings.problems, tables))


def speed(findings: Findings) -> Answer:
    study, tables = findings.study, []
    for problem in findings.problems:
        words = verdict(problem.shown, "steps_to_target", -1, "Fewest steps")
        for cost in study.costs:
            words += "\n" + verdict(problem.shown, f"{cost}_to_target", -1, f"Fewest {cost}")
        columns = {title_of(it): f"{it}_to_target" for it in (*CLOCKS, *study.costs)}
        table = _table(problem, words.strip(), columns, problem.target)
        table.columns.extend(["never converged", "mean curve arrives"])
        for row, runs in zip(table.rows, problem.shown, strict=True):
            row += [count(runs, "converged"), _mean_arrival(findings, problem, runs)]
        tables.append(table)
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
    columns = {
        "at the target in the second half": "late_share",
        "at the target once converged": "held",
        "standard deviation": "wobble",
    }
    best_is = f"Most often at the target of {measure_title(findings, findings.study.measure)}"
    tables = []
    for problem in findings.problems:
        table = _table(problem, verdict(problem.shown, "late_share", 1, best_is), columns)
        table.columns.append("runs that converged")
        for row, runs in zip(table.rows, problem.shown, strict=True):
            row.append(Cell(f"{runs.estimate('held').runs:,}"))
        tables.append(table)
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
        tables.append(Table(trend.title, words, ["", *(f"k for {it}" for it in costs)], rows))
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
        for problem in findings.problems:
            words = verdict(problem.shown, "steps_to_recover", -1, "Quickest to recover")
            columns = {title_of(stage): stage for stage in stages}
            tables.append(table := _table(problem, words, columns, problem.target_after))
            table.columns.append("never recovered")
            for row, runs in zip(table.rows, problem.shown, strict=True):
                row.append(count(runs, "recovered") if "recovered" in runs.figures else Cell(""))
        tables = side_by_side(findings.problems, tables)
    if study.tests:
        methods.append("The learned policies are tested in worlds that they never trained in.")
        columns = {"return, as trained": "test_return"}
        for name in study.tests:
            columns |= {f"return, {name}": f"{name}_return", f"success, {name}": f"{name}_success"}
        tested = []
        for problem in findings.problems:
            said = [verdict(problem.shown, f"{it}_return", 1, f"Best, {it}") for it in study.tests]
            tested.append(_table(problem, "\n".join(said).strip(), columns))
        tables += side_by_side(findings.problems, tested)
    method = " ".join(methods) or "This study does not say. Add [change] or [tests] to find out."
    return Answer("adaptation", "How does it adapt to another world?", method, tables)


def sensitivity(findings: Findings) -> Answer:
    tables = []
    for trend in sweeps(findings):
        figure, sign, title = sweep_ranking(findings, trend)
        columns = ["", "best value", title, "worst value", title, "as good as the best"]
        rows = [[Cell(name), *_extremes(line, figure, sign)] for name, line in trend.lines.items()]
        tables.append(Table(f"{trend.title}: {trend.key}", "", columns, rows))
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
        tables.append(Table(problem.name, "", ["", "settings"], rows))
    method = (
        "A controller takes from the scene only the keys that it has, so compare these before "
        "crediting a difference to the algorithm. A mirrored table learns each step for its mirror "
        "image too."
    )
    return Answer(
        "settings", "What was each given?", method, side_by_side(findings.problems, tables)
    )


def _settings_of(case: Case) -> Data:
    plan = case.plan
    keys = msgspec.to_builtins(plan.parameters) | {"copies": plan.budget.copies} | case.engines
    keys |= {unit: it for unit in ("steps", "episodes") if (it := getattr(plan.budget, unit))}
    if plan.scene.abstraction.mirror and issubclass(plan.controller, Tabular):
        keys["mirrored"] = True
    return {key: value for key, value in keys.items() if value != ""}


def _table(
    problem: Problem, words: str, columns: dict[str, str], target: float | None = None
) -> Table:
    columns = {title: figure for title, figure in columns.items() if problem.has(figure)}
    aim = {} if target is None else {"target": Cell(number(target))}
    rows = [
        [Cell(runs.case.label), *aim.values()]
        + [cell(runs.estimate(it), it.endswith((*SHARES, "held"))) for it in columns.values()]
        for runs in problem.shown
    ]
    return Table(problem.name, words, ["", *aim, *columns], rows)


def _mean_arrival(findings: Findings, problem: Problem, runs: Runs) -> Cell:
    mean = band(runs.curve(findings.study.measure)[:, : runs.before])[0]
    reached = np.flatnonzero(findings.sign() * mean >= findings.sign() * problem.target)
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
    return [*ends, Cell(", ".join(close) or NOTHING)]

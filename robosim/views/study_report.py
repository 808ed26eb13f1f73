"""A study's report.html: one page with no script, that needs no other file."""

import base64
import html
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import (
    EngFormatter,
    LogLocator,
    NullFormatter,
    PercentFormatter,
    SymmetricalLogLocator,
)

from robosim import palette
from robosim.arrays import Array, Floats
from robosim.runs.writing import replacing
from robosim.studies.answers import (
    SHARES,
    Answer,
    Cell,
    Comparison,
    measure_title,
    sweep_ranking,
    title_of,
)
from robosim.studies.bootstrap import FEWEST_SEEDS, Estimate, band
from robosim.studies.cases import shown
from robosim.studies.findings import Findings, Problem, Trend, growths, sweeps
from robosim.text import one_line, printable
from robosim.views.style import add_legend, figure_at, legend_label

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#242933")
DASHES = ("-", "--", ":", "-.")
GREY = palette.shares(palette.WALL)
MOST_PANELS = 24
WIDTH = 11.0  # inches

Panel = Callable[[Axes], None]

INTERVALS = (
    "Bands, bars and small print are 95% bootstrap intervals over seeds. A difference is within "
    "the noise if its own interval includes 0; no allowance is made for many comparisons."
)
NO_INTERVALS = f"It takes {FEWEST_SEEDS} seeds to give an interval, so any difference may be luck."
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #242933; background: white;
       max-width: 62rem; margin: 2.5rem auto; padding: 0 1.2rem; overflow-wrap: break-word }
h1 { margin-bottom: .2rem }
h2 { margin: 2.8rem 0 .3rem; padding-top: 1.2rem; border-top: 1px solid #dde1e7 }
h3 { margin: 1.6rem 0 .2rem; font-size: 1rem }
p { margin: .35rem 0 }
nav a { margin-right: 1rem; color: #2f6fde; text-decoration: none }
img { width: 100%; margin-top: 1rem }
.method, small { color: #5d6675 }
.failed { background: #fdf0ef; border-left: 4px solid #d64541; padding: .4rem 1rem; margin: 1rem 0 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: .92rem;
        font-variant-numeric: tabular-nums }
th, td { padding: .35rem .6rem; text-align: right; vertical-align: top;
         border-bottom: 1px solid #eceef1 }
th { color: #5d6675; font-weight: 600; vertical-align: bottom }
td:first-child { text-align: left; min-width: 10rem }
#settings ~ div :is(td, th) { text-align: left }
td small { display: block; white-space: nowrap }
"""


def write_page(folder: Path, findings: Findings, answers: list[Answer]) -> Path:
    """Write the report, and its figures as files of their own too."""
    study, figures, pictures = findings.study, StudyFigures(findings), folder / "figures"
    pictures.mkdir(exist_ok=True)
    finished = sum(len(runs.seeds) for runs in findings.cases)
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{_text(study.name)}</title>\n<link rel="icon" href="data:,">',
        f"<style>{STYLE}</style>\n<h1>{_text(study.name)}</h1>",
        f"<p>{_text(study.description)}</p>",
        f'<p class="method">Runs: {finished:,}. Seeds for each case: {study.seeds:,}. '
        f"{INTERVALS if study.seeds >= FEWEST_SEEDS else NO_INTERVALS}</p>",
        *(f'<p class="method">{_text(line)}</p>' for line in engines_in(findings)),
        "<nav>" + " ".join(f'<a href="#{name}">{name}</a>' for name, *_ in answers) + "</nav>",
        *(f'<p class="failed">{_text(line)}</p>' for line in failures(findings)),
    ]
    for answer in answers:
        parts.append(f'<h2 id="{answer.name}">{_text(answer.heading)}</h2>')
        parts.append(f'<p class="method">{_text(answer.method)}</p>')
        for path in figures.write(pictures, answer.name):
            source = f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"
            parts.append(f'<img alt="{_text(answer.heading)}" src="{source}">')
        parts += map(_table, answer.tables)
    with replacing(folder / "report.html") as draft:
        draft.write_text("\n".join([*parts, "</html>\n"]), encoding="utf-8")
    return folder / "report.html"


def engines_in(findings: Findings) -> list[str]:
    names = {engine: None for runs in findings.cases for engine in runs.case.engines.values()}
    return [f"Engine: {', '.join(names)}."] if names else []


def failures(findings: Findings) -> list[str]:
    return [
        f"{count:,} of {findings.study.seeds:,} runs of {runs.case.label} on {runs.case.problem} "
        f"failed: {reason}"
        for runs in findings.cases
        for reason, count in Counter(runs.failures.values()).items()
    ]


def _text(text: str) -> str:
    return html.escape(printable(text))


def _table(table: Comparison) -> str:
    verdict = "".join(f"<p>{_text(line)}</p>" for line in table.verdict.split("\n") if line)
    head = "".join(f"<th>{_text(column)}</th>" for column in table.columns)
    body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in table.rows)
    return (
        f"<h3>{_text(table.title)}</h3>{verdict}\n"
        f'<div class="scroll"><table><tr>{head}</tr>\n{body}</table></div>'
    )


def _cell(cell: Cell) -> str:
    interval = f" <small>{_text(cell.interval)}</small>" if cell.interval else ""
    return f"<td>{_text(cell.text)}{interval}</td>"


class StudyFigures:
    """The figures of a study's report. A contender has the same colour in all of them."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self._sign, self._measure = findings, findings.sign, findings.study.measure
        self._names: list[str] = []

    def write(self, folder: Path, answer: str) -> Iterator[Path]:
        """Draw the figures that go with one of the report's answers."""
        for number, panels in enumerate(filter(None, self._panels(answer)), 1):
            path, panels = folder / f"{answer}-{number}.svg", panels[:MOST_PANELS]
            columns = 2 if len(panels) == 4 else min(3, len(panels))
            rows = math.ceil(len(panels) / columns)
            with figure_at(path, WIDTH, rows * (4.0 if columns == 1 else 3.3) + 0.4) as figure:
                for place, draw in enumerate(panels, 1):
                    draw(figure.add_subplot(rows, columns, place))
                add_legend(figure, figure.axes, "outside lower center", 4, 60)
            yield path

    def _panels(self, answer: str) -> list[list[Panel]]:
        findings, study, problems = self.findings, self.findings.study, self.findings.problems
        costs = ("steps", "seconds", *study.costs)
        match answer:
            case "results":
                return [
                    [partial(self._curves, p, measure) for p in problems if p.has(measure)]
                    for measure in study.measures
                ]
            case "speed":
                if len(problems) == 1:
                    return [[partial(self._arrivals, problems[0], cost) for cost in costs]]
                return [[partial(self._arrivals, p, cost) for p in problems] for cost in costs]
            case "stability":
                return [[partial(self._at_target, problem) for problem in problems]]
            case "scaling":
                return [[partial(self._growth, t, c) for t in growths(findings) for c in costs]]
            case "adaptation":
                curves: list[Panel]
                curves = [partial(self._curves, p, self._measure, late=True) for p in problems]
                tests: list[Panel] = [partial(self._tests, problem) for problem in problems]
                return [curves if study.change else [], tests if study.tests else []]
            case "sensitivity":
                return [[partial(self._sweep, trend) for trend in sweeps(findings)]]
        return []

    def _style(self, name: str) -> dict:
        if name not in self._names:
            self._names.append(name)
        dashes, colour = divmod(self._names.index(name), len(COLOURS))
        ink, line = COLOURS[colour], DASHES[dashes % len(DASHES)]
        return {"color": ink, "linestyle": line, "label": legend_label(name)}

    def _bands(self, axes: Axes, problem: Problem, curves: list[Array], first: int = 0) -> None:
        """Plot against episodes if every run counts them, and otherwise against steps."""
        episodic = all(runs.case.unit == "episodes" for runs in problem.shown)
        for runs, curve in zip(problem.shown, curves, strict=True):
            x = (runs.marks if episodic else runs.curves["steps"].mean(axis=0))[first:]
            mean, low, high = band(curve[:, first:])
            style = self._style(problem.name_of(runs))
            axes.plot(x, mean, **style, marker="o" if len(x) <= 12 else "", markersize=4)
            axes.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
            if runs.before < len(runs.marks) and runs.before > first:
                axes.axvline(x[runs.before - 1 - first], color=GREY, linewidth=0.8)
        axes.set(title=_title(problem.name), xlabel="episodes" if episodic else "steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))

    def _curves(self, problem: Problem, measure: str, axes: Axes, late: bool = False) -> None:
        curves = [runs.curve(measure) for runs in problem.shown]
        first = max(0, min(runs.before for runs in problem.shown) * 4 // 5 - 1) if late else 0
        self._bands(axes, problem, curves, first)
        if measure in SHARES:
            _percentages(axes, measure_title(self.findings, measure))
        else:
            axes.set_ylabel(one_line(measure_title(self.findings, measure), 40))
            _fit_scale(axes, np.concatenate([band(curve[:, first:])[0] for curve in curves]))
        if measure == self._measure:
            target = problem.target_after if late else problem.target
            axes.axhline(target, color=GREY, linestyle=":", linewidth=1, label="target")

    def _at_target(self, problem: Problem, axes: Axes) -> None:
        curves = []
        for runs in problem.shown:
            later = np.arange(len(runs.marks)) >= runs.before
            target = np.where(later, problem.target_after, problem.target)
            curves.append(1.0 * (self._sign * runs.curve(self._measure) >= self._sign * target))
        self._bands(axes, problem, curves)
        _percentages(axes, "runs at the target")

    def _arrivals(self, problem: Problem, cost: str, axes: Axes) -> None:
        counting = [runs for runs in problem.shown if cost in runs.curves]
        longest = max((runs.curves[cost][:, runs.before - 1].max() for runs in counting), default=1)
        for runs in counting:
            spent = np.sort(runs.figures[f"{cost}_to_target"])
            arrived = spent[np.isfinite(spent)]
            shares = np.arange(len(arrived) + 1) / len(spent)
            x, y = [0, *arrived, longest], [*shares, shares[-1]]
            axes.step(x, y, where="post", **self._style(problem.name_of(runs)))
        axes.set(title=_title(problem.name), xlabel=_title(cost))
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if cost != "seconds" else "{x:g}")
        _percentages(axes, "runs that have converged")

    def _growth(self, trend: Trend, cost: str, axes: Axes) -> None:
        sizes = [size for line in trend.lines.values() for size, _ in line]
        axes.set(xscale="log", yscale="log", xlim=(min(sizes) / 1.2, max(sizes) * 1.2))
        axes.set_title(_title(trend.title))
        for name, line in trend.lines.items():
            estimates = [runs.estimate(f"{cost}_to_target") for _, runs in line]
            _dots(axes, [size for size, _ in line], estimates, self._style(name))
        axes.set(xlabel="states × actions", ylabel=f"{one_line(title_of(cost), 28)} to converge")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set(major_formatter="{x:,g}", minor_formatter=NullFormatter())

    def _tests(self, problem: Problem, axes: Axes) -> None:
        names = list(problem.shown[0].case.tests)
        for place, runs in enumerate(problem.shown):
            x = np.arange(len(names)) + 0.5 * ((place + 0.5) / len(problem.shown) - 0.5)
            style = self._style(problem.name_of(runs)) | {"linestyle": ""}
            _dots(axes, x.tolist(), [runs.estimate(f"{name}_return") for name in names], style)
        labels = ["as trained", *(one_line(name, 24) for name in names[1:])]
        axes.set_xticks(range(len(names)), labels)
        axes.set(title=_title(problem.name), ylabel="test return")

    def _sweep(self, trend: Trend, axes: Axes) -> None:
        values = [value for line in trend.lines.values() for value, _ in line]
        figure, _, title = sweep_ranking(self.findings, trend)
        names = list(dict.fromkeys(map(shown, values)))
        numeric = all(type(value) in (int, float) for value in values)
        for name, line in trend.lines.items():
            places = [value if numeric else names.index(shown(value)) for value, _ in line]
            order = np.argsort(places)
            estimates = [line[index][1].estimate(figure) for index in order]
            _dots(axes, sorted(places), estimates, self._style(name))
        if not numeric:
            axes.set_xticks(range(len(names)), [one_line(name, 24) for name in names])
        elif min(values) > 0 and max(values) > 30 * min(values):
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter="{x:,g}", minor_formatter=NullFormatter())
        axes.set(title=_title(trend.title), xlabel=_title(trend.key), ylabel=one_line(title, 40))
        if figure.endswith(SHARES):
            _percentages(axes, title)


def _dots(axes: Axes, x: Sequence[float], estimates: list[Estimate], style: dict) -> None:
    values, low, high = np.array([[each.value, *each.interval] for each in estimates]).T
    values[~np.isfinite(values)] = np.nan
    axes.plot(x, values, marker="o", markersize=4.5, **style)
    bounded = np.isfinite(low) & np.isfinite(high)
    axes.vlines(np.array(x)[bounded], low[bounded], high[bounded], style["color"], linewidth=1.2)


def _fit_scale(axes: Axes, means: Floats) -> None:
    """The first episodes can cost a hundred times the last, and would flatten all the rest."""
    means = means[np.isfinite(means)]
    one_sign = len(means) and ((means > 0).all() or (means < 0).all())
    if one_sign and np.abs(means).max() > 8 * np.median(np.abs(means)):
        axes.set_yscale("symlog", linthresh=np.abs(means).min() / 2)
        axes.yaxis.set_major_locator(SymmetricalLogLocator(axes.yaxis.get_transform(), (1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.set_ylabel(f"{axes.get_ylabel()}, on a log scale")
        axes.autoscale()


def _percentages(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _title(text: str) -> str:
    """Shorten text to what fits over the narrowest panel."""
    return one_line(text, 32)

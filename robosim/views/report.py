"""report.png: one page on how a run learned, and what."""

import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import EngFormatter, PercentFormatter, StrMethodFormatter

from robosim import palette
from robosim.abstraction.fuzzy import rule_in_words
from robosim.arrays import Floats
from robosim.learning.survey import SCALES
from robosim.runs.folder import StoredRun
from robosim.runs.playback import Optimality, captions, why_unmeasured
from robosim.spec import Spec
from robosim.text import one_line, printable
from robosim.training.progress import Score
from robosim.views.curves import TITLES, Curves
from robosim.views.narration import counted
from robosim.views.plans import can_draw, draw_episodes, draw_plan
from robosim.views.replay import Replay
from robosim.views.style import StyledFigure, add_legend, styled
from robosim.views.table_figure import TableFigure
from robosim.views.trials import Trials
from robosim.world.formulas import described
from robosim.world.looks import Timeline, looks_of
from robosim.world.schemas import data_of
from robosim.world.telemetry import Notes

INK, FAINT, DARK = (palette.shares(ink) for ink in (palette.TRAIL, palette.EARLY, palette.DARK))
MOST_TABLES, MOST_RULES, MOST_POINTS = 3, 12, 3000
TITLE_LETTERS, RULE_LETTERS = 130, 90  # that fit on a line of each

Episodes = list[tuple[Replay, Replay]]  # some test episodes, each as played early and late


@styled()
def report_figure(
    run: StoredRun, scores: list[Score], episodes: Episodes, gap: Optimality | None, remark: str
) -> StyledFigure:
    """Draw a run, given its tests' scores. `gap` is how far its policy is from the optimal one."""
    late = episodes[0][1]
    steps = (step for pair in episodes for replay in pair for step in replay.steps)
    masked = not all(step.before.allowed.all() for step in steps)
    looks = looks_of(late.spec, late.scenery)
    timelines = [looks.timeline(each.looks) for each in episodes[0] if each.looks]

    sections: list[tuple[float, Callable[[SubFigure], None]]]  # each with its height, in inches
    sections = [(3.3, partial(_draw_learning, run, Curves.of(run, scores), late))]
    if Trials.are_in(run.progress.policy):  # a few trials make no curve
        trials = Trials(run.progress.policy, late.spec)
        sections = [(4.4, trials.draw_motion), (3.6, trials.draw_learned)]
    for table in late.tables[:MOST_TABLES]:
        drawing = TableFigure(table, masked)
        sections.append((drawing.inches, drawing.draw))
    if late.tables and any("firing" in look["notes"] for look in late.looks):
        sections.append((5.0, partial(_draw_rules, late)))
    if any(timelines):
        sections.append((2.4, partial(_draw_timelines, run, [*filter(None, timelines)])))
    if late.looks and can_draw(late):
        sections.append((4.2, partial(_draw_test_episodes, run, episodes, gap)))

    heights = [height for height, _ in sections]
    headline = _headline(run, late.spec, gap.words() if gap else remark or why_unmeasured(run))
    figure = StyledFigure(13, sum(heights) + 0.45 + 0.22 * headline.count("\n"))
    figure.suptitle(headline, fontsize=13, x=0.008, ha="left")
    parts = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    for part, (_, draw) in zip(parts, sections, strict=True):
        draw(part)
    return figure


def _headline(run: StoredRun, played: Spec, remark: str) -> str:
    """Say how the run was trained, which need not be in the world that is `played` here."""
    progress = run.progress
    who = f"{one_line(Path(run.plan.name).name, 28)} on {one_line(run.plan.scene.name, 36)}"
    if played.kind != run.plan.scene.kind:
        who += f", learned as a {run.plan.scene.kind}"
    if SCALES in progress.policy:
        who += ", with automatic tiles"
    rate = f"{progress.steps / max(progress.seconds, 1e-9):,.0f} steps a second"
    if Trials.are_in(progress.policy):
        rate = f"{progress.simulated_seconds:.1f} s of experience"
    engine = getattr(run.plan.scene, "engine", None)
    how = f"{rate}; engine: {engine}" if engine else rate
    remark = ". ".join(filter(None, [remark.rstrip("."), progress.kept_in_words()]))
    remark = textwrap.fill(one_line(remark, 2 * TITLE_LETTERS), TITLE_LETTERS)
    task = textwrap.shorten(printable(described(data_of(run.plan.scene))), TITLE_LETTERS)
    return "\n".join(filter(None, [f"{who}: {progress.words()} ({how})", task, remark]))


# How it learned.


def _draw_learning(run: StoredRun, curves: Curves, late: Replay, part: SubFigure) -> None:
    # A slice's cells are not the table's states, so they say nothing of its coverage.
    visits = late.tables[0].visits if late.tables and SCALES not in run.progress.policy else None
    columns = curves.best_columns(bool(late.spec.successes))
    lengths = np.r_[curves.episodes["length"], curves.tests("length")[:, 1]]
    if columns[1] == "length" and len(np.unique(lengths)) < 2:  # as when time ends every episode
        columns.pop()
    charts = part.subplots(1, len(columns) + (visits is not None), squeeze=False)[0]
    for axes, column in zip(charts, columns, strict=False):
        _draw_curves(axes, curves, column)
    add_legend(part, charts, "outside lower center", 4, 40)
    if visits is not None:
        axes = late.tables[0].abstraction.axes
        # Where there is one state, a table's rows are other things, such as a bandit's arms.
        noun = axes[0].axis.label if late.spec.states == len(axes) == 1 else "state"
        _draw_coverage(charts[-1], visits.sum(axis=1), f"{one_line(noun, 20)}s")


def _draw_curves(axes: Axes, curves: Curves, column: str) -> None:
    """Plot a measure against the steps taken. Where training was practice, the tests lead."""
    episodes, tests, means = curves.episodes, curves.tests(column), curves.training(column)
    axes.set(title=curves.title(column), xlabel="steps of training")
    if not len(episodes):
        axes.set(title=f"{TITLES[column]} in tests")
        words = "No episode of training has ended"
        axes.text(0.5, 0.75, words, ha="center", transform=axes.transAxes)
    if not (means or len(tests)):
        axes.set(xticks=[], yticks=[])
        return
    if len(episodes) and column != "success" and not curves.practice:
        shown = episodes[:: len(episodes) // MOST_POINTS + 1]
        dots: dict = {"alpha": 0.25, "markersize": 3, "label": "one episode of training"}
        axes.plot(shown["step"], shown[column], ".", color=INK, **dots)
    for mean in means:
        practice = curves.practice or (mean is not means[-1] or not len(curves.of_task(column)))
        ink, label = (
            (FAINT, "running mean in practice") if practice else (INK, "training's running mean")
        )
        axes.plot(*mean.T, color=ink, label=label)
    if len(tests):
        line, ink = ("o-", INK) if curves.practice else ("D", DARK)
        axes.plot(*tests.T, line, color=ink, markersize=4.5, label="test, without exploring")
    if column == "success":
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if column == "length" and axes.dataLim.ymax > 30 * axes.dataLim.ymin:
        _log_scale(axes)
    axes.set_xlim(0, None)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for name, step in curves.phases:
        axes.axvline(step, color=FAINT, linewidth=0.8)
        where = axes.get_xaxis_transform()
        axes.annotate(
            one_line(name, 40), (step, 0.02), (2, 0), where, "offset points", rotation=90, size=8
        )


def _draw_coverage(axes: Axes, visits: Floats, noun: str) -> None:
    """Plot how often each state was visited, from the most to the least."""
    counts = np.sort(visits[visits > 0])[::-1]
    shown = np.unique(np.linspace(0, len(counts) - 1, min(len(counts), MOST_POINTS)).astype(int))
    if len(counts):
        edges = np.r_[shown, len(counts)] + 0.5
        axes.stairs(counts[shown], edges, baseline=0.8, fill=True, color=INK, alpha=0.6)
    _log_scale(axes)
    axes.set(xlim=(0.5, len(visits) + 0.5), ylim=(0.8, max(10, visits.max() * 1.5)))
    axes.set(xlabel=f"{noun}, most visited first", ylabel="visits")
    axes.set_title(f"Coverage: {len(counts):,} of {len(visits):,} {noun}")


def _log_scale(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.minorticks_off()


# What it learned.


def _draw_rules(episode: Replay, part: SubFigure) -> None:
    """Show the fuzzy rules that fired most, in the order in which they were at their strongest."""
    axes, (_, rules, values, _, names) = part.subplots(), episode.tables[0]
    strengths = np.zeros((rules.states, len(episode.steps)))
    for step, look in enumerate(episode.looks[1:]):
        if (firing := Notes.of(look["notes"]).firing) is not None:
            strengths[firing[:, 0].astype(int), step] = firing[:, 2]
    totals = strengths.sum(axis=1)
    most = np.argsort(-totals, kind="stable")[: min(MOST_RULES, np.count_nonzero(totals))]
    shown = sorted(most.tolist(), key=lambda rule: strengths[rule].argmax())
    image = axes.imshow(strengths[shown], "Blues", vmin=0, aspect="auto", interpolation="nearest")
    part.colorbar(image, label="strength", pad=0.01, fraction=0.03)
    words = (rule_in_words(rules, rule, names[values[rule].argmax()]) for rule in shown)
    labels = [textwrap.fill(one_line(rule, 2 * RULE_LETTERS), RULE_LETTERS) for rule in words]
    axes.set_yticks(range(len(shown)), labels, fontsize=8)
    axes.set_xlabel("step")
    axes.set_title(f"The {len(shown)} of {rules.states:,} rules that fired most in test episode 1")


# How it plays.


def _draw_timelines(run: StoredRun, timelines: list[Timeline], part: SubFigure) -> None:
    panels = zip(part.subplots(1, 2), timelines, captions(run), (DARK, INK), strict=False)
    for axes, timeline, caption, ink in panels:
        for row, start, end in timeline.bars():
            axes.barh(row, end - start, 0.7, start, color=ink)
        axes.set_yticks(range(len(timeline.rows)), [one_line(row, 28) for row in timeline.rows])
        axes.set(xlim=(0, timeline.seconds), ylim=(len(timeline.rows) - 0.5, -0.5))
        axes.set(title=f"{timeline.title} {caption.lower()}", xlabel=f"time (s); {timeline.key}")


def _draw_test_episodes(
    run: StoredRun, episodes: Episodes, gap: Optimality | None, part: SubFigure
) -> None:
    panels = part.subplots(1, len(episodes))
    late = episodes[0][1]
    looks = looks_of(late.spec, late.scenery)
    engine = late.spec.details.get("engine")
    where = "" if engine in (None, getattr(run.plan.scene, "engine", None)) else f", in {engine}"
    if gap and (plan := looks.plan(late.looks[0])):
        axes, episodes = panels[-1], episodes[:-1]
        draw_plan(axes, looks, plan)
        _draw_regret(part, axes, gap.regret)
    for number, (axes, (early, late)) in enumerate(zip(panels, episodes, strict=False), 1):
        draw_episodes(axes, early, late, captions(run))
        ending = late.spec.outcome_in_words(late.outcome)
        axes.set_title(f"Test {number}{where}: {counted(len(late.steps), 'step')}, {ending}")
    add_legend(part, panels, "outside lower center", 6, 36)


def _draw_regret(part: SubFigure, axes: Axes, regret: Floats) -> None:
    """Shade a grid's plan by what the chosen action loses in each cell."""
    cells = axes.images[0]  # one for each state
    loss = np.ma.masked_less(regret.reshape(cells.get_size()), 1e-9)
    if not loss.count():
        axes.set_title("The policy is optimal in every cell")
        return
    extent = cells.get_extent()
    image = axes.imshow(loss, cmap="Purples", vmin=0, interpolation="nearest", extent=extent)
    part.colorbar(image, label="value lost by the chosen action", shrink=0.7)
    axes.set_title("Where the policy is not optimal")

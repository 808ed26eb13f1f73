"""report.png: one page on how a run learned, and what."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib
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
from robosim.text import one_line
from robosim.training.progress import Score
from robosim.views.curves import Curves
from robosim.views.plans import can_draw, draw_episodes, draw_plan
from robosim.views.replay import Replay
from robosim.views.style import StyledFigure, add_legend, styled
from robosim.views.tables import LONGEST_NAME, Side, TableMap, TableView, best_values, glyph
from robosim.views.trials import Trials
from robosim.world.looks import Timeline, engine_of, looks_of
from robosim.world.telemetry import Notes

INK, FAINT, DARK = (palette.shares(ink) for ink in (palette.TRAIL, palette.EARLY, palette.DARK))
MOST_TABLES, MOST_RULES, MOST_POINTS = 3, 12, 3000
MOST_TICKS, MOST_KEYS, MOST_MARKED_CELLS = 36, 16, 1200  # of a table
MOST_UPRIGHT_LABELS, MOST_IN_TIERS = 12, 24  # columns of a table
TITLE_LETTERS, TABLE_LETTERS, RULE_LETTERS = 130, 170, 90  # that fit on a line of each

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
        rows, columns = TableMap.of(table.abstraction)
        slanting_labels = len(columns.axes) > 2 and rows.count > 12
        sections.append((7.5 if slanting_labels else 5.0, partial(draw_table, table, masked)))
    if late.tables and any("firing" in look["notes"] for look in late.looks):
        sections.append((5.0, partial(_draw_rules, late)))
    if any(timelines):
        sections.append((2.4, partial(_draw_timelines, run, [*filter(None, timelines)])))
    if late.looks and can_draw(late):
        sections.append((4.2, partial(_draw_test_episodes, run, episodes, gap)))

    heights = [height for height, _ in sections]
    figure = StyledFigure(13, sum(heights) + 0.7)
    remark = gap.words() if gap else remark or why_unmeasured(run)
    figure.suptitle(_headline(run, engine_of(late.spec), remark), fontsize=13, x=0.008, ha="left")
    parts = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    for part, (_, draw) in zip(parts, sections, strict=True):
        draw(part)
    return figure


def _headline(run: StoredRun, engine: str, remark: str) -> str:
    progress = run.progress
    who = f"{one_line(Path(run.plan.name).name, 28)} on {one_line(run.plan.scene.name, 36)}"
    if SCALES in progress.policy:
        who += ", with automatic tiles"
    rate = f"{progress.steps / max(progress.seconds, 1e-9):,.0f} steps a second"
    if Trials.are_in(progress.policy):
        rate = f"{progress.simulated_seconds:.1f} s of experience"
    how = f"{rate}; {engine}" if engine else rate
    remark = ". ".join(filter(None, [remark.rstrip("."), progress.kept_in_words()]))
    remark = textwrap.fill(one_line(remark, 2 * TITLE_LETTERS), TITLE_LETTERS)
    return f"{who}: {progress.words()} ({how})\n{remark}".strip()


# How it learned.


def _draw_learning(run: StoredRun, curves: Curves, late: Replay, part: SubFigure) -> None:
    # A slice's cells are not the table's states, so they say nothing of its coverage.
    visits = late.tables[0].visits if late.tables and SCALES not in run.progress.policy else None
    charts = part.subplots(1, 2 if visits is None else 3)
    for axes, column in zip(charts, curves.best_columns(bool(late.spec.successes)), strict=False):
        _draw_curves(axes, curves, column)
    add_legend(part, charts, "outside lower center", 3, 30)
    if visits is not None:
        _draw_coverage(charts[2], visits.sum(axis=1))


def _draw_curves(axes: Axes, curves: Curves, column: str) -> None:
    """Plot a measure against the steps taken. Where training was practice, the tests lead."""
    episodes, tests, means = curves.episodes, curves.tests(column), curves.training(column)
    axes.set(title=curves.title(column), xlabel="steps")
    if not (means or len(tests)):
        axes.text(0.5, 0.5, "No episode has ended yet", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    if column != "success" and not curves.practice:
        shown = episodes[:: len(episodes) // MOST_POINTS + 1]
        axes.plot(shown["step"], shown[column], ".", color=INK, alpha=0.18, markersize=3)
    for mean in means:
        practice = curves.practice or (mean is not means[-1] or not len(curves.of_task(column)))
        ink, label = (FAINT, "practice") if practice else (INK, "training's running mean")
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


def _draw_coverage(axes: Axes, visits: Floats) -> None:
    """Plot how often each state was visited, from the most to the least."""
    counts = np.sort(visits[visits > 0])[::-1]
    shown = np.unique(np.linspace(0, len(counts) - 1, min(len(counts), MOST_POINTS)).astype(int))
    axes.fill_between(shown + 1, 0.8, counts[shown], color=INK, alpha=0.6, step="mid", linewidth=0)
    _log_scale(axes)
    axes.set(xlim=(0.5, len(visits) + 0.5), ylim=(0.8, max(10, visits.max() * 1.5)))
    axes.set(xlabel="states, most visited first", ylabel="visits")
    axes.set_title(f"Coverage: {len(counts):,} of {len(visits):,} states")


def _log_scale(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.minorticks_off()


# What it learned.


def draw_table(table: TableView, masked: bool, part: SubFigure) -> None:
    """Colour each visited state by its best value, and mark its best action.

    `masked` says that the world bars some actions.
    """
    axes, visits = part.subplots(), table.visits
    names = tuple(one_line(name, LONGEST_NAME) for name in table.choices)
    visited = np.ones(len(table.values), bool) if visits is None else visits.sum(axis=1) > 0
    tried = visits > 0 if masked and visits is not None else None
    q, best = best_values(table.values, visited, tried)
    table_map = TableMap.of(table.abstraction).around(visited)
    states, has_actions = table_map.states, len(names) > 1

    colours = matplotlib.colormaps["viridis"].with_extremes(bad="#eceef1")
    cells = np.ma.array(best[states], mask=~visited[states])
    image = axes.imshow(cells, cmap=colours, aspect="auto", interpolation="nearest")
    meaning = "value of the best action" if tried is None else "value of the best action tried"
    part.colorbar(image, label=meaning if has_actions else names[0], pad=0.01, fraction=0.03)
    if states.size <= MOST_MARKED_CELLS:
        size = 14 if states.size <= 200 and has_actions else 9
        bright = np.asarray(image.norm(cells)) > 0.55
        for y, x in np.argwhere(visited[states]).tolist():
            values, ink = q[states[y, x]], "black" if bright[y, x] else "white"
            mark = glyph(names, values.argmax()) if has_actions else f"{values[0]:.2f}"
            axes.text(x, y, mark, ha="center", va="center", color=ink, size=size, in_layout=False)
    _label_sides(axes, table_map)

    policy = np.unique(q[visited].argmax(axis=1)).tolist() if has_actions else []
    keys = [f"{glyph(names, action)} {names[action]}" for action in policy[:MOST_KEYS]]
    if not visited[states].all():
        keys.append("grey: never visited")
    legend = textwrap.fill(",   ".join(key.replace(" ", "\xa0") for key in keys), 125)
    title = one_line(table.title, 60)
    if len(legend) + len(table.title) / 2 > 80:  # the title would run into the legend
        title += "\n" * (1 + legend.count("\n"))
    axes.set_title(title)
    axes.set_title(legend, loc="right", fontsize=9.5, fontweight="normal")


def _label_sides(axes: Axes, table_map: TableMap) -> None:
    for side, axis in zip(table_map, (axes.yaxis, axes.xaxis), strict=True):
        ticks = range(0, len(side.shown), math.ceil(len(side.shown) / MOST_TICKS))
        axis.set_ticks(ticks, [side.label(side.shown[tick]) for tick in ticks], fontsize=8)
        axis.set_label_text(side.title, fontweight="bold")
    columns = table_map.columns
    if len(columns.axes) > 1 and len(columns.shown) <= MOST_IN_TIERS:
        _label_in_tiers(axes, columns)
    elif len(columns.shown) > MOST_UPRIGHT_LABELS and len(columns.label(0)) > 4:
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")


def _label_in_tiers(axes: Axes, columns: Side) -> None:
    """Give each axis a line of labels, with one for each group of columns that share a bin."""
    axes.set(xticks=[], xlabel="")
    below = 4.0  # points
    for number in reversed(range(len(columns.axes))):
        words, edges = columns.groups(number)
        widths = TABLE_LETTERS * np.diff(edges) // len(columns.shown)
        labels = [
            textwrap.fill(one_line(word, LONGEST_NAME), width)
            for word, width in zip(words, widths, strict=True)
        ]
        height = 6 + 9.5 * max(1 + label.count("\n") for label in labels)
        tier = axes.secondary_xaxis(0)
        tier.spines["bottom"].set_position(("outward", below))
        tier.set_xticks((edges[:-1] + edges[1:] - 1) / 2, labels, fontsize=8)
        tier.set_xticks(edges - 0.5, minor=True)
        tier.tick_params(length=0, pad=3)
        tier.tick_params(which="minor", length=height, color=FAINT)
        place: dict = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "top"}
        name = one_line(columns.axes[number].axis.label, LONGEST_NAME)
        axes.annotate(name, (0, 0), (-6, -below - 3), ha="right", size=8, weight="bold", **place)
        below += height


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
    if gap and (plan := looks.plan(late.looks[0])):
        axes, episodes = panels[-1], episodes[:-1]
        draw_plan(axes, looks, plan)
        cells = axes.images[0]  # one for each state
        loss = np.ma.masked_less(gap.regret.reshape(cells.get_size()), 1e-9)
        extent = cells.get_extent()
        image = axes.imshow(loss, cmap="Purples", vmin=0, interpolation="nearest", extent=extent)
        part.colorbar(image, label="value lost by the chosen action", shrink=0.7)
        axes.set_title("Where the policy is not optimal")
    for number, (axes, (early, late)) in enumerate(zip(panels, episodes, strict=False), 1):
        draw_episodes(axes, early, late, captions(run))
        ending = late.spec.outcome_in_words(late.outcome)
        axes.set_title(f"Test {number}: {len(late.looks) - 1} steps, {ending}")
    add_legend(part, panels, "outside lower center", 6, 30)

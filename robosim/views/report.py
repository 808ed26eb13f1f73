"""report.png: one page on how a run learned, and what."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import EngFormatter, PercentFormatter, StrMethodFormatter

from robosim import palette
from robosim.abstraction.fuzzy import rule_in_words
from robosim.arrays import Floats
from robosim.learning.survey import SCALES
from robosim.runs.folder import Run
from robosim.runs.playback import Optimality, captions, why_unmeasured
from robosim.text import one_line
from robosim.training.progress import Score
from robosim.views.curves import Curves
from robosim.views.plans import can_draw, draw_episodes, draw_plan, draw_timeline
from robosim.views.replay import Replay
from robosim.views.style import StyledFigure, add_legend, styled
from robosim.views.table_map import draw_table, inches_for
from robosim.world.looks import engine_of, looks_of
from robosim.world.telemetry import Notes

# JOINED: A fuzzy controller's rules in words, each beside how strongly it fired through an episode.

MOST_RULES = 12
LINE = 90  # letters


def has_rules(episode: Replay) -> bool:
    return bool(episode.exhibits) and any("firing" in look["notes"] for look in episode.looks)


def draw_rules(axes: Axes, episode: Replay) -> None:
    """Show the rules that fired most, in the order in which they were at their strongest."""
    _, rules, values, _, names = episode.exhibits[0]
    steps = [Notes.of(look["notes"]).firing for look in episode.looks[1:]]
    strengths = np.zeros((rules.states, len(steps)))
    for step, firing in enumerate(steps):
        if firing is not None:
            strengths[firing[:, 0].astype(int), step] = firing[:, 2]
    totals = strengths.sum(axis=1)
    most = np.argsort(-totals, kind="stable")[: min(MOST_RULES, np.count_nonzero(totals))]
    shown = sorted(most.tolist(), key=lambda rule: strengths[rule].argmax())
    image = axes.imshow(
        strengths[shown], cmap="Blues", vmin=0, aspect="auto", interpolation="nearest"
    )
    axes.figure.colorbar(image, label="strength", pad=0.01, fraction=0.03)
    words = (rule_in_words(rules, rule, names[values[rule].argmax()]) for rule in shown)
    labels = [textwrap.fill(one_line(it, 2 * LINE), LINE) for it in words]
    axes.set_yticks(range(len(shown)), labels, fontsize=8)
    axes.set_xlabel("step")
    axes.set_title(f"The {len(shown)} of {rules.states:,} rules that fired most in test episode 1")


MOST_TABLES = 3
MOST_POINTS = 3000
INK, FAINT, DARK = (palette.shares(ink) for ink in (palette.TRAIL, palette.EARLY, palette.DARK))


@styled()
def report_figure(
    run: Run,
    scores: list[Score],
    episodes: list[tuple[Replay, Replay]],
    gap: Optimality | None,
    remark: str,
) -> StyledFigure:
    """Draw a run, given its tests' scores, and some test episodes as played early and late."""
    late, curves = episodes[0][1], Curves.of(run, scores)
    exhibits = late.exhibits[:MOST_TABLES]
    looks = looks_of(late.spec, late.scenery)
    timelines = [it for replay in episodes[0] if (it := looks.timeline(replay.looks))]
    heights = [
        3.3,
        *map(inches_for, exhibits),
        *[5.0] * has_rules(late),
        *[2.4] * bool(timelines),
        *[4.2] * can_draw(late),
    ]
    figure = StyledFigure(13, sum(heights) + 0.7)
    remark = gap.words() if gap else remark or why_unmeasured(run)
    remark = ". ".join(filter(None, [remark.rstrip("."), run.progress.kept_in_words()]))
    figure.suptitle(_headline(run, engine_of(late.spec), remark), fontsize=13, x=0.008, ha="left")
    parts = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    # A slice's cells are not the table's states, so they say nothing of its coverage.
    visits = exhibits[0].visits if exhibits and SCALES not in run.progress.policy else None
    charts = parts[0].subplots(1, 2 if visits is None else 3)
    for axes, column in zip(
        charts, curves.telling_columns(bool(late.spec.successes)), strict=False
    ):
        _draw_curves(axes, curves, column)
    add_legend(parts[0], charts, "outside lower center", 3, 30)
    if visits is not None:
        _draw_coverage(charts[2], visits.sum(axis=1))
    steps = (step for pair in episodes for replay in pair for step in replay.steps)
    masked = not all(step.before.allowed.all() for step in steps)
    for part, exhibit in zip(parts[1:], exhibits, strict=False):
        draw_table(part.subplots(), exhibit, masked)
    if has_rules(late):
        draw_rules(parts[1 + len(exhibits)].subplots(), late)
    if timelines:
        panels, inks = parts[-1 - can_draw(late)].subplots(1, 2), (palette.DARK, palette.TRAIL)
        for panel in zip(panels, timelines, captions(run), inks, strict=False):
            draw_timeline(*panel)
    if can_draw(late):
        _draw_test_episodes(parts[-1], run, episodes, gap)
    return figure


def _headline(run: Run, engine: str, remark: str) -> str:
    progress = run.progress
    rate = progress.steps / max(progress.seconds, 1e-9)
    who = f"{one_line(Path(run.plan.name).name, 28)} on {one_line(run.plan.scene.name, 36)}"
    who += ", with automatic tiles" * (SCALES in progress.policy)
    text = f"{who}: {progress.words()} ({rate:,.0f} steps a second{engine and '; '}{engine})"
    return f"{text}\n{one_line(remark, 170)}".strip()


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


def _draw_test_episodes(
    part: SubFigure, run: Run, episodes: list[tuple[Replay, Replay]], gap: Optimality | None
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
        axes.set_title(f"Test episode {number}: {len(late.looks) - 1} steps, {ending}")
    add_legend(part, panels, "outside lower center", 6, 30)

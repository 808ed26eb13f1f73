"""report.png: one page on how a run learned, and what."""

from pathlib import Path

import numpy as np
from matplotlib.figure import SubFigure

from robosim import palette
from robosim.learning.replay import Replay
from robosim.learning.tabular.survey import SCALES
from robosim.runs.folder import Run
from robosim.runs.playback import Optimality, captions, why_unmeasured
from robosim.text import one_line
from robosim.views.curves import draw_coverage, draw_curve, telling_columns
from robosim.views.plans import can_draw, draw_episodes, draw_plan, draw_timeline
from robosim.views.rule_chart import draw_rules, has_rules
from robosim.views.style import StyledFigure, add_legend, styled
from robosim.views.table_map import draw_table, inches_for
from robosim.world.looks import engine_of, looks_of

MOST_TABLES = 3


@styled()
def report_figure(
    run: Run, episodes: list[tuple[Replay, Replay]], gap: Optimality | None, remark: str
) -> StyledFigure:
    """Draw a run, given some test episodes as played early and late."""
    late, history = episodes[0][1], run.progress.history.episodes
    exhibits = late.exhibits[:MOST_TABLES]
    looks = looks_of(late.spec, late.scenery)
    timelines = [it for replay in episodes[0] if (it := looks.timeline(replay.looks))]
    heights = [
        3.0,
        *map(inches_for, exhibits),
        *[5.0] * has_rules(late),
        *[2.4] * bool(timelines),
        *[4.2] * can_draw(late),
    ]
    figure = StyledFigure(13, sum(heights) + 0.7)
    remark = gap.words() if gap else remark or why_unmeasured(run)
    figure.suptitle(_headline(run, engine_of(late.spec), remark), fontsize=13, x=0.008, ha="left")
    parts = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    # A slice's cells are not the table's states, so they say nothing of its coverage.
    visits = exhibits[0].visits if exhibits and SCALES not in run.progress.policy else None
    curves = parts[0].subplots(1, 2 if visits is None else 3)
    phases = [phase.name for phase in run.plan.controller.phases(run.plan.parameters)]
    for axes, column in zip(
        curves, telling_columns(history, bool(late.spec.successes)), strict=False
    ):
        draw_curve(axes, history, column, phases)
    if visits is not None:
        draw_coverage(curves[2], visits.sum(axis=1))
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
    return f"{text}\n{one_line(remark, 140)}".strip()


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

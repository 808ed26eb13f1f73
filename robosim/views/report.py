"""report.png: one page on how a run learned, and what."""

from pathlib import Path

import numpy as np
from matplotlib.figure import SubFigure

from robosim.learning.replay import Replay
from robosim.runs.folder import Run
from robosim.runs.playback import Optimality, captions
from robosim.views.curves import draw_coverage, draw_curve, telling_columns
from robosim.views.plans import can_draw, draw_episodes, plan_drawer
from robosim.views.style import figure_at
from robosim.views.table_map import draw_table


def write_report(
    path: Path, run: Run, episodes: list[tuple[Replay, Replay]], gap: Optimality | None, remark: str
) -> None:
    """Draw a run, given some test episodes as played early and late."""
    progress, spec = run.progress, episodes[0][1].spec
    tables = progress.policy
    abstraction = spec.abstraction_named(getattr(run.plan.parameters, "abstraction", ""))
    shape = (abstraction.states * abstraction.tilings, spec.actions)
    has_table = "q" in tables and tables["q"].shape[1:] == shape
    heights = {"curves": 3.0, "table": 5.4 * has_table, "episodes": 4.2 * can_draw(episodes[0][1])}
    heights = {part: height for part, height in heights.items() if height}

    with figure_at(path, 13, sum(heights.values()) + 0.7) as figure:
        figure.suptitle(
            _headline(run, gap.words() if gap else remark), fontsize=13, x=0.008, ha="left"
        )
        rows = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=[*heights.values()])
        parts = dict(zip(heights, rows[:, 0], strict=True))
        counted = has_table and "visits" in tables
        curves = parts["curves"].subplots(1, 2 + counted)
        phases = [phase.name for phase in run.plan.controller.phases(run.plan.parameters)]
        history = progress.history.episodes
        for axes, column in zip(curves, telling_columns(history), strict=False):
            draw_curve(axes, history, column, phases)
        if has_table:
            first_tiling = slice(abstraction.states)
            visited = np.ones(abstraction.states, bool)
            if counted:
                visits = tables["visits"][0, first_tiling].sum(axis=1)
                draw_coverage(curves[2], visits)
                visited = visits > 0
            q = tables["q"][0, first_tiling]
            draw_table(parts["table"].subplots(), abstraction, q, visited, spec.action_names)
        if "episodes" in parts:
            _draw_test_episodes(parts["episodes"], run, episodes, gap)


def _headline(run: Run, remark: str) -> str:
    progress = run.progress
    rate = progress.steps / max(progress.seconds, 1e-9)
    who = f"{Path(run.plan.name).name} on {run.plan.scene.name}"
    text = f"{who}: {progress.words()} ({rate:,.0f} steps a second)"
    return f"{text}\n{remark}".strip()


def _draw_test_episodes(
    part: SubFigure, run: Run, episodes: list[tuple[Replay, Replay]], gap: Optimality | None
) -> None:
    panels = part.subplots(1, len(episodes))
    late = episodes[0][1]
    if gap and (draw := plan_drawer(late.scenery)):
        axes, episodes = panels[-1], episodes[:-1]
        draw(axes, late.scenery, late.looks[0])
        loss = np.ma.masked_less(gap.regret.reshape(late.scenery["walls"].shape), 1e-9)
        image = axes.imshow(loss, cmap="Purples", vmin=0, interpolation="nearest")
        part.colorbar(image, label="value lost by the chosen action", shrink=0.7)
        axes.set_title("Where the policy is not optimal")
    for number, (axes, (early, late)) in enumerate(zip(panels, episodes, strict=False), 1):
        draw_episodes(axes, early, late, captions(run))
        axes.set_title(f"Test episode {number}: {len(late.looks) - 1} steps, {late.outcome}")
    entries: dict = {}
    for axes in panels:
        entries |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    part.legend([*entries.values()], [*entries], loc="outside lower center", ncols=6)

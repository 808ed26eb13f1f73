"""Episodes against time, with a panel for each quantity and a colour for each run."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from robosim import palette
from robosim.arrays import Data
from robosim.text import one_line
from robosim.views.style import StyledFigure, add_legend, legend_label, styled
from robosim.world.episode import Episode, Measure, Signal

MOST_PANELS, MOST_PARTS, MOST_LEVELS = 16, 12, 12
HALF_TURNS = {"°": 180, "rad": np.pi}
INKS = [palette.shares(ink) for ink in (palette.TRAIL, palette.GOAL, *palette.OPTIONS[1:])]
MOST_RUNS = len(INKS)


@styled()
def time_plot(
    title: str, episodes: dict[str, Episode], captions: list[str], band: float | None
) -> StyledFigure:
    """Draw each run's episode, with a caption in the legend. A signal settles within `band`."""
    plotted = [{each.name: each for each in episode.plotted()} for episode in episodes.values()]
    names = list(dict.fromkeys(name for signals in plotted for name in signals))
    if len(names) > MOST_PANELS:  # the last ones say what the controller did
        title += f" ({MOST_PANELS} of {len(names)} quantities)"
        names = names[: MOST_PANELS - 4] + names[-4:]
    figure = StyledFigure(10, 0.9 + 1.35 * len(names) + 0.22 * len(episodes))
    grid = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    panels = dict(zip(names, grid, strict=True))
    for episode, signals, caption, ink in zip(
        episodes.values(), plotted, captions, INKS, strict=False
    ):
        grid[0].plot([], [], color=ink, label=legend_label(caption))
        for name in signals.keys() & panels.keys():
            _draw(panels[name], episode.times, signals[name], ink)
            if band and signals[name].settles:
                _mark_settling(panels[name], band, episode.measures(band), ink)
    grid[0].set_title(one_line(title, 100))
    timed = next(iter(episodes.values())).spec.dt
    grid[-1].set_xlabel("time (s)" if timed else "steps")
    grid[-1].locator_params("x", integer=not timed)
    figure.align_ylabels()
    add_legend(figure, [grid[0]], "outside lower left", 1, 150)
    return figure


def _draw(axes: Axes, times: np.ndarray, signal: Signal, ink: tuple) -> None:
    values = signal.values.reshape(len(signal.values), -1)[:, :MOST_PARTS].astype(float)
    if len(values) < len(times):
        held = np.concatenate([values, values[-1:]])
        # A force that flips at every step would hide the other runs' under solid ink.
        busy = np.count_nonzero(np.diff(values[:, 0])) > 100 and len(np.unique(values)) < 10
        pen: Data = {"linewidth": 0.5, "alpha": 0.45} if busy else {"linewidth": 1.2, "zorder": 3}
        axes.plot(times, held, color=ink, drawstyle="steps-post", **pen)
    elif signal.discrete:
        axes.plot(times, values, color=ink, drawstyle="steps-post", linewidth=1.2)
        axes.locator_params("y", integer=True)
    else:
        wraps = np.abs(np.diff(values[:, 0])) > HALF_TURNS.get(signal.unit, np.inf)
        gaps = np.flatnonzero(wraps) + 1
        times, values = np.insert(times, gaps, np.nan), np.insert(values, gaps, np.nan, axis=0)
        axes.plot(times, values, color=ink, linewidth=1.2)
    unit = f" ({one_line(signal.unit, 12)})" if signal.unit else ""
    axes.set_ylabel(textwrap.fill(one_line(signal.name.replace("_", " "), 24) + unit, 16))
    if 0 < len(signal.levels) <= MOST_LEVELS:
        axes.set_yticks(range(len(signal.levels)), [one_line(word, 16) for word in signal.levels])
    axes.grid(True, color=palette.shares(palette.FLOOR))
    axes.margins(x=0.005)


def _mark_settling(axes: Axes, band: float, measures: list[Measure], ink: tuple) -> None:
    if not axes.patches:
        axes.axhspan(-band, band, color=palette.shares(palette.SUCCESS), alpha=0.15, linewidth=0)
    for name, _, time in measures:
        if name == "settling_time" and time is not None:
            axes.axvline(time, color=ink, linestyle=":", linewidth=1.4)

"""Learning curves and table coverage."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter, StrMethodFormatter

from robosim import palette
from robosim.arrays import Array, Floats
from robosim.text import one_line

MOST_POINTS = 3000
TITLES = {"return": "Return", "success": "Success", "length": "Episode steps"}
INK = palette.shares(palette.TRAIL)


def running_mean(values: Array, window: int) -> Floats:
    """Return the mean of each value and up to `window` − 1 before it."""
    sums, ends = np.concatenate([[0], np.cumsum(values)]), np.arange(1, len(values) + 1)
    starts = np.maximum(ends - window, 0)
    return (sums[ends] - sums[starts]) / (ends - starts)


def telling_columns(episodes: Array, judged: bool) -> list[str]:
    """Return the two columns of a history to plot: those that vary, if there are such."""
    if not judged:  # the scene has no such thing as success
        return ["return", "length"]
    varies = {it: not np.allclose(episodes[it], episodes[it][:1]) for it in TITLES}
    if not varies["return"]:
        return ["length", "success"]
    return ["return", "length" if varies["length"] and not varies["success"] else "success"]


def draw_curve(axes: Axes, episodes: Array, column: str, phases: list[str]) -> None:
    """Plot a column of the history against the steps taken, exploration included."""
    window = int(np.clip(len(episodes) // 15, 1, 200))
    shown = np.unique(
        np.linspace(0, len(episodes) - 1, min(len(episodes), MOST_POINTS)).astype(int)
    )
    steps, values = episodes["step"][shown], episodes[column]
    axes.set_title(f"{TITLES[column]} while training")
    if not len(episodes):
        axes.text(0.5, 0.5, "No episode has ended yet", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    if column == "success":
        axes.set(ylim=(-0.03, 1.03), ylabel=f"of the last {window} episodes")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        axes.plot(steps, values[shown], ".", color=INK, alpha=0.18, markersize=3)
        axes.set(ylabel=f"each, and the mean of {window}")
    if column == "length" and values.max() > 30 * values.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.minorticks_off()
    axes.plot(steps, running_mean(values, window)[shown], color=INK)
    axes.set(xlabel="steps", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if len(phases) > 1:
        for phase, first in zip(*np.unique(episodes["phase"], return_index=True), strict=True):
            step = episodes["step"][first]
            axes.axvline(step, color=palette.shares(palette.EARLY), linewidth=0.8)
            where = axes.get_xaxis_transform()
            axes.text(
                step,
                0.02,
                f" {one_line(phases[phase], 30)}",
                transform=where,
                rotation=90,
                va="bottom",
                fontsize=8,
            )


def draw_coverage(axes: Axes, visits: Floats) -> None:
    """Plot how often each state was visited, from the most to the least."""
    counts = np.sort(visits[visits > 0])[::-1]
    shown = np.unique(np.linspace(0, len(counts) - 1, min(len(counts), MOST_POINTS)).astype(int))
    axes.fill_between(shown + 1, 0.8, counts[shown], color=INK, alpha=0.6, step="mid", linewidth=0)
    axes.set(yscale="log", xlim=(0.5, len(visits) + 0.5), ylim=(0.8, max(10, visits.max() * 1.5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.minorticks_off()
    axes.set(xlabel="states, most visited first", ylabel="visits")
    axes.set_title(f"Coverage: {len(counts):,} of {len(visits):,} states")

"""A table of action values, folded into two dimensions with its states' meanings as labels."""

import math
import textwrap
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from robosim.abstraction import Abstraction
from robosim.abstraction.bins import Bins
from robosim.arrays import Flags, Ints
from robosim.geometry.floor import FloorGrid
from robosim.learning.controller import Exhibit
from robosim.text import one_line

MOST_TICKS = 36
MOST_KEYS = 16
LONGEST_NAME = 28
MOST_STACKED_LABELS = 12
MOST_MARKED_CELLS = 1200
GLYPHS = {
    "forward": "↑",
    "spin left": "↶",
    "spin right": "↷",
    "arc left": "↖",
    "arc right": "↗",
    "slow": "·",
    "push left": "←",
    "push right": "→",
    "up": "↑",
    "right": "→",
    "down": "↓",
    "left": "←",
}


@dataclass(frozen=True)
class Side:
    """The rows, or the columns, of a folded table: some axes, the last counting fastest."""

    title: str
    axes: list[Bins]
    count: int

    def label(self, index: int) -> str:
        if not self.axes:
            return str(index)
        bins = np.unravel_index(index, [axis.count for axis in self.axes])
        words = (axis.words(int(it)) for axis, it in zip(self.axes, bins, strict=True))
        return "  |  ".join(one_line(it, LONGEST_NAME) for it in words)


def fold(abstraction: Abstraction) -> tuple[Side, Side]:
    """Split the axes into rows and columns, as near to a wide rectangle as their order allows."""
    axes, shape = abstraction.axes, abstraction.shape
    if len(axes) == 1 and axes[0].axis.feature == "floor_cell":
        x, y = abstraction.fields["x"], abstraction.fields["y"]
        floor = FloorGrid((x.low, y.low, x.high, y.high), axes[0].axis.cell)
        return Side("row", [], floor.rows), Side("column", [], floor.columns)
    cut = min(
        range(1, len(axes)),
        key=lambda n: abs(math.log(1.5 * math.prod(shape[:n]) / math.prod(shape[n:]))),
        default=0,
    )
    rows, columns = (
        Side(
            "  |  ".join(one_line(it.axis.label, LONGEST_NAME) for it in part),
            part,
            math.prod(it.count for it in part),
        )
        for part in (axes[:cut], axes[cut:])
    )
    return rows, columns


def inches_for(exhibit: Exhibit) -> float:
    """Return a table's height in a report. Many columns need room for their slanting labels."""
    rows, columns = fold(exhibit.abstraction)
    return 7.5 if len(columns.axes) > 2 and rows.count > 12 else 5.0


def _shown(side: Side, visited: Flags) -> Ints:
    """Many combinations of bins never occur. Those of a single axis keep their places."""
    return np.flatnonzero(visited.any(axis=1) | (len(side.axes) < 2) | (not visited.any()))


def glyph(names: tuple[str, ...], action: int) -> str:
    return GLYPHS.get(names[action], str(action))


def draw_table(axes: Axes, exhibit: Exhibit) -> None:
    """Colour each visited state by its best value, and mark its best action."""
    title, abstraction, q, visits, names = exhibit
    names = tuple(one_line(name, LONGEST_NAME) for name in names)
    visited = np.ones(len(q), bool) if visits is None else visits.sum(axis=1) > 0
    rows, columns = fold(abstraction)
    states = np.arange(len(q)).reshape(rows.count, columns.count)
    down, across = _shown(rows, visited[states]), _shown(columns, visited[states].T)
    states = states[np.ix_(down, across)]
    best = np.ma.array(q.max(axis=1)[states], mask=~visited[states])
    colours = matplotlib.colormaps["viridis"].with_extremes(bad="#eceef1")
    image = axes.imshow(best, cmap=colours, aspect="auto", interpolation="nearest")
    axes.figure.colorbar(
        image,
        label="value of the best action" if len(names) > 1 else names[0],
        pad=0.01,
        fraction=0.03,
    )
    if best.size <= MOST_MARKED_CELLS:
        size = 14 if best.size <= 200 and len(names) > 1 else 9
        bright = np.asarray(image.norm(best)) > 0.55
        for row, column in np.argwhere(visited[states]).tolist():
            state = states[row, column]
            ink = "black" if bright[row, column] else "white"
            mark = glyph(names, q[state].argmax()) if len(names) > 1 else f"{q[state, 0]:.2f}"
            axes.text(
                column, row, mark, ha="center", va="center", color=ink, size=size, in_layout=False
            )
    for side, shown, axis in ((rows, down, axes.yaxis), (columns, across, axes.xaxis)):
        ticks = range(0, len(shown), math.ceil(len(shown) / MOST_TICKS))
        axis.set_ticks(ticks, [side.label(shown[tick]) for tick in ticks], fontsize=8)
        axis.set_label_text(side.title, fontweight="bold")
    if len(across) <= MOST_STACKED_LABELS:
        labels = [columns.label(it).replace("  |  ", "\n") for it in across]
        axes.set_xticks(range(len(across)), labels, fontsize=8)
    elif len(columns.label(0)) > 4:
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    chosen = np.unique(q[visited].argmax(axis=1)).tolist() if len(names) > 1 else []
    key = [f"{glyph(names, it)}\xa0{names[it]}".replace(" ", "\xa0") for it in chosen[:MOST_KEYS]]
    legend = textwrap.fill(",   ".join(key + ["grey: never visited"] * bool(best.mask.any())), 125)
    crowded = len(legend) + len(title) / 2 > 80  # the title would run into the legend
    axes.set_title(one_line(title, 60) + "\n" * crowded * (1 + legend.count("\n")))
    axes.set_title(legend, loc="right", fontsize=9.5, fontweight="normal")

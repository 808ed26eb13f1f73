"""A table of action values, folded into two dimensions with its states' meanings as labels."""

import math
import textwrap
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from robosim.abstraction import Abstraction
from robosim.abstraction.states import Bins
from robosim.arrays import Flags, Ints
from robosim.geometry.floor import FloorGrid
from robosim.palette import EARLY, shares
from robosim.text import one_line
from robosim.views.exhibits import Exhibit

MOST_TICKS = 36
MOST_KEYS = 16
LONGEST_NAME = 28
MOST_UPRIGHT_LABELS, MOST_IN_TIERS = 12, 24  # columns
LETTERS = 170  # of small labels, that fit across a table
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


def draw_table(axes: Axes, exhibit: Exhibit, masked: bool = False) -> None:
    """Colour each visited state by its best value, and mark its best action.

    Where actions are `masked`, only those tried count, since a barred one keeps its first value.
    """
    title, abstraction, q, visits, names = exhibit
    if masked := masked and visits is not None:
        q = np.where(np.greater(visits, 0), q, -np.inf)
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
        label="value of the best action" + " tried" * masked if len(names) > 1 else names[0],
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
    if len(columns.axes) > 1 and len(across) <= MOST_IN_TIERS:
        _label_in_tiers(axes, columns, across)
    elif len(across) > MOST_UPRIGHT_LABELS and len(columns.label(0)) > 4:
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    chosen = np.unique(q[visited].argmax(axis=1)).tolist() if len(names) > 1 else []
    key = [f"{glyph(names, it)}\xa0{names[it]}".replace(" ", "\xa0") for it in chosen[:MOST_KEYS]]
    legend = textwrap.fill(
        ",   ".join(key + ["grey:\xa0never\xa0visited"] * bool(best.mask.any())), 125
    )
    crowded = len(legend) + len(title) / 2 > 80  # the title would run into the legend
    axes.set_title(one_line(title, 60) + "\n" * crowded * (1 + legend.count("\n")))
    axes.set_title(legend, loc="right", fontsize=9.5, fontweight="normal")


def _label_in_tiers(axes: Axes, columns: Side, shown: Ints) -> None:
    """Give each axis a line of labels, with one label for each run of columns that share a bin."""
    axes.set(xticks=[], xlabel="")
    below, groups = 4.0, shown  # in points
    for bins in reversed(columns.axes):
        edges = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        labels = [
            textwrap.fill(one_line(bins.words(it), LONGEST_NAME), LETTERS * span // len(shown))
            for it, span in zip(groups[edges[:-1]] % bins.count, np.diff(edges), strict=True)
        ]
        height = 6 + 9.5 * max(1 + it.count("\n") for it in labels)
        tier = axes.secondary_xaxis(0)
        tier.spines["bottom"].set_position(("outward", below))
        tier.set_xticks((edges[:-1] + edges[1:] - 1) / 2, labels, fontsize=8)
        tier.set_xticks(edges - 0.5, minor=True)
        tier.tick_params(length=0, pad=3)
        tier.tick_params(which="minor", length=height, color=shares(EARLY))
        place: dict = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "top"}
        name = one_line(bins.axis.label, LONGEST_NAME)
        axes.annotate(name, (0, 0), (-6, -below - 3), ha="right", size=8, weight="bold", **place)
        below, groups = below + height, groups // bins.count

"""A table of values as it is shown: what its entries mean, and how it folds into a map.

The report and the live view paint the same maps, one with matplotlib and the other as SVG.
"""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from robosim.abstraction import Abstraction, Axis, Declaration, Field
from robosim.abstraction.states import Bins
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.geometry.floor import FloorGrid
from robosim.learning.survey import Survey
from robosim.learning.table import Table
from robosim.text import one_line

LONGEST_NAME = 28  # letters, of an axis, a bin or an action
GLYPHS = {
    "forward": "↑",
    "spin left": "↶",
    "spin right": "↷",
    "turn left": "↶",
    "turn right": "↷",
    "anticlockwise": "↶",
    "clockwise": "↷",
    "arc left": "↖",
    "arc right": "↗",
    "slow": "·",
    "push left": "←",
    "push right": "→",
    "up": "↑",
    "right": "→",
    "down": "↓",
    "left": "←",
    "north": "↑",
    "east": "→",
    "south": "↓",
    "west": "←",
    "coast": "·",
}
CELLS = 15  # along each input of a slice
REACH = 2.3  # as far as a slice goes from the median, in the scaled input: about 5 deviations
MOST_SLICES = 3


class TableView(NamedTuple):
    """A table to draw, with what its rows and columns mean."""

    title: str
    abstraction: Abstraction
    values: Floats  # (states, choices), of the first learner
    visits: Floats | None
    choices: tuple[str, ...]


def glyph(names: tuple[str, ...], action: int) -> str:
    """Return the sign that marks an action on a map."""
    return GLYPHS.get(names[action], str(action))


def best_values(q: Floats, visited: Flags, tried: Flags | None) -> tuple[Floats, Floats]:
    """Return the action values that count, and each state's best, which is NaN if never visited.

    Where some actions are barred, give those `tried`, since a barred one keeps its first value.
    """
    if tried is not None:
        q = np.where(tried, q, -np.inf)
    return q, np.where(visited, q.max(axis=1), np.nan)


@dataclass(frozen=True)
class Side:
    """The rows, or the columns, of a map: some axes, the last counting fastest."""

    title: str
    axes: list[Bins]  # none, if its lines have only numbers
    count: int
    shown: Ints  # the lines that are drawn

    @classmethod
    def of(cls, axes: list[Bins]) -> "Side":
        title = "  |  ".join(one_line(bins.axis.label, LONGEST_NAME) for bins in axes)
        count = math.prod(bins.count for bins in axes)
        return cls(title, axes, count, np.arange(count))

    def groups(self, axis: int) -> tuple[list[str], Ints]:
        """Group neighbouring lines that share a bin of an axis. Return their labels and edges."""
        groups = self.shown // math.prod(bins.count for bins in self.axes[axis + 1 :])
        edges = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        numbers = groups[edges[:-1]].tolist()
        if not self.axes:
            return list(map(str, numbers)), edges
        return [self.axes[axis].words(n % self.axes[axis].count) for n in numbers], edges

    def around(self, visited: Flags) -> "Side":
        """Keep the lines with a `visited` cell. The bins of a single axis keep their places."""
        if len(self.axes) < 2 or not visited.any():
            return self
        return replace(self, shown=np.flatnonzero(visited.any(axis=1)))


class TableMap(NamedTuple):
    """An abstraction's states, folded into two dimensions."""

    rows: Side
    columns: Side

    @classmethod
    def of(cls, abstraction: Abstraction) -> "TableMap":
        """Split the axes in two, as near to a wide rectangle as their order allows."""
        axes, shape = abstraction.axes, abstraction.shape
        if len(axes) == 1 and axes[0].parts:
            parts = [
                Field(name, "", 0, len(words) - 1, discrete=True, words=words)
                for name, words in axes[0].parts
            ]
            return cls.of(Abstraction(Declaration(), parts))
        if len(axes) == 1 and axes[0].axis.feature == "floor_cell":
            x, y = abstraction.fields["x"], abstraction.fields["y"]
            floor = FloorGrid((x.low, y.low, x.high, y.high), axes[0].axis.cell)
            rows = Side("row", [], floor.rows, np.arange(floor.rows))
            return cls(rows, Side("column", [], floor.columns, np.arange(floor.columns)))
        cut = min(
            range(1, len(axes)),
            key=lambda n: abs(math.log(1.5 * math.prod(shape[:n]) / math.prod(shape[n:]))),
            default=0,
        )
        return cls(Side.of(axes[:cut]), Side.of(axes[cut:]))

    def around(self, visited: Flags) -> "TableMap":
        """Leave out rows and columns with no visit, as many combinations of bins never occur."""
        cells = visited.reshape(self.rows.count, self.columns.count)
        return TableMap(self.rows.around(cells), self.columns.around(cells.T))

    @property
    def is_floor(self) -> bool:
        """Whether its cells are places on a floor."""
        return (self.rows.title, self.columns.title) == ("row", "column")

    @property
    def states(self) -> Ints:
        """The state in each cell that is drawn."""
        return self.rows.shown[:, None] * self.columns.count + self.columns.shown

    def cell_of(self, state: int) -> tuple[int, int] | None:
        """Return how far down and across a state is drawn, if it is."""
        (row, column), rows, columns = divmod(state, self.columns.count), *self
        down, across = int(rows.shown.searchsorted(row)), int(columns.shown.searchsorted(column))
        if row in rows.shown[down : down + 1] and column in columns.shown[across : across + 1]:
            return down, across
        return None


def cell_middles(abstraction: Abstraction) -> Floats:
    """Return an observation in the middle of each state. Every axis must be a field, in bins."""
    axes, fields = abstraction.axes, abstraction.fields
    ends = [np.pad(bins.edges, 1, "reflect", reflect_type="odd") for bins in axes]
    columns = np.array([fields.column(bins.axis.feature) for bins in axes])
    cells = np.zeros((abstraction.states, fields.width))
    cells[:, columns] = list(product(*((edges[:-1] + edges[1:]) / 2 for edges in ends)))
    return cells


class Slices:
    """The first learner's values under `auto`, as two inputs vary and the rest keep their medians.

    Tiles overlap and are hashed, so they are read at chosen points. `pairs` has the numbers of each
    slice's inputs, and the most important input is in all of them.
    """

    def __init__(self, survey: Survey, table: Table, choices: tuple[str, ...]) -> None:
        self._survey, self._table, self._choices = survey, table, choices
        self._inputs, self._medians = survey.abstraction.inputs, survey.scales[0, 0].copy()
        for number, measured in enumerate(self._inputs):
            if measured.whole:  # the median of an even count may lie between two values
                self._medians[number] = np.floor(self._medians[number])
        self._centres, self._edges = zip(*map(self._cells, range(len(self._inputs))), strict=True)
        first, *others = sorted(range(len(self._inputs)), key=self._importance, reverse=True)
        self.pairs = [sorted([first, other]) for other in others[:MOST_SLICES]] or [[first]]

    def view(self, pair: list[int]) -> TableView:
        fields, axes = [], []
        for number in pair:
            measured, centres = self._inputs[number], self._centres[number]
            low, high = (centres[0], centres[-1]) if measured.whole else (-np.inf, np.inf)
            fields.append(Field(str(number), measured.unit, low, high, discrete=measured.whole))
            edges = () if measured.whole else tuple(measured.natural(self._edges[number]).tolist())
            axes.append(Axis(str(number), measured.label, edges))
        cells = list(product(*(self._centres[number] for number in pair)))
        points = np.tile(self._medians, (len(cells), 1))
        points[:, pair] = cells
        title = "Values and policy"
        if len(self._inputs) > 2:
            title += ", with other inputs at their medians"
        abstraction = Abstraction(Declaration(tuple(axes)), fields)
        return TableView(title, abstraction, *self._at(points), self._choices)

    def notes(self, pair: list[int]) -> Data:
        """Return where the first copy lies in a slice, and its own values, which may lie off it."""
        if self._survey.latest is None:
            return {}
        inputs = self._survey.abstraction.measure(self._survey.latest[:1])[0]
        return {"state": self._cell(pair, inputs), "values": self._at(inputs[None])[0][0].tolist()}

    def state_of(self, pair: list[int], observation: Floats) -> int:
        """Return where the first of some observations lies in a slice."""
        return self._cell(pair, self._survey.abstraction.measure(observation[:1])[0])

    def _cell(self, pair: list[int], inputs: Floats) -> int:
        cells = [self._edges[n].searchsorted(inputs[n], "right") for n in pair]
        return int(np.ravel_multi_index(cells, [len(self._centres[n]) for n in pair]))

    def _at(self, points: Floats) -> tuple[Floats, Floats]:
        """Return values and visits. A point counts as visited if nearly all its tiles are."""
        rows: Ints = self._survey.tiles_at(points, np.zeros(len(points), np.int64))
        visits = np.sort(self._table.visits[rows], axis=1)[:, rows.shape[1] // 8]
        return self._table.values[rows].mean(axis=1), visits

    def _cells(self, number: int) -> tuple[Floats, Floats]:
        """Return the centres of an input's cells and the edges between them, as it is measured."""
        seen = self._survey.samples[0, :, number]
        if self._inputs[number].whole:
            first = max(seen.min(), self._medians[number] - CELLS // 2)
            centres = np.arange(first, min(seen.max() + 1, first + CELLS))
            return centres, centres[1:] - 0.5
        median, deviation = self._survey.scales[0, :, number]
        bounds = np.arcsinh((np.array([seen.min(), seen.max()]) - median) / deviation)
        ends = bounds.clip(-REACH, REACH) if np.ptp(seen) else (-1.0, 1.0)
        places = median + deviation * np.sinh(np.linspace(ends[0], ends[1], 2 * CELLS + 1))
        return places[1::2], places[2:-1:2]

    def _importance(self, number: int) -> float:
        """Return how far shuffling an input among the survey's points moves the advantages."""
        points = self._survey.samples[0, ::10, :-1]
        shuffled = points.copy()
        shuffled[:, number] = np.roll(points[:, number], len(points) // 3)
        change = self._at(shuffled)[0] - self._at(points.copy())[0]
        return float((change.std(axis=1) if len(self._choices) > 1 else np.abs(change)).mean())

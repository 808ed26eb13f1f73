"""Tables as they are drawn. Tiles overlap or are hashed, so they are read at chosen points."""

from itertools import product
from typing import NamedTuple

import numpy as np

from robosim.abstraction import Abstraction, Axis, Declaration, Field
from robosim.arrays import Data, Floats, Ints
from robosim.learning.survey import Survey
from robosim.learning.table import Table

CELLS = 15  # along each input
REACH = 2.3  # as far as a slice goes from the median, in the scaled input: about 5 deviations
MOST_SLICES = 3


class Exhibit(NamedTuple):
    """A table to draw, with what its rows and columns mean."""

    title: str
    abstraction: Abstraction
    values: Floats  # (states, choices), of the first learner
    visits: Floats | None
    choices: tuple[str, ...]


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

    The weightiest input is in every slice.
    """

    def __init__(self, survey: Survey, table: Table, choices: tuple[str, ...]) -> None:
        self._survey, self._table, self._choices = survey, table, choices
        self._inputs, self._medians = survey.abstraction.inputs, survey.scales[0, 0].copy()
        for number, measured in enumerate(self._inputs):
            if measured.whole:  # the median of an even count may lie between two values
                self._medians[number] = np.floor(self._medians[number])
        self._centres, self._edges = zip(*map(self._cells, range(len(self._inputs))), strict=True)
        first, *others = sorted(range(len(self._inputs)), key=self._sway, reverse=True)
        self.pairs = [sorted([first, other]) for other in others[:MOST_SLICES]] or [[first]]

    def exhibit(self, pair: list[int]) -> Exhibit:
        fields, axes = [], []
        for number in pair:
            measured, centres = self._inputs[number], self._centres[number]
            low, high = (centres[0], centres[-1]) if measured.whole else (-np.inf, np.inf)
            fields.append(Field(str(number), measured.unit, low, high, discrete=measured.whole))
            edges = () if measured.whole else tuple(measured.natural(self._edges[number]).tolist())
            axes.append(Axis(str(number), measured.name.replace("_", " "), edges))
        cells = list(product(*(self._centres[number] for number in pair)))
        points = np.tile(self._medians, (len(cells), 1))
        points[:, pair] = cells
        title = "Slice at the medians" if len(self._inputs) > 2 else "Values and policy"
        abstraction = Abstraction(Declaration(tuple(axes)), fields)
        return Exhibit(title, abstraction, *self._at(points), self._choices)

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
        marks = median + deviation * np.sinh(np.linspace(ends[0], ends[1], 2 * CELLS + 1))
        return marks[1::2], marks[2:-1:2]

    def _sway(self, number: int) -> float:
        """Return how far shuffling an input among the survey's points moves the advantages."""
        points = self._survey.samples[0, ::10, :-1]
        shuffled = points.copy()
        shuffled[:, number] = np.roll(points[:, number], len(points) // 3)
        change = self._at(shuffled)[0] - self._at(points.copy())[0]
        return float((change.std(axis=1) if len(self._choices) > 1 else np.abs(change)).mean())

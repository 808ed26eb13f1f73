"""The abstraction `auto`: tile coding that takes its scales from the data, and needs no bounds.

An input x becomes asinh((x − median) / deviation). That is even near the median and logarithmic far
from it, and the same in any unit. Each tiling then cuts a few of the inputs into even tiles.

Many whole numbers, such as a small picture's, mean little a few at a time. There each tiling hashes
them all, so that every observation which occurs has values of its own, as in a table.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robosim.abstraction.coding import TILES, AxisFeature, TileInputs
from robosim.abstraction.declaration import Axis, Declaration, Field
from robosim.abstraction.features import nearest
from robosim.abstraction.fields import PLACES, Fields
from robosim.abstraction.lidar import wrapped
from robosim.abstraction.states import Abstraction
from robosim.arrays import Data, Floats
from robosim.errors import BadInput

AUTO = "auto"
SURVEY_STEPS = 5000  # of random actions, from which the scales are taken
TILINGS = 32
INPUTS_PER_TILING = 4
WIDTHS = (0.6, 1.2)  # of the tiles, in deviations near the median; tilings take them in turn
MAX_INPUTS = 64
MAX_WHOLE_INPUTS = 1200  # where all are whole numbers, as in 20 by 20 pixels of three colours
SECTORS = (-180, -90, -50, -20, 0, 20, 50, 90, 180)  # where a lidar's view is cut, in degrees


class Input(NamedTuple):
    """One number that the tiles cut."""

    name: str
    unit: str
    whole: bool = False  # each value has tiles of its own, so it needs no scale
    logarithmic: bool = False  # what is scaled is its logarithm
    title: str = ""  # its field's

    @property
    def label(self) -> str:
        return self.title or self.name.replace("_", " ")

    def natural(self, values: Floats) -> Floats:
        """Return measured values in the input's own unit."""
        return np.exp(values) if self.logarithmic else values


class Automatic(Abstraction):
    """The inputs of `auto`. It has no axes: only a learner, which has the scales, finds tiles.

    Every observed number is an input, except where there is a lidar. That gives its nearest hit in
    each sector, and the robot's place is left out, since a floor need not be the same next time.
    """

    def __init__(self, fields: Iterable[Field], most: int | None = None) -> None:
        """`most` leaves out later inputs, such as a delay's, which a run did not learn with."""
        self.declaration, self.fields = Declaration(), Fields(fields)
        self.axes, self.shape, self.states, self.tilings = [], (), TILES, TILINGS
        sectors = _sectors(self.fields["ranges"]) if _has_lidar(self.fields) else []
        self.inputs = [Input(axis.name, "m", logarithmic=True) for axis in sectors]
        columns: list[int] = []
        every = np.arange(self.fields.width)
        self.left_out = PLACES if sectors else ()
        for name, field in self.fields.by_name.items():
            if not (sectors and name in ("ranges", *self.left_out)):
                names = [f"{name} {n}" for n in range(field.size)] if field.size > 1 else [name]
                self.inputs += [
                    Input(each, field.unit, field.discrete, title=field.title) for each in names
                ]
                columns += np.ravel(every[self.fields.column(name)]).tolist()
        self.inputs = self.inputs[:most]
        limit = MAX_WHOLE_INPUTS if all(one.whole for one in self.inputs) else MAX_INPUTS
        if not 0 < len(self.inputs) <= limit:
            raise BadInput(
                f"abstraction=auto takes 1 to {limit:,} inputs, and this scene has "
                f"{len(self.inputs):,}; train a network with `-c dqn`, or declare bins for those "
                "that matter, in abstraction.axes"
            )
        measures = [AxisFeature(nearest, axis, self.fields) for axis in sectors]
        self.measure = TileInputs(self.fields, measures, columns, [one.name for one in self.inputs])

    def scales_of(self, samples: Floats) -> Floats:
        """Return each input's median and deviation, as two rows. One that never varied gets 1."""
        varied = np.ptp(samples, axis=0) > 0
        return np.array([np.median(samples, axis=0), np.where(varied, samples.std(axis=0), 1.0)])

    def layout(self) -> Floats:
        """Return, for each tiling and each input that it cuts: the input, a width and an offset.

        Inputs are dealt like cards, so all are used as often. Every run gets the same deal.
        """
        rng, count = np.random.default_rng(0), len(self.inputs)
        each = count if count > MAX_INPUTS else min(count, INPUTS_PER_TILING)
        used, tilings = np.zeros(count), []
        for number in range(TILINGS):
            chosen = np.argsort(used + 2 * rng.random(count))[:each]
            used[chosen] += 1
            tilings.append([chosen, np.full(each, WIDTHS[number % len(WIDTHS)]), rng.random(each)])
        return np.array(tilings).transpose(0, 2, 1)


def _has_lidar(fields: Fields) -> bool:
    return "ranges" in fields and bool(fields["ranges"].angles)


def _sectors(lidar: Field) -> list[Axis]:
    """Return an axis for each sector that has a beam, with a beam on an edge in the inner one."""
    angles, axes = np.degrees(wrapped(np.array(lidar.angles))).round(3), []
    for low, high in pairwise(SECTORS):
        bounds = np.array([low + 0.01 if low > 0 else low, high - 0.01 if high < 0 else high])
        if ((bounds[0] <= angles) & (angles <= bounds[1])).any():
            sector = tuple(np.radians(bounds + np.array([-0.001, 0.001])).tolist())
            axes.append(Axis("nearest", f"nearest at {low}° to {high}°", sector=sector))
    return axes


# What a survey has found, in the inputs' own units.


def rounded(value: float, spread: float) -> str:
    """Write a value to the three digits that matter beside a spread."""
    places = 2 - int(np.floor(np.log10(spread))) if 0 < spread < np.inf else 2
    return f"{round(value, places):z.9g}"


class Found(NamedTuple):
    """A survey, and the scales that were taken from it."""

    inputs: list[Input]
    samples: Floats  # a row of inputs for each step of the survey
    scales: Floats  # the medians, and then the deviations

    def figures(self) -> Data:
        """Return each input's median and the values a deviation either side, in its own unit."""
        return {
            one.name: {"unit": one.unit, "whole": one.whole}
            | dict(zip(("low", "median", "high"), one.natural(marks).tolist(), strict=True))
            for one, marks in zip(self.inputs, self.scales.T @ [(1, 1, 1), (-1, 0, 1)], strict=True)
        }

    def rows(self) -> list[tuple[str, str]]:
        if len(self.inputs) > MAX_INPUTS:
            different = len(np.unique(self.samples, axis=0))
            return [
                ("tilings", f"{TILINGS}, each over all {len(self.inputs):,} whole numbers"),
                (
                    "found",
                    f"in {SURVEY_STEPS:,} random steps: {different:,} different observations",
                ),
            ]
        each = min(len(self.inputs), INPUTS_PER_TILING)
        rows = [
            ("tilings", f"{TILINGS}, each over {each} of these inputs"),
            ("found", f"in {SURVEY_STEPS:,} random steps: the median (a deviation either side)"),
        ]
        for one, found, seen in zip(
            self.inputs, self.figures().values(), self.samples.T, strict=True
        ):
            unit = f" {found['unit']}".rstrip()
            low, median, high = (
                rounded(found[key], found["high"] - found["low"])
                for key in ("low", "median", "high")
            )
            words = f"{median}{unit} ({low} to {high})"
            if found["whole"]:
                words = "whole numbers, each with tiles of its own"
            elif not np.ptp(seen):
                words = f"always {found['median']:z.4g}{unit}, so its scale is a guess"
            rows.append((f"  {one.label}", words))
        return rows

"""What a controller has said about itself. It may be anyone's, so whatever is amiss is left out."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from robosim import palette
from robosim.abstraction import Abstraction, Axis, Declaration, Field
from robosim.abstraction.automatic import AUTO
from robosim.abstraction.explanation import Choice, Update
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.geometry.shapes import Bounds
from robosim.palette import Colour
from robosim.spec import Spec
from robosim.text import one_line

KEPT_NOTES, KEPT_FLOORS = 3000, 32
LARGEST = 1e30


def numbers(value: Any, dimensions: int) -> Floats | None:
    """Return an array with this many axes and NaN for any wild entry, or None if it is not one."""
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError, OverflowError):
        return None
    if array.ndim != dimensions or not array.size:
        return None
    return np.where(np.abs(array) < LARGEST, array, np.nan)


def finite(value: Any, *shape: int) -> Floats | None:
    """Return an array of this shape, in which -1 is any length."""
    array = numbers(value, len(shape))
    if array is None or np.isnan(array).any():
        return None
    return array if all(n in (-1, m) for n, m in zip(shape, array.shape, strict=True)) else None


@dataclass(frozen=True)
class Notes:
    """What the first copy had in mind after one step."""

    option: str = ""
    colour: Colour = palette.TRAIL
    state: int = -1  # its row in the table, if that is not the one for its observation
    choice: int = -1  # the column that it took, if that is not its action
    values: Floats | None = None  # of its choices, if they are not those of that row
    subgoal: Floats | None = None
    route: Floats | None = None  # rows of x and y: the way that it plans to go
    belief: Floats | None = None
    particles: Floats | None = None  # rows of x, y and heading: where it may be
    traces: Floats | None = None  # rows of state, action and weight
    firing: Floats | None = None  # rows of a fuzzy rule's state, its conclusion and its strength
    next: "Notes | None" = None  # its option and sub-goal, once it had chosen the next step

    @classmethod
    def of(cls, said: Data) -> "Notes":
        numbered = isinstance(said.get("option_number"), int | np.integer)
        after = said.get("next")
        return cls(
            option=one_line(str(said.get("option", "")), 60),
            colour=palette.of_notes(said if numbered else {}),
            state=said["state"] if isinstance(said.get("state"), int) else -1,
            choice=said["choice"] if isinstance(said.get("choice"), int) else -1,
            values=finite(said.get("values"), -1),
            subgoal=finite(said.get("subgoal"), 2),
            route=finite(said.get("route"), -1, 2),
            belief=finite(said.get("belief"), -1),
            particles=finite(said.get("particles"), -1, 3),
            traces=finite(said.get("traces"), -1, 3),
            firing=finite(said.get("firing"), -1, 3),
            next=cls.of(after | {"next": None}) if isinstance(after, dict) else None,
        )


@dataclass(frozen=True)
class FloorValues:
    """A number for each cell of a floor. Row 0 is at the top, and NaN is unknown."""

    bounds: Bounds
    values: Floats
    blocked: Flags

    @classmethod
    def of(cls, said: Any) -> "FloorValues | None":
        if not isinstance(said, dict):
            return None
        bounds, cell = finite(said.get("bounds"), 4), finite(said.get("cell"))
        values = numbers(said.get("values"), 2)
        if bounds is None or cell is None or values is None or cell <= 0:
            return None
        blocked = finite(said.get("blocked"), *values.shape)
        blocked = np.zeros(values.shape) if blocked is None else blocked
        (left, _, _, top), (depth, width) = bounds, cell * np.array(values.shape)
        return cls((left, top - depth, left + width, top), values, blocked > 0)


class Telemetry:
    """A controller's table, notes and explanations, gathered from the insights it publishes."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.abstraction = spec, spec.abstraction_named()
        self.choices = spec.action_names  # the table's columns
        self.insight: Data = {}  # the latest; the service has checked its plain fields
        self.q: Floats | None = None
        self.open: Flags = np.zeros((0, 0), bool)  # the entries that have values of their own
        self.visited: Flags = np.zeros(0, bool)
        self.tried: Flags | None = None  # the entries, where not every action is always open
        self.title = ""  # the table's
        self.floors: dict[int, FloorValues] = {}  # by the number of their step
        # The observed fields that it goes by, if it does not go by a table's states.
        self.sees: list[str] | None = None
        self.meaning = "Values"  # of those that it chooses from
        self.notes: dict[int, Notes] = {}  # by the number of their step
        self.latest = Notes()
        # How each step was chosen, and what was learned from it, by its number.
        self.chosen: dict[int, tuple[Choice, ...]] = {}
        self.updates: dict[int, tuple[Update, ...]] = {}
        self.acts_again = False  # the controller can be asked to choose a step again
        self.version = 0  # changes with the table
        self._meaning: tuple[str, list] = ("", [])  # the abstraction's name, or its axes

    @property
    def sliced(self) -> bool:
        """Whether the table is only a slice of the values of `auto`."""
        return self._meaning[0] == AUTO and bool(self._meaning[1])

    def take(self, insight: Data) -> None:
        self.insight = insight
        if (q := numbers(insight["q"], 2)) is not None:
            with suppress(BadInput):
                self._take_meaning(insight)
                self._take_table(q, insight["visited"])
        for number, said in insight["notes"]:
            self.latest = self.notes[number] = Notes.of(said)
            self.acts_again |= said.get("acts_again") is True
            self.title = one_line(str(said.get("table", self.title)), 40)
            self.meaning = one_line(str(said.get("meaning", self.meaning)), 40)
            if floor := FloorValues.of(said.get("floor")):
                self.floors[number] = floor
            with suppress(msgspec.ValidationError):
                self.sees = msgspec.convert(said.get("sees", self.sees), list[str] | None)
                if "choices" in said:
                    self.chosen[number + 1] = msgspec.convert(said["choices"], tuple[Choice, ...])
                if "updates" in said:
                    self.updates[number] = msgspec.convert(said["updates"], tuple[Update, ...])
        self.floors = dict(list(self.floors.items())[-KEPT_FLOORS:])
        for kept in (self.notes, self.chosen, self.updates):
            for number in list(kept)[:-KEPT_NOTES]:
                del kept[number]

    def floor_between(self, first: int, last: int) -> FloorValues | None:
        """Return the latest floor that was noted after one step, and no later than another."""
        numbers = [number for number in self.floors if first < number <= last]
        return self.floors[max(numbers)] if numbers else None

    def rows(self, observation: Floats | None, notes: Notes) -> Ints | None:
        """Return the table rows that are in use: one for each tiling."""
        abstraction = self.abstraction
        if 0 <= notes.state < abstraction.states:
            return np.array([notes.state])
        if observation is None or self._meaning[1] or self.sees is not None:
            return None
        batch = observation[None]
        return abstraction.tiles(batch)[0] if abstraction.tilings > 1 else abstraction(batch)

    def values(
        self, rows: Ints | None, allowed: Flags | None, noted: Floats | None = None
    ) -> Floats | None:
        """Return each choice's value, as noted or else in a state, with NaN if it is not open."""
        if self.q is None or rows is None:  # a network has values, though it has no table
            return noted if noted is not None and len(noted) == len(self.choices) else None
        if noted is None and self.latest.values is not None:  # the table's would be others
            return None
        rows = rows if len(self.q) > self.abstraction.states else rows[:1]
        masked = allowed is not None and self.choices == self.spec.action_names
        offered = self.open[rows[0]] & allowed if masked else self.open[rows[0]]
        if noted is None or noted.shape != offered.shape:
            noted = self.q[rows].mean(axis=0)
        return np.where(offered, noted, np.nan)

    def _take_meaning(self, insight: Data) -> None:
        name, axes = meaning = str(insight["parameters"].get("abstraction", "")), insight["axes"]
        choices = tuple(insight["choices"]) or self.spec.action_names
        if (meaning, choices) != (self._meaning, self.choices):
            self.abstraction = _described(axes) if axes else self.spec.abstraction_named(name)
            self._meaning, self.choices, self.q = meaning, choices, None

    def _take_table(self, q: Floats, visited: Any) -> None:
        states, tilings = self.abstraction.states, self.abstraction.tilings
        if len(q) not in (states, states * tilings) or q.shape[1] != len(self.choices):
            return
        self.open, tried = ~np.isnan(q), finite(visited, *q.shape)
        self.tried = None if tried is None else tried > 0
        flags = finite(visited, len(q)) if tried is None else tried.max(axis=1)
        if not self.open.all():  # a missing value ranks just below the worst in its row
            worst = np.nan_to_num(np.fmin.reduce(q, axis=1, keepdims=True))
            q = np.where(self.open, q, np.nextafter(worst, -np.inf))
        if self.q is None or not np.array_equal(q, self.q):
            self.q, self.version = q, self.version + 1
        self.visited = np.any(self.open & (q != 0), axis=1) if flags is None else flags > 0


def _described(axes: list[tuple[str, list[str]]]) -> Abstraction:
    """Return an abstraction that has these axes' names and words, though it cannot measure them."""
    fields = [
        Field(str(n), "", 0, len(words) - 1, discrete=True) for n, (_, words) in enumerate(axes)
    ]
    declared = tuple(Axis(str(n), name) for n, (name, _) in enumerate(axes))
    abstraction = Abstraction(Declaration(declared), fields)
    for bins, (_, words) in zip(abstraction.axes, axes, strict=True):
        bins.feature = replace(bins.feature, words=(words or [""]).__getitem__)
    return abstraction

"""What a controller has said about itself. It may be anyone's, so whatever is amiss is left out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robosim import palette
from robosim.arrays import Data, Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.palette import Colour
from robosim.spec import Spec

KEPT_NOTES = 3000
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


def _finite(value: Any, *shape: int) -> Floats | None:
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
    subgoal: Floats | None = None
    belief: Floats | None = None
    traces: Floats | None = None  # rows of state, action and weight

    @classmethod
    def of(cls, said: Data) -> "Notes":
        numbered = isinstance(said.get("option_number"), int)
        return cls(
            option=str(said.get("option", ""))[:60],
            colour=palette.of_notes(said if numbered else {}),
            subgoal=_finite(said.get("subgoal"), 2),
            belief=_finite(said.get("belief"), -1),
            traces=_finite(said.get("traces"), -1, 3),
        )


@dataclass(frozen=True)
class FloorValues:
    """A number for each cell of a floor. Row 0 is at the top, and NaN is unknown."""

    left: float
    top: float
    cell: float
    values: Floats
    blocked: Flags

    @classmethod
    def of(cls, said: Any) -> "FloorValues | None":
        if not isinstance(said, dict):
            return None
        bounds, cell = _finite(said.get("bounds"), 4), _finite(said.get("cell"))
        values = numbers(said.get("values"), 2)
        if bounds is None or cell is None or values is None or cell <= 0:
            return None
        blocked = _finite(said.get("blocked"), *values.shape)
        blocked = np.zeros(values.shape) if blocked is None else blocked
        return cls(bounds[0], bounds[3], float(cell), values, blocked > 0)


class Knowledge:
    def __init__(self, spec: Spec) -> None:
        self.spec, self.abstraction = spec, spec.abstraction_named()
        self.insight: Data = {}  # the latest; the service has checked its plain fields
        self.q: Floats | None = None
        self.visited: Flags = np.zeros(0, bool)
        self.floor: FloorValues | None = None
        self.notes: dict[int, Notes] = {}  # by the number of their step
        self.latest = Notes()
        self.version = 0  # changes with the table or the floor
        self._abstraction_name = ""

    def take(self, insight: Data) -> None:
        self.insight = insight
        self._take_abstraction(str(insight["parameters"].get("abstraction", "")))
        self._take_table(numbers(insight["q"], 2), insight["visited"])
        for number, said in insight["notes"]:
            self.latest = self.notes[number] = Notes.of(said)
        floors = [said["floor"] for _, said in insight["notes"] if "floor" in said]
        if floors:
            self.floor, self.version = FloorValues.of(floors[-1]), self.version + 1
        for number in list(self.notes)[:-KEPT_NOTES]:
            del self.notes[number]

    def rows(self, observation: Floats) -> Ints:
        """Return the table rows of an observation: one for each tiling."""
        tiled = self.abstraction.tilings > 1
        batch = observation[None]
        return self.abstraction.tiles(batch)[0] if tiled else self.abstraction(batch)

    def values(self, rows: Ints) -> Floats | None:
        if self.q is None:
            return None
        return self.q[rows if len(self.q) > self.abstraction.states else rows[:1]].mean(axis=0)

    def _take_abstraction(self, name: str) -> None:
        if name != self._abstraction_name:
            try:
                self.abstraction, self.q = self.spec.abstraction_named(name), None
            except BadInput:
                return
            self._abstraction_name = name

    def _take_table(self, q: Floats | None, visited: Any) -> None:
        states, tilings = self.abstraction.states, self.abstraction.tilings
        if q is None or len(q) not in (states, states * tilings) or q.shape[1] != self.spec.actions:
            return
        q, flags = np.nan_to_num(q), _finite(visited, len(q))
        if self.q is None or not np.array_equal(q, self.q):
            self.q, self.version = q, self.version + 1
        self.visited = np.any(q, axis=1) if flags is None else flags > 0

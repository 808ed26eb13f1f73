"""From observations to table states: each axis is cut into bins, and their combinations are
numbered.
"""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from robosim.abstraction.declaration import Axis, Declaration
from robosim.abstraction.features import Feature, feature_of
from robosim.abstraction.fields import Field, Fields
from robosim.abstraction.foresight import rooms
from robosim.arrays import Floats, Ints
from robosim.errors import BadInput

# JOINED: One axis of an abstraction, bound to the observations that it reads.

# In a scene for the service, this stands for a feature that only the controller can measure.
LEFT_TO_CONTROLLER = "(the controller's)"
_BLANK = Feature(lambda observation: np.zeros(len(observation)), "", 0.0, 1.0)


class Bins:
    """A feature and the edges that cut it. The outer bins are open-ended."""

    def __init__(self, axis: Axis, fields: Fields) -> None:
        self.axis = axis
        self.feature = _BLANK if axis.feature == LEFT_TO_CONTROLLER else feature_of(axis, fields)
        self._twin = fields[axis.feature].twin if axis.feature in fields else ""
        self.one_per_value = self.feature.discrete and not (axis.edges or axis.bins)
        low, high = axis.span or (self.feature.low, self.feature.high)
        if axis.edges:
            self.edges = np.array(axis.edges)
        elif axis.bins:
            if not np.isfinite([low, high]).all():
                raise BadInput(f"'{axis.label}' has no bounds; give its bins a span")
            self.edges = np.linspace(low, high, axis.bins + 1)[1:-1]
        elif self.one_per_value:
            self.edges = np.arange(self.feature.low, self.feature.high) + 0.5
        else:
            raise BadInput(f"'{axis.label}' is continuous: give it edges or a number of bins")
        self.count = len(self.edges) + 1

    def __call__(self, observation: Floats) -> Ints:
        return self.edges.searchsorted(self.feature.measure(observation), "right")

    def shifted(self, observation: Floats, shares: Floats) -> Ints:
        """Return a column of bins for each share of a bin's width by which edges move down."""
        if self.one_per_value or self.count < 3:
            return np.repeat(self(observation)[:, None], len(shares), axis=1)
        below, above = 2 * self.edges[0] - self.edges[1], 2 * self.edges[-1] - self.edges[-2]
        knots = np.concatenate([[below], self.edges, [above]])
        position = np.interp(self.feature.measure(observation), knots, np.arange(self.count + 1))
        return np.minimum((position[:, None] + shares).astype(np.int64), self.count - 1)

    def interval(self, index: int) -> tuple[float, float]:
        """Return the lowest value in a bin, and the lowest above it."""
        low = float(self.edges[index - 1]) if index else -np.inf
        return low, float(self.edges[index]) if index < len(self.edges) else np.inf

    def words(self, index: int) -> str:
        """Say which values a bin holds. Angles are in degrees, which people read faster."""
        if self.one_per_value:
            return self.feature.words(int(self.feature.low) + index)
        scale, unit = 1.0, f" {self.feature.unit}".rstrip()
        if self.feature.unit.startswith("rad"):
            scale, unit = 180 / np.pi, self.feature.unit.replace("rad", "°")
        low, high = (float(f"{edge * scale:.3g}") + 0.0 for edge in self.interval(index))
        if self.count == 1:
            return "any"
        if index == 0:
            return f"< {high:g}{unit}"
        return f"≥ {low:g}{unit}" if index == len(self.edges) else f"{low:g} to {high:g}{unit}"

    def summary(self) -> str:
        """List the bins, or the first and the last of many."""
        if self.count > 8:
            return f"{self.words(0)} | … | {self.words(self.count - 1)} ({self.count:,} bins)"
        return " | ".join(self.words(index) for index in range(self.count))

    def mirrors(self, other: "Bins") -> bool:
        """Tell whether this axis, in the mirror image, measures what `other` does."""
        mine = self.axis
        sector = mine.sector and (-mine.sector[1], -mine.sector[0])
        towards = mine.towards if np.isclose(abs(mine.towards), np.pi, atol=0.01) else -mine.towards
        image = replace(mine, feature=self._twin or mine.feature, sector=sector, towards=towards)
        edges = -self.edges[::-1] if self.feature.odd else self.edges
        same_bins = self.count == other.count and np.allclose(edges, other.edges)
        return same_bins and _uncut(image) == _uncut(other.axis)


def _uncut(axis: Axis) -> Axis:
    """Return only what an axis measures."""
    return replace(axis, name="", edges=(), bins=0, span=None)


# JOINED: Measures all of an abstraction's axes, sharing the work that several have in common.


class Measuring:
    """A call to numpy costs more than a small batch's arithmetic, so all `room` axes go as one."""

    def __init__(self, axes: list[Bins], fields: Fields) -> None:
        self._count = len(axes)
        self._rooms = [
            n for n, it in enumerate(axes) if it.axis.feature == "room" and "room" not in fields
        ]
        self._alone = {n: it.feature.measure for n, it in enumerate(axes) if n not in self._rooms}
        if self._rooms:
            self._together = rooms([axes[n].axis for n in self._rooms], fields)

    def __call__(self, observation: Floats) -> Floats:
        """Return a row for each axis, and a column for each observation."""
        values = np.empty((self._count, len(observation)))
        for row, measure in self._alone.items():
            values[row] = measure(observation)
        if self._rooms:
            values[self._rooms] = self._together(observation).T
        return values


# JOINED: Numbers the combinations of bins, and explains the numbers.

MAX_STATES = 5_000_000
PLACES = ("floor_cell", "x", "y", "heading")  # a floor need not look the same in a mirror


def countable(fields: Iterable[Field]) -> bool:
    """Tell whether a table can have a state for each combination of the whole-numbered fields."""
    counts = (field.high - field.low + 1 for field in fields if field.discrete)
    return math.prod(counts) <= MAX_STATES


class Abstraction:
    """Turns observations into table states. The last axis counts fastest."""

    def __init__(self, declaration: Declaration, fields: Iterable[Field]) -> None:
        self.declaration = declaration
        self.fields = Fields(fields)
        discrete = [field for field in self.fields.by_name.values() if field.discrete]
        if not countable(discrete):  # as in a picture; `auto` hashes those that occur
            discrete = []
        axes = declaration.axes or [Axis(feature=field.name) for field in discrete]
        self.axes = [Bins(axis, self.fields) for axis in axes]
        self._measuring = Measuring(self.axes, self.fields)
        self.shape = tuple(axis.count for axis in self.axes)
        self.states = math.prod(self.shape)
        self.tilings = declaration.tilings
        if (rows := self.states * self.tilings) > MAX_STATES:
            count = f"{rows:,}" if rows < 10**12 else f"about 10^{math.log10(rows):.0f}"
            raise BadInput(
                f"{count} states are more than the limit of {MAX_STATES:,}; use fewer axes or bins"
            )
        if declaration.mirror and self.tilings > 1:
            raise BadInput("shifted tilings have no mirror image: set mirror = false")
        self._images = [self._image_of(axis) for axis in self.axes] if declaration.mirror else []

    def __call__(self, observation: Floats) -> Ints:
        """Return the state of each observation in a batch."""
        if not self.axes:
            return np.zeros(len(observation), np.int64)
        observation = self._checked(observation)
        return np.ravel_multi_index([axis(observation) for axis in self.axes], self.shape)

    def measures(self, observation: Floats) -> Floats:
        """Return a row for each axis, of what it measures in each observation."""
        return self._measuring(self.fields.mended(observation))

    def tiles(self, observation: Floats) -> Ints:
        """Return each observation's tile in every tiling, numbered through all the tilings.

        Tilings are displaced by 1, 3, 5… steps along successive axes (Sutton & Barto, 9.5.4).
        """
        tiling, observation = np.arange(self.tilings), self._checked(observation)
        tile = np.tile(tiling, (len(observation), 1))
        for number, axis in enumerate(self.axes):
            shares = tiling * (2 * number + 1) % self.tilings / self.tilings
            tile = tile * axis.count + axis.shifted(observation, shares)
        return tile

    def bins(self, state: int) -> tuple[int, ...]:
        """Return a state's bin on each axis."""
        return tuple(int(index) for index in np.unravel_index(state, self.shape))

    def intervals(self, state: int) -> dict[str, tuple[float, float]]:
        """Return the values that each axis has in a state."""
        pairs = zip(self.axes, self.bins(state), strict=True)
        return {axis.axis.label: axis.interval(index) for axis, index in pairs}

    def describe(self, state: int) -> str:
        """Say in words what a state means."""
        pairs = zip(self.axes, self.bins(state), strict=True)
        words = [f"{axis.axis.label} {axis.words(index)}" for axis, index in pairs]
        return ", ".join(words) or "the only state"

    @cached_property
    def mirror(self) -> Ints | None:
        """The mirror image of every state, if the declaration allows one."""
        if not self.declaration.mirror:
            return None
        numbers = np.arange(self.states).reshape(self.shape)
        odd = tuple(number for number, axis in enumerate(self.axes) if axis.feature.odd)
        return np.flip(numbers, odd).transpose(self._images).ravel()

    def _checked(self, observation: Floats) -> Floats:
        """NaN would sort into the last bin of any axis."""
        observation = self.fields.mended(observation)
        if math.isnan(observation.min(initial=0)):
            for axis in self.axes:
                if np.isnan(axis.feature.measure(observation)).any():
                    raise BadInput(f"'{axis.axis.label}' is NaN, which belongs in no state")
        return observation

    def _image_of(self, axis: Bins) -> int:
        images = [number for number, other in enumerate(self.axes) if axis.mirrors(other)]
        if len(images) != 1 or axis.axis.feature in PLACES:
            raise BadInput(
                f"mirror is true, but '{axis.axis.label}' has no single mirror image: give it "
                "edges that are symmetric about 0 or a twin in the opposite sector, or set "
                "mirror = false"
            )
        return images[0]

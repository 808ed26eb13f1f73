"""An abstraction as a scene declares it: checked, mirrored, and put in words.

coding.py has the numbering of its states.
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from robosim import plugins
from robosim.abstraction.coding import Cut, States
from robosim.abstraction.declaration import Axis, Declaration, Field
from robosim.abstraction.fields import PLACES, Feature, Fields, observed
from robosim.abstraction.foresight import rooms
from robosim.arrays import Floats, Ints
from robosim.errors import BadInput

MAX_STATES = 5_000_000
# In a scene for the service, this stands for a feature that only the controller can measure.
LEFT_TO_CONTROLLER = "(the controller's)"


def function_of(axis: Axis, fields: Fields) -> Callable[[Axis, Fields], Feature]:
    """Return the function that makes the feature which an axis names."""
    if axis.feature == LEFT_TO_CONTROLLER:
        return lambda *_: Feature(lambda observation: np.zeros(len(observation)), "", 0.0, 1.0)
    scalars = [name for name in fields.by_name if isinstance(fields.column(name), int)]
    if axis.feature in scalars:
        return observed
    if axis.feature not in plugins.names("feature"):
        raise plugins.absent("feature", axis.feature, scalars)
    return plugins.load("feature", axis.feature)


class Bins(Cut):
    """One axis of an abstraction, with the edges that its keys ask for."""

    def __init__(self, axis: Axis, fields: Fields) -> None:
        field = fields.by_name.get(axis.feature)
        if field and field.title:
            axis = replace(axis, name=axis.name or field.title)
        super().__init__(function_of(axis, fields), axis, fields, np.array(axis.edges))
        self._twin = field.twin if field else ""
        self.one_per_value = self.feature.discrete and not (axis.edges or axis.bins)
        self.parts = field.parts if field and self.one_per_value else ()
        low, high = axis.span or (self.feature.low, self.feature.high)
        if axis.bins:
            if not np.isfinite([low, high]).all():
                raise BadInput(f"'{axis.label}' has no bounds; give its bins a span")
            self.edges = np.linspace(low, high, axis.bins + 1)[1:-1]
        elif self.one_per_value:
            if self.feature.high - self.feature.low >= MAX_STATES:
                raise BadInput(
                    f"'{axis.label}' has more values than the limit of {MAX_STATES:,} states; use "
                    "larger cells, or give it edges"
                )
            self.edges = np.arange(self.feature.low, self.feature.high) + 0.5
        elif not axis.edges:
            raise BadInput(f"'{axis.label}' is continuous: give it edges or a number of bins")

    def interval(self, index: int) -> tuple[float, float]:
        """Return the lowest value in a bin, and the lowest above it."""
        low = float(self.edges[index - 1]) if index else -np.inf
        return low, float(self.edges[index]) if index < len(self.edges) else np.inf

    def words(self, index: int) -> str:
        """Say which values a bin holds. Angles are in degrees, which people read faster."""
        if self.parts:
            places = np.unravel_index(index, [len(words) for _, words in self.parts])
            pairs = zip(self.parts, places, strict=True)
            return ", ".join(f"{name} {words[place]}" for (name, words), place in pairs)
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


class Measuring:
    """Measures all the axes of an abstraction.

    A call to numpy costs more than a small batch's arithmetic, so all `room` axes go as one.
    """

    def __init__(self, axes: list[Bins], fields: Fields) -> None:
        self._count = len(axes)
        self._rooms = [
            n for n, bins in enumerate(axes) if bins.axis.feature == "room" and "room" not in fields
        ]
        self._alone = {
            n: bins.feature.measure for n, bins in enumerate(axes) if n not in self._rooms
        }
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


def countable(fields: Iterable[Field]) -> bool:
    """Tell whether a table can have a state for each combination of the whole-numbered fields."""
    counts = (field.high - field.low + 1 for field in fields if field.discrete)
    return math.prod(counts) <= MAX_STATES


class Abstraction(States):
    """Turns observations into table states. The last axis counts fastest."""

    axes: list[Bins]

    def __init__(self, declaration: Declaration, fields: Iterable[Field]) -> None:
        self.declaration = declaration
        self.fields = Fields(fields)
        discrete = [field for field in self.fields.by_name.values() if field.discrete]
        if not countable(discrete):  # as in a picture; `auto` hashes those that occur
            discrete = []
        axes = declaration.axes or [Axis(feature=field.name) for field in discrete]
        States.__init__(
            self, self.fields, [Bins(axis, self.fields) for axis in axes], declaration.tilings
        )
        self._measuring = Measuring(self.axes, self.fields)
        if (rows := self.states * self.tilings) > MAX_STATES:
            count = f"{rows:,}" if rows < 10**12 else f"about 10^{math.log10(rows):.0f}"
            raise BadInput(
                f"{count} states are more than the limit of {MAX_STATES:,}; use fewer axes or bins"
            )
        if declaration.mirror and self.tilings > 1:
            raise BadInput("shifted tilings have no mirror image: set mirror = false")
        self._images = [self._image_of(axis) for axis in self.axes] if declaration.mirror else []

    def measures(self, observation: Floats) -> Floats:
        """Return a row for each axis, of what it measures in each observation."""
        return self._measuring(self.fields.mended(observation))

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

    def checked(self, observation: Floats) -> Floats:
        """Also refuse NaN, which would sort into the last bin of any axis."""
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

"""Numbers the combinations of bins, and explains the numbers."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from robosim.abstraction.bins import Bins
from robosim.abstraction.declaration import Axis, Declaration
from robosim.abstraction.fields import Field, Fields
from robosim.abstraction.measuring import Measuring
from robosim.arrays import Floats, Ints
from robosim.errors import BadInput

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

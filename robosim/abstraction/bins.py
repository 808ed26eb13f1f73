"""One axis of an abstraction, bound to the observations that it reads."""

import numpy as np
from msgspec.structs import replace

from robosim.abstraction.declaration import Axis
from robosim.abstraction.features import Feature, feature_of
from robosim.abstraction.fields import Fields
from robosim.arrays import Floats, Ints
from robosim.errors import BadInput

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

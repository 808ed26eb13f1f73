"""Measures all of an abstraction's axes, sharing the work that several have in common."""

import numpy as np

from robosim.abstraction.bins import Bins
from robosim.abstraction.fields import Fields
from robosim.abstraction.foresight import rooms
from robosim.arrays import Floats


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

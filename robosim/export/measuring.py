"""Makes portable abstractions, and notes what they read of an observation."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
from msgspec.structs import replace

from robosim import plugins
from robosim.abstraction import Abstraction, Axis, Field, Fields
from robosim.abstraction.automatic import Automatic
from robosim.abstraction.features import nearest
from robosim.arrays import Flags, Floats
from robosim.errors import BadInput
from robosim.export.portable import tables


class Measuring(Fields):
    """The fields on which all the parts of one policy are built."""

    def __init__(self, fields: Iterable[Field]) -> None:
        super().__init__(fields)
        self._looked_for: set[str] = set()
        self._measures: list[Callable] = []

    def column(self, name: str) -> int | slice:
        self._looked_for.add(name)
        return super().column(name)

    def note(self, *names: str) -> None:
        """Count the whole of some fields as read."""
        for name in names:
            self._measures.append(
                lambda it, name=name: self.read(it, name).reshape(len(it), -1).sum(1)
            )

    def note_columns(self, columns: list[int]) -> None:
        names = [name for name, it in self.by_name.items() for _ in range(it.size)]
        self.note(*{names[it] for it in columns})

    def states(self, abstraction: Abstraction, edges: list[Floats] | None = None) -> tables.States:
        axes = abstraction.axes
        cuts = [
            tables.Cut(self._feature(it.axis), replace(it.axis, edges=(), bins=0), own)
            for it, own in zip(axes, edges or [it.edges for it in axes], strict=True)
        ]
        states = tables.States(self, cuts)
        if (count := abstraction.tilings) > 1:
            shifts = np.arange(count) * (2 * np.arange(len(cuts))[:, None] + 1) % count / count
            shifts[[it.one_per_value or it.count < 3 for it in axes]] = 0
            states = tables.Tilings(self, cuts, shifts)
        self._measures += states.measures
        return states

    def inputs(self, automatic: Automatic) -> tables.Inputs:
        sectors = automatic.sectors[: len(automatic.inputs)]
        columns = automatic.columns[: len(automatic.inputs) - len(sectors)]
        inputs = tables.Inputs(self, nearest if sectors else None, sectors, columns)
        self._measures += inputs.measures
        self.note_columns(columns)
        return inputs

    def needed(self) -> set[str]:
        """Return the names of the fields that are read."""
        for measure in self._measures:
            measure(np.ones((1, self.width)))
        return set(self._looked_for)

    def watched(self) -> Flags:
        """Return the beams in which one hit changes some measure, for a robot at rest."""
        lidar = self["ranges"]
        beams, watched = np.arange(lidar.size), np.zeros(lidar.size, bool)
        for share, bearing in product((0.5, 1, 2), range(-3, 4)):
            probes = np.zeros((lidar.size + 1, self.width))  # a hit in each beam, and then none
            self.read(probes, "ranges")[:] = lidar.high
            self.read(probes, "ranges")[beams, beams] = share * lidar.radius
            if "goal_bearing" in self:
                self.read(probes, "goal_bearing")[:] = bearing
            for measure in self._measures:
                values = measure(probes)
                watched |= ~np.isclose(values[:-1], values[-1], rtol=0, atol=1e-9)
        return watched

    def _feature(self, axis: Axis) -> Callable:
        if axis.feature in self:
            return tables.observed
        feature = plugins.load("feature", axis.feature)
        if not feature.__module__.startswith("robosim."):
            raise BadInput(f"the feature '{axis.feature}' is code from another package")
        return feature

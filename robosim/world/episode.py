"""One episode as quantities against time, for spreadsheets and plots."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from robosim.abstraction import Fields
from robosim.arrays import Array, Data, Floats, Ints
from robosim.spec import Spec


class Signal(NamedTuple):
    """A value for each instant, or one fewer: a value that holds for each step between them."""

    name: str
    unit: str
    values: Array  # a row for each, if the quantity has several parts
    levels: tuple[str, ...] = ()  # the names of its values, if they are numbered choices
    discrete: bool = False  # it takes no values between those that it has
    settles: bool = False  # settling times are measured on it


class Measure(NamedTuple):
    """One figure of an episode, such as its settling time."""

    name: str
    unit: str
    value: float | None  # None for a time that never came


@dataclass(frozen=True)
class Episode:
    """A recorded episode. A kind's subclass may add what is hidden, and measures of its own."""

    band: ClassVar[float | None] = None  # how near 0 a signal has settled, unless a user says

    spec: Spec
    observations: Floats  # at the start, and at the end of each step
    looks: list[Data]  # likewise
    states: Ints  # from which each action was chosen
    actions: Array  # a number for each step, or a row of command floats
    rewards: Floats
    outcome: str  # "running" if the recording stopped first

    @property
    def times(self) -> Floats:
        """Of each instant: in seconds, or in steps where there is no clock."""
        return (np.arange(len(self.observations), dtype=float) * (self.spec.dt or 1)).round(9)

    def observed(self) -> list[Signal]:
        fields, signals = Fields(self.spec.observation), []
        for field in self.spec.observation:
            values = fields.read(self.observations, field.name)
            levels = field.words if field.low == 0 and values.ndim == 1 else ()
            signals.append(Signal(field.name, field.unit, values, levels, field.discrete))
        return signals

    def commands(self) -> Floats | None:
        """Return what the motors were asked in each step, within their limits, if it is known."""
        if self.actions.ndim == 2:
            return self.actions.clip(
                *np.array([(field.low, field.high) for field in self.spec.command]).T
            )
        motions = self.spec.details.get("motions")
        return None if motions is None else np.array(motions)[self.actions]

    def chosen(self) -> list[Signal]:
        """Return the numbered actions, if any, and then the commands."""
        signals = []
        if self.actions.ndim == 1:
            signals.append(Signal("action", "", self.actions, self.spec.action_names))
        if (commands := self.commands()) is not None:
            for field, values in zip(self.spec.command, commands.T, strict=True):
                signals.append(Signal(f"command_{field.name}", field.unit, values))
        return signals

    def hidden(self) -> list[Signal]:
        """Return what the world knows and the controller may not, such as the true state."""
        return []

    def plotted(self) -> list[Signal]:
        """Return a signal for each panel of a plot. A whole scan is shown by its nearest range."""
        signals = []
        for field, signal in zip(self.spec.observation, self.observed(), strict=True):
            if field.angles:
                nearest = np.where(signal.values > 0, signal.values, field.high).min(axis=1)
                signal = Signal(f"nearest of {field.name}", field.unit, nearest)
            if not field.name.startswith("pending_"):
                signals.append(signal)
        return [*signals, *self.chosen(), Signal("reward", "", self.rewards)]

    def measures(self, band: float | None) -> list[Measure]:
        """Return the figures by which an engineer would judge the episode."""
        return []

    def columns(self) -> Iterator[tuple[str, list]]:
        """Yield a table with a row for each step: what was seen before it, and what it did."""
        steps = len(self.actions)
        yield "step", list(range(steps))
        if self.spec.dt:
            yield "time", self.times[:steps].tolist()
        yield "state", self.states.tolist()
        earned = Signal("reward", "", self.rewards)
        signals = *self.observed(), *self.chosen(), earned, *self.hidden()
        for name, _, values, levels, *_ in signals:
            if values.ndim == 2:
                yield from (
                    (f"{name}_{n}", column.tolist()) for n, column in enumerate(values[:steps].T)
                )
            else:
                yield name, values[:steps].tolist()
            if levels:
                yield f"{name}_name", [levels[int(level)] for level in values[:steps]]
        yield "outcome", ["running"] * (steps - 1) + [self.outcome]

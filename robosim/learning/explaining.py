"""Puts a choice from values, or an update of one, into words and numbers. See account.py."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from robosim.abstraction.explanation import Choice, Line, Update, Words, figure, filled
from robosim.arrays import Flags, Floats, Ints
from robosim.learning.parameters import decayed

Telling = Generator[None, Any, Sequence[Choice | Update]]

ENDED = "The task ended here, so nothing follows the reward."
TIMED_OUT = "Time ran out, but the task had not ended, so what would have followed still counts."
SELF_PLAY = "γ is negative because the next state is the opponent's."
SHARED = "Other copies of the world update the same table, also between a choice and its update."


class State(NamedTuple):
    """Where the first copy is in a table."""

    table: Floats
    rows: Ints  # one for each tiling
    words: Words
    row: int = -1  # in the table as it is drawn

    @property
    def values(self) -> Floats:
        return self.table[self.rows].mean(axis=0)

    def choice(self, names: Sequence[str], allowed: Flags, **more: Any) -> Choice:
        """Return what there is to choose from now."""
        values = tuple(np.where(allowed, self.values, np.nan).tolist())
        return Choice(state=self.words, row=self.row, names=tuple(names), values=values, **more)


def chosen(
    choice: Choice, taken: int, epsilon: float | None = None, temperature: float = 0.0
) -> Choice:
    """Say what was taken, and whether that was exploring. Given ε, say what its chance was."""
    values = np.array(choice.values)
    behind = np.fmax.reduce(values) - values
    best, choices = np.flatnonzero(behind == 0), np.count_nonzero(~np.isnan(values))
    exploring = taken not in best
    if exploring:
        why = (
            f"{choice.names[best[0]]} is higher{_by(values[best[0]], values[taken])}."
            if len(best)
            else ""
        )
    elif len(best) > 1:
        why = f"It is one of {len(best)} that tie for the highest."
    elif choices > 1:
        why = f"It is the highest{_by(values[taken], np.nanmax(np.delete(values, taken)))}."
    else:
        why = "Nothing else was allowed."
    if epsilon is not None and (epsilon or temperature) and choices > 1:
        weights = np.exp(-behind / temperature) if temperature else behind == 0
        chance = (1 - epsilon) * weights[taken] / np.nansum(weights) + epsilon / choices
        settings = [f"ε = {epsilon:.3g}"] * bool(epsilon)
        settings += [f"a softmax at temperature {temperature:.3g}"] * bool(temperature)
        why += f" With {' and '.join(settings)}, its chance was {100 * chance:.3g}%."
    return replace(choice, taken=taken, action=choice.names[taken], exploring=exploring, why=why)


def _by(higher: float, lower: float) -> str:
    """Give a lead that is too small to show in the figures."""
    return f", by {higher - lower:.1g}".replace("-", "−") * (figure(higher) == figure(lower))


class Entry:
    """One value of a `Table`, and the step size that it is due, just before an update.

    Under tile coding each is the mean over the tilings.
    """

    def __init__(self, name: str, table: Any, rows: Ints, column: int) -> None:
        self.name, self._table, self._place = name, table, (rows, column)
        self.old, visits = self.now, table.visits[self._place]
        sizes = decayed(table.alpha, table.alpha_visits, table.alpha_power, visits)
        self.alpha = float(np.mean(sizes))
        self.fallen = fallen(table.alpha, self.alpha)

    @property
    def now(self) -> float:
        return float(self._table.values[self._place].mean())

    def target(self, error: float, reward: float, discount: float, formula: str) -> Line:
        """Work back from the rule's own error. `formula` is the reward, " + ", and the rest."""
        target = self.old + error
        if not discount:
            return Line(f"target = {formula.partition(' + ')[0]}", "", target)
        future = round((target - reward) / discount, 9)
        return Line(f"target = {formula}", filled("{} + {} × {}", reward, discount, future), target)

    def error(self, target: Line) -> Line:
        numbers = filled("{} − {}", target.value, self.old)
        return Line(f"δ = target − {self.name}", numbers, target.value - self.old)

    def update(self, title: str, target: Line, *remarks: str) -> Update:
        """Call this after the rule has run, to say also where all the rest has left the value."""
        error = self.error(target)
        numbers = filled("{} + {} × {}", self.old, self.alpha, error.value)
        new = Line(f"{self.name} ← {self.name} + α δ", numbers, self.old + self.alpha * error.value)
        moved = afterwards(self.name, new.value, self.now)
        return Update(title, (target, error, new), sentences(*remarks, self.fallen, moved))


def fallen(start: float, alpha: float) -> str:
    """Say why an update's step size is not the one on the slider."""
    return f"α has fallen from {figure(start)} with visits." * (figure(start) != figure(alpha))


def afterwards(name: str, new: float, now: float) -> str:
    """Say what a value is now, if traces, planning or other copies have moved it on."""
    return f"After this step's other updates, {name} is {figure(now)}." * (
        figure(now) != figure(new)
    )


def ending(terminated: bool, ended: bool, gamma: float) -> str:
    """Say what is unusual about the value of the next state."""
    return ENDED if terminated else sentences(TIMED_OUT * bool(ended), SELF_PLAY * bool(gamma < 0))


def sentences(*each: str) -> str:
    return " ".join(filter(None, each))


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}" + "s" * bool(number != 1)

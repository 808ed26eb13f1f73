"""A tile-coded table that learns to hold one rate, such as a speed, at whatever is wanted."""

from itertools import product

import numpy as np

from robosim.abstraction import Abstraction, Declaration
from robosim.abstraction.explanation import Choice, state_in_words
from robosim.arrays import Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.learning.controller import Exhibit
from robosim.learning.explaining import State, chosen
from robosim.learning.skills.skill import Skill
from robosim.learning.tabular import make_table
from robosim.learning.tabular.exploration import choose


class Tracker:
    """A table that learns, by Q-learning, which level of torque brings one error to 0."""

    def __init__(
        self, skill: Skill, name: str, states: Declaration, error: str, levels: list[float]
    ) -> None:
        owner, settings, fields = skill.owner, skill.settings, skill.fields
        self._skill, self.levels, self.column = skill, levels, fields.column(error)
        self.abstraction = Abstraction(states, owner.spec.observation)
        edges = {bins.axis.feature: bins.edges for bins in self.abstraction.axes}
        if error not in edges or not all(it in fields and len(edges[it]) > 1 for it in edges):
            raise BadInput(f"axes must be fields, {error} among them, each in 3 bins or more")
        if states.mirror:
            raise BadInput("its tables have no mirror image; set mirror = false")
        self._spread = np.ptp(edges[error]) / 3
        self._effort = settings.effort * np.abs(levels) / max(levels)
        rows = self.abstraction.states * self.abstraction.tilings
        self._first_row = owner.learner[:, None] * rows
        values = owner.table(name, rows, len(levels), fill=settings.initial_value)
        visits = owner.table(f"{name} visits", rows, len(levels))
        self.q = make_table(values, visits, settings.alpha)

    def choose(self, seen: Floats, epsilon: float) -> Ints:
        rows, draws = self._first_row + self.abstraction.tiles(seen), self._rng.random(len(seen))
        return choose(self.q, rows, self._anything(len(seen)), epsilon, 0.0, draws)

    def learn(self, seen: Floats, level: Ints, pay: Floats, over: Flags, copies: Flags) -> Floats:
        """Learn from what was `seen` before and after a step, and return the TD errors.

        What is wanted has no effect on the physics. So each step is also learned from as if other
        rates had been wanted (Kaelbling, 1993; Andrychowicz et al., 2017).
        """
        settings, count = self._skill.settings, len(level)
        times = 1 + settings.hindsight
        seen = np.tile(seen, (1, times, 1))
        others = seen[:, count:, self.column]
        others += self._rng.normal(0, self._spread, others.shape[1]) - others[0]
        tiles = self.abstraction.tiles(np.concatenate(seen)).reshape(2 * times, count, -1)
        before, after = (self._first_row + tiles).reshape(2, times * count, -1)
        level, pay = np.tile(level, times), np.tile(pay, times)
        over, copies = np.tile([over, copies], times)
        reward = pay - np.abs(seen[1, :, self.column]) - self._effort[level]
        transitions = before, level, reward, over, after, self._anything(len(level))
        errors = np.zeros(len(level))
        self._skill.update(self.q, transitions, copies, settings.gamma, errors)
        return errors[:count]

    def exhibit(self, torque: str) -> Exhibit:
        """Show the values that all the tilings together give to the middle of each cell."""
        axes, fields = self.abstraction.axes, self.abstraction.fields
        cells = np.zeros((self.abstraction.states, fields.width))
        columns = np.array([fields.column(bins.axis.feature) for bins in axes])
        cells[:, columns] = list(product(*(_middles(bins.edges) for bins in axes)))
        tiles = self.abstraction.tiles(cells)
        values, visits = self.q.values[tiles].mean(axis=1), self.q.visits[tiles].mean(axis=1)
        title = f"The {torque} of '{self._skill.name}'"
        return Exhibit(title, self.abstraction, values, visits, self._names(torque))

    def choice(self, torque: str, seen: Floats, level: int) -> Choice:
        """Explain the level that the first copy has just chosen."""
        row, tiles = int(self.abstraction(seen[:1])[0]), self.abstraction.tiles(seen[:1])[0]
        state = State(self.q.values, tiles, state_in_words(self.abstraction, row), row)
        choice = state.choice(self._names(torque), self._anything(1)[0], title=torque.title())
        return chosen(choice, level, self._skill.epsilon)

    def _names(self, torque: str) -> tuple[str, ...]:
        return tuple(f"{torque} {level:g}" for level in self.levels)

    @property
    def _rng(self) -> np.random.Generator:
        return self._skill.owner.rng

    def _anything(self, count: int) -> Flags:
        return np.ones((count, len(self.levels)), bool)


def _middles(edges: Floats) -> Floats:
    ends = np.pad(edges, 1, "reflect", reflect_type="odd")
    return (ends[:-1] + ends[1:]) / 2

"""What controllers that learn a table of action values have in common."""

from typing import Any, ClassVar

import numpy as np

from robosim.abstraction import Abstraction
from robosim.arrays import Data, Floats, Ints
from robosim.learning.controller import Context, Controller, Exhibit, Step, View
from robosim.learning.parameters import Decay, TableParameters, TraceParameters
from robosim.learning.table import NO_MIRROR, Batch, Table
from robosim.learning.tabular.exploration import choose
from robosim.learning.tabular.traces import empty_traces


def make_table(
    values: Floats,
    visits: Floats,
    alpha: float | Decay,
    mirror_states: Ints | None = None,
    mirror_actions: Any = (),
) -> Table:
    """Join (learners, states, actions) arrays into a Table, with the learners' rows in turn."""
    learners, states, actions = values.shape
    rows = NO_MIRROR
    if mirror_states is not None:
        rows = (np.arange(learners)[:, None] * states + mirror_states).ravel()
    arrays = values.reshape(-1, actions), visits.reshape(-1, actions)
    return Table(*arrays, rows, np.array(mirror_actions, np.int64), *step_sizes(alpha))


def step_sizes(alpha: float | Decay) -> tuple[float, float, float]:
    """Return a step size as a Table holds it."""
    if isinstance(alpha, Decay):
        return alpha.start, alpha.visits, alpha.power
    return float(alpha), 0.0, 1.0


class Tabular(Controller):
    """Acts on a table called "q". A subclass adds the rule that updates it."""

    Parameters: ClassVar[type[TableParameters]] = TableParameters
    independent_learners = True
    entries_per_pair: ClassVar[int] = 2  # in all its tables, for each state and action

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.abstraction: Abstraction = self.spec.abstraction_named(self.parameters.abstraction)
        # The service sends the main abstraction's states, so only others are worked out here.
        self._own_states = bool(self.parameters.abstraction) or self.abstraction.tilings > 1
        self.rows = self.abstraction.states * self.abstraction.tilings
        self._first_row = self.learner[:, None] * self.rows
        self._q = self.open_table()

    def open_table(self) -> Table:
        """Return the table that the rule updates, as the run has it or else new."""
        if "q" not in self.agent.tables:
            self.require_room(self.entries_per_pair * self.rows * self.spec.actions)
        return make_table(
            self.table("q", self.rows, self.spec.actions, fill=self.parameters.initial_value),
            self.table("visits", self.rows, self.spec.actions),
            self.parameters.alpha,
            self.mirror_of(self.abstraction),
            self.spec.action_mirror or (),
        )

    @property
    def q(self) -> Table:
        return Table(*self._q[:4], *step_sizes(self.parameters.alpha))

    @property
    def temperature(self) -> float:
        return self.now(self.parameters.temperature) if self.learning else 0.0

    def states(self, view: View) -> Ints:
        """Return the table rows of each copy's state."""
        rows = self.abstraction.tiles(view.observation) if self._own_states else view.state[:, None]
        return self._first_row + rows

    def batch(self, step: Step) -> Batch:
        before, after = step.before, step.after
        return Batch(
            self.states(before),
            before.allowed,
            step.action,
            step.reward,
            self.states(after),
            after.allowed,
            step.terminated,
            step.ended,
        )

    def exhibits(self) -> list[Exhibit]:
        """Under tile coding this is the first tiling alone."""
        q, visits = (part[: self.abstraction.states] for part in self._q[:2])
        return [Exhibit("Values and policy", self.abstraction, q, visits, self.spec.action_names)]

    def act(self, view: View) -> Ints:
        states, draws = self.states(view), self.rng.random(self.spec.copies)
        return choose(self._q, states, view.allowed, self.epsilon, self.temperature, draws)


class OnPolicy(Tabular):
    """For rules that learn from the action that they will take next."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._promised = np.full(self.spec.copies, -1)

    def next_actions(self, step: Step) -> Ints:
        """Choose each copy's next action now, and hold to it unless its episode has ended."""
        actions = super().act(step.after)
        self._promised = np.where(step.ended, -1, actions)
        return actions

    def act(self, view: View) -> Ints:
        if self._promised.min() >= 0:
            return self._promised
        return np.where(self._promised < 0, super().act(view), self._promised)


class Traced(Tabular):
    """For rules with eligibility traces."""

    Parameters: ClassVar[type[TraceParameters]] = TraceParameters

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.traces = empty_traces(self.spec.copies, self.abstraction.tilings, self._q)

    @property
    def replacing(self) -> bool:
        return self.parameters.traces == "replacing"

    def notes(self) -> Data:
        rows, actions, weights = (part[0, : self.traces.counts[0]] for part in self.traces[:3])
        return {"traces": np.column_stack([rows, actions, weights])}

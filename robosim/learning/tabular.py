"""What controllers that learn a table of action values have in common."""

from typing import ClassVar

import numpy as np

from robosim.abstraction import Abstraction
from robosim.abstraction.automatic import AUTO, Automatic
from robosim.arrays import Array, Data, Flags, Ints
from robosim.errors import BadInput
from robosim.learning.controller import Context, Controller, Layout, Step, View
from robosim.learning.parameters import TableParameters, TraceParameters
from robosim.learning.policy import TablePolicy, greedy
from robosim.learning.survey import Survey, inputs_in
from robosim.learning.table import NO_DURATIONS, Batch, Table, choose, empty_traces, make_table


class Tabular(Controller):
    """Acts ε-greedily on a table called "q". A subclass adds the rule that updates it."""

    Parameters: ClassVar[type[TableParameters]] = TableParameters
    independent_learners = True
    entries_per_pair: ClassVar[int] = 2  # in all its tables, for each state and action
    value_tables: ClassVar[tuple[str, ...]] = ("q",)  # those that begin at the initial value

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        tiles = self.spec.tiles_named(self.parameters.abstraction, inputs_in(self.agent.tables))
        self.abstraction: Abstraction = tiles
        self.survey = Survey(self, tiles) if isinstance(tiles, Automatic) else None
        if self.parameters.initial_value == AUTO and not self.survey:
            raise BadInput("initial_value: give a number; only abstraction=auto can find one")
        # The service sends the main abstraction's states, so only others are worked out here.
        self.own_states = bool(self.parameters.abstraction) or self.abstraction.tilings > 1
        bundled = type(self).__module__.partition(".")[0] == "robosim_controllers"
        self.reads_observations = self.own_states or bool(self.survey) or not bundled
        self.rows = self.abstraction.states * self.abstraction.tilings
        self._first_row = self.learner[:, None] * self.rows
        self._q, self._alpha = self.open_table(), self.parameters.alpha

    def open_table(self) -> Table:
        """Return the table that the rule updates, as the run has it or else new."""
        if "q" not in self.agent.tables:
            self.require_room(self.entries_per_pair * self.rows * self.spec.actions)
        return make_table(
            self.table("q", self.rows, self.spec.actions, fill=self.initial_value),
            self.table("visits", self.rows, self.spec.actions),
            self.parameters.alpha,
            self.mirror_of(self.abstraction),
            self.spec.action_mirror or (),
        )

    @property
    def q(self) -> Table:
        """The action values, with the step size that the run now has."""
        if (alpha := self.parameters.alpha) is not self._alpha:
            self._q, self._alpha = self._q.with_alpha(alpha), alpha
        return self._q

    @property
    def initial_value(self) -> float:
        """What new tables hold. One that is to be found replaces this when the survey ends."""
        return 0.0 if self.parameters.initial_value == AUTO else self.parameters.initial_value

    @property
    def temperature(self) -> float:
        return self.now(self.parameters.temperature) if self.learning else 0.0

    def states(self, view: View) -> Ints:
        """Return the table rows of each copy's state."""
        if self.survey:
            return self._first_row + self.survey.tiles(view.observation)
        rows = self.abstraction.tiles(view.observation) if self.own_states else view.state[:, None]
        return self._first_row + rows

    def batch(self, step: Step) -> Batch:
        """Return a step as the table sees it."""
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
            NO_DURATIONS if step.duration is None else step.duration,
        )

    def calibrate(self, step: Step) -> None:
        if not self.survey:
            return
        for learner in self.survey.add(step):
            if self.parameters.initial_value == AUTO:
                gamma = self.parameters.gamma
                horizon = 1 / (1 - gamma) if gamma < 1 else self.spec.step_limit
                value = self.survey.optimistic_value(learner, horizon)
                for name in self.value_tables:
                    self.agent.tables[name][learner] = value

    def act(self, view: View) -> Ints:
        states, draws = self.states(view), self.rng.random(self.spec.copies)
        epsilon = self.epsilon
        if not (self.learning or epsilon):
            return greedy(self._q.values, states, view.allowed, draws)
        actions = choose(self._q, states, view.allowed, epsilon, self.temperature, draws)
        if self.survey and self.learning and (surveying := self.survey.under_way) is not None:
            return np.where(surveying, self.survey.wander(view.allowed), actions)
        return actions

    def as_policy(self) -> TablePolicy:
        return TablePolicy(self.survey.found() if self.survey else self.abstraction, self.q.values)

    def layouts(self) -> dict[str, Layout]:
        return {"q": Layout(self.abstraction, self.spec.action_names)}


class OnPolicy(Tabular):
    """A table whose rule learns from a', the action that it will take next."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.promised = np.full(self.spec.copies, -1)  # each copy's a', or −1 if it has none

    def next_actions(self, step: Step) -> Ints:
        """Choose each copy's next action now, and hold to it unless its episode has ended."""
        actions = super().act(step.after)
        self.promised = np.where(step.ended, -1, actions)
        return actions

    def act(self, view: View) -> Ints:
        if self.promised.min() >= 0:
            return self.promised
        return np.where(self.promised < 0, super().act(view), self.promised)

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        self.promised = np.where(changed, -1, action)
        return self.act(view)

    def as_policy(self) -> TablePolicy:
        """In a test it promises nothing, and so acts as any table does."""
        return super().as_policy()


class Traced(Tabular):
    """A table whose rule has eligibility traces."""

    Parameters: ClassVar[type[TraceParameters]] = TraceParameters

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.traces = empty_traces(self.spec.copies, self.abstraction.tilings, self._q)

    @property
    def accumulating(self) -> bool:
        return self.parameters.traces == "accumulating"

    def notes(self) -> Data:
        traces, used = self.traces, (0, slice(self.traces.counts[0]))
        return {
            "traces": np.column_stack([traces.rows[used], traces.actions[used], traces.z[used]])
        }

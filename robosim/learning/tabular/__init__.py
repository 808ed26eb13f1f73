"""What controllers that learn a table of action values have in common."""

from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from robosim.abstraction import Abstraction
from robosim.abstraction.automatic import AUTO, Automatic
from robosim.abstraction.explanation import Choice, readings, state_in_words
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.learning.controller import Context, Controller, Exhibit, Step, View
from robosim.learning.explaining import Entry, State, Telling, chosen, counted, ending
from robosim.learning.parameters import Decay, TableParameters, TraceParameters
from robosim.learning.table import NO_MIRROR, Batch, Table
from robosim.learning.tabular.exploration import choose
from robosim.learning.tabular.slices import Slices
from robosim.learning.tabular.survey import Survey, inputs_in
from robosim.learning.tabular.traces import Traces, empty_traces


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
    value_tables: ClassVar[tuple[str, ...]] = ("q",)  # those that begin at the initial value

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        tiles = self.spec.tiles_named(self.parameters.abstraction, inputs_in(self.agent.tables))
        self.abstraction: Abstraction = tiles
        self.survey = Survey(self, tiles) if isinstance(tiles, Automatic) else None
        if self.parameters.initial_value == AUTO and not self.survey:
            raise BadInput("initial_value: give a number; only abstraction=auto can find one")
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
            self.table("q", self.rows, self.spec.actions, fill=self.initial_value),
            self.table("visits", self.rows, self.spec.actions),
            self.parameters.alpha,
            self.mirror_of(self.abstraction),
            self.spec.action_mirror or (),
        )

    @property
    def q(self) -> Table:
        return Table(*self._q[:4], *step_sizes(self.parameters.alpha))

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

    def slices(self) -> Slices | None:
        """Return what can be drawn of `auto`, once it has its scales."""
        if not (self.survey and self.survey.scales[0].any()):
            return None
        of_actions = self._q.values.shape[1] == self.spec.actions
        return Slices(self.survey, self._q, self.spec.action_names if of_actions else ("value",))

    def exhibits(self) -> list[Exhibit]:
        """Under declared tile coding this is the first tiling alone."""
        if self.survey:
            return [slices.exhibit(it) for it in slices.pairs] if (slices := self.slices()) else []
        q, visits = (part[: self.abstraction.states] for part in self._q[:2])
        return [Exhibit("Values and policy", self.abstraction, q, visits, self.spec.action_names)]

    def act(self, view: View) -> Ints:
        states, draws = self.states(view), self.rng.random(self.spec.copies)
        actions = choose(self._q, states, view.allowed, self.epsilon, self.temperature, draws)
        if self.survey and self.learning and (surveying := self.survey.under_way) is not None:
            return np.where(surveying, self.survey.wander(view.allowed), actions)
        return actions

    def first_state(self, view: View) -> State:
        rows, table, seen = self.states(view)[0], self._q.values, view.observation[:1]
        if self.survey:
            return State(table, rows, readings(self.spec.observation, seen[0]))
        row = int(self.abstraction(seen)[0] if self._own_states else view.state[0])
        return State(table, rows, state_in_words(self.abstraction, row), row)

    def explain_act(self, view: View) -> Telling:
        choice = self.first_state(view).choice(self.spec.action_names, view.allowed[0])
        return [self.explained_choice(choice, int((yield)[0]))]

    def explained_choice(self, choice: Choice, action: int) -> Choice:
        choice = chosen(choice, action, self.epsilon, self.temperature)
        if self.survey and self.learning and not self.survey.scales[self.learner[0]].any():
            why = "It acts at random until it has found the scales of what it observes."
            return replace(choice, exploring=True, why=why)
        return choice

    def td_update(
        self, step: Step, title: str, future: str, *remarks: str, entry: Entry | None = None
    ) -> Telling:
        """Explain a rule whose target is r + γ × `future`, by the error that it leaves."""
        entry = entry or Entry("Q(s, a)", self.q, self.states(step.before)[0], step.action[0])
        yield
        discount = self.gamma * ~step.terminated[0]
        target = entry.target(self.errors[0], step.reward[0], discount, f"r + γ {future}")
        tiles = f"Each value is the mean of {self.abstraction.tilings} tiles, which all move."
        first = ending(step.terminated[0], step.ended[0], self.gamma)
        last = tiles * (self.abstraction.tilings > 1), self.sharing
        return [entry.update(title, target, first, *remarks, *last)]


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

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        self._promised = np.where(changed, -1, action)
        return self.act(view)

    def explain_next_actions(self, step: Step) -> Telling:
        if not step.terminated[0]:
            choice = self.first_state(step.after).choice(
                self.spec.action_names, step.after.allowed[0]
            )
            choice = self.explained_choice(choice, int((yield)[0]))
            why = f"{choice.why} It was chosen as a′, before the previous step's update."
            self.memo["promised"] = replace(choice, why=why)
        return []

    def explain_act(self, view: View) -> Telling:
        if self._promised[0] < 0:
            return (yield from super().explain_act(view))
        return [self.memo["promised"]] if "promised" in self.memo else []

    def sarsa_update(self, step: Step, title: str, *remarks: str) -> Telling:
        (update,) = yield from self.td_update(step, title, "Q(s′, a′)", *remarks)
        if not step.terminated[0]:
            return [replace(update, title=f"{title}, where a′ is {self.memo['promised'].action}")]
        return [update]


def along(traces: Traces, entry: tuple[Ints, int], replacing: bool, change: str) -> str:
    """Say how many of the first copy's traces a step is about to move, beside its entry's own."""
    rows, actions = (part[0, : traces.counts[0]] for part in traces[:2])
    own = np.isin(rows, entry[0]) & (actions == entry[1])
    if not (count := len(rows) - replacing * int(own.sum())):
        return "No earlier step has a trace."
    return f"By {counted(count, 'trace')} z from earlier steps, values also move by {change}."


class Traced(Tabular):
    """For rules with eligibility traces."""

    Parameters: ClassVar[type[TraceParameters]] = TraceParameters

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.traces = empty_traces(self.spec.copies, self.abstraction.tilings, self._q)

    @property
    def replacing(self) -> bool:
        return self.parameters.traces == "replacing"

    def along_traces(self, step: Step, change: str = "α δ z") -> str:
        entry = self.states(step.before)[0], step.action[0]
        return along(self.traces, entry, self.replacing, change)

    def notes(self) -> Data:
        rows, actions, weights = (part[0, : self.traces.counts[0]] for part in self.traces[:3])
        return {"traces": np.column_stack([rows, actions, weights])}

"""Actor-critic with eligibility traces (Barto, Sutton & Anderson, 1983; Sutton & Barto, 13.5).

δ = r + γ V(s') − V(s)
The critic:  z(s) ← z(s) + 1;                     V ← V + α_critic δ z
The actor:   z(s, b) ← z(s, b) + [b = a] − π(b|s);  H ← H + α δ z,  where π = softmax(H)

The table called "q" holds the actor's preferences H. As is usual, the actor's step is not
discounted by the time since the episode began.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from robosim.abstraction.explanation import Choice, Line, Update, filled
from robosim.arrays import Floats
from robosim.checking import Positive, Share
from robosim.compiling import compiled, inlined
from robosim.learning.controller import Context, Exhibit, Step
from robosim.learning.explaining import Entry, Telling, afterwards, sentences
from robosim.learning.parameters import Decay, Ramp, TraceParameters
from robosim.learning.table import Batch, Table, add, step_size, transition, value
from robosim.learning.tabular import Traced, make_table
from robosim.learning.tabular.exploration import fill_chances
from robosim.learning.tabular.traces import Traces, empty_traces, fade, mark, traced, visit


class ActorCritic(Traced):
    """A critic learns how good each state is, and its surprises teach an actor what to prefer."""

    class Parameters(TraceParameters, frozen=True, kw_only=True):
        # The critic's step size, or a decay; `alpha` is the actor's.
        critic_alpha: Share | Decay = 0.1
        temperature: Positive | Ramp = 1.0  # of the softmax, by which alone it explores

    value_tables = ("critic",)

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"epsilon"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        values = self.table("critic", self.rows, 1, fill=self.initial_value)
        visits, mirror = self.table("critic_visits", self.rows, 1), self.mirror_of(self.abstraction)
        self.critic = make_table(values, visits, self.parameters.critic_alpha, mirror, [0])
        self.critic_traces = empty_traces(self.spec.copies, self.abstraction.tilings, self.critic)

    @property
    def epsilon(self) -> float:
        """The softmax does the exploring, and the actor's gradient assumes nothing else does."""
        return 0.0

    def learn(self, step: Step) -> None:
        tables = self.q, self.traces, self.critic, self.critic_traces
        settings = self.gamma, self.parameters.lambda_, self.replacing, self.temperature
        update(*tables, self.batch(step), *settings, self.errors)

    def on_show(self) -> Exhibit | None:
        if self.abstraction.tilings > 1:
            return None
        return self.exhibits()[0]._replace(title="The actor's preferences H")

    def explained_choice(self, choice: Choice, action: int) -> Choice:
        return replace(super().explained_choice(choice, action), meaning="Preferences H(s, ·)")

    def explain_learn(self, step: Step) -> Telling:
        state, action, allowed = self.first_state(step.before), step.action[0], step.before.allowed
        behind = state.values[allowed[0]] - state.values[action]
        chance = np.exp(-np.logaddexp.reduce(behind / self.temperature))
        critic = Entry("V(s)", self.critic, state.rows, 0)
        actor = Entry("H(s, a)", self.q, state.rows, action)
        own = "This α is critic_alpha; the slider's is the actor's."
        (first,) = yield from self.td_update(step, "The critic", "V(s′)", own, entry=critic)
        numbers = filled("{} + {} × {} × (1 − {})", actor.old, actor.alpha, self.errors[0], chance)
        new = float(actor.old + actor.alpha * self.errors[0] * (1 - chance))
        line = Line("H(s, a) ← H(s, a) + α δ (1 − π(a|s))", numbers, new)
        remark = sentences(
            actor.fallen,
            "Each other action b moves by −α δ π(b|s).",
            "In both tables, earlier steps move along their traces."
            * bool(self.parameters.lambda_),
            afterwards(actor.name, new, actor.now),
        )
        return [first, Update("The actor", (line,), remark)]


@inlined
def credit(table: Table, traces: Traces, copy: int, error: float) -> None:
    """Add α δ z to every entry that has a trace, in the critic's table or the actor's."""
    for slot in range(traces.counts[copy]):
        row, action, z = traced(traces, copy, slot)
        alpha = step_size(table, row, action)
        add(table, table.values, row, action, alpha * error * z)


@compiled
def update(
    actor: Table,
    actor_traces: Traces,
    critic: Table,
    critic_traces: Traces,
    batch: Batch,
    gamma: float,
    lambda_: float,
    replacing: bool,
    temperature: float,
    errors: Floats,
) -> None:
    chances = np.empty(batch.allowed.shape[1])
    for copy in range(len(errors)):
        step = transition(batch, copy)
        future = 0.0 if step.terminated else value(critic, step.next_state, 0)
        target = step.reward + gamma * future
        error = errors[copy] = target - value(critic, step.state, 0)

        visit(critic, step.state, 0)
        mark(critic_traces, copy, step.state, 0, 1.0, replacing)
        credit(critic, critic_traces, copy, error)

        visit(actor, step.state, step.action)
        fill_chances(chances, actor, step.state, step.allowed, 0.0, temperature)
        if replacing:  # first, since actions that mirror each other add to one trace
            for action in range(len(chances)):
                mark(actor_traces, copy, step.state, action, 0.0, True)
        for action in range(len(chances)):
            gradient = (action == step.action) - chances[action]
            mark(actor_traces, copy, step.state, action, gradient, False)
        credit(actor, actor_traces, copy, error)

        fade(critic_traces, copy, 0.0 if step.ended else gamma * lambda_)
        fade(actor_traces, copy, 0.0 if step.ended else gamma * lambda_)

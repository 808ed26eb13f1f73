"""Actor-critic with eligibility traces (Barto, Sutton & Anderson, 1983; Sutton & Barto, 13.5).

δ = r + γ V(s') − V(s)
The critic:  z(s) ← z(s) + 1;                     V ← V + α_critic δ z
The actor:   z(s, b) ← z(s, b) + [b = a] − π(b|s);  H ← H + α δ z,  where π = softmax(H)

The table called "q" holds the actor's preferences H. As is usual, the actor's step is not
discounted by the time since the episode began.
"""

from typing import Any

import numpy as np

from robosim.arrays import Floats
from robosim.checking import Positive, Share
from robosim.compiling import compiled
from robosim.learning.controller import Context, Step
from robosim.learning.parameters import Decay, Ramp, TraceParameters
from robosim.learning.table import (
    Batch,
    Table,
    Traces,
    copy_to_mirror,
    count_visit,
    discount,
    empty_traces,
    fill_policy,
    make_table,
    prune_traces,
    set_trace,
    step_size,
    transition,
    value,
)
from robosim.learning.tabular import Traced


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
        """Always 0: the actor's gradient assumes that only the softmax explores."""
        return 0.0

    def learn(self, step: Step) -> None:
        tables = self.q, self.traces, self.critic, self.critic_traces
        settings = self.gamma, self.parameters.lambda_, self.accumulating, self.temperature
        update(*tables, self.batch(step), *settings, np.empty(self.spec.actions), self.errors)


@compiled(allocates=False)
def update(
    actor: Table,
    actor_traces: Traces,
    critic: Table,
    critic_traces: Traces,
    batch: Batch,
    gamma: float,
    lambda_: float,
    accumulating: bool,
    temperature: float,
    pi: Floats,  # room for π(·|s)
    td_errors: Floats,
) -> None:
    for copy in range(len(td_errors)):
        step = transition(batch, copy)
        future = 0.0 if step.terminated else value(critic, step.next_state, 0)
        target = step.reward + discount(gamma, step) * future
        td_error = td_errors[copy] = target - value(critic, step.state, 0)

        count_visit(critic, step.state, 0)
        set_trace(critic_traces, copy, step.state, 0, 1.0, accumulating)

        count_visit(actor, step.state, step.action)
        fill_policy(pi, actor, step.state, step.allowed, 0.0, temperature)
        if not accumulating:  # first, since actions that mirror each other add to one trace
            for action in range(len(pi)):
                set_trace(actor_traces, copy, step.state, action, 0.0, False)
        for action in range(len(pi)):
            gradient = (action == step.action) - pi[action]  # of ln π(a|s)
            set_trace(actor_traces, copy, step.state, action, gradient, True)

        decay = discount(gamma, step) * lambda_
        move_along_traces(critic, critic_traces, copy, td_error, decay)
        move_along_traces(actor, actor_traces, copy, td_error, decay)
        prune_traces(critic_traces, copy, clear=step.ended)
        prune_traces(actor_traces, copy, clear=step.ended)


@compiled(allocates=False)
def move_along_traces(
    table: Table, traces: Traces, copy: int, td_error: float, gamma_lambda: float
) -> None:
    z = traces.z[copy]
    for slot in range(traces.counts[copy]):
        row, action = traces.rows[copy, slot], traces.actions[copy, slot]
        alpha = step_size(table, row, action)
        table.values[row, action] += alpha * td_error * z[slot]
        copy_to_mirror(table, row, action)
        z[slot] *= gamma_lambda

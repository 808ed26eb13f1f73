"""Sarsa(λ) (Rummery & Niranjan, 1994; Sutton & Barto, section 12.7).

δ = r + γ Q(s', a') − Q(s, a)
z(s, a) ← 1, or z(s, a) + 1 with accumulating traces
Q ← Q + α δ z;  z ← γ λ z,  for every state and action that has a trace

Each copy of the world has traces of its own, and all of them update one table. `OnPolicy` chooses
a' ε-greedily before the update, and then takes it.
"""

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.learning.controller import Step
from robosim.learning.table import (
    Batch,
    Table,
    Traces,
    copy_to_mirror,
    count_visit,
    discount,
    prune_traces,
    set_trace,
    step_size,
    transition,
    value,
)
from robosim.learning.tabular import OnPolicy, Traced


class SarsaLambda(Traced, OnPolicy):
    """Learns the values of the policy it follows, and passes each surprise back along a trace."""

    def learn(self, step: Step) -> None:
        batch, next_actions = self.batch(step), self.next_actions(step)
        settings = self.gamma, self.parameters.lambda_, self.accumulating
        update(self.q, self.traces, batch, next_actions, *settings, self.errors)


@compiled(allocates=False)
def update(
    q: Table,
    traces: Traces,
    batch: Batch,
    next_actions: Ints,
    gamma: float,
    lambda_: float,
    accumulating: bool,
    td_errors: Floats,
) -> None:
    for copy in range(len(td_errors)):
        step, z = transition(batch, copy), traces.z[copy]
        future = 0.0 if step.terminated else value(q, step.next_state, next_actions[copy])
        target = step.reward + discount(gamma, step) * future
        td_error = td_errors[copy] = target - value(q, step.state, step.action)

        count_visit(q, step.state, step.action)
        set_trace(traces, copy, step.state, step.action, 1.0, accumulating)
        for slot in range(traces.counts[copy]):  # only the pairs that have a trace are listed
            row, action = traces.rows[copy, slot], traces.actions[copy, slot]
            alpha = step_size(q, row, action)
            q.values[row, action] += alpha * td_error * z[slot]
            copy_to_mirror(q, row, action)
            z[slot] *= discount(gamma, step) * lambda_
        prune_traces(traces, copy, clear=step.ended)

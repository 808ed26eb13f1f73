"""Sarsa(λ) (Rummery & Niranjan, 1994; Sutton & Barto, section 12.7).

δ = r + γ Q(s', a') − Q(s, a)
z(s, a) ← 1, or z(s, a) + 1 with accumulating traces
Q ← Q + α δ z;  z ← γ λ z
"""

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.learning.controller import Step
from robosim.learning.explaining import Telling
from robosim.learning.table import Batch, Table, add, step_size, transition, value
from robosim.learning.tabular import OnPolicy, Traced
from robosim.learning.tabular.traces import Traces, fade, mark, traced, visit


class SarsaLambda(Traced, OnPolicy):
    """Learns the values of the policy it follows, and passes each surprise back along a trace."""

    def learn(self, step: Step) -> None:
        batch, next_actions = self.batch(step), self.next_actions(step)
        settings = self.gamma, self.parameters.lambda_, self.replacing
        update(self.q, self.traces, batch, next_actions, *settings, self.errors)

    def explain_learn(self, step: Step) -> Telling:
        return (yield from self.sarsa_update(step, "Sarsa(λ)", self.along_traces(step)))


@inlined
def credit(q: Table, traces: Traces, copy: int, error: float) -> None:
    for slot in range(traces.counts[copy]):
        row, action, z = traced(traces, copy, slot)
        alpha = step_size(q, row, action)
        add(q, q.values, row, action, alpha * error * z)


@compiled
def update(
    q: Table,
    traces: Traces,
    batch: Batch,
    next_actions: Ints,
    gamma: float,
    lambda_: float,
    replacing: bool,
    errors: Floats,
) -> None:
    for copy in range(len(errors)):
        step = transition(batch, copy)
        future = 0.0 if step.terminated else value(q, step.next_state, next_actions[copy])
        target = step.reward + gamma * future
        error = errors[copy] = target - value(q, step.state, step.action)
        visit(q, step.state, step.action)
        mark(traces, copy, step.state, step.action, 1.0, replacing)
        credit(q, traces, copy, error)
        fade(traces, copy, 0.0 if step.ended else gamma * lambda_)

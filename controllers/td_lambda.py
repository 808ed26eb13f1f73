"""Sarsa(λ) (Rummery & Niranjan, 1994; Sutton & Barto, section 12.7).

δ = r + γ Q(s', a') − Q(s, a)
z(s, a) ← 1, or z(s, a) + 1 with accumulating traces
Q ← Q + α δ z;  z ← γ λ z
"""

from robosim.arrays import Floats, Ints
from robosim.learning.controller import Step
from robosim.learning.table import Batch, Table, compiled, transition, value
from robosim.learning.tabular import OnPolicy, Traced
from robosim.learning.tabular.traces import Traces, credit, fade, mark, visit


class SarsaLambda(Traced, OnPolicy):
    """Learns the values of the policy it follows, and passes each surprise back along a trace."""

    def learn(self, step: Step) -> None:
        batch, next_actions = self.batch(step), self.next_actions(step)
        gamma, lambda_ = self.gamma, self.parameters.lambda_
        update(
            self.q, self.traces, batch, next_actions, gamma, lambda_, self.replacing, self.errors
        )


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
        errors[copy] = step.reward + gamma * future - value(q, step.state, step.action)
        visit(q, step.state, step.action)
        mark(traces, copy, step.state, step.action, 1.0, replacing)
        credit(q, traces, copy, errors[copy])
        fade(traces, copy, 0.0 if step.ended else gamma * lambda_)

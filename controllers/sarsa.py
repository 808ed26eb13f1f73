"""Sarsa and Expected Sarsa (Rummery & Niranjan, 1994; Sutton & Barto, sections 6.4 and 6.6).

Sarsa:           Q(s, a) ← Q(s, a) + α [r + γ Q(s', a') − Q(s, a)]
Expected Sarsa:  Q(s, a) ← Q(s, a) + α [r + γ Σ π(b|s') Q(s', b) − Q(s, a)]
"""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.learning.controller import Step
from robosim.learning.parameters import TableParameters
from robosim.learning.table import (
    Batch,
    Table,
    copy_to_mirror,
    count_visit,
    discount,
    fill_policy,
    step_size,
    transition,
    value,
)
from robosim.learning.tabular import OnPolicy


class Sarsa(OnPolicy):
    """Learns the values of the policy it follows, exploring and all."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        expected: bool = False  # Expected Sarsa: average over the next action

    def learn(self, step: Step) -> None:
        expected = self.parameters.expected
        next_actions = np.zeros_like(step.action) if expected else self.next_actions(step)
        policy = expected, self.epsilon, self.temperature
        update(self.q, self.batch(step), next_actions, self.gamma, *policy, self.errors)


@compiled
def update(
    q: Table,
    batch: Batch,
    next_actions: Ints,
    gamma: float,
    expected: bool,
    epsilon: float,
    temperature: float,
    td_errors: Floats,
) -> None:
    pi = np.empty(batch.allowed.shape[1])
    for copy in range(len(td_errors)):
        step = transition(batch, copy)
        future = 0.0
        if expected and not step.terminated:
            fill_policy(pi, q, step.next_state, step.next_allowed, epsilon, temperature)
            for action in range(len(pi)):
                future += pi[action] * value(q, step.next_state, action)
        elif not step.terminated:
            future = value(q, step.next_state, next_actions[copy])
        target = step.reward + discount(gamma, step) * future
        td_error = td_errors[copy] = target - value(q, step.state, step.action)

        count_visit(q, step.state, step.action)
        for row in step.state:
            alpha = step_size(q, row, step.action)
            q.values[row, step.action] += alpha * td_error
            copy_to_mirror(q, row, step.action)

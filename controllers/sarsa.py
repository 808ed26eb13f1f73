"""Sarsa and Expected Sarsa (Rummery & Niranjan, 1994; Sutton & Barto, sections 6.4 and 6.6).

Sarsa:           Q(s, a) ← Q(s, a) + α [r + γ Q(s', a') − Q(s, a)]
Expected Sarsa:  Q(s, a) ← Q(s, a) + α [r + γ Σ π(b|s') Q(s', b) − Q(s, a)]
"""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.learning.controller import Step
from robosim.learning.explaining import Telling
from robosim.learning.parameters import TableParameters
from robosim.learning.table import Batch, Table, compiled, next_alpha, nudge, transition, value
from robosim.learning.tabular import OnPolicy
from robosim.learning.tabular.exploration import fill_chances


class Sarsa(OnPolicy):
    """Learns the values of the policy it follows, exploring and all."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        expected: bool = False  # Expected Sarsa: average over the next action

    def learn(self, step: Step) -> None:
        expected = self.parameters.expected
        next_actions = np.zeros_like(step.action) if expected else self.next_actions(step)
        policy = expected, self.epsilon, self.temperature
        update(self.q, self.batch(step), next_actions, self.gamma, *policy, self.errors)

    def explain_learn(self, step: Step) -> Telling:
        if self.parameters.expected:
            return self.td_update(step, "Expected Sarsa", "Σ π(b|s′) Q(s′, b)")
        return self.sarsa_update(step, "Sarsa")


@compiled
def update(
    q: Table,
    batch: Batch,
    next_actions: Ints,
    gamma: float,
    expected: bool,
    epsilon: float,
    temperature: float,
    errors: Floats,
) -> None:
    chances = np.empty(batch.allowed.shape[1])
    for copy in range(len(errors)):
        step = transition(batch, copy)
        future = 0.0
        if expected and not step.terminated:
            fill_chances(chances, q, step.next_state, step.next_allowed, epsilon, temperature)
            for action in range(len(chances)):
                future += chances[action] * value(q, step.next_state, action)
        elif not step.terminated:
            future = value(q, step.next_state, next_actions[copy])
        target = step.reward + gamma * future
        error = errors[copy] = target - value(q, step.state, step.action)
        alpha = next_alpha(q, step.state, step.action)
        nudge(q, step.state, step.action, error, alpha)  # Q(s, a) += α × error

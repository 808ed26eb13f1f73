"""Q-learning (Watkins, 1989; Sutton & Barto, section 6.5).

Q(s, a) ← Q(s, a) + α [r + γ max Q(s', ·) − Q(s, a)]
"""

from robosim.arrays import Floats
from robosim.compiling import compiled
from robosim.learning.controller import Step
from robosim.learning.explaining import Telling
from robosim.learning.table import Batch, Table, best_value, next_alpha, nudge, transition, value
from robosim.learning.tabular import Tabular


class QLearning(Tabular):
    """Learns the values of the greedy policy, whatever it does to explore."""

    def learn(self, step: Step) -> None:
        update(self.q, self.batch(step), self.gamma, self.errors)

    def explain_learn(self, step: Step) -> Telling:
        return self.td_update(step, "Q-learning", "max Q(s′, ·)")


@compiled
def update(q: Table, batch: Batch, gamma: float, errors: Floats) -> None:
    for copy in range(len(errors)):
        step = transition(batch, copy)
        future = 0.0 if step.terminated else best_value(q, step.next_state, step.next_allowed)
        target = step.reward + gamma * future
        error = errors[copy] = target - value(q, step.state, step.action)
        alpha = next_alpha(q, step.state, step.action)
        nudge(q, step.state, step.action, error, alpha)  # Q(s, a) += α × error

"""Q-learning (Watkins, 1989; Sutton & Barto, section 6.5).

δ = r + γ max Q(s', ·) − Q(s, a)
Q(s, a) ← Q(s, a) + α δ

Many copies of the world take each step at once, and the table learns from each in turn. `Tabular`
chooses their actions, ε-greedily. The other tabular rules have this same shape.
"""

from robosim.arrays import Floats
from robosim.compiling import compiled
from robosim.learning.controller import Step
from robosim.learning.table import (
    Batch,
    Table,
    best_value,
    copy_to_mirror,
    count_visit,
    discount,
    step_size,
    transition,
    value,
)
from robosim.learning.tabular import Tabular


class QLearning(Tabular):
    """Learns the values of the greedy policy, whatever it does to explore."""

    def learn(self, step: Step) -> None:
        update(self.q, self.batch(step), self.gamma, self.errors)


@compiled(allocates=False)
def update(q: Table, batch: Batch, gamma: float, td_errors: Floats) -> None:
    for copy in range(len(td_errors)):
        step = transition(batch, copy)
        # Running out of time does not make the next state worthless. Only the task's end does.
        future = 0.0 if step.terminated else best_value(q, step.next_state, step.next_allowed)
        target = step.reward + discount(gamma, step) * future
        td_error = td_errors[copy] = target - value(q, step.state, step.action)

        count_visit(q, step.state, step.action)  # α may fall with the number of visits
        for row in step.state:  # a state is one row, or under tile coding one in each tiling
            alpha = step_size(q, row, step.action)
            q.values[row, step.action] += alpha * td_error
            copy_to_mirror(q, row, step.action)  # if left and right are alike, it learns both

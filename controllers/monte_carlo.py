"""On-policy Monte Carlo control (Sutton & Barto, section 5.4).

When an episode ends, for the first or for every visit to each state and action in it:
G = r₁ + γ r₂ + γ² r₃ + …;  Q(s, a) ← Q(s, a) + α [G − Q(s, a)]
"""

from typing import Literal, NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.learning.controller import Context, Step
from robosim.learning.parameters import TableParameters
from robosim.learning.table import (
    Batch,
    Table,
    best_value,
    copy_to_mirror,
    count_visit,
    discount,
    image_of,
    step_size,
    transition,
    value,
)
from robosim.learning.tabular import Tabular


class MonteCarlo(Tabular):
    """Waits for each episode to end, and learns from the returns that really followed."""

    class Parameters(TableParameters, frozen=True, kw_only=True):
        visit: Literal["first", "every"] = "first"  # which of an episode's visits it learns from

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.episodes = Episodes(self.q, self.spec.copies, self.abstraction.tilings)

    def learn(self, step: Step) -> None:
        first_visit = self.parameters.visit == "first"
        self.episodes.learn(self.q, self.batch(step), self.gamma, first_visit, self.errors)


class Steps(NamedTuple):
    """The steps of the episodes under way. Each array starts with (time, copy)."""

    states: Ints
    actions: Ints
    rewards: Floats  # when an episode ends, these become its returns
    discounts: Floats


class Episodes:
    """Keeps each copy's episode until it ends, and then learns from it."""

    def __init__(self, q: Table, copies: int, tilings: int) -> None:
        states = np.zeros((1, copies, tilings), np.int64)
        self.steps = Steps(states, np.zeros((1, copies), np.int64), *np.zeros((2, 1, copies)))
        self.lengths = np.zeros(copies, np.int64)
        self._seen = np.zeros(q.values.shape, bool)

    def learn(self, q: Table, batch: Batch, gamma: float, first: bool, errors: Floats) -> None:
        if self.lengths.max() == len(self.steps.states):
            self.steps = Steps._make(np.concatenate([array, array]) for array in self.steps)
        update(q, batch, self.steps, self.lengths, self._seen, gamma, first, errors)


@compiled(allocates=False)
def update(
    q: Table,
    batch: Batch,
    steps: Steps,
    lengths: Ints,
    seen: Flags,
    gamma: float,
    first_visit: bool,
    errors: Floats,
) -> None:
    states, actions, rewards, discounts = steps
    for copy, last in enumerate(lengths):
        for tiling, row in enumerate(batch.state[copy]):
            states[last, copy, tiling] = row
        actions[last, copy], rewards[last, copy] = batch.action[copy], batch.reward[copy]
        discounts[last, copy] = discount(gamma, transition(batch, copy))
        lengths[copy] = 0 if batch.ended[copy] else last + 1
        if not batch.ended[copy]:
            continue

        g = 0.0
        if not batch.terminated[copy]:  # it only ran out of time, and would have gone on earning
            g = best_value(q, batch.next_state[copy], batch.next_allowed[copy])
        returns = rewards[:, copy]
        for time in range(last, -1, -1):
            g = returns[time] = rewards[time, copy] + discounts[time, copy] * g

        for time in range(last + 1):
            state, action, new = states[time, copy], actions[time, copy], False
            for row in state:
                new |= not seen[row, action]
                seen[row, action] = seen[image_of(q, row, action)] = True
            if new or not first_visit:
                error = errors[copy] = returns[time] - value(q, state, action)
                count_visit(q, state, action)
                for row in state:
                    alpha = step_size(q, row, action)
                    q.values[row, action] += alpha * error
                    copy_to_mirror(q, row, action)

        for time in range(last + 1):
            for row in states[time, copy]:
                action = actions[time, copy]
                seen[row, action] = seen[image_of(q, row, action)] = False

"""Monte Carlo's update: keep each copy's episode, and at its end move values to its returns."""

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.learning.table import Batch, Table, best_value, compiled, image_of, nudge, value

FIRST_ROOM = 64  # steps


class Returns:
    """Holds the episodes under way, in arrays of (step, copy) that grow by doubling."""

    def __init__(self, table: Table, copies: int, tilings: int) -> None:
        self.states = np.zeros((FIRST_ROOM, copies, tilings), np.int64)
        self.actions = np.zeros((FIRST_ROOM, copies), np.int64)
        self.rewards = np.zeros((FIRST_ROOM, copies))
        self.lengths = np.zeros(copies, np.int64)
        self._seen = np.zeros(table.values.shape, bool)

    def learn(
        self, table: Table, batch: Batch, gamma: float, first_visit: bool, errors: Floats
    ) -> None:
        if self.lengths.max() == len(self.rewards):
            self.states = np.concatenate([self.states, self.states])
            self.actions = np.concatenate([self.actions, self.actions])
            self.rewards = np.concatenate([self.rewards, self.rewards])
        now = self.lengths, np.arange(len(self.lengths))
        self.states[now], self.actions[now] = batch.state, batch.action
        self.rewards[now] = batch.reward
        self.lengths += 1
        _finish(
            table,
            batch,
            self.states,
            self.actions,
            self.rewards,
            self.lengths,
            gamma,
            first_visit,
            self._seen,
            errors,
        )


@compiled
def _finish(
    table: Table,
    batch: Batch,
    states: Ints,
    actions: Ints,
    rewards: Floats,
    lengths: Ints,
    gamma: float,
    first_visit: bool,
    seen: Flags,
    errors: Floats,
) -> None:
    for copy in range(len(lengths)):
        if not batch.ended[copy]:
            continue
        # An episode that only ran out of time would have gone on earning.
        earned = 0.0
        if not batch.terminated[copy]:
            earned = best_value(table, batch.next_state[copy], batch.next_allowed[copy])
        for time in range(lengths[copy] - 1, -1, -1):
            rewards[time, copy] = earned = rewards[time, copy] + gamma * earned

        for time in range(lengths[copy]):
            state, action, new = states[time, copy], actions[time, copy], False
            for row in state:
                new |= not seen[row, action]
                seen[row, action] = seen[image_of(table, row, action)] = True
            if new or not first_visit:
                errors[copy] = rewards[time, copy] - value(table, state, action)
                nudge(table, state, action, errors[copy])

        for time in range(lengths[copy]):
            for row in states[time, copy]:
                action = actions[time, copy]
                seen[row, action] = seen[image_of(table, row, action)] = False
        lengths[copy] = 0

"""What a table's greedy policy would earn in a test, worked out exactly on the scene's model."""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.planning.dynamic import policy_iteration
from robosim.planning.model import Model

MEASURES = ("greedy_return", "greedy_steps", "detour")
NEGLIGIBLE = 1e-9  # a chance of still playing
FAINT = 1e-20  # a chance of being in one state; all such together are lost in rounding


class GreedyJudge:
    """Follows the chances of being in each state, step by step up to the test's limit.

    `falls` has each action's chance of a fall, in each state. An episode that falls never arrives,
    so it counts as many steps as the limit.
    """

    def __init__(self, model: Model, step_limit: int, falls: Floats | None = None) -> None:
        self._falls = np.zeros(model.rewards.shape) if falls is None else np.array(falls)
        self.model, self.step_limit = model, step_limit
        rows = model.transitions
        self._entries = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data
        _, steps, unfinished = self._expected(np.eye(model.actions)[policy_iteration(model).policy])
        # If the limit cuts even the optimal policy short, every policy would seem to match it.
        self._fewest_steps = steps if unfinished < 0.5 else np.nan

    def measures(self, q: Floats) -> dict[str, Floats]:
        """Judge tables of (learners, states, actions). A detour of 1 is the optimal path."""
        earned, steps, _ = np.array([self._expected(table) for table in q]).T
        return dict(zip(MEASURES, (earned, steps, steps / self._fewest_steps), strict=True))

    def _expected(self, q: Floats) -> tuple[float, float, float]:
        rewards, start = np.array(self.model.rewards), np.array(self.model.start)
        q = np.ascontiguousarray(q)
        return _follow(q, *self._entries, rewards, self._falls, start, self.step_limit)


@compiled
def _follow(
    q: Floats,
    firsts: Ints,
    next_states: Ints,
    chances: Floats,
    rewards: Floats,
    falls: Floats,
    here: Floats,
    step_limit: int,
) -> tuple[float, float, float]:
    """Return the expected return and steps, and the chance of still playing at the limit.

    Only the states that the robot may be in are visited, so the rest of a large grid is free.
    """
    states, actions = q.shape
    earned, steps, playing = 0.0, 0.0, 1.0
    occupied, after, reached = np.flatnonzero(here), np.zeros(states), np.empty(states, np.int64)
    for left in range(step_limit - 1, -1, -1):
        steps, playing, count = steps + playing, 0.0, 0
        for state in occupied:
            chance, here[state] = here[state], 0.0
            best, ties = -np.inf, 0
            for action in range(actions):
                if q[state, action] > best:
                    best, ties = q[state, action], 0
                ties += q[state, action] == best
            for action in range(actions):
                if q[state, action] == best and chance > FAINT:
                    earned += chance / ties * rewards[state, action]
                    steps += chance / ties * falls[state, action] * left
                    row = state * actions + action
                    for entry in range(firsts[row], firsts[row + 1]):
                        next_state, share = next_states[entry], chance / ties * chances[entry]
                        if after[next_state] == 0 and share > 0:
                            reached[count], count = next_state, count + 1
                        after[next_state] += share
                        playing += share
        if playing < NEGLIGIBLE:
            break
        here, after, occupied = after, here, reached[:count].copy()
    return earned, steps, playing

"""What a table's greedy policy would earn in a test, worked out exactly on the scene's model."""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.learning.table import compiled
from robosim.planning.dynamic import policy_iteration
from robosim.planning.model import Model

MEASURES = ("greedy_return", "greedy_steps", "detour")
KINDS = ("grid", "chain")  # whose models have a state for each row of a plain table
NEGLIGIBLE = 1e-9  # a chance of still playing


class GreedyJudge:
    """Follows the chances of being in each state, step by step up to the test's limit."""

    def __init__(self, model: Model, step_limit: int) -> None:
        self.model, self.step_limit = model, step_limit
        best = np.eye(model.actions)[policy_iteration(model).policy]
        self._fewest_steps = self._expected(best)[1]

    def measures(self, q: Floats) -> dict[str, Floats]:
        """Judge tables of (learners, states, actions). A detour of 1 is the optimal path."""
        earned, steps = np.array([self._expected(table) for table in q]).T
        return dict(zip(MEASURES, (earned, steps, steps / self._fewest_steps), strict=True))

    def _expected(self, q: Floats) -> tuple[float, float]:
        model, best = self.model, q == q.max(axis=1, keepdims=True)
        policy = best / np.maximum(1, best.sum(axis=1, keepdims=True))
        rows = model.transitions
        return _follow(
            policy,
            rows.indptr.astype(np.int64),
            rows.indices.astype(np.int64),
            rows.data,
            np.array(model.rewards),
            np.array(model.start),
            self.step_limit,
        )


@compiled
def _follow(
    policy: Floats,
    firsts: Ints,
    next_states: Ints,
    chances: Floats,
    rewards: Floats,
    here: Floats,
    step_limit: int,
) -> tuple[float, float]:
    states, actions = policy.shape
    earned, steps = 0.0, 0.0
    for _ in range(step_limit):
        after, playing = np.zeros(states), 0.0
        for state in range(states):
            if here[state] == 0:
                continue
            playing += here[state]
            for action in range(actions):
                share = here[state] * policy[state, action]
                if share > 0:
                    earned += share * rewards[state, action]
                    row = state * actions + action
                    for entry in range(firsts[row], firsts[row + 1]):
                        after[next_states[entry]] += share * chances[entry]
        if playing < NEGLIGIBLE:
            break
        here, steps = after, steps + playing
    return earned, steps

"""Value iteration's sweeps, made in place (Sutton & Barto, section 4.5)."""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.planning.model import Model

SMALLEST = 1e-300  # a change below this is lost in rounding


def sweep(
    model: Model, values: Floats, policy: Ints, most: int, tolerance: float
) -> tuple[Floats, Ints, int]:
    """Return better values, their policy, and how many sweeps changed them.

    States take their turns from the best to the worst, so one sweep carries news along a whole
    path. They are renumbered in that order, which keeps neighbours close in memory.
    """
    order = np.argsort(-values, kind="stable")
    place = np.argsort(order)
    rows = model.transitions[(order[:, None] * model.actions + np.arange(model.actions)).ravel()]
    values, policy = values[order], policy[order]
    entries = rows.indptr.astype(np.uint32), place.astype(np.uint32)[rows.indices], rows.data
    rewards, discount = model.rewards[order], float(model.discount)
    sweeps = _sweep(*entries, rewards, discount, values, policy, most, tolerance)
    return values[place], policy[place], sweeps


@compiled
def _sweep(
    firsts: Ints,
    next_states: Ints,
    chances: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    policy: Ints,
    most: int,
    tolerance: float,
) -> int:
    """A state keeps an action that is as good as any, so that ties cannot make loops."""
    states, actions = rewards.shape
    for sweeps in range(most):
        changed = False
        for state in range(states):
            best, best_action, kept = -np.inf, 0, -np.inf
            for action in range(actions):
                future, row = 0.0, state * actions + action
                for entry in range(firsts[row], firsts[row + 1]):
                    future += chances[entry] * values[next_states[entry]]
                q = rewards[state, action] + discount * future
                if q > best:
                    best, best_action = q, action
                if action == policy[state]:
                    kept = q
            slack = tolerance * abs(best) + SMALLEST
            if best - kept > slack:
                policy[state] = best_action
            changed |= abs(best - values[state]) > slack
            values[state] = best
        if not changed:
            return sweeps
    return most

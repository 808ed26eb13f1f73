"""Plans with the multi-time models of options (Sutton, Precup & Singh, 1999, section 3)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from robosim.arrays import Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.planning.rooms import Rooms

REACHING_DISCOUNT = 0.9  # how much an option prefers to reach its doorway soon


@dataclass(frozen=True)
class OptionModel:
    """From each state where an option can start: what it earns, and where it stops."""

    starts: Ints
    rewards: Floats  # the expected discounted sum
    arrivals: sparse.csr_array  # the chance of stopping in each state, times γ for each step


def option_model(model: Model, policy: Ints, can_start: Flags, goes_on: Flags) -> OptionModel:
    """Solve R = r + γ P R and A = γ P (stop + A), over the states where the option goes on."""
    starts = np.flatnonzero(can_start | goes_on)
    chain, rewards = model.under(policy)
    onward = model.discount * chain[starts]
    system = sparse.eye_array(len(starts)) - onward[:, starts] * goes_on[starts]
    solve = linalg.splu(sparse.csc_array(system)).solve
    exits = np.flatnonzero((onward.sum(axis=0) > 0) & ~goes_on)
    arrivals = sparse.csr_array(solve(onward[:, exits].toarray()))
    arrivals = arrivals @ sparse.eye_array(model.states, format="csr")[exits]
    return OptionModel(starts, solve(rewards[starts]), arrivals)


def doorway_models(model: Model, rooms: Rooms) -> list[OptionModel]:
    """Return, for each doorway, the model of heading for it until the robot leaves its room."""
    models = []
    for doorway in range(len(rooms.joins)):
        inside, target = rooms.around(doorway).ravel(), (rooms.doorway == doorway).ravel()
        can_start = rooms.approaches(doorway).ravel()
        # A model drops moves into the task's goal, which may be this very doorway.
        arrives = (model.transitions @ target).reshape(model.rewards.shape)
        if not arrives.any():
            arrives = model.endings * can_start[:, None]
        starts = np.flatnonzero(can_start)
        rows = (starts[:, None] * model.actions + np.arange(model.actions)).ravel()
        onward = sparse.csr_array(model.transitions[rows][:, starts] * inside[starts])
        reaching = Model(onward, arrives[starts], np.ones(len(starts)), REACHING_DISCOUNT)
        policy = np.zeros(model.states, np.int64)
        policy[starts] = dynamic.policy_iteration(reaching).policy
        models.append(option_model(model, policy, can_start, inside))
    return models


def sweep(model: Model, options: list[OptionModel], values: Floats, primitives: bool) -> Floats:
    """Back every state up once, over options and, if asked, the primitive actions."""
    best = model.action_values(values).max(axis=1) if primitives else np.full(model.states, -np.inf)
    for option in options:
        through = option.rewards + option.arrivals @ values
        best[option.starts] = np.maximum(best[option.starts], through)
    return best if primitives else np.where(np.isfinite(best), best, 0.0)


def plan(model: Model, options: list[OptionModel], primitives: bool = True) -> tuple[Floats, int]:
    """Sweep until the values settle. Return them, and the sweeps until every state had a value.

    Sweeps begin from the value of wandering for ever, and a state has a value once it has risen
    above that: the news of the goal has reached it.
    """
    if model.discount == 1:
        raise BadInput("planning with options needs a discount below 1, such as discount=0.95")
    live = model.transitions.sum(axis=1).reshape(model.rewards.shape).any(axis=1)
    floor = min(0.0, model.rewards.min()) / (1 - model.discount)
    values, valued, sweeps = np.where(live, floor, 0.0), 0, 0
    for number in range(1, dynamic.MAX_SWEEPS):
        values, before = sweep(model, options, values, primitives), values
        if (count := np.sum(values[live] > floor * (1 - 1e-9))) > valued:
            valued, sweeps = count, number
        if np.allclose(values, before, rtol=dynamic.TOLERANCE, atol=0):
            break
    return values, sweeps

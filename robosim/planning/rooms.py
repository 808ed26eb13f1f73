"""The rooms and doorways of a floor plan, and planning with options that lead through them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import linalg

from robosim.arrays import Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.planning import dynamic
from robosim.planning.model import Model


@dataclass(frozen=True)
class Rooms:
    """A floor plan, divided into rooms and doorways."""

    room: Ints  # each cell's room, or -1
    doorway: Ints  # each cell's doorway, or -1
    joins: Flags  # (doorways, rooms): which rooms each doorway opens on

    def around(self, doorway: int) -> Flags:
        """Return the cells of the rooms on either side of a doorway."""
        return np.isin(self.room, np.flatnonzero(self.joins[doorway]))

    def approaches(self, doorway: int) -> Flags:
        """Return the cells that lead straight to a doorway: its rooms, and their other doorways."""
        neighbours = np.flatnonzero(self.joins @ self.joins[doorway])
        return self.around(doorway) | np.isin(self.doorway, neighbours[neighbours != doorway])

    def centre(self, doorway: int) -> tuple[float, float]:
        """Return a doorway's mean row and column."""
        row, column = np.argwhere(self.doorway == doorway).mean(axis=0)
        return float(row), float(column)


def find_rooms(blocked: Flags, door_width: int = 1) -> Rooms:
    """Divide a plan. A room is what a square one cell wider than a door can sweep.

    What is left over is a doorway if it touches two rooms or more, and else a nook of one room.
    """
    side, free = door_width + 1, ~blocked
    swept = ndimage.binary_opening(free, np.ones((side, side), bool))
    room, rooms = ndimage.label(swept)
    rest, _ = ndimage.label(free & ~swept)

    padded = np.pad(room, 1)
    beside = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    touches = (beside > 0) & (rest > 0)
    pairs = np.unique(
        np.stack([np.broadcast_to(rest, beside.shape)[touches], beside[touches]]), axis=1
    )
    is_doorway = np.bincount(pairs[0], minlength=rest.max() + 1) > 1
    numbers = np.where(is_doorway, is_doorway.cumsum() - 1, -1)

    doors, nooks = pairs[:, is_doorway[pairs[0]]], pairs[:, ~is_doorway[pairs[0]]]
    joins = np.zeros((is_doorway.sum(), rooms), bool)
    joins[numbers[doors[0]], doors[1] - 1] = True
    owner = np.zeros(len(numbers), np.int64)
    owner[nooks[0]] = nooks[1]
    return Rooms(room + owner[rest] - 1, numbers[rest], joins)


# Planning with the multi-time models of options (Sutton, Precup & Singh, 1999, section 3).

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

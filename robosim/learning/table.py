"""Compiled reads and writes of a table of values, for update rules to call.

A state is a short array of table rows: one row for a plain table, and one for each tiling under
tile coding, where its value is the mean of theirs.
"""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled as compiled  # so that a rule needs one import
from robosim.compiling import inlined as inlined
from robosim.learning import parameters

NO_MIRROR = np.empty(0, np.int64)
_decayed = inlined(parameters.decayed)


class Table(NamedTuple):
    values: Floats  # (rows, actions)
    visits: Floats
    mirror_rows: Ints  # each row's mirror image; empty if the scene has no symmetry
    mirror_actions: Ints
    alpha: float
    alpha_visits: float  # 0 for a constant step size
    alpha_power: float


class Batch(NamedTuple):
    """One transition for each copy."""

    state: Ints
    allowed: Flags
    action: Ints
    reward: Floats
    next_state: Ints
    next_allowed: Flags
    terminated: Flags
    ended: Flags


class Transition(NamedTuple):
    state: Ints
    allowed: Flags
    action: int
    reward: float
    next_state: Ints
    next_allowed: Flags
    terminated: bool  # only this removes future value: running out of time does not
    ended: bool


@inlined
def transition(batch: Batch, copy: int) -> Transition:
    return Transition(
        batch.state[copy],
        batch.allowed[copy],
        batch.action[copy],
        batch.reward[copy],
        batch.next_state[copy],
        batch.next_allowed[copy],
        batch.terminated[copy],
        batch.ended[copy],
    )


@inlined
def value(table: Table, state: Ints, action: int) -> float:
    total = 0.0
    for tile in range(len(state)):
        total += table.values[state[tile], action]
    return total / len(state)


@inlined
def best_value(table: Table, state: Ints, allowed: Flags) -> float:
    best = -np.inf
    for action in range(len(allowed)):
        if allowed[action]:
            best = max(best, value(table, state, action))
    return best


@inlined
def image_of(table: Table, row: int, action: int) -> tuple[int, int]:
    """Return an entry's mirror image, or with no symmetry the entry itself."""
    if len(table.mirror_rows):
        return table.mirror_rows[row], table.mirror_actions[action]
    return row, action


@inlined
def add(table: Table, entries: Floats, row: int, action: int, amount: float) -> None:
    """Add to one of a table's values or visits, and to its mirror image."""
    entries[row, action] += amount
    if len(table.mirror_rows):
        entries[table.mirror_rows[row], table.mirror_actions[action]] = entries[row, action]


@inlined
def step_size(table: Table, row: int, action: int) -> float:
    """Return α for an entry's latest visit."""
    earlier = max(0.0, table.visits[row, action] - 1)
    return _decayed(table.alpha, table.alpha_visits, table.alpha_power, earlier)


@inlined
def next_alpha(table: Table, state: Ints, action: int) -> float:
    """Return α for the visit that `nudge` is about to count."""
    earlier = table.visits[state[0], action]
    return _decayed(table.alpha, table.alpha_visits, table.alpha_power, earlier)


@inlined
def nudge(table: Table, state: Ints, action: int, error: float, alpha: float = np.nan) -> None:
    """Count a visit, and add α × error to a value. α is the table's own unless it is given.

    Where α decays, every tile after the first takes it from its own count of visits.
    """
    for tile in range(len(state)):
        row = state[tile]
        add(table, table.visits, row, action, 1.0)
        if np.isnan(alpha) or (tile and table.alpha_visits):
            add(table, table.values, row, action, step_size(table, row, action) * error)
        else:
            add(table, table.values, row, action, alpha * error)

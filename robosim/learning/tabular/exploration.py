"""From values to choices: greedy, ε-greedy and softmax are one policy with two settings."""

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.learning.table import Table, best_value, compiled, inlined, value


@inlined
def fill_chances(
    chances: Floats, table: Table, state: Ints, allowed: Flags, epsilon: float, temperature: float
) -> None:
    """Write each action's chance. With no temperature the best actions share evenly."""
    best, total, choices = best_value(table, state, allowed), 0.0, 0
    for action in range(len(allowed)):
        chances[action] = 0.0
        if allowed[action]:
            behind = best - value(table, state, action)
            if temperature > 0:
                chances[action] = np.exp(-behind / temperature)
            elif not behind > 0:
                chances[action] = 1.0
            total += chances[action]
            choices += 1
    for action in range(len(allowed)):
        if allowed[action]:
            chances[action] = (1 - epsilon) * chances[action] / total + epsilon / choices


@inlined
def pick(chances: Floats, draw: float) -> int:
    """Return the action on which a uniform draw falls."""
    picked = 0
    for action in range(len(chances)):
        if chances[action] > 0 and draw >= 0:
            picked = action
            draw -= chances[action]
    return picked


@compiled
def choose(
    table: Table, states: Ints, allowed: Flags, epsilon: float, temperature: float, draws: Floats
) -> Ints:
    actions, chances = np.empty(len(states), np.int64), np.empty(allowed.shape[1])
    _choose_each(actions, chances, table, states, allowed, epsilon, temperature, draws)
    return actions


@compiled(allocates=False)
def _choose_each(
    actions: Ints,
    chances: Floats,
    table: Table,
    states: Ints,
    allowed: Flags,
    epsilon: float,
    temperature: float,
    draws: Floats,
) -> None:
    for copy in range(len(states)):
        fill_chances(chances, table, states[copy], allowed[copy], epsilon, temperature)
        actions[copy] = pick(chances, draws[copy])

"""A table of action values Q(s, a), with its eligibility traces and its policy, for compiled rules.

A state is a short array of table rows. A plain table has one row for each state. Under tile coding
a state has a row in each tiling, and its value is the mean of theirs.

Where a scene is symmetric, an entry and its left-right image are kept equal, so that what is
learned on one side is known on the other.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.learning.parameters import Decay, decayed

NO_MIRROR = np.empty(0, np.int64)
NO_DURATIONS = np.empty(0)
MOST_TRACES = 512  # for each copy and tiling; beyond it, the faintest trace makes way
FAINT = 1e-4  # a trace below this is dropped
_decayed = inlined(decayed)


class Table(NamedTuple):
    """Values, how often each has been visited, and their step size."""

    values: Floats  # (rows, actions)
    visits: Floats
    mirror_rows: Ints  # each row's mirror image; empty if the scene has no symmetry
    mirror_actions: Ints
    alpha: float
    alpha_visits: float = 0.0  # as in a Decay, or 0 for a constant step size
    alpha_power: float = 1.0
    alphas: Floats = np.empty(0)  # a decay's step size by the number of visits; 0 until it is known

    def with_alpha(self, alpha: float | Decay) -> "Table":
        """Return the same entries with another step size."""
        arrays = self.values, self.visits, self.mirror_rows, self.mirror_actions
        if isinstance(alpha, Decay):
            return Table(*arrays, alpha.start, alpha.visits, alpha.power, _memo(alpha))
        return Table(*arrays, float(alpha), 0.0, 1.0)


@lru_cache(4)
def _memo(alpha: Decay) -> Floats:
    """Return room to remember step sizes, since a power costs as much as the rest of an update."""
    return np.zeros(0 if alpha.power == 1 else 2**20)


def make_table(
    values: Floats,
    visits: Floats,
    alpha: float | Decay,
    mirror_states: Ints | None = None,
    mirror_actions: Any = (),
) -> Table:
    """Join (learners, states, actions) arrays into a Table, with the learners' rows in turn."""
    learners, states, actions = values.shape
    mirror_rows = NO_MIRROR
    if mirror_states is not None:
        mirror_rows = (np.arange(learners)[:, None] * states + mirror_states).ravel()
    arrays = values.reshape(-1, actions), visits.reshape(-1, actions)
    return Table(*arrays, mirror_rows, np.array(mirror_actions, np.int64), 0.0).with_alpha(alpha)


class Batch(NamedTuple):
    """One transition for each copy of the world. Every field has a row for each."""

    state: Ints
    allowed: Flags
    action: Ints
    reward: Floats
    next_state: Ints
    next_allowed: Flags
    terminated: Flags
    ended: Flags
    duration: Floats = NO_DURATIONS  # empty where all steps are alike


class Transition(NamedTuple):
    """One copy's s, a, r and s'."""

    state: Ints
    allowed: Flags
    action: int
    reward: float
    next_state: Ints
    next_allowed: Flags
    terminated: bool  # only this removes future value: running out of time does not
    ended: bool
    duration: float  # in seconds, or 1 where all steps are alike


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
        batch.duration[copy] if len(batch.duration) else 1.0,
    )


@inlined
def discount(gamma: float, step: Transition) -> float:
    """Return γ to the power of a step's duration. For most scenes that is γ itself."""
    return gamma if step.duration == 1 else gamma**step.duration


@inlined
def value(q: Table, state: Ints, action: int) -> float:
    """Return Q(s, a)."""
    if len(state) == 1:
        return q.values[state[0], action]
    total = 0.0
    for tiling in range(len(state)):
        total += q.values[state[tiling], action]
    return total / len(state)


@inlined
def best_value(q: Table, state: Ints, allowed: Flags) -> float:
    """Return max Q(s, ·), over the allowed actions."""
    best = -np.inf
    for action in range(len(allowed)):
        best = max(best, value(q, state, action) if allowed[action] else -np.inf)
    return best


@inlined
def count_visit(q: Table, state: Ints, action: int) -> None:
    """Count a visit to a state and action, which shrinks a step size that decays."""
    for tiling in range(len(state)):
        row = state[tiling]
        q.visits[row, action] += 1.0
        if len(q.mirror_rows):
            q.visits[q.mirror_rows[row], q.mirror_actions[action]] = q.visits[row, action]


@inlined
def step_size(q: Table, row: int, action: int) -> float:
    """Return α for an entry's latest visit."""
    earlier = max(0.0, q.visits[row, action] - 1)
    n = int(earlier)
    if n != earlier or n >= len(q.alphas):
        return _decayed(q.alpha, q.alpha_visits, q.alpha_power, earlier)
    if not q.alphas[n]:
        q.alphas[n] = _decayed(q.alpha, q.alpha_visits, q.alpha_power, earlier)
    return q.alphas[n]


@inlined
def image_of(q: Table, row: int, action: int) -> tuple[int, int]:
    """Return an entry's mirror image, or with no symmetry the entry itself."""
    if len(q.mirror_rows):
        return q.mirror_rows[row], q.mirror_actions[action]
    return row, action


@inlined
def copy_to_mirror(q: Table, row: int, action: int) -> None:
    """Give an entry's value to its mirror image, if it has one."""
    if len(q.mirror_rows):
        q.values[q.mirror_rows[row], q.mirror_actions[action]] = q.values[row, action]


@inlined
def next_alpha(q: Table, state: Ints, action: int) -> float:
    """Return α for a visit that has not been counted yet."""
    return _decayed(q.alpha, q.alpha_visits, q.alpha_power, q.visits[state[0], action])


@inlined
def nudge(q: Table, state: Ints, action: int, td_error: float, alpha: float = np.nan) -> None:
    """Count a visit and do Q(s, a) += α δ in one call, as a user's own rule may.

    α is the table's unless it is given. Where it decays, each further tile has its own.
    """
    count_visit(q, state, action)
    for tiling, row in enumerate(state):
        own = np.isnan(alpha) or (tiling > 0 and q.alpha_visits > 0)
        q.values[row, action] += (step_size(q, row, action) if own else alpha) * td_error
        copy_to_mirror(q, row, action)


# The policy while it learns: greedy, ε-greedy and softmax are one formula with two settings.
# Compiled rules such as Expected Sarsa need π within their loops, where they cannot call the
# `greedy` of policy.py that tests and exports use. With no exploring, the two choose alike.


@inlined
def fill_policy(
    pi: Floats, q: Table, state: Ints, allowed: Flags, epsilon: float, temperature: float
) -> None:
    """Write π(a|s) for each action. With no temperature the best actions share evenly.

    Which action is best cannot be foreseen, so no branch depends on it: that would double the time.
    """
    best, total, choices = -np.inf, 0.0, 0
    for action in range(len(allowed)):
        pi[action] = value(q, state, action) if allowed[action] else -np.inf
        best = max(best, pi[action])
    for action in range(len(allowed)):
        behind = best - pi[action]
        greedy = 0.0 if behind > 0 else 1.0
        weight = np.exp(-behind / temperature) if temperature > 0 else greedy
        pi[action] = weight if allowed[action] else 0.0
        total += pi[action]
        choices += allowed[action]
    for action in range(len(allowed)):
        if allowed[action]:
            pi[action] = (1 - epsilon) * pi[action] / total + epsilon / choices


@compiled
def choose(
    q: Table, states: Ints, allowed: Flags, epsilon: float, temperature: float, draws: Floats
) -> Ints:
    """Return the action of π on which each copy's uniform draw falls."""
    actions, pi = np.zeros(len(states), np.int64), np.empty(allowed.shape[1])
    _choose_each(actions, pi, q, states, allowed, epsilon, temperature, draws)
    return actions


@compiled(allocates=False)
def _choose_each(
    actions: Ints,
    pi: Floats,
    q: Table,
    states: Ints,
    allowed: Flags,
    epsilon: float,
    temperature: float,
    draws: Floats,
) -> None:
    for copy in range(len(states)):
        fill_policy(pi, q, states[copy], allowed[copy], epsilon, temperature)
        draw, chosen = draws[copy], 0
        for action in range(len(pi)):
            chosen = action if (pi[action] > 0) & (draw >= 0) else chosen
            draw -= pi[action]
        actions[copy] = chosen


# Eligibility traces.


class Traces(NamedTuple):
    """Each copy's traces z(s, a). Only those above 0 are listed, so a large table costs nothing."""

    rows: Ints  # (copies, slots), like the next three
    actions: Ints
    tilings: Ints
    z: Floats
    counts: Ints  # how many slots each copy is using
    mirror_rows: Ints  # the table's: an entry and its image are one value, so they have one trace
    mirror_actions: Ints


def empty_traces(copies: int, tilings: int = 1, q: Table | None = None) -> Traces:
    mirror = (q.mirror_rows, q.mirror_actions) if q else (NO_MIRROR, NO_MIRROR)
    shape = (copies, MOST_TRACES * tilings)
    rows, actions, in_tiling = np.zeros((3, *shape), np.int64)
    return Traces(rows, actions, in_tiling, np.zeros(shape), np.zeros(copies, np.int64), *mirror)


@inlined
def set_trace(
    traces: Traces, copy: int, state: Ints, action: int, z: float, accumulating: bool
) -> None:
    """Do z(s, a) = z, or if `accumulating` z(s, a) += z."""
    image_row, image_action = -1, -1
    if len(traces.mirror_rows):  # then there is one tiling
        image_row, image_action = traces.mirror_rows[state[0]], traces.mirror_actions[action]
    listed = 0  # a bit for each tiling whose entry has a trace already
    for slot in range(traces.counts[copy]):
        row, tiling = traces.rows[copy, slot], traces.tilings[copy, slot]
        if (row == state[tiling] and traces.actions[copy, slot] == action) or (
            row == image_row and traces.actions[copy, slot] == image_action
        ):
            traces.rows[copy, slot], traces.actions[copy, slot] = state[tiling], action
            traces.z[copy, slot] = z + (traces.z[copy, slot] if accumulating else 0.0)
            listed |= 1 << tiling
    for tiling in range(len(state)):
        if not listed >> tiling & 1:
            slot = traces.counts[copy]
            if slot == traces.z.shape[1]:
                slot = _faintest(traces, copy)
            else:
                traces.counts[copy] += 1
            traces.rows[copy, slot], traces.actions[copy, slot] = state[tiling], action
            traces.tilings[copy, slot], traces.z[copy, slot] = tiling, z


@inlined
def _faintest(traces: Traces, copy: int) -> int:
    faintest = 0
    for slot in range(traces.counts[copy]):
        if abs(traces.z[copy, slot]) < abs(traces.z[copy, faintest]):
            faintest = slot
    return faintest


@inlined
def prune_traces(traces: Traces, copy: int, clear: bool) -> None:
    """Drop a copy's traces that have faded away, or if `clear` all of them."""
    kept = 0
    for slot in range(0 if clear else traces.counts[copy]):
        if abs(traces.z[copy, slot]) >= FAINT:
            traces.rows[copy, kept] = traces.rows[copy, slot]
            traces.actions[copy, kept] = traces.actions[copy, slot]
            traces.tilings[copy, kept] = traces.tilings[copy, slot]
            traces.z[copy, kept] = traces.z[copy, slot]
            kept += 1
    traces.counts[copy] = kept

"""Dynamic programming on a finite model (Sutton & Barto, chapter 4)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from robosim.arrays import Array, Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.planning.model import Model

TOLERANCE = 1e-10
SMALLEST = 1e-300  # a change below this is lost in rounding
MAX_SWEEPS = 100_000
ROUND = 100  # sweeps between two looks at the policy
WINDOW = 16_384  # states that are swept again and again, and that fit in a processor's cache
MANY_STATES = 5000  # from here on, solving for a policy's values costs more than a round
VERY_MANY_STATES = 100_000  # and from here on, more than sweeping until they settle

_UNBOUNDED = "some loop of moves pays for ever, so values have no limit; set a discount below 1"


@dataclass(frozen=True)
class Solution:
    """The optimal values, and a policy that earns them."""

    values: Floats
    policy: Ints
    iterations: int


def policy_values(model: Model, policy: Array) -> Floats:
    """Solve V = r + γ P V exactly.

    With no discount, a state from which the policy may be paid or charged for ever has no
    finite value. It gets -inf.
    """
    chain, rewards = model.under(policy)
    values = np.zeros(model.states)
    finite = np.ones(model.states, bool)
    if model.discount == 1:
        stuck, endless = _never_ending(chain, rewards)
        values[endless] = -np.inf
        finite = ~(stuck | endless)
    if finite.any():
        system = sparse.eye_array(finite.sum()) - model.discount * chain[finite][:, finite]
        values[finite] = linalg.spsolve(system.tocsc(), rewards[finite])
    return values


def start_value(model: Model, values: Floats) -> float:
    """Average values over the states where episodes start."""
    starts = model.start > 0
    return float(model.start[starts] @ values[starts])


def value_iteration(model: Model) -> Solution:
    """Sweep V(s) ← max Q(s, a) until nothing changes.

    Sweeps begin from the values of the shortest way out, not from zero: otherwise a large maze
    would need one sweep for each step of its longest path.
    """
    policy = shortest_way_out(model)
    values = _first_values(model, policy)
    for done in range(0, MAX_SWEEPS, ROUND):
        values, policy, sweeps = _round_of_sweeps(model, values, policy)
        if sweeps < ROUND:
            return Solution(values, policy, done + sweeps + 1)
        _refuse_paying_loops(model, values, policy)
    raise BadInput(f"values still change after {MAX_SWEEPS:,} sweeps; use policy iteration")


def policy_iteration(model: Model) -> Solution:
    """Evaluate a policy and act greedily on its values, until that changes nothing.

    One step of looking ahead mends only a thin band of a large grid. So a large model is swept
    after each improvement, for about as long as an evaluation takes, and is done if it settles.
    """
    policy = shortest_way_out(model)
    for iteration in range(1, MAX_SWEEPS):
        values = policy_values(model, policy)
        better = _improved(policy, model.action_values(values))
        if (better == policy).all():
            return Solution(values, policy, iteration)
        policy, ahead = better, values
        for _ in range(math.isqrt(model.states // MANY_STATES)):
            ahead, policy, sweeps = _round_of_sweeps(model, ahead, policy)
            if sweeps < ROUND:
                return Solution(ahead, policy, iteration)
        _refuse_paying_loops(model, values, policy)
    raise BadInput(_UNBOUNDED)


def shortest_way_out(model: Model) -> Ints:
    """Return the policy that heads for the nearest ending, whatever it pays."""
    chain, _ = model.under(np.ones(model.rewards.shape))
    steps = np.minimum(_steps_to(chain, model.endings.max(axis=1) > 0), model.states) + 1
    entries = model.transitions.tocoo()
    nearer = steps[entries.col] < steps[entries.row // model.actions]
    progress = np.bincount(entries.row, entries.data * nearer, model.rewards.size)
    return (progress.reshape(model.rewards.shape) + model.endings).argmax(axis=1)


def reachable(model: Model) -> Flags:
    """Return the states that some policy can be in."""
    chain, _ = model.under(np.ones(model.rewards.shape))
    return _reaches(chain.T, model.start > 0)


def greedy_chances(q: Floats) -> Floats:
    """Return the policy that picks evenly among each state's best actions."""
    best = q == q.max(axis=1, keepdims=True)
    return best / best.sum(axis=1, keepdims=True)


def likeliest_path(model: Model, policy: Ints) -> list[int] | None:
    """Return the states in which a policy acts if each move goes its likeliest way.

    The result is None if that path goes round in circles.
    """
    chain, _ = model.under(policy)
    ends = 1 - chain.sum(axis=1) > chain.max(axis=1).toarray().ravel()
    following = np.ravel(chain.argmax(axis=1))
    path = [int(model.start.argmax())]
    while not ends[path[-1]]:
        if len(path) > model.states:
            return None
        path.append(int(following[path[-1]]))
    return path


def _first_values(model: Model, policy: Ints) -> Floats:
    """Return a policy's values. On a very large model, solving for them would take gigabytes.

    So try iterative policy evaluation (section 4.1), outwards from the endings.
    """
    if model.states >= VERY_MANY_STATES:
        chain, rewards = model.under(policy)
        following = Model(chain, rewards[:, None], model.start, model.discount)
        values, most = np.zeros(model.states), 20 * ROUND
        if model.discount == 1:
            values[_never_ending(chain, rewards)[1]] = -np.inf
        order = np.argsort(_steps_to(chain, following.endings[:, 0] > 0), kind="stable")
        values, _, sweeps = _sweeps(following, values, np.zeros_like(policy), order, most)
        if sweeps < most:
            return values
    return policy_values(model, policy)


def _improved(policy: Ints, q: Floats) -> Ints:
    """Act greedily, but keep an action that is as good as any, so that ties cannot make loops."""
    kept = np.isclose(q[np.arange(len(q)), policy], q.max(axis=1), rtol=TOLERANCE, atol=0)
    return np.where(kept, policy, q.argmax(axis=1))


def _round_of_sweeps(model: Model, values: Floats, policy: Ints) -> tuple[Floats, Ints, int]:
    """Sweep from the best state to the worst, so that one sweep carries news along a whole path."""
    return _sweeps(model, values, policy, np.argsort(-values, kind="stable"), ROUND)


def _sweeps(
    model: Model, values: Floats, policy: Ints, order: Ints, most: int
) -> tuple[Floats, Ints, int]:
    """Sweep in place (section 4.5). Return the values, their policy, and the sweeps that changed.

    States are renumbered in the order of their turns, which keeps neighbours close in memory.
    """
    place = np.argsort(order)
    rows = model.transitions[(order[:, None] * model.actions + np.arange(model.actions)).ravel()]
    values, policy = values[order], policy[order]
    entries = rows.indptr.astype(np.uint32), place.astype(np.uint32)[rows.indices], rows.data
    rewards, discount = model.rewards[order], float(model.discount)
    sweeps = _sweep(*entries, rewards, discount, values, policy, most)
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
) -> int:
    """Sweep until nothing changes, with the work of at most `most` sweeps. Return the work done.

    In a large model, far states cannot settle before the near ones that they lead to. So between
    two whole sweeps, a window slides along, and waits at the first state that is still changing.
    """
    model = firsts, next_states, chances, rewards, discount
    states, backups = len(values), 0
    while backups < most * states:
        unsettled = _back_up(*model, values, policy, 0, states)
        if unsettled == states:
            return backups // states
        backups += states
        while states > 2 * WINDOW and unsettled < states and backups < most * states:
            end = min(unsettled + WINDOW, states)
            backups += end - unsettled
            unsettled = _back_up(*model, values, policy, unsettled, end)
    return most


@compiled(allocates=False)
def _back_up(
    firsts: Ints,
    next_states: Ints,
    chances: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    policy: Ints,
    begin: int,
    end: int,
) -> int:
    """V(s) ← max Q(s, a) for a range of states. Return the first that changed, or else `end`.

    The transitions are a CSR matrix. As in `_improved`, a tie keeps the old action.
    """
    actions, unsettled = rewards.shape[1], end
    for state in range(begin, end):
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
        slack = TOLERANCE * abs(best) + SMALLEST
        if best - kept > slack:
            policy[state] = best_action
        if abs(best - values[state]) > slack:
            unsettled = min(unsettled, state)
        values[state] = best
    return unsettled


def _refuse_paying_loops(model: Model, before: Floats, improved: Ints) -> None:
    """An improved policy can only stop ending its episodes if it has found a loop that pays."""
    if model.discount == 1 and np.isfinite(before[_never_ending(*model.under(improved))[1]]).any():
        raise BadInput(_UNBOUNDED)


def _never_ending(chain: sparse.csr_array, rewards: Floats) -> tuple[Flags, Flags]:
    """Return the states that cannot reach an ending, and those that may earn or pay for ever."""
    stuck = ~_reaches(chain, chain.sum(axis=1) < 1 - 1e-9)
    return stuck, _reaches(chain, stuck & (rewards != 0))


def _steps_to(chain: sparse.csr_array, targets: Flags) -> Floats:
    if not targets.any():
        return np.full(len(targets), np.inf)
    backwards = sparse.csr_matrix(chain.T)
    return csgraph.dijkstra(
        backwards, indices=np.flatnonzero(targets), unweighted=True, min_only=True
    )


def _reaches(chain: sparse.csr_array, targets: Flags) -> Flags:
    return np.isfinite(_steps_to(chain, targets))

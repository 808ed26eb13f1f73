"""Planning over beliefs: point-based value iteration (Pineau, Gordon & Thrun, 2003), and QMDP.

A plan is an action, and then another plan for each signal that may follow. Its value is linear in
the belief, so it is a vector with an entry for each state. A backup at a belief b makes the best
plan for b out of those that are known:

    α = r(a) + γ Σ M(a, signal) α(signal),  where α(signal) is the best vector at b M(a, signal)

The first plans repeat one action for ever. So every vector is a value that some plan really
earns, and never an estimate.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from robosim.arrays import Floats, Ints
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.planning.pomdp import BeliefModel, drawn, normalised

WALKERS = 24  # the episodes imagined in each round
LONGEST_WALK = 300
RECENT_BELIEFS = 4000  # a plan stays in use while it is the best at one of these
MOST_UNKNOWNS = 100_000  # in the linear system that closes loops
PATIENCE = 6  # rounds without a gain, after which the search ends
TOLERANCE = 1e-6  # the least gain that counts, as a share of the value
# Work is counted, not timed, so that results repeat. The unit is about one multiplication.
WORK = 7e10
WORK_PER_ENTRY, WORK_PER_CALL = 30, 2e6


class Policy(NamedTuple):
    """A set of α-vectors. It takes the action of the one that is highest at the belief."""

    vectors: Floats  # (plans, states)
    actions: Ints

    def act(self, beliefs: Floats) -> Ints:
        return self.actions[(beliefs @ self.vectors.T).argmax(axis=1)]

    def start_value(self, model: BeliefModel) -> float:
        return float((model.starts @ self.vectors.T).max(axis=1).sum())


def below_one(discount: float) -> float:
    """With no discount, a plan that goes on for ever has no value. Look 100 steps ahead then."""
    return discount if discount < 1 else 0.99


def qmdp(model: BeliefModel, discount: float) -> Policy:
    """Act as if the state will be seen from the next step on (Littman and others, 1995).

    Its values are an upper bound, and it never acts just to find something out.
    """
    by_state = np.arange(model.rewards.size).reshape(model.rewards.shape).T.ravel()
    moves = sparse.vstack([_moves(model, operators) for operators in _going_on(model)], "csr")[
        by_state
    ]
    seen = Model(moves, model.rewards.T, model.starts.sum(axis=0), discount)
    values = seen.action_values(dynamic.policy_iteration(seen).values)
    return Policy(values.T, np.arange(model.actions))


def point_based(model: BeliefModel, discount: float, effort: float = 1.0) -> Policy:
    """Return a policy that earns at least its `start_value`.

    Each round imagines some episodes and backs up their beliefs, last to first, which carries
    news along a whole episode at once. The result holds every plan that its first plans lead to,
    so choosing again at each step can only do better than following them.
    """
    plans, guide, rng = _Plans(model, discount), qmdp(model, discount), np.random.default_rng(0)
    steps = int(np.clip(3 / (1 - discount), 20, LONGEST_WALK))
    starts = normalised(model.starts[model.starts.any(axis=1)])
    most_recent = min(RECENT_BELIEFS, 10**7 // model.states)
    certainties = np.eye(min(model.states, most_recent), model.states)
    recent, value, stalled = starts, -np.inf, 0
    while stalled < PATIENCE and plans.work < effort * WORK:
        walked = _walk(model, plans.policy, guide, steps, rng)
        for beliefs in [*reversed(walked), starts]:
            if plans.work < 1.5 * effort * WORK or beliefs is starts:
                plans.back_up(beliefs)
        recent = _distinct(np.concatenate([starts, *walked, recent]))[:most_recent]
        witnesses = plans.keep_best_at(np.concatenate([recent, certainties]))
        if discount**steps > 0.1 and witnesses.size < MOST_UNKNOWNS:
            plans.close_loops(witnesses)
        before, value = value, plans.policy.start_value(model)
        stalled = 0 if value - before > TOLERANCE * abs(value) else stalled + 1
    return plans.needed_from(starts)


class _Plans:
    """Every plan made so far, by number, and the few that are in use."""

    def __init__(self, model: BeliefModel, discount: float) -> None:
        self.model, self.discount, self.work = model, discount, 0.0
        going_on, same = _going_on(model), sparse.eye_array(model.states)
        # For each action, the operators of all signals side by side, and transposed one by one.
        self._backward = [_side_by_side(operators, model.states) for operators in going_on]
        self._forward = sparse.vstack([operators.T for operators in self._backward], "csr")
        for_ever = [
            linalg.spsolve((same - discount * _moves(model, operators)).tocsc(), rewards)
            for operators, rewards in zip(going_on, model.rewards, strict=True)
        ]
        self._in_use = np.arange(model.actions)
        self.policy = Policy(np.array(for_ever).reshape(model.rewards.shape), self._in_use)
        self._made = [self.policy]
        self._sequels = list(np.repeat(self._in_use[:, None], len(model.signals), axis=1))

    def back_up(self, beliefs: Floats) -> None:
        choices = self._best_choices(beliefs)
        new = self.model.rewards[choices[:, 0]] + self._futures(choices, self.policy.vectors)
        old = (beliefs @ self.policy.vectors.T).max(axis=1)
        gains = np.flatnonzero((beliefs * new).sum(axis=1) > old + TOLERANCE / 100 * abs(old))
        kept = list({choices[row].tobytes(): row for row in gains}.values())
        self._add(Policy(new[kept], choices[kept, 0]), self._in_use[choices[kept, 1:]])

    def close_loops(self, witnesses: Floats) -> None:
        """Back up each plan in use at its belief, but let the new plans lead to one another.

        That makes plans that go on for ever, whose values solve a linear system. Backups alone
        would need thousands of steps to get as far when the discount is close to 1.
        """
        parts = np.array_split(witnesses, 1 + len(witnesses) // WALKERS)
        choices = np.concatenate([self._best_choices(part) for part in parts])
        rewards = self.model.rewards[choices[:, 0]].ravel()

        def earned_now(values: Floats) -> Floats:
            return values - self._futures(choices, values.reshape(witnesses.shape)).ravel()

        system = linalg.LinearOperator((len(rewards),) * 2, earned_now, dtype=float)
        values, _ = linalg.gmres(
            system, rewards, self.policy.vectors.ravel(), rtol=1e-9, restart=50, maxiter=3
        )
        values -= max(0, (earned_now(values) - rewards).max()) / (1 - self.discount)  # to be safe
        self.work += 150 * WORK_PER_ENTRY * len(choices) * self._forward.nnz / len(self._backward)
        loops = Policy(values.reshape(witnesses.shape), choices[:, 0])
        self._add(loops, len(self._sequels) + choices[:, 1:])

    def _add(self, plans: Policy, sequels: Ints) -> None:
        self._in_use = np.append(self._in_use, len(self._sequels) + np.arange(len(sequels)))
        self._sequels += list(sequels)
        self._made.append(plans)
        self.policy = _joined([self.policy, plans])

    def _futures(self, choices: Ints, vectors: Floats) -> Floats:
        """Return γ Σ M(a, signal) α(signal) for each row of an action and its sequels."""
        futures = np.zeros((len(choices), self.model.states))
        for action in set(choices[:, 0].tolist()):
            rows = np.flatnonzero(choices[:, 0] == action)
            sequels = vectors[choices[rows, 1:]].reshape(len(rows), -1)
            futures[rows] = (self._backward[action] @ sequels.T).T
        return self.discount * futures

    def _best_choices(self, beliefs: Floats) -> Ints:
        """Return a row for each belief: its best action, and the best plan after each signal."""
        model, vectors = self.model, self.policy.vectors
        after = (self._forward @ beliefs.T).T.reshape(-1, model.states)
        possible = np.flatnonzero(after.any(axis=1))
        after = after[possible]
        # Single precision is twice as fast, and only picks plans: their values stay exact.
        rough = (normalised(after) + 1e-20).astype(np.float32)
        best = (rough @ (vectors - vectors.mean(axis=0)).astype(np.float32).T).argmax(axis=1)
        shape = (len(beliefs), model.actions, len(model.signals))
        sequels, values = np.full(shape, vectors.sum(axis=1).argmax()), np.zeros(shape)
        sequels.flat[possible], values.flat[possible] = best, (after * vectors[best]).sum(axis=1)
        entries = len(beliefs) * (self._forward.nnz / 3 + 3 * self._forward.shape[0])
        self.work += (len(after) + 8 * len(beliefs)) * len(vectors) * (model.states + 12) / 2
        self.work += WORK_PER_ENTRY * entries + WORK_PER_CALL * (model.actions + 4)
        actions = (beliefs @ model.rewards.T + self.discount * values.sum(axis=2)).argmax(axis=1)
        return np.column_stack([actions, sequels[np.arange(len(beliefs)), actions]])

    def keep_best_at(self, beliefs: Floats) -> Floats:
        """Use only the plans that are best at some of these beliefs, and return one for each."""
        vectors, parts = self.policy.vectors, np.array_split(beliefs, 1 + len(beliefs) // 256)
        winners = np.concatenate([(part @ vectors.T).argmax(axis=1) for part in parts])
        kept, witnesses = np.unique(winners, return_index=True)
        self.work += len(beliefs) * vectors.size
        self._in_use = self._in_use[kept]
        self.policy = Policy(vectors[kept], self.policy.actions[kept])
        return beliefs[witnesses]

    def needed_from(self, beliefs: Floats) -> Policy:
        """Return the best plans at some beliefs, with all the plans that they lead to."""
        needed, sequels = np.zeros(len(self._sequels), bool), np.array(self._sequels)
        reached = self._in_use[(beliefs @ self.policy.vectors.T).argmax(axis=1)]
        while len(reached := np.unique(reached[~needed[reached]])):
            needed[reached], reached = True, sequels[reached].ravel()
        vectors, actions = _joined(self._made)
        return Policy(vectors[needed], actions[needed])


def _walk(
    model: BeliefModel, policy: Policy, guide: Policy, steps: int, rng: np.random.Generator
) -> list[Floats]:
    """Return the beliefs at each step of imagined episodes, which stray by different amounts."""
    guided, straying = rng.random(WALKERS) < 0.25, rng.choice([0, 0.05, 0.2, 0.5, 1], WALKERS)
    first = model.starts.sum(axis=1)
    beliefs = model.first(rng.choice(len(first), WALKERS, p=first))
    walked: list[Floats] = []
    while len(beliefs) and len(walked) < steps:
        actions = np.where(guided, guide.act(beliefs), policy.act(beliefs))
        strays = rng.random(len(beliefs)) < straying
        actions[strays] = rng.integers(model.actions, size=strays.sum())
        signals = drawn(model.predict(beliefs, actions), rng.random(len(beliefs)))
        going = ~model.signals.ends[signals]
        beliefs = model.update(beliefs, actions, signals)[going]
        guided, straying = guided[going], straying[going]
        walked.append(beliefs)
    return [_distinct(beliefs) for beliefs in walked if len(beliefs)]


def _distinct(beliefs: Floats) -> Floats:
    """Drop repeats, and keep the order."""
    marks = (beliefs @ np.sin(1.0 + np.arange(beliefs.shape[1]) ** 2)).round(9)
    return beliefs[np.sort(np.unique(marks, return_index=True)[1])]


def _going_on(model: BeliefModel) -> list[sparse.csr_array]:
    """Return each action's operators, with nothing left in those that end the episode."""
    kept = sparse.diags_array(np.repeat(~model.signals.ends, model.states).astype(float))
    rows = kept.shape[0]
    return [kept @ model.operators[at : at + rows] for at in range(0, model.actions * rows, rows)]


def _side_by_side(operators: sparse.csr_array, states: int) -> sparse.csr_array:
    entries = operators.tocoo()
    signal, state = np.divmod(entries.row, states)
    places = (state, signal * states + entries.col)
    return sparse.csr_array((entries.data, places), shape=operators.shape[::-1])


def _moves(model: BeliefModel, operators: sparse.csr_array) -> sparse.csr_array:
    """Add up an action's operators: the chance of each next state, whatever the signal."""
    entries = operators.tocoo()
    places = (entries.row % model.states, entries.col)
    return sparse.csr_array((entries.data, places), shape=(model.states, model.states))


def _joined(policies: list[Policy]) -> Policy:
    return Policy(*map(np.concatenate, zip(*policies, strict=True)))

"""Spectral learning of a PSR from random actions (Boots, Siddiqi & Gordon, 2011).

The Hankel matrix H holds the chance of each short history being followed by each short test. Its
rank is the PSR's. With H ≈ U S Vᵀ cut down to that rank, and H(x) the same matrix with one step x
between history and test:

    B(x) = S⁻¹ Uᵀ H(x) V        m = S⁻¹ Uᵀ P(history)        q₀ = P(test | start) V

Two changes lessen its noise, and leave it a pure PSR:

- Scaling. An entry that was counted n times has noise of about √n, so the noise of common entries
  drowns the signal of rare ones. Each row and column is first divided by the root of its count,
  as Cohen and others (2013) did for grammars.
- Trimming. One step often says much about the state, so B(x) has a far lower rank than H. Of the
  canonical correlations between the histories before x and the tests after it, those that chance
  alone would give are dropped.
"""

import numpy as np
from scipy import sparse

from robosim.arrays import Flags, Floats, Ints
from robosim.planning import dynamic
from robosim.planning.model import Model
from robosim.planning.psr import LinearPsr

from .record import StepRecord

LENGTH = 2  # the most steps in a history or a test
MOST_SEQUENCES = 400  # of each length, the commonest
SMOOTHING = 5.0  # added to counts, so that the rarest sequences do not get the most weight
MAX_RANK = 40
PATIENCE = 4  # ranks that do no better, after which the search ends


class Hankel:
    """The counts of a record, factored once for PSRs of any rank."""

    def __init__(self, record: StepRecord, scaled: bool, trimmed: bool) -> None:
        self._shape, self._trimmed = (record.actions, len(record.signals)), trimmed
        past, future, lengths, room = _windows(record)
        now = np.flatnonzero(room > LENGTH)  # steps with a whole test after them
        histories, tests = past[now], future[now]
        if scaled:
            history_scales = (histories.sum(axis=0) + SMOOTHING) ** -0.5
            test_scales = (tests.sum(axis=0) + SMOOTHING) ** -0.5
        else:  # a test's chance is given its actions, and each was tried once in so many times
            history_scales = np.ones(past.shape[1])
            test_scales = float(record.actions) ** lengths
        histories = histories @ sparse.diags_array(history_scales)
        future = future @ sparse.diags_array(test_scales)

        left, strengths, right = np.linalg.svd((histories.T @ future[now]).toarray(), False)
        self.max_rank = int(min(MAX_RANK, (strengths > 1e-9 * strengths[0]).sum()))
        kept = slice(self.max_rank)
        before, after = histories @ (left[:, kept] / strengths[kept]), future @ right[kept].T
        symbol, following = record.symbol[now], after[now + 1]
        self._counts = np.bincount(symbol, minlength=np.prod(self._shape))
        self._moments = np.zeros((3, len(self._counts), self.max_rank, self.max_rank))
        for step in np.unique(symbol):
            history, test = before[symbol == step], following[symbol == step]
            self._moments[:, step] = history.T @ test, history.T @ history, test.T @ test
        self._total = before.sum(axis=0)
        self._start = after[now[record.first[now]]].mean(axis=0)
        self._usual = after[now].mean(axis=0)

    def psr(self, rank: int) -> LinearPsr:
        rank = min(rank, self.max_rank)
        joint, histories, tests = self._moments[..., :rank, :rank]
        if self._trimmed:
            joint = _above_chance(joint, histories, tests, self._counts)
        operators = self._shape[0] * joint.reshape(*self._shape, rank, rank)
        total, start, usual = (vector[:rank] for vector in (self._total, self._start, self._usual))
        return LinearPsr(operators, total, start / (start @ total), usual / (usual @ total))


def can_learn_from(record: StepRecord) -> bool:
    """Tell whether some trajectory is long enough to hold a step and a test."""
    return bool((_room(record.split()[0].first) > LENGTH).any()) and record.steps >= 20


def learn_psr(
    record: StepRecord, rank: int | None = None, *, scaled: bool, trimmed: bool
) -> LinearPsr:
    """With no rank given, take the one that best predicts steps that were held out."""
    if rank is None:
        learned_from, held_out = record.split()
        hankel, rank, least = Hankel(learned_from, scaled, trimmed), 1, np.inf
        for trial in range(1, hankel.max_rank + 1):
            if (error := brier_score(hankel.psr(trial), held_out)) < least:
                rank, least = trial, error
            elif trial >= rank + PATIENCE:
                break
    return Hankel(record, scaled, trimmed).psr(rank)


def brier_score(psr: LinearPsr, record: StepRecord) -> float:
    """Return the mean squared error of one-step predictions. Unlike likelihood, it is bounded."""
    states, total = psr.track(*record[:3])[:-1], 0.0
    for action in range(record.actions):
        taken = record.action == action
        errors = psr._replace(operators=psr.operators[[action]]).predict(states[taken])[:, 0]
        errors[np.arange(len(errors)), record.signal[taken]] -= 1
        total += float(np.square(errors).sum())
    return total / record.steps


def _above_chance(joint: Floats, histories: Floats, tests: Floats, counts: Ints) -> Floats:
    """In n samples, unrelated vectors of r numbers seem correlated by up to about 2 √(r / n)."""
    rank = joint.shape[-1]
    left, right = (
        np.linalg.cholesky(
            gram + np.eye(rank) * (1e-9 * gram.max(axis=(1, 2), keepdims=True) + 1e-100)
        )
        for gram in (histories, tests)
    )
    whitened = np.linalg.solve(left, np.linalg.solve(right, joint.mT).mT)
    before, correlations, after = np.linalg.svd(whitened)
    correlations[:, 1:] *= np.square(correlations[:, 1:]) * counts[:, None] > 4 * rank
    return left @ (before * correlations[:, None]) @ after @ right.mT


def _windows(record: StepRecord) -> tuple[sparse.csr_array, sparse.csr_array, Floats, Ints]:
    """Mark which sequences end just before each step, and which begin with it.

    Also return each sequence's length, and the steps that each step's trajectory has left.
    """
    symbol, room, steps = record.symbol, _room(record.first), np.arange(record.steps)
    past, future, lengths = [], [], []
    code = np.zeros(record.steps, np.int64)
    for length in range(1, LENGTH + 1):
        code = code * (symbol.max() + 1) + np.roll(symbol, 1 - length)
        begins = steps[room >= length]
        _, kinds, counts = np.unique(code[begins], return_inverse=True, return_counts=True)
        column = (-counts).argsort(kind="stable").argsort()[kinds]
        begins, column = begins[column < MOST_SEQUENCES], column[column < MOST_SEQUENCES]
        width, followed = min(len(counts), MOST_SEQUENCES), room[begins] > length
        future.append(_marks(begins, column, record.steps, width))
        past.append(_marks(begins[followed] + length, column[followed], record.steps, width))
        lengths += [float(length)] * width
    past.append(_marks(steps[record.first], 0 * steps[record.first], record.steps, 1))
    return sparse.hstack(past, "csr"), sparse.hstack(future, "csr"), np.array(lengths), room


def _marks(rows: Ints, columns: Ints, height: int, width: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(height, width))


def _room(first: Flags) -> Ints:
    ends = np.append(np.flatnonzero(first)[1:], len(first))
    return ends[first.cumsum() - 1] - np.arange(len(first))


LANDMARKS = 60
SAMPLE, ROUNDS = 4000, 10  # of k-means


def find_landmarks(states: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return at most `count` centres, by k-means++ (Arthur & Vassilvitskii, 2007)."""
    sample = states[rng.integers(len(states), size=SAMPLE)]
    sample = sample.clip(*np.quantile(sample, [0.005, 0.995], axis=0))  # a filter can run wild
    centres, gaps = [sample[0]], np.square(sample - sample[0]).sum(axis=1)
    while len(centres) < count and gaps.any():
        centres.append(sample[rng.choice(SAMPLE, p=gaps / gaps.sum())])
        gaps = np.minimum(gaps, np.square(sample - centres[-1]).sum(axis=1))
    landmarks = np.array(centres)
    for _ in range(ROUNDS):
        members = np.equal.outer(np.unique(near := nearest(landmarks, sample)), near)
        landmarks = members @ sample / members.sum(axis=1, keepdims=True)
    return landmarks


def nearest(landmarks: Floats, states: Floats) -> Ints:
    return (states @ landmarks.T - np.square(landmarks).sum(axis=1) / 2).argmax(axis=1)


def before_and_after(psr: LinearPsr, record: StepRecord) -> tuple[Floats, Floats]:
    """Return the predictive state on each side of every step."""
    states = psr.track(*record[:3])
    before, after = states[:-1], states[1:].copy()
    last = np.flatnonzero(record.first[1:])  # here `states` has the next trajectory's start
    after[last] = psr.update(before[last], record.action[last], record.signal[last])
    return before, after


def plan_on_landmarks(
    psr: LinearPsr, record: StepRecord, discount: float, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return landmarks, which are a few typical predictive states, and the best action at each.

    A learned PSR's chances can be negative, and value iteration on it often diverges. So its states
    are clustered, and the record itself says where each action leads from each cluster and what it
    pays. That is a small, valid decision process, which dynamic programming solves.
    """
    before, after = before_and_after(psr, record)
    landmarks = find_landmarks(before, LANDMARKS, rng)
    shape = (len(landmarks), record.actions)
    row = nearest(landmarks, before) * record.actions + record.action
    tries = np.bincount(row, minlength=np.prod(shape))
    paid, goes_on = record.signals.rewards[record.signal], ~record.signals.ends[record.signal]
    moves = sparse.csr_array(
        (goes_on / tries[row], (row, nearest(landmarks, after))), shape=(len(tries), shape[0])
    )
    # An action that was never tried at a landmark is taken to be as bad as can be.
    worst = min(paid.min(), paid.min() / (1 - discount))
    rewards = np.where(tries, np.bincount(row, paid / tries[row], len(tries)), worst)
    model = Model(moves, rewards.reshape(shape), np.zeros(shape[0]), discount)
    return landmarks, dynamic.policy_iteration(model).policy

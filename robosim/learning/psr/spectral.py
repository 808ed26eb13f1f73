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
from robosim.learning.psr.record import Record
from robosim.planning.psr import Psr

LENGTH = 2  # the most steps in a history or a test
MOST_SEQUENCES = 400  # of each length, the commonest
SMOOTHING = 5.0  # added to counts, so that the rarest sequences do not get the most weight
MAX_RANK = 40
PATIENCE = 4  # ranks that do no better, after which the search ends


class Hankel:
    """The counts of a record, factored once for PSRs of any rank."""

    def __init__(self, record: Record, scaled: bool, trimmed: bool) -> None:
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

    def psr(self, rank: int) -> Psr:
        rank = min(rank, self.max_rank)
        joint, histories, tests = self._moments[..., :rank, :rank]
        if self._trimmed:
            joint = _above_chance(joint, histories, tests, self._counts)
        operators = self._shape[0] * joint.reshape(*self._shape, rank, rank)
        total, start, usual = (it[:rank] for it in (self._total, self._start, self._usual))
        return Psr(operators, total, start / (start @ total), usual / (usual @ total))


def can_learn_from(record: Record) -> bool:
    """Tell whether some trajectory is long enough to hold a step and a test."""
    return bool((_room(record.split()[0].first) > LENGTH).any()) and record.steps >= 20


def learn_psr(record: Record, rank: int | None = None, *, scaled: bool, trimmed: bool) -> Psr:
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


def brier_score(psr: Psr, record: Record) -> float:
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
        np.linalg.cholesky(it + np.eye(rank) * (1e-9 * it.max(axis=(1, 2), keepdims=True) + 1e-100))
        for it in (histories, tests)
    )
    whitened = np.linalg.solve(left, np.linalg.solve(right, joint.mT).mT)
    before, correlations, after = np.linalg.svd(whitened)
    correlations[:, 1:] *= np.square(correlations[:, 1:]) * counts[:, None] > 4 * rank
    return left @ (before * correlations[:, None]) @ after @ right.mT


def _windows(record: Record) -> tuple[sparse.csr_array, sparse.csr_array, Floats, Ints]:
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

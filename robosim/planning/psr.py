"""Linear predictive state representations (Littman, Sutton & Singh, 2002).

The state is a vector q that fixes the chance of everything that could be seen next. With an
operator B for each action and signal, and a vector m that sums a state up:

    P(signal | q, a) = q B(a, signal) m        q' = q B(a, signal) / P(signal | q, a)

A Bayes filter is the case in which q is a belief, B is never negative, and m is all ones.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.planning.beliefs import UNKNOWN, BeliefModel, normalised

IMPOSSIBLE = 1e-14  # no chance this small can be divided by
INDEPENDENT = 1e-10  # what a new test must add to those already chosen


class Psr(NamedTuple):
    operators: Floats  # (actions, signals, rank, rank)
    total: Floats  # m
    start: Floats
    fallback: Floats  # the state to take up after a signal that was thought impossible

    @property
    def rank(self) -> int:
        return len(self.start)

    def estimates(self, states: Floats) -> Floats:
        """Return q B m for each state, action and signal. If learned, it may be negative."""
        return np.tensordot(states, self.operators @ self.total, (1, 2))

    def predict(self, states: Floats) -> Floats:
        """Return valid chances for each state, action and signal, cutting off any below 0."""
        return normalised(np.maximum(self.estimates(states), 1e-300))

    def update(self, states: Floats, action: Ints, signal: Ints) -> Floats:
        after = np.einsum("ci,cij->cj", states, self.operators[action, signal])
        chance = (after @ self.total)[:, None]
        possible = (chance > IMPOSSIBLE) & (signal != UNKNOWN)[:, None]
        return np.where(possible, after / np.maximum(chance, IMPOSSIBLE), self.fallback)

    def track(self, action: Ints, signal: Ints, first: Flags) -> Floats:
        """Return the state before each step of a record, and after its last.

        `first` marks the steps that begin from `start`.
        """
        return _track(self, action, signal, first)


@compiled(fastmath=True)
def _track(psr: Psr, action: Ints, signal: Ints, first: Flags) -> Floats:
    operators, total, start, fallback = psr
    rank = len(start)
    states = np.zeros((len(action) + 1, rank))
    for t in range(len(action)):
        for i in range(rank if first[t] else 0):
            states[t, i] = start[i]
        chance = 0.0
        for i in range(rank if signal[t] != UNKNOWN else 0):
            for j in range(rank):
                states[t + 1, j] += states[t, i] * operators[action[t], signal[t], i, j]
        for j in range(rank):
            chance += states[t + 1, j] * total[j]
        for j in range(rank):
            states[t + 1, j] = states[t + 1, j] / chance if chance > IMPOSSIBLE else fallback[j]
    return states


def exact_psr(model: BeliefModel) -> Psr:
    """Return the PSR that predicts just what a POMDP's Bayes filter does.

    A test's outcome vector holds its chance from each hidden state. Starting from the empty test,
    put one more step in front of those found, for as long as that gives a new direction. With an
    orthonormal basis U of their span, q = b U and B = Uᵀ M U.
    """
    size = model.states
    steps = model.operators.toarray().reshape(model.actions, -1, size, size)
    basis = newest = np.full((size, 1), size**-0.5)
    while newest.size:
        longer = np.hstack(list((steps @ newest).reshape(-1, *newest.shape)))
        for _ in range(2):  # the second pass removes the first one's rounding
            longer -= basis @ (basis.T @ longer)
        directions, lengths, _ = np.linalg.svd(longer, full_matrices=False)
        known, new = basis.shape[1], directions[:, lengths > INDEPENDENT]
        basis = linalg.qr(np.hstack([basis, new]), mode="economic")[0]
        newest = basis[:, known:]
    start = model.starts.sum(axis=0) @ basis
    return Psr(basis.T @ steps @ basis, basis.sum(axis=0), start, start)

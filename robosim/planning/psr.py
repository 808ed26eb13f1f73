"""Linear predictive state representations (Littman, Sutton & Singh, 2002).

The state is a vector q that fixes the chance of everything that could be seen next. With an
operator B for each action and signal, and a vector m that sums a state up:

    P(signal | q, a) = q B(a, signal) m        q' = q B(a, signal) / P(signal | q, a)

A Bayes filter is the case in which q is a belief, B is never negative, and m is all ones.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import linalg

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.planning.pomdp import UNKNOWN, BeliefModel, Pomdp, normalised

IMPOSSIBLE = 1e-14  # no chance this small can be divided by
INDEPENDENT = 1e-10  # what a new test must add to those already chosen


class LinearPsr(NamedTuple):
    """A linear PSR."""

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
def _track(psr: LinearPsr, action: Ints, signal: Ints, first: Flags) -> Floats:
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


def exact_psr(model: BeliefModel) -> LinearPsr:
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
    return LinearPsr(basis.T @ steps @ basis, basis.sum(axis=0), start, start)


# The dimension of a POMDP's linear predictive state representation, exactly.
#
# A test is a run of actions and observations, and its outcome vector holds its chance of coming
# true from each state. The dimension is that of the span of all outcome vectors (Littman, Sutton &
# Singh, 2002). In floating point a rank depends on a tolerance, so here the chances are read as the
# fractions that they were written as, and the algebra is done modulo a large prime.

PRIME = 2**31 - 1  # the product of two residues fits in 64 bits
MAX_STATES = 1500  # the work grows as the cube of this


def psr_dimension(pomdp: Pomdp) -> int:
    """Rewards do not count as observations. An ending does, and no test goes past one."""
    row = pomdp.state * pomdp.actions + pomdp.action
    chance = _residues(pomdp.chance)
    chance = chance * _inverses(_sums(row, chance))[row] % PRIME
    sights = _residues(pomdp.sights)
    sights = sights * _inverses(sights.sum(axis=2, keepdims=True)) % PRIME
    move, observation, _, _ = pomdp.outcomes
    state, action, reached = pomdp.state[move], pomdp.action[move], pomdp.next_state[move]
    chance = chance[move] * sights[action, reached, observation] % PRIME
    ends, step = pomdp.ends[move], action * pomdp.observations + observation

    # A random mix of one-step extensions of a random member of the span falls outside the span,
    # unless the span is complete or the draw had a chance of about 1 in the prime.
    rng, span = np.random.default_rng(0), _Span(pomdp.states)
    span.add(np.ones(pomdp.states, np.int64))
    misses = 0
    while misses < 3 and span.rank < pomdp.states:
        member = span.mix(rng.integers(PRIME, size=span.rank))
        weights = rng.integers(PRIME, size=(2, pomdp.actions * pomdp.observations))
        after = np.where(ends, weights[0, step], weights[1, step] * member[reached] % PRIME)
        misses = 0 if span.add(_sums(state, chance * after % PRIME)) else misses + 1
    return span.rank


class _Span:
    """Vectors in reduced row echelon form."""

    def __init__(self, size: int) -> None:
        self._rows = np.zeros((0, size), np.int64)
        self._pivots: list[int] = []

    @property
    def rank(self) -> int:
        return len(self._pivots)

    def mix(self, weights: Ints) -> Ints:
        high, low = np.divmod(weights, 2**16)  # in halves, so that the sums cannot overflow
        return (np.dot(high, self._rows) % PRIME * 2**16 + np.dot(low, self._rows)) % PRIME

    def add(self, vector: Ints) -> bool:
        """Take a vector in, and tell whether it was new."""
        vector = (vector - self.mix(vector[self._pivots])) % PRIME
        if not vector.any():
            return False
        pivot = int(vector.argmax())
        vector = vector * pow(int(vector[pivot]), -1, PRIME) % PRIME
        self._rows = np.vstack([(self._rows - self._rows[:, [pivot]] * vector) % PRIME, vector])
        self._pivots.append(pivot)
        return True


def _sums(groups: Ints, residues: Ints) -> Ints:
    totals = np.zeros(groups.max() + 1, np.int64)
    np.add.at(totals, groups, residues)
    return totals % PRIME


def _inverses(residues: Ints) -> Ints:
    values, places = np.unique(residues % PRIME, return_inverse=True)
    return np.array([pow(value, PRIME - 2, PRIME) for value in values.tolist()])[places]


def _residues(chances: Floats) -> Ints:
    values, places = np.unique(chances, return_inverse=True)
    fractions = map(_as_written, values.tolist())
    residues = [
        fraction.numerator * pow(fraction.denominator, -1, PRIME) % PRIME for fraction in fractions
    ]
    return np.array(residues)[places]


def _as_written(value: float) -> Fraction:
    """Return a simple fraction that differs only by rounding, or else the shortest decimal."""
    simple = Fraction(value).limit_denominator(10**7)
    return simple if abs(float(simple) - value) <= 5e-16 * value else Fraction(repr(value))

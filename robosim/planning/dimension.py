"""The dimension of a POMDP's linear predictive state representation, exactly.

A test is a run of actions and observations, and its outcome vector holds its chance of coming
true from each state. The dimension is that of the span of all outcome vectors (Littman, Sutton &
Singh, 2002). In floating point a rank depends on a tolerance, so here the chances are read as the
fractions that they were written as, and the algebra is done modulo a large prime.
"""

from fractions import Fraction

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.planning.pomdp import Pomdp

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
    residues = [it.numerator * pow(it.denominator, -1, PRIME) % PRIME for it in fractions]
    return np.array(residues)[places]


def _as_written(value: float) -> Fraction:
    """Return a simple fraction that differs only by rounding, or else the shortest decimal."""
    simple = Fraction(value).limit_denominator(10**7)
    return simple if abs(float(simple) - value) <= 5e-16 * value else Fraction(repr(value))

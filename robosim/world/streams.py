"""A random stream for each copy, drawn for the whole batch at once.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). Its n-th number is a hash of its key
and n, so streams need no order among them, and an episode's stream can be made from its number.
"""

import numpy as np

from robosim.arrays import Array, Floats, Ints
from robosim.compiling import compiled, inlined

Copies = Ints | slice
ALL = slice(None)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Streams:
    """The random numbers of a world's copies. Each episode has a stream of its own."""

    def __init__(self, copies: int) -> None:
        self.positions, self._numbers = np.zeros(copies, np.uint64), np.arange(copies)

    def uniform(self, count: int, copies: Copies = ALL) -> Floats:
        """Return a row of `count` numbers in [0, 1) for each of the copies."""
        return _draw(self.positions, self._numbers[copies], count)

    def normal(self, count: int, copies: Copies = ALL) -> Floats:
        """Return a row of `count` standard normal numbers for each copy (Box and Muller)."""
        draws = self.uniform(2 * count, copies)
        return np.sqrt(-2 * np.log1p(-draws[:, :count])) * np.cos(2 * np.pi * draws[:, count:])

    def generator(self, copy: int) -> np.random.Generator:
        """Return a numpy generator seeded from one copy's stream, for drawing a layout."""
        return np.random.default_rng(int(self.uniform(1, np.array([copy]))[0, 0] * 2**53))


@inlined
def _mixed(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def first_position(seed: int, episode: int) -> np.uint64:
    """Return where the stream of an episode of a seed begins."""
    return _mixed(_mixed(np.uint64(seed) + _GOLDEN) + np.uint64(episode) * _GOLDEN)


@inlined
def next_uniform(positions: Array, copy: int) -> float:
    """Return the next number in [0, 1) of a copy's stream."""
    positions[copy] += _GOLDEN
    return (_mixed(positions[copy]) >> np.uint64(11)) * 2.0**-53


@compiled
def _draw(positions: Array, copies: Ints, count: int) -> Floats:
    draws = np.empty((len(copies), count))
    for row in range(len(copies)):
        for column in range(count):
            draws[row, column] = next_uniform(positions, copies[row])
    return draws

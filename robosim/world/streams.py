"""A random stream for each copy, drawn for the whole batch at once.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). Its n-th number is a hash of its key
and n, so streams need no order among them, and an episode's stream can be made from its number.
"""

import numpy as np

from robosim.arrays import Array, Floats, Ints

Copies = Ints | slice
ALL = slice(None)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mixed(z: Array) -> Array:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


class Streams:
    def __init__(self, copies: int) -> None:
        self._positions = np.zeros(copies, np.uint64)

    def begin(self, copies: Ints, seeds: Ints | int, episodes: Ints) -> None:
        """Give some copies the streams that belong to these episodes of these seeds."""
        key = _mixed(np.array(seeds, np.uint64, ndmin=1) + _GOLDEN)
        self._positions[copies] = _mixed(key + episodes.astype(np.uint64) * _GOLDEN)

    def uniform(self, count: int, copies: Copies = ALL) -> Floats:
        """Return a row of `count` numbers in [0, 1) for each of the copies."""
        positions = self._positions[copies, None] + np.arange(1, count + 1, dtype="u8") * _GOLDEN
        self._positions[copies] = positions[:, -1]
        return (_mixed(positions) >> 11) * 2.0**-53

    def normal(self, count: int, copies: Copies = ALL) -> Floats:
        """Return a row of `count` standard normal numbers for each copy (Box and Muller)."""
        size, phase = np.hsplit(self.uniform(2 * count, copies), 2)
        return np.sqrt(-2 * np.log1p(-size)) * np.cos(2 * np.pi * phase)

    def generator(self, copy: int) -> np.random.Generator:
        """Return a numpy generator seeded from one copy's stream, for drawing a layout."""
        return np.random.default_rng(int(self.uniform(1, np.array([copy]))[0, 0] * 2**53))

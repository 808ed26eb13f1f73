"""The T, O and R tables of a `.pomdp` file. A few words can fill one, so none is held whole."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats

BLOCK = 500_000  # numbers that are written out at once

Place = int | slice
EVERY = slice(None)


class Entry(NamedTuple):
    """Numbers for the places that the entry names: an action, and perhaps a state and more."""

    places: tuple[Place, ...]
    values: float | Floats | None  # None for the identity matrix
    lines: int | list[int]  # one for the entry, or one for each state's row

    @property
    def state(self) -> Place:
        return self.places[1] if len(self.places) > 1 else EVERY


def block_height(shape: tuple[int, ...]) -> int:
    """Return how many states share a block."""
    return max(1, BLOCK * shape[1] // math.prod(shape))


def blocks(entries: list[Entry], shape: tuple[int, ...]) -> Iterator[tuple[int, Floats]]:
    """Yield a table a few states at a time, each block after the number of its first state.

    Later entries overwrite earlier ones, and whatever is never set is 0.
    """
    actions, states, *rest = shape
    height = block_height(shape)
    batches: list[list[Entry]] = [[] for _ in range(0, states, height)]
    for entry in entries:
        state = entry.state
        for batch in [batches[state // height]] if isinstance(state, int) else batches:
            batch.append(entry)
    for first, batch in zip(range(0, states, height), batches, strict=True):
        count = min(height, states - first)
        block = np.zeros((actions, count, *rest))
        for entry in batch:
            state, values = entry.state, entry.values
            if values is None:
                values = np.eye(count, states, first)
            elif isinstance(values, np.ndarray) and values.ndim == len(shape) - 1:
                values = values[first : first + count]
            row = state - first if isinstance(state, int) else state
            block[entry.places[0], row, *entry.places[2:]] = values
        yield first, block


def line_of(entries: list[Entry], action: int, state: int) -> int | None:
    """Return the line where a row was last written."""
    for entry in reversed(entries):
        if entry.places[0] in (action, EVERY) and entry.state in (state, EVERY):
            return entry.lines[state] if isinstance(entry.lines, list) else entry.lines
    return None

"""The length of the shortest way over a grid, where a way may run at any angle."""

import heapq
import math

import numpy as np

from robosim.arrays import Flags
from robosim.compiling import compiled
from robosim.planning.navigation import Cell


@compiled
def shortest_length(free: Flags, start: Cell, goal: Cell) -> float:
    """Return the way's length in cells, or infinity. Its two ends need not be free.

    This is Lazy Theta* (Nash, Koenig & Tovey, 2010): A*, in which a cell is reached straight from
    the last corner of its neighbour's way, unless that line proves to be blocked.
    """
    rows, columns = free.shape
    lengths, done = np.full(free.shape, np.inf), np.zeros(free.shape, np.bool_)
    lengths[start] = 0.0
    frontier: list = [(0.0, start, start)]
    while frontier:
        _, cell, corner = heapq.heappop(frontier)
        if done[cell]:
            continue
        around = [
            (row, column)
            for row in range(max(0, cell[0] - 1), min(rows, cell[0] + 2))
            for column in range(max(0, cell[1] - 1), min(columns, cell[1] + 2))
        ]
        if not _in_sight(free, corner, cell):
            lengths[cell], corner = min(
                [(lengths[it] + _distance(it, cell), it) for it in around if done[it]]
            )
        if cell == goal:
            break
        done[cell] = True
        for it in around:
            length = lengths[corner] + _distance(corner, it)
            if (free[it] or it == goal) and not done[it] and length < lengths[it]:
                lengths[it] = length
                heapq.heappush(frontier, (length + _distance(it, goal), it, corner))
    return lengths[goal]


@compiled
def _distance(one: Cell, other: Cell) -> float:
    return math.sqrt((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2)


@compiled
def _in_sight(free: Flags, one: Cell, other: Cell) -> bool:
    down, right = other[0] - one[0], other[1] - one[1]
    steps = max(abs(down), abs(right))
    for n in range(1, steps):
        if not free[round(one[0] + down * n / steps), round(one[1] + right * n / steps)]:
            return False
    return True

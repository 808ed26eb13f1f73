"""Shortest ways over a grid: each cell's cost to a goal, and a way's length at any angle."""

import heapq
import math

import numpy as np

from robosim.arrays import Array, Flags, Floats, Ints
from robosim.compiling import compiled

Cell = tuple[int, int]  # row and column
_NEIGHBOURS = tuple((r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c)


@compiled
def spread_values(values: Array, costs: Array, goal: Cell, start: Cell, slack: float) -> None:
    """Fill in each cell's least cost to the goal, in cells; infinity where it is not worked out.

    This is value iteration in the best order: A* (Hart, Nilsson & Raphael, 1968), outwards from
    the goal. It stops once every way from `start` within `slack` of the best is known.
    `costs` is for crossing each cell: 1 or more, and infinite where that is impossible.
    """
    rows, columns = values.shape
    values[:] = np.inf
    values[goal] = 0.0
    frontier: list = [(0.0, 0.0, goal[0], goal[1])]
    while frontier:
        estimate, value, row, column = heapq.heappop(frontier)
        if estimate > values[start] + slack:
            return
        if value > values[row, column]:
            continue  # a better way to this cell has been found since
        for down, right in _NEIGHBOURS:
            r, c = row + down, column + right
            if 0 <= r < rows and 0 <= c < columns:
                length = math.sqrt(2.0) if down and right else 1.0
                better = np.float64(np.float32(value + length * costs[r, c]))  # as stored
                if better < values[r, c]:
                    values[r, c] = better
                    left_over = math.sqrt((r - start[0]) ** 2 + (c - start[1]) ** 2)
                    heapq.heappush(frontier, (better + left_over, better, r, c))


@compiled
def downhill(values: Array, start: Cell, distance: float) -> Cell:
    """Return the cell reached by following the values down for this many cells, or to the goal."""
    rows, columns = values.shape
    row, column = start
    while (row - start[0]) ** 2 + (column - start[1]) ** 2 < distance**2:
        best, steepest = (row, column), 0.0
        for down, right in _NEIGHBOURS:
            r, c = row + down, column + right
            if 0 <= r < rows and 0 <= c < columns:
                slope = (values[row, column] - values[r, c]) / math.hypot(down, right)
                if slope > steepest:
                    best, steepest = (r, c), slope
        if not steepest:
            break
        row, column = best
    return row, column


def shortest_length(free: Flags, start: Cell, goal: Cell) -> float:
    """Return the cells along the shortest way at any angle, or inf. Its ends need not be free."""
    free = np.pad(free, 1)  # so that every cell has eight neighbours
    width = free.shape[1]
    first, last = ((row + 1) * width + column + 1 for row, column in (start, goal))
    around = (np.arange(-1, 2)[:, None] * width + np.arange(-1, 2)).ravel()
    lengths, done = np.full(free.size, np.inf), np.zeros(free.size, bool)
    return _search(free.ravel(), width, around, first, last, lengths, done)


@compiled
def _search(
    free: Flags, width: int, around: Ints, start: int, goal: int, lengths: Floats, done: Flags
) -> float:
    """Cells are numbered along the rows, and `around` leads from one to its neighbours.

    This is Lazy Theta* (Nash, Koenig & Tovey, 2010): A*, in which a cell is reached straight from
    the last corner of its neighbour's way, unless that line proves to be blocked.
    """
    lengths[start] = 0.0
    frontier: list = [(0.0, start, start)]
    while frontier:
        _, cell, corner = heapq.heappop(frontier)
        if done[cell]:
            continue
        if not _in_sight(free, width, corner, cell):
            lengths[cell] = math.inf
            for step in around:
                length = lengths[cell + step] + _distance(width, cell + step, cell)
                if done[cell + step] and length < lengths[cell]:
                    lengths[cell], corner = length, cell + step
        if cell == goal:
            break
        done[cell] = True
        for step in around:
            beside = cell + step
            length = lengths[corner] + _distance(width, corner, beside)
            if (free[beside] or beside == goal) and not done[beside] and length < lengths[beside]:
                lengths[beside] = length
                heapq.heappush(frontier, (length + _distance(width, beside, goal), beside, corner))
    return lengths[goal]


@compiled
def _distance(width: int, one: int, other: int) -> float:
    down, right = other // width - one // width, other % width - one % width
    return math.sqrt(down * down + right * right)


@compiled
def _in_sight(free: Flags, width: int, one: int, other: int) -> bool:
    row, column = one // width - 1, one % width - 1  # as they were before the padding
    down, right = other // width - one // width, other % width - one % width
    steps = max(abs(down), abs(right))
    for n in range(1, steps):
        r, c = round(row + down * n / steps), round(column + right * n / steps)
        if not free[(r + 1) * width + c + 1]:
            return False
    return True

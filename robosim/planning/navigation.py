"""Values over a floor grid: the cost of the way from each cell to a goal."""

import heapq
import math

import numpy as np

from robosim.arrays import Array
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

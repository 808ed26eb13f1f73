"""Ways over a grid: which cells are joined, each one's cost to a goal, and a way's length."""

import heapq
import math

import numpy as np

from robosim.arrays import Array, Flags, Floats, Ints
from robosim.compiling import compiled, inlined

Cell = tuple[int, int]  # row and column
_NEIGHBOURS = tuple((r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c)
_DOWN, _RIGHT = np.array(_NEIGHBOURS).T.copy()
_LENGTH = np.hypot(_DOWN, _RIGHT)

ROUNDING = 1e-5  # the share of a value by which two equal ways may differ in float32
BAND = 1.0  # cells; ways whose estimates are this close are followed in any order


@compiled
def connected_regions(free: Flags, diagonally: bool) -> tuple[Array, int]:
    """Number the regions of free cells from 1, and count them. Other cells get 0.

    This is `scipy.ndimage.label`, whose import would take a fifth of a short command's time.
    """
    rows, columns = free.shape
    regions, count = np.zeros((rows, columns), np.int32), 0
    for seed in np.ndindex(rows, columns):
        if free[seed] and not regions[seed]:
            count += 1
            regions[seed], flooded = count, [seed]
            while flooded:
                row, column = flooded.pop()
                for r in range(max(row - 1, 0), min(row + 2, rows)):
                    for c in range(max(column - 1, 0), min(column + 2, columns)):
                        joined = diagonally or r == row or c == column
                        if joined and free[r, c] and not regions[r, c]:
                            regions[r, c] = count
                            flooded.append((r, c))
    return regions, count


@compiled
def spread_values(
    values: Array, costs: Array, goal: Cell, start: Cell, slack: float, kept: float
) -> None:
    """Fill in each cell's least cost to the goal, in cells; infinity where it is not worked out.

    This is value iteration in nearly the best order, that of A* outwards from the goal. In place of
    a heap, it passes over its fringe under a rising limit (Björnsson and others, 2005). It stops
    once every way from `start` within `slack` of the best is known.
    `costs` is for crossing each cell: 1 or more, and infinite where that is impossible.

    Values below `kept` still hold from an earlier search, and this one goes on from their rim.
    """
    rows, columns = values.shape
    fringe = [(0.0, 0.0, goal[0], goal[1])]  # the estimate of a whole way, the value, and the cell
    for row in range(rows):
        for column in range(columns):
            if not 0 <= values[row, column] < kept:
                values[row, column] = np.inf
            elif _is_on_the_rim(values, costs, row, column, kept):
                fringe.append((0.0, np.float64(values[row, column]), row, column))
    values[goal], least = 0.0, 0.0
    while len(fringe) and least <= values[start] + slack:
        limit, least, seen, waiting = least + BAND, np.inf, 0, 0
        while seen < len(fringe):
            estimate, value, row, column = fringe[seen]
            seen += 1
            if estimate > limit:
                fringe[waiting] = estimate, value, row, column
                least, waiting = min(least, estimate), waiting + 1
            elif value == values[row, column]:  # or a better way has been found since
                for n in range(8):
                    r, c = row + _DOWN[n], column + _RIGHT[n]
                    if 0 <= r < rows and 0 <= c < columns:
                        better = np.float64(np.float32(value + _LENGTH[n] * costs[r, c]))
                        if better < values[r, c] * (1 - ROUNDING):
                            values[r, c] = better
                            fringe.append((better + _on_empty_floor(r, c, start), better, r, c))
        del fringe[waiting:]


@compiled(allocates=False)
def _is_on_the_rim(values: Array, costs: Array, row: int, column: int, kept: float) -> bool:
    """Tell whether a neighbour has no value to keep, or has one that this cell could better."""
    for n in range(8):
        r, c = row + _DOWN[n], column + _RIGHT[n]
        if 0 <= r < values.shape[0] and 0 <= c < values.shape[1]:
            better = values[row, column] + _LENGTH[n] * costs[r, c]
            if values[r, c] >= kept or better < values[r, c] * (1 - ROUNDING):
                return True
    return False


@inlined
def _on_empty_floor(row: int, column: int, start: Cell) -> float:
    """Return the cost of a way between two cells if nothing is near it: the octile distance."""
    down, across = abs(row - start[0]), abs(column - start[1])
    return max(down, across) + (math.sqrt(2.0) - 1) * min(down, across)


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
    lengths[start], room = 0.0, _room(free, width)
    frontier: list = [(0.0, start, start)]
    while frontier:
        _, cell, corner = heapq.heappop(frontier)
        if done[cell]:
            continue
        if not _in_sight(room, width, corner, cell):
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
def _room(free: Flags, width: int) -> Array:
    """Return the king's moves from each cell to the nearest that is not free, in two passes."""
    room = np.zeros(len(free), np.int32)
    for cell in range(len(free)):
        if free[cell]:
            above = min(room[cell - width - 1], room[cell - width], room[cell - width + 1])
            room[cell] = 1 + min(above, room[cell - 1])
    for cell in range(len(free) - 1, -1, -1):
        if free[cell]:
            below = min(room[cell + width - 1], room[cell + width], room[cell + width + 1])
            room[cell] = min(room[cell], 1 + min(below, room[cell + 1]))
    return room


@compiled
def _in_sight(room: Array, width: int, one: int, other: int) -> bool:
    """Walk along the line, in strides as long as the room around each cell allows."""
    row, column = one // width - 1, one % width - 1  # as they were before the padding
    down, right = other // width - one // width, other % width - one % width
    steps, n = max(abs(down), abs(right)), 1
    while n < steps:
        r, c = round(row + down * n / steps), round(column + right * n / steps)
        stride = room[(r + 1) * width + c + 1]
        if stride == 0:
            return False
        n += stride
    return True


# A grid's four moves, which grid worlds and rovers that move by cells share.

MOVE_NAMES = ("up", "right", "down", "left")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # rows down and columns right


def neighbours(blocked: Flags) -> Ints:
    """Return the cell that each move leads to from each cell: itself, where the way is blocked."""
    columns = blocked.shape[1]
    cells = np.arange(blocked.size)
    row, column = cells[:, None] // columns + MOVES[:, 0], cells[:, None] % columns + MOVES[:, 1]
    barred = np.pad(blocked, 1, constant_values=True)[row + 1, column + 1] | blocked.reshape(-1, 1)
    return np.where(barred, cells[:, None], row * columns + column)

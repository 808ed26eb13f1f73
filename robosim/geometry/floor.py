"""The floor grid: square cells over a rover's world, numbered as a grid world's are."""

import math

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.geometry.obstacles import distance
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, Bounds, X, Y

MAX_CELLS = 16_000_000


class FloorGrid:
    """Square cells. Row 0 is at the top, where y is greatest, and column 0 on the left."""

    def __init__(self, bounds: Bounds, cell: float) -> None:
        self.bounds, self.cell = bounds, cell
        self.left, bottom, right, self.top = bounds
        rows, columns = (self.top - bottom) / cell, (right - self.left) / cell
        if max(rows, 1) * max(columns, 1) > MAX_CELLS:
            raise BadInput(
                f"cells of {cell:g} m cut this floor into more than the limit of {MAX_CELLS:,}; "
                "use larger cells or smaller bounds"
            )
        self.rows, self.columns = (max(1, math.ceil(n - 1e-6)) for n in (rows, columns))
        self.shape = (self.rows, self.columns)

    def locate(self, points: Floats) -> tuple[Ints, Ints]:
        """Return the row and column of each point; one outside counts as in the nearest cell."""
        row = ((self.top - points[..., 1]) / self.cell).clip(0, self.rows - 1)
        column = ((points[..., 0] - self.left) / self.cell).clip(0, self.columns - 1)
        return row.astype(np.int64), column.astype(np.int64)

    def number(self, points: Floats) -> Ints:
        """Return the number of each point's cell, counting along the rows."""
        row, column = self.locate(points)
        return row * self.columns + column

    def cell_of(self, point: Floats) -> tuple[int, int]:
        """Return one point's row and column, as the planners take them."""
        row, column = self.locate(point)
        return int(row), int(column)

    def centre(self, row: Ints | int, column: Ints | int) -> Floats:
        """Return the x and y of the middle of each cell."""
        x, y = self.left + (column + 0.5) * self.cell, self.top - (row + 0.5) * self.cell
        points = np.empty((*np.broadcast(x, y).shape, 2))
        points[..., 0], points[..., 1] = x, y
        return points

    def clearance(self, shapes: Floats, reach: float) -> Floats:
        """Return the distance from each cell's centre to the nearest shape, up to `reach`."""
        gaps = np.full(self.shape, reach, np.float64)
        cos, sin = np.abs(np.cos(shapes[:, YAW])), np.abs(np.sin(shapes[:, YAW]))
        length, width, extra = shapes[:, HALF_X], shapes[:, HALF_Y], shapes[:, RADIUS] + reach
        half = np.stack(
            [cos * length + sin * width + extra, -sin * length - cos * width - extra], 1
        )
        tops, lefts = self.locate(shapes[:, [X, Y]] - half)
        bottoms, rights = self.locate(shapes[:, [X, Y]] + half)
        windows = np.column_stack([tops, bottoms, lefts, rights])
        corner = float(self.left), float(self.top)
        _lower_gaps(gaps, np.array(shapes, float), windows, *corner, float(self.cell))
        return gaps


@compiled(allocates=False)
def _lower_gaps(
    gaps: Floats, shapes: Floats, windows: Ints, left: float, top: float, cell: float
) -> None:
    """Each shape's window has its first and last row, and then its first and last column."""
    for n in range(len(shapes)):
        for row in range(windows[n, 0], windows[n, 1] + 1):
            for column in range(windows[n, 2], windows[n, 3] + 1):
                x, y = left + (column + 0.5) * cell, top - (row + 0.5) * cell
                gaps[row, column] = min(gaps[row, column], distance(x, y, shapes[n]))

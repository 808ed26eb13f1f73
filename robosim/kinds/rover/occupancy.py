"""An occupancy map, packed so that it can travel inside a scene."""

import base64
import math
import zlib
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from robosim.arrays import Flags, Floats, Image
from robosim.checking import Count, Real, Record
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.planning.navigation import connected_regions

FREE, OCCUPIED, UNKNOWN = 0, 1, 2
MAX_PIXELS = 16_000_000
MAX_WALLS = 20_000  # boxes, after merging
NARROWEST = 0.1  # metres across the smallest robot
SMALLEST_SHARE = 0.05  # a region counts as floor from this share of the largest one's area

Window = tuple[slice, slice]  # rows and columns
Side = Annotated[int, Meta(ge=1, le=MAX_PIXELS)]


class OccupancyMap(Record, frozen=True, omit_defaults=True):
    """Free, occupied and unknown pixels, and where they lie."""

    made_by_the_loader: ClassVar[bool] = True  # so `explain` leaves these keys out

    width: Side
    height: Side
    resolution: Annotated[float, Meta(ge=0.001, le=10)]  # metres along a pixel
    origin: tuple[Real, Real, Real]  # x, y and yaw of the bottom left corner
    pixels: str  # one byte each, top row first; zlib, then base64
    cropped: tuple[Count, Count, Count] | None = None  # the pixels of each kind that were cut away

    def __post_init__(self) -> None:
        if self.width * self.height > MAX_PIXELS:
            raise ValueError(f"the map has more than the limit of {MAX_PIXELS:,} pixels")

    @classmethod
    def of(
        cls, cells: Image, resolution: float, origin: tuple[float, float, float]
    ) -> "OccupancyMap":
        """Pack some cells. If they are past the limit, only those around the floor are kept."""
        cropped = None
        if cells.size > MAX_PIXELS:
            rows, columns = floor_window(cells == FREE, resolution)
            left, bottom = columns.start * resolution, (len(cells) - rows.stop) * resolution
            x, y = shapes.moved(shapes.box(left, bottom, 0, 0)[None], *origin)[0, :2].tolist()
            free, occupied, unknown = np.subtract(_tally(cells), _tally(cells[rows, columns]))
            cropped = int(free), int(occupied), int(unknown)
            cells, origin = cells[rows, columns], (x, y, origin[2])
        if cells.size > MAX_PIXELS:
            raise BadInput(
                f"the map's floor spans {cells.shape[1]:,} × {len(cells):,}, which is more than "
                f"the limit of {MAX_PIXELS:,} pixels; lower its resolution"
            )
        packed = base64.b64encode(zlib.compress(cells.astype(np.uint8).tobytes())).decode()
        return cls(cells.shape[1], cells.shape[0], resolution, origin, packed, cropped)

    def cells(self) -> Image:
        """Return FREE, OCCUPIED or UNKNOWN for each pixel, top row first."""
        try:
            packed = base64.b64decode(self.pixels)
            raw = zlib.decompressobj().decompress(packed, self.width * self.height + 1)
            return np.frombuffer(raw, np.uint8).reshape(self.height, self.width)
        except (ValueError, zlib.error):
            raise BadInput("map.pixels is damaged, or does not fit its width and height") from None

    def counts(self) -> dict[str, int]:
        counts = np.add(_tally(self.cells()), self.cropped or 0).tolist()
        return {"free": counts[FREE], "occupied": counts[OCCUPIED], "unknown": counts[UNKNOWN]}

    def bounds(self) -> list[float]:
        """Return the upright rectangle around the free pixels."""
        return self._upright(window_around(self._free()))

    def floor_bounds(self) -> list[float]:
        """Return the upright rectangle around the floor, without far specks and stray rays."""
        return self._upright(floor_window(self._free(), self.resolution))

    def walls(self, bounds: shapes.Bounds) -> Floats:
        """Return boxes over all that is not known to be free, out to the bounds."""
        x, y, yaw = self.origin
        corners = shapes.moved(shapes.moved(_corners(bounds), -x, -y, 0), 0, 0, -yaw)[:, :2]
        free = self._free(corners)
        window = window_around(free)
        free, extent = free[window], self._extent(window)
        boxes = shapes.boxes_covering(~free, self.resolution)
        if len(boxes) > MAX_WALLS:
            boxes = shapes.boxes_covering(~wide_enough(free, self.resolution), self.resolution)
        if len(boxes) > MAX_WALLS:
            raise BadInput(
                f"map: it needs {len(boxes):,} boxes, and the limit is {MAX_WALLS:,}; clean up its "
                "speckles, or lower its resolution"
            )
        # The frame must fill whatever the bounds have outside it, such as a turned map's corners.
        beyond = np.maximum(extent[:2] - corners, corners - extent[2:]).max(initial=0)
        frame = shapes.walls_around(extent, 0.1 + beyond)
        boxes = shapes.moved(boxes, *extent[:2], 0.0)
        return shapes.moved(np.concatenate([boxes, frame]), *self.origin)

    def _free(self, corners: Floats | None = None) -> Flags:
        """Return which pixels are free: all, or those among some corners in the map's frame."""
        free = self.cells() == FREE
        if corners is not None:
            left, bottom = (
                max(0, math.floor(edge)) for edge in corners.min(axis=0) / self.resolution
            )
            right, top = (max(0, math.ceil(edge)) for edge in corners.max(axis=0) / self.resolution)
            free[:, :left] = free[:, right:] = free[::-1][:bottom] = free[::-1][top:] = False
        if not free.any():
            raise BadInput("map: it has no free pixel within the bounds")
        return free

    def _extent(self, window: Window) -> shapes.Bounds:
        """Return a window's edges in the map's frame."""
        (rows, columns), height = window, self.height
        edges = np.array([columns.start, height - rows.stop, columns.stop, height - rows.start])
        return tuple((edges * self.resolution).tolist())

    def _upright(self, window: Window) -> list[float]:
        points = shapes.moved(_corners(self._extent(window)), *self.origin)[:, :2].round(9)
        return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]


def _corners(bounds: shapes.Bounds) -> Floats:
    return np.array([shapes.box(x, y, 0, 0) for x in bounds[::2] for y in bounds[1::2]])


def _tally(cells: Image) -> list[int]:
    return [int(np.count_nonzero(cells == kind)) for kind in (FREE, OCCUPIED, UNKNOWN)]


def floor_window(free: Flags, resolution: float) -> Window:
    """Return the window around the floor, without the specks and stray rays that mapping leaves."""
    # One empty row or column parts regions as well as a thousand do.
    used = (free.any(axis=axis) for axis in (1, 0))
    rows, columns = (np.flatnonzero(flags | np.roll(flags, 1)) for flags in used)
    regions, count = connected_regions(wide_enough(free[np.ix_(rows, columns)], resolution), False)
    if not count:
        return window_around(free)
    areas = np.bincount(regions[regions > 0])
    down, across = window_around((areas >= SMALLEST_SHARE * areas.max())[regions])
    (top, bottom), (left, right) = rows[down][[0, -1]].tolist(), columns[across][[0, -1]].tolist()
    return slice(top, bottom + 1), slice(left, right + 1)


def wide_enough(free: Flags, resolution: float) -> Flags:
    """Return the free pixels without those in gaps that no robot could enter."""
    return _in_squares(np.ascontiguousarray(free), max(1, math.ceil(NARROWEST / resolution - 1e-6)))


@compiled
def _in_squares(free: Flags, side: int) -> Flags:
    """Return the pixels that are in some free square of this side: a morphological opening."""
    rows, columns = free.shape
    sizes = np.zeros((rows + 2, columns + 2), np.int32)
    for r in range(1, rows + 1):  # of the largest square that has its bottom right corner here
        for c in range(1, columns + 1):
            if free[r - 1, c - 1]:
                sizes[r, c] = 1 + min(sizes[r - 1, c - 1], sizes[r - 1, c], sizes[r, c - 1])
    for r in range(rows, 0, -1):  # and then how much further a large enough one reaches
        for c in range(columns, 0, -1):
            further = max(sizes[r + 1, c + 1], sizes[r + 1, c], sizes[r, c + 1]) - 1
            sizes[r, c] = side if sizes[r, c] >= side else further
    return sizes[1:-1, 1:-1] > 0


def window_around(flags: Flags) -> Window:
    rows, columns = (np.flatnonzero(flags.any(axis=axis)).tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)

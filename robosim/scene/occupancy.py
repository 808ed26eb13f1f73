"""An occupancy map, packed so that it can travel inside a scene."""

import base64
import zlib
from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.arrays import Flags, Floats, Image
from robosim.checking import Real, Record
from robosim.errors import BadInput
from robosim.planning import shapes

FREE, OCCUPIED, UNKNOWN = 0, 1, 2
MAX_PIXELS = 16_000_000
MAX_WALLS = 20_000  # boxes, after merging

Side = Annotated[int, Meta(ge=1, le=MAX_PIXELS)]


class OccupancyMap(Record, frozen=True):
    width: Side
    height: Side
    resolution: Annotated[float, Meta(ge=0.001, le=10)]  # metres along a pixel
    origin: tuple[Real, Real, Real]  # x, y and yaw of the bottom left corner
    pixels: str  # one byte each, top row first; zlib, then base64

    def __post_init__(self) -> None:
        if self.width * self.height > MAX_PIXELS:
            raise ValueError(f"the map has more than the limit of {MAX_PIXELS:,} pixels")

    @classmethod
    def of(
        cls, cells: Image, resolution: float, origin: tuple[float, float, float]
    ) -> "OccupancyMap":
        packed = base64.b64encode(zlib.compress(cells.astype(np.uint8).tobytes())).decode()
        return cls(cells.shape[1], cells.shape[0], resolution, origin, packed)

    def cells(self) -> Image:
        """Return FREE, OCCUPIED or UNKNOWN for each pixel, top row first."""
        try:
            packed = base64.b64decode(self.pixels)
            raw = zlib.decompressobj().decompress(packed, self.width * self.height + 1)
            return np.frombuffer(raw, np.uint8).reshape(self.height, self.width)
        except (ValueError, zlib.error):
            raise BadInput("map.pixels is damaged, or does not fit its width and height") from None

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.cells().ravel(), minlength=3).tolist()
        return {"free": counts[FREE], "occupied": counts[OCCUPIED], "unknown": counts[UNKNOWN]}

    def bounds(self) -> list[float]:
        """Return the upright rectangle around the free pixels."""
        _, (left, bottom, right, top) = self._free_part()
        corners = np.array([shapes.box(x, y, 0, 0) for x in (left, right) for y in (bottom, top)])
        points = shapes.moved(corners, *self.origin)[:, :2].round(9)
        return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]

    def walls(self, bounds: shapes.Bounds) -> Floats:
        """Return boxes over all that is not known to be free, out to the bounds."""
        free, extent = self._free_part()
        boxes = shapes.moved(shapes.boxes_covering(~free, self.resolution), *extent[:2], 0.0)
        if len(boxes) > MAX_WALLS:
            raise BadInput(
                f"map: it needs {len(boxes):,} boxes, and the limit is {MAX_WALLS:,}; clean up its "
                "speckles, or lower its resolution"
            )
        # The frame must fill whatever the bounds have outside it, such as a turned map's corners.
        x, y, yaw = self.origin
        corners = np.array(
            [shapes.box(a - x, b - y, 0, 0) for a in bounds[::2] for b in bounds[1::2]]
        )
        points = shapes.moved(corners, 0, 0, -yaw)[:, :2]
        beyond = np.maximum(extent[:2] - points, points - extent[2:]).max(initial=0)
        frame = shapes.walls_around(extent, 0.1 + beyond)
        return shapes.moved(np.concatenate([boxes, frame]), *self.origin)

    def _free_part(self) -> tuple[Flags, shapes.Bounds]:
        """Crop to the free pixels. Return which are free, and their extent in the map's frame."""
        free = self.cells() == FREE
        if not free.any():
            raise BadInput("map: it has no free pixel")
        (top, bottom), (left, right) = (np.flatnonzero(free.any(axis=n))[[0, -1]] for n in (1, 0))
        edges = np.array([left, self.height - bottom - 1, right + 1, self.height - top])
        return free[top : bottom + 1, left : right + 1], tuple((edges * self.resolution).tolist())

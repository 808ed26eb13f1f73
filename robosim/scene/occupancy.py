"""An occupancy map, packed so that it can travel inside a scene."""

import base64
import zlib
from typing import Annotated

import numpy as np
from msgspec import Meta

from robosim.arrays import Floats, Image
from robosim.checking import Real, Record
from robosim.errors import BadInput
from robosim.planning import shapes

FREE, OCCUPIED, UNKNOWN = 0, 1, 2
MAX_PIXELS = 16_000_000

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

    def walls(self) -> Floats:
        """Return boxes over everything that is not known to be free."""
        boxes = shapes.boxes_covering(self.cells() != FREE, self.resolution)
        return shapes.moved(boxes, *self.origin)

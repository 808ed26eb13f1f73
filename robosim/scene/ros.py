"""Reads a ROS map_server map: a YAML file, and the image that it names."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
import yaml
from msgspec import Meta
from PIL import Image as Pillow

from robosim.arrays import Image
from robosim.checking import Real, Record, Share, explained
from robosim.errors import BadInput
from robosim.scene.files import read_text
from robosim.scene.occupancy import FREE, MAX_PIXELS, OCCUPIED, UNKNOWN, OccupancyMap

MAX_YAML_LENGTH = 20_000
FORMATS = ("PPM", "PNG", "BMP", "JPEG", "TIFF")  # Pillow's PPM covers PGM


class Description(Record, frozen=True):
    image: str
    resolution: Annotated[float, Meta(ge=0.001, le=10)]
    origin: tuple[Real, Real, Real]
    occupied_thresh: Share
    free_thresh: Share
    negate: bool = False
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    def __post_init__(self) -> None:
        if self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh must not be above occupied_thresh")


def read_map(path: Path) -> OccupancyMap:
    said = _description(read_text(path))
    pixels = _pixels(path.parent / said.image)
    grey = pixels[..., :3].mean(axis=2, dtype=np.float64)
    if said.mode == "raw":  # the value is a percentage, and anything above 100 is unknown
        occupancy, known = grey.round() / 100, grey.round() <= 100
    else:
        occupancy = grey / 255 if said.negate else (255 - grey) / 255
        known = pixels[..., 3] == 255 if said.mode == "scale" else np.ones(grey.shape, bool)
    cells = np.full(grey.shape, UNKNOWN, np.uint8)
    cells[known & (occupancy > said.occupied_thresh)] = OCCUPIED
    cells[known & (occupancy < said.free_thresh)] = FREE
    if not (cells == FREE).any():
        raise BadInput(f"{said.image} has no free pixel; check negate and free_thresh")
    return OccupancyMap.of(cells, said.resolution, said.origin)


def _description(text: str) -> Description:
    if len(text) > MAX_YAML_LENGTH:
        raise BadInput(
            f"a map's YAML is a few lines; this is past the limit of {MAX_YAML_LENGTH:,}"
        )
    try:
        # Every value stays text until its key's type is known: to YAML, 5e-2 is not a number.
        data = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"this is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(data, dict):
        raise BadInput("expected the keys of a ROS map: image, resolution, origin and so on")
    for key, value in data.items():
        data[key] = [_plain(it) for it in value] if isinstance(value, list) else _plain(value, key)
    try:
        return msgspec.convert(data, Description, strict=False)
    except msgspec.ValidationError as error:
        raise explained(error, Description) from None


def _plain(value: object, key: str = "") -> object:
    if not isinstance(value, str) or key == "image":
        return value
    try:
        return value.lower() if key in ("mode", "negate") else float(value)
    except ValueError:
        return value


def _pixels(path: Path) -> Image:
    """Return an image as red, green, blue and alpha."""
    too_large = BadInput(f"image: {path.name} has more than the limit of {MAX_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore"), Pillow.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if image.mode.startswith("I"):  # 16 bits a pixel, which Pillow would clip
                return np.asarray(
                    Pillow.fromarray((np.asarray(image) >> 8).astype("u1")).convert("RGBA")
                )
            return np.asarray(image.convert("RGBA"))
    except Pillow.DecompressionBombError:
        raise too_large from None
    except FileNotFoundError:
        raise BadInput(f"image: {path} is missing; the path is relative to the YAML file") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise BadInput(f"image: cannot read {path} as PGM or PNG: {error}") from None

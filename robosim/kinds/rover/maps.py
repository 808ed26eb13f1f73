"""Reads a rover scene's `map`, from text or from a ROS map_server YAML file and its image.

With v the mean of a pixel's colour channels, p is (255 − v) / 255, or v / 255 under `negate`. A
pixel is occupied above `occupied_thresh`, free below `free_thresh`, and otherwise unknown, as it is
with any transparency. In the mode `trinary` a saver's grey is unknown whatever the thresholds say.
In `scale` only the thresholds count, and in `raw` p is v / 100.
"""

import re
import warnings
from contextlib import suppress
from difflib import get_close_matches
from os.path import expanduser
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

import msgspec
import numpy as np
import yaml
from msgspec import Meta, to_builtins
from PIL import Image as Pillow

from robosim.arrays import Data, Image
from robosim.checking import Real, Record, Share, checked, explained, keys_of
from robosim.errors import BadInput, about, unknown
from robosim.kinds.grid.layout import letters_of, with_layout_embedded
from robosim.kinds.grid.scene import OPEN, WALL
from robosim.kinds.rover.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap
from robosim.text import read_text
from robosim.world.overlay import merged

MAX_YAML_LENGTH = 20_000
MAX_IMAGE_PIXELS = 150_000_000  # before the border is cropped
FORMATS = ("PPM", "PNG", "BMP", "GIF", "JPEG", "TIFF")  # Pillow's PPM covers PGM
STRIP = 256  # rows that are converted at once
SECONDS_PER_METRE = "max(6, 3 / robot.speed)"

SAVED_FREE, SAVED_UNKNOWN = 254, 205  # the shades that map savers write
JPEG_NOISE = 24  # half way from one of those to the other
YES_OR_NO = {"yes": "true", "on": "true", "y": "true", "no": "false", "off": "false", "n": "false"}


class MapFile(Record, frozen=True):
    """The keys of a ROS map's YAML file."""

    image: str
    resolution: Annotated[float, Meta(ge=0.001, le=10)]
    origin: tuple[Real, Real, Real]
    occupied_thresh: Share = 0.65
    free_thresh: Share = 0.196
    negate: bool = False
    mode: Literal["trinary", "scale", "raw"] = "trinary"


class DrawnMap(Record, frozen=True):
    """A map that is drawn as text."""

    layout: Annotated[str, Meta(pattern=r"\S")]  # "#" for a wall and "." or a space for open floor
    resolution: Annotated[float, Meta(ge=0.001, le=10)]
    origin: tuple[Real, Real, Real] = (0.0, 0.0, 0.0)


def read(path: Path) -> Data:
    """Return the scene of a ROS map that is opened by itself."""
    return {"extends": "arena", "description": "A ROS occupancy map.", **_real(read_map(path))}


def with_map_embedded(keys: Data, folder: Path) -> Data:
    """Embed a ROS map or a drawn one. Keys that are not given beside it are fitted to the map."""
    given = keys["map"]
    if isinstance(given, str):
        with about(f"map: {given}"):
            real = _real(read_map(folder / expanduser(given)))
        return merged(real, {key: keys[key] for key in keys if key != "map"})
    if isinstance(given, dict) and "pixels" not in given:
        with about("map"):
            drawn = checked(with_layout_embedded(given, folder), DrawnMap)
            walls = letters_of(drawn.layout, {WALL, OPEN}) == WALL
        embedded = OccupancyMap.of(walls.astype(np.uint8), drawn.resolution, drawn.origin)
        return {"bounds": embedded.bounds(), **keys, "map": to_builtins(embedded)}
    return keys


def _real(place: OccupancyMap) -> Data:
    """Return a real place's keys. The time limit allows for a way right round the map."""
    left, bottom, right, top = bounds = place.floor_bounds()
    around = 2 * (right - left + top - bottom)
    return {
        "map": to_builtins(place),
        "bounds": bounds,
        "controller": "navigator",
        "scatter": 0,
        "goal_distance": "auto",
        "time_per_metre": {"formula": SECONDS_PER_METRE},
        "time_limit": {"formula": f"min(1e6, 30 + {SECONDS_PER_METRE} * {round(around)})"},
    }


def read_map(path: Path) -> OccupancyMap:
    keys = _description(read_text(path))
    cells = _cells(_image_path(keys.image, path.parent), keys)
    if not (cells == FREE).any():
        raise BadInput(f"{keys.image} has no free pixel; check negate and free_thresh")
    return OccupancyMap.of(cells, keys.resolution, keys.origin)


def _description(text: str) -> MapFile:
    if len(text) > MAX_YAML_LENGTH:
        raise BadInput(
            f"a map's YAML is a few lines; this is past the limit of {MAX_YAML_LENGTH:,}"
        )
    try:
        # Every value stays text until its key's type is known: to YAML, 5e-2 is not a number.
        # ROS's parser also takes tabs, and the first line that OpenCV writes.
        data = yaml.load(text.expandtabs().removeprefix("%YAML:1.0"), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"this is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(data, dict) or data.keys().isdisjoint(
        ["image", "free_thresh", "occupied_thresh"]
    ):
        raise BadInput(
            "a YAML file is read as a ROS map, and this lacks the keys of a ROS map: image, "
            "resolution, origin and so on. Any other world is written as a .toml scene"
        )
    try:
        return msgspec.convert(_known_keys(data), MapFile, strict=False)
    except msgspec.ValidationError as error:
        raise explained(error, MapFile) from None


def _known_keys(data: Data) -> Data:
    """Other keys are ignored, as in ROS, unless they misspell one that ROS would insist on."""
    known = keys_of(MapFile)
    absent = [key for key in known if key not in data and key != "mode"]
    for key in data:
        if key not in known and get_close_matches(key.lower(), absent, cutoff=0.85):
            raise unknown("key", key, known)
    return {key: _plain(data[key], key) for key in known if key in data}


def _plain(value: object, key: str = "") -> object:
    if key == "origin" and isinstance(value, list) and len(value) >= 2:
        x, y, yaw, *_ = *value, "0"
        # map_saver writes NaN as the yaw of a map whose orientation was never set.
        unset = isinstance(yaw, str) and re.fullmatch(r"[+-]?\.?nan(\(\w*\))?", yaw.lower())
        return [_plain(x), _plain(y), 0.0 if unset else _plain(yaw)]
    if not isinstance(value, str) or key == "image":
        return value
    try:
        number = float(value)
    except ValueError:
        return YES_OR_NO.get(value.lower(), value.lower()) if key in ("mode", "negate") else value
    return {0.0: False, 1.0: True}.get(number, number) if key == "negate" else number


def _image_path(written: str, folder: Path) -> Path:
    """A path from another machine or folder stands for the file of that name beside the YAML."""
    path = Path(written.replace("\\", "/"))
    path = path.expanduser() if path.parts[:1] == ("~",) else folder / path
    name = PureWindowsPath(written).name
    # On Windows and macOS the name may be written in another case.
    alike = [path for path in folder.glob("*") if path.name.casefold() == name.casefold()]
    for candidate in (path, folder / name, *(alike if len(alike) == 1 else ())):
        with suppress(OSError):  # such as another user's home folder
            if candidate.is_file():
                return candidate
    raise BadInput(f"image: {written} is missing; put {name} beside the YAML file")


def _cells(path: Path, keys: MapFile) -> Image:
    """Return FREE, OCCUPIED or UNKNOWN for each pixel."""
    too_large = BadInput(
        f"image: {path.name} has more than the limit of {MAX_IMAGE_PIXELS:,} pixels"
    )
    try:
        with warnings.catch_warnings(action="ignore"), Pillow.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise too_large
            meanings = _meanings(keys, _noise(image))
            cells = np.empty((image.height, image.width), np.uint8)
            for top in range(0, image.height, STRIP):
                strip = cells[top : top + STRIP]
                red, green, blue, alpha = _channels(
                    image.crop((0, top, image.width, top + len(strip)))
                )
                strip[:] = meanings[red.astype(np.uint16) + green + blue]
                strip[alpha < 255] = UNKNOWN
            return cells
    except Pillow.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise BadInput(f"image: cannot read {path} as PGM or PNG: {error}") from None


def _channels(image: Pillow.Image) -> Image:
    """Return red, green, blue and alpha."""
    if image.mode.startswith("I"):  # 16 bits a pixel, which Pillow would clip
        image = Pillow.fromarray((np.asarray(image) >> 8).astype("u1"))
    return np.moveaxis(np.asarray(image.convert("RGBA")), 2, 0)


def _noise(image: Pillow.Image) -> int:
    """Return how far the saver's grey may have strayed, in an image that has areas of it."""
    if image.format != "JPEG":
        return 0
    greys = sum(image.convert("L").histogram()[SAVED_UNKNOWN - 2 : SAVED_UNKNOWN + 3])
    return JPEG_NOISE if greys > image.width * image.height / 100 else 0


def _meanings(keys: MapFile, noise: int) -> Image:
    """Return what each sum of red, green and blue stands for."""
    shade = np.arange(3 * 255 + 1) / 3
    if keys.mode == "raw":  # the value is a percentage, and anything above 100 is unknown
        occupancy, known = shade.round() / 100, shade.round() <= 100
        clear = occupancy == 0
    else:
        lightness = 255 - shade if keys.negate else shade
        occupancy = shade / 255 if keys.negate else (255 - shade) / 255
        clear = lightness >= SAVED_FREE
        # Nav2's saver writes a free_thresh of 0.25, by which its own grey would be floor.
        grey = (shade == SAVED_UNKNOWN) | (abs(lightness - SAVED_UNKNOWN) <= noise)
        known = ~grey | (keys.mode == "scale")
    meanings = np.full(len(shade), UNKNOWN, np.uint8)
    meanings[known & (clear | (occupancy < keys.free_thresh))] = FREE
    meanings[known & (occupancy > keys.occupied_thresh)] = OCCUPIED
    return meanings

"""A rover scene's `map`, from the forms that people write to the one that travels."""

from os.path import expanduser
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, to_builtins

from robosim.arrays import Data
from robosim.checking import Real, Record, checked
from robosim.errors import about
from robosim.kinds.grid.drawing import letters_of, with_layout_embedded
from robosim.kinds.grid.scene import OPEN, WALL
from robosim.kinds.rover.maps import ros
from robosim.kinds.rover.maps.occupancy import OccupancyMap
from robosim.world.overlay import merged

SECONDS_PER_METRE = "max(6, 3 / robot.speed)"


class DrawnMap(Record, frozen=True):
    layout: Annotated[str, Meta(pattern=r"\S")]  # "#" for a wall and "." or a space for open floor
    resolution: Annotated[float, Meta(ge=0.001, le=10)]
    origin: tuple[Real, Real, Real] = (0.0, 0.0, 0.0)


def read(path: Path) -> Data:
    """Return the scene of a ROS map that is opened by itself."""
    return {"extends": "arena", "description": "A ROS occupancy map.", **_real(ros.read_map(path))}


def with_map_embedded(keys: Data, folder: Path) -> Data:
    """Embed a ROS map or a drawn one. Keys that are not given beside it are fitted to the map."""
    given = keys["map"]
    if isinstance(given, str):
        with about(f"map: {given}"):
            real = _real(ros.read_map(folder / expanduser(given)))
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

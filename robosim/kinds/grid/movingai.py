"""Reads a MovingAI `.map` file as a grid scene."""

from pathlib import Path

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.kinds.grid.drawing import grid_of
from robosim.kinds.grid.scene import MAX_SIDE, OPEN, WALL
from robosim.world.files import read_text

_TERRAIN = dict.fromkeys(".GS", OPEN) | dict.fromkeys("@OTW", WALL)


def read(path: Path) -> Data:
    numbered = enumerate(read_text(path).splitlines(), 1)
    lines = iter([(number, line.strip()) for number, line in numbered if line.strip()])
    header = {}
    for _, line in lines:
        key, *value = line.lower().split()
        if key == "map":
            break
        header[key] = " ".join(value)
    else:
        raise BadInput("no line says 'map'; a MovingAI file has type, height, width, then map")
    height, width = _side(header, "height"), _side(header, "width")

    rows = list(lines)
    if len(rows) != height:
        raise BadInput(f"the header says height {height}, but {len(rows)} rows follow")
    for number, row in rows:
        if len(row) != width:
            raise BadInput(f"line {number} has {len(row)} cells, but the header says width {width}")
        if strays := set(row) - _TERRAIN.keys():
            raise BadInput(f"line {number} has {min(strays)!r}; terrain is {' '.join(_TERRAIN)}")
    layout = "\n".join(row for _, row in rows).translate(str.maketrans(_TERRAIN))
    return grid_of(layout, "A MovingAI map")


def _side(header: dict[str, str], key: str) -> int:
    value = header.get(key, "")
    if not (value.isdecimal() and len(value) < 10 and 0 < int(value) <= MAX_SIDE):
        raise BadInput(
            f"the header needs '{key}' and a number from 1 to the limit of {MAX_SIDE}, "
            f"not {value[:20]!r}"
        )
    return int(value)

"""Reads cells that are drawn as text, in a scene or in a `.txt` file."""

import textwrap
from os.path import expanduser
from pathlib import Path

import numpy as np

from robosim.arrays import Array, Data
from robosim.errors import BadInput, about
from robosim.kinds.grid.scene import GOAL, MAX_SIDE, OPEN, WALL
from robosim.world.files import read_text


def read(path: Path) -> Data:
    """Return the scene of a maze that is opened by itself."""
    return grid_of(_read_layout(path), "A maze")


def grid_of(layout: str, what: str) -> Data:
    """Return a layout's scene, with limits that suit its size."""
    rows = _rows(layout)
    width, height = len(rows[0]), len(rows)
    steps = max(200_000, 300 * width * height)
    return {
        "extends": "grid",
        "description": f"{what} of {width} × {height} cells.",
        "layout": layout,
        "step_limit": max(1000, width * height),
        "train": {"steps": [steps, max(6_400_000, 8 * steps)]},
    }


def with_layout_embedded(keys: Data, folder: Path) -> Data:
    """Replace a `layout` that names a file with the file's text."""
    name = keys.get("layout")
    if not (isinstance(name, str) and name.lower().endswith(".txt") and "\n" not in name):
        return keys
    with about(f"layout: {name}"):
        return {**keys, "layout": _read_layout(folder / expanduser(name))}


def letters_of(layout: str, known: set[str]) -> Array:
    """Return a layout's letters, by row and column."""
    rows = _rows(layout)
    for number, row in enumerate(rows, 1):
        if not row:
            raise BadInput(f"layout: line {number} is blank; delete it, or draw its floor as dots")
        if strays := set(row) - known:
            raise BadInput(
                f"layout: line {number} has {min(strays)!r}; use one of "
                f"{' '.join(sorted(known))}"
                + (", or declare it under [marks]" if GOAL in known else "")
            )
        if len(row) != len(rows[0]):
            raise BadInput(
                f"layout is ragged: line {number} has {len(row)} cells, but line 1 has "
                f"{len(rows[0])}"
            )
    return np.array(rows).view("U1").reshape(len(rows), -1)


def _read_layout(path: Path) -> str:
    if not (layout := read_text(path)).strip():
        raise BadInput("the file is empty")
    return layout


def _rows(layout: str) -> list[str]:
    """Return the rows without their blank margins, and with a dot for each space of floor."""
    rows = [line.strip() for line in layout.strip().split("\n", MAX_SIDE)]
    if (height := len(rows)) > MAX_SIDE:
        raise BadInput(f"layout: its lines are past the limit of {MAX_SIDE} a side")
    dotted = OPEN in layout
    # Unless spaces are floor, each line may be indented as it likes.
    if any(" " in row for row in rows) or not (dotted or len(set(map(len, rows))) == 1):
        lines = textwrap.dedent(layout.replace("\r\n", "\n")).strip("\n").split("\n")
        rows = [line.rstrip() for line in lines]
    # Cells may be spaced out to look square, as in "# S . #".
    spaced = not any(row[1::2].strip() for row in rows)
    if spaced and (dotted or (height > 2 and rows[0] == rows[-1] and set(rows[0][::2]) == {WALL})):
        rows = [row[::2] for row in rows]
    if (width := max(map(len, rows))) > MAX_SIDE:
        raise BadInput(f"layout: {width} × {height} cells is past the limit of {MAX_SIDE} a side")
    if not dotted:  # editors strip the floor from the ends of lines
        rows = [row and row.ljust(width) for row in rows]
    return [row.replace(" ", OPEN) for row in rows]

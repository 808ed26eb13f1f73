"""A grid's cells: drawn as text, read from a file or made at random, and checked to be solvable."""

import re
import textwrap
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path

import numpy as np

from robosim.arrays import Array, Data, Flags
from robosim.errors import BadInput, about
from robosim.kinds.grid.scene import GOAL, MAX_SIDE, OPEN, START, WALL, GridScene
from robosim.planning.navigation import connected_regions
from robosim.text import read_text

SIZES = ("rows", "columns", "obstacles")
ENDS = {"start": START, "goal": GOAL}


def read(path: Path) -> Data:
    """Return the scene of a maze that is opened by itself."""
    return grid_of(_read_layout(path), "a maze")


def grid_of(layout: str, what: str) -> Data:
    """Return a layout's scene, with limits that suit its size."""
    rows = _rows(layout)
    width, height = len(rows[0]), len(rows)
    steps = max(200_000, 300 * width * height)
    return {
        "extends": "grid",
        "description": f"Find the way through {what}.",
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


def sizes_of(layout: str) -> Data:
    """Return the values that a layout gives to the keys that it stands in for."""
    rows = _rows(layout)
    return {"rows": len(rows), "columns": len(rows[0]), "obstacles": layout.count(WALL)}


def reconciled(base: Data, over: Data) -> Data:
    """Refuse new keys that a layout contradicts. Return `base`, less the ends that it redraws."""
    layout = over.get("layout", base.get("layout"))
    if not (isinstance(layout, str) and layout.strip()):
        return base
    # Files that the page saved before 0.5 hold the sizes from before the first edit.
    was_saved = over.keys() >= {*SIZES} or re.search(r"-edited-\d+$", str(over.get("name")))
    if base or not was_saved:
        _refuse_other_sizes(layout, over)
    if isinstance(train := over.get("train"), dict) and "layout" not in train:
        with about("train"):
            _refuse_other_sizes(layout, train)
    for key, letter in ENDS.items():
        if "layout" in over and letter in layout:
            cell, is_file = over.get(key), "name" in over  # --set may move what a file has drawn
            if is_file and isinstance(cell, list) and _cells_of(letter, layout) != [cell]:
                raise BadInput(f"{key} is {cell}, but the layout has {letter} elsewhere; keep one")
            if isinstance(base.get(key), list | tuple):
                base = base | {key: None}
    return base


def _refuse_other_sizes(layout: str, keys: Data) -> None:
    cure = "edit the drawing, or set layout='' for a grid of random walls"
    for key in SIZES:
        if key in keys and keys[key] != (drawn := sizes_of(layout)[key]):
            raise BadInput(f"{key}: this scene has a layout, which gives it {drawn}; {cure}")
    if "layout_seed" in keys and "layout" not in keys:
        raise BadInput(f"layout_seed: this scene has a layout, so no wall is random; {cure}")


def _cells_of(letter: str, layout: str) -> list[list[int]]:
    rows = enumerate(_rows(layout))
    return [[x, y] for y, row in rows for x, found in enumerate(row) if found == letter]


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


# A scene's keys become its cells.


@dataclass(frozen=True)
class GridPlan:
    """A grid's cells, with where episodes start and end."""

    letters: Array  # (rows, columns); walls, open cells and marks
    starts: Flags
    goals: Flags

    @property
    def walls(self) -> Flags:
        return self.letters == WALL


def plan_of(scene: GridScene) -> GridPlan:
    """Lay a scene out, or say why it cannot be played."""
    known = {WALL, OPEN, START, GOAL, *scene.marks}
    letters = letters_of(scene.layout, known) if scene.layout.strip() else _drawn_at_random(scene)
    starts, goals = letters == START, letters == GOAL
    letters[starts | goals] = OPEN
    regions, count = connected_regions(~np.isin(letters, [WALL, *scene.pits]), False)
    if not count:
        raise BadInput("layout: there is no open cell")

    if isinstance(scene.start, tuple):
        starts = _only(regions, scene.start, "start")
    if scene.goal:
        goals = _only(regions, scene.goal, "goal")
    anchors = regions[goals if goals.any() else starts]
    largest = np.bincount(regions[regions > 0]).argmax()
    region = np.isin(regions, anchors if len(anchors) else largest)
    if not goals.any():
        goals.flat[np.flatnonzero(region & ~starts)[-1:]] = True
    if scene.start == "random":
        starts = region & ~goals
    elif not starts.any():
        starts.flat[np.flatnonzero(region & ~goals)[:1]] = True

    if not (starts.any() and goals.any()) or (starts & goals).any():
        raise BadInput("start and goal must be two different open cells")
    if (cut_off := np.argwhere(starts & ~np.isin(regions, regions[goals]))).size:
        start, goal = cut_off[0, ::-1].tolist(), np.argwhere(goals)[0, ::-1].tolist()
        raise BadInput(
            f"goal {goal} cannot be reached from start {start}: walls or pits cut it off"
        )
    return GridPlan(letters, starts, goals)


def text_of(letters: Array) -> str:
    """Write cells as a scene's `layout`."""
    return "\n".join("".join(row) for row in letters.tolist())


def _drawn_at_random(scene: GridScene) -> Array:
    """Keep one random shortest path open, and put the walls anywhere else."""
    rng = np.random.default_rng(scene.layout_seed)
    letters = np.full((scene.rows, scene.columns), OPEN)
    start = scene.start if isinstance(scene.start, tuple) else (0, 0)
    goal = scene.goal or (scene.columns - 1, scene.rows - 1)
    everywhere = np.ones(letters.shape)
    letters[_only(everywhere, start, "start")] = START
    letters[_only(everywhere, goal, "goal")] = GOAL

    way = np.subtract(goal, start)
    moves = rng.permutation(np.repeat(np.diag(np.sign(way)), np.abs(way), axis=0))
    x, y = (start + moves.cumsum(axis=0)).T
    spare = letters == OPEN
    spare[y, x] = False
    if scene.obstacles > spare.sum():
        raise BadInput(
            f"obstacles: {scene.obstacles} would leave no path in this grid; "
            f"the most is {spare.sum()}"
        )
    letters.flat[rng.choice(np.flatnonzero(spare), scene.obstacles, replace=False)] = WALL
    return letters


def _only(regions: Array, cell: tuple[int, int], key: str) -> Flags:
    (rows, columns), (x, y) = regions.shape, cell
    if x >= columns or y >= rows:
        raise BadInput(
            f"{key} {[x, y]} is outside the grid: x goes up to {columns - 1}, and y to {rows - 1}"
        )
    if not regions[y, x]:
        raise BadInput(f"{key} {[x, y]} is inside a wall or a pit (x is the column, y the row)")
    flags = np.zeros(regions.shape, bool)
    flags[y, x] = True
    return flags


# A MovingAI `.map` file is a grid scene too.

_TERRAIN = dict.fromkeys(".GS", OPEN) | dict.fromkeys("@OTW", WALL)


def read_movingai(path: Path) -> Data:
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
    return grid_of(layout, "a MovingAI map")


def _side(header: dict[str, str], key: str) -> int:
    value = header.get(key, "")
    if not (value.isdecimal() and len(value) < 10 and 0 < int(value) <= MAX_SIDE):
        raise BadInput(
            f"the header needs '{key}' and a number from 1 to the limit of {MAX_SIDE}, "
            f"not {value[:20]!r}"
        )
    return int(value)

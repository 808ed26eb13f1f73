"""A grid as a board, with its values, its best path and the robot's belief painted on.

The centre of a cell is at x = its column and y = minus its row.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from robosim import palette
from robosim.arrays import Array, Data, Flags, Floats, Image
from robosim.checking import checked
from robosim.errors import BadInput
from robosim.geometry.solids import Drawing, FloorImage, Lines, Solid, segments
from robosim.kinds.grid.layout import ENDS, SIZES, GridPlan, plan_of, sizes_of, text_of
from robosim.kinds.grid.scene import GOAL, MAX_SIDE, OPEN, START, WALL, GridScene
from robosim.planning.navigation import MOVE_NAMES, MOVES, neighbours
from robosim.spec import Spec
from robosim.world.floor_looks import FloorLooks, disc, round_robot
from robosim.world.looks import Editable, Editor, Snapshot
from robosim.world.schemas import scene_from
from robosim.world.telemetry import Telemetry

RADIUS, WALL_HEIGHT, WIDEST_VIEW = 0.3, 0.3, 48  # in cells
BLOCK = (78, 88, 108)  # darker than other walls, to stand out from the paint
SENSED = (255, 40, 110)
MOST_RAISED_WALLS = 6000  # more than these are only painted
COLOURS = {"walls": palette.WALL, "pits": palette.OBSTACLE, "goals": palette.GOAL}
CLIFF = "C"  # the mark that a scene with none is given
TOOLS = {
    "Add or remove a wall": WALL,
    "Add or remove a cliff": CLIFF,
    "Move the start": START,
    "Move the goal": GOAL,
}
BELIEF_KEY = "Purple is the robot's belief: the deeper, the likelier that it is there."
BEST_KEY = "Each cell shows its highest value, from purple (worst) to yellow (best)."
MOVES_KEY = (
    "Each cell shows its four moves' values, from purple (worst) to yellow (best), and an "
    "arrow for the best. The orange line is the path that the arrows now give."
)


class GridLooks(FloorLooks):
    """A board with raised walls, which a person may edit by clicking."""

    tilt, longest_stride, tools = 0.38, 1.1, tuple(TOOLS)
    plan_axes, rows_run_down = ("column (x)", "row (y)"), True

    def __init__(self, spec: Spec, scenery: Data) -> None:
        rows, columns = self._shape = scenery["walls"].shape
        super().__init__(spec, scenery, (-0.5, 0.5 - rows, columns - 0.5, 0.5), RADIUS)
        self.close_up, self.wide = 20.0, max(rows, columns) > WIDEST_VIEW
        if self.wide or not spec.details.get("hidden"):  # a belief must be seen whole
            self.film_zoom = self.close_up / np.clip(2.6 * rows, 8, 14.5)
        self._paint: tuple[Drawing, str] | None = None  # with the words that explain it
        self._painted: Any = None  # the belief or the table that the paint shows

    def fixed(self) -> Drawing:
        walls, starts = (np.argwhere(self.scenery[key]).tolist() for key in ("walls", "starts"))
        blocks = [
            Solid("box", (1.0, 1.0, WALL_HEIGHT), BLOCK, (column, -row, WALL_HEIGHT / 2))
            for row, column in (walls if len(walls) <= MOST_RAISED_WALLS else [])
        ]
        start = disc(self.place({"cell": starts[0]}), 0.15, palette.START, 0.01)
        return {"floor": self.slab, "walls": blocks, "start": start if len(starts) == 1 else None}

    def plan(self, look: Data) -> Drawing:
        return {"cells": self._floor(self._colours())}

    def place(self, look: Data) -> tuple[float, float]:
        return look["cell"][1], -look["cell"][0]

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return before | {
            "cell": before["cell"] + share * np.subtract(after["cell"], before["cell"])
        }

    def draw(self, now: Snapshot) -> Drawing:
        cell = np.array(now.look["cell"])
        moves = (cell - look["cell"] for look, _ in reversed(now.past))
        move = next(filter(np.any, moves), MOVES[1]) if now.action is None else MOVES[now.action]
        body = round_robot(RADIUS, [cell @ np.sign(move) / (RADIUS / 3)] * 2)
        robot = self.robot(now, math.atan2(-move[0], move[1]), body)
        return self._paint_for(now)[0] | robot | {"sensed": self._sensed(now.look)}

    def _sensed(self, look: Data) -> list[Solid]:
        """Return a bar on each side on which a lost robot senses a wall."""
        (x, y), bars = self.place(look), []
        for (down, across), sensed in zip(MOVES.tolist(), look.get("sensed", ()), strict=False):
            if sensed:
                size = (0.12, 0.7, 0.5) if across else (0.7, 0.12, 0.5)
                bars.append(Solid("box", size, SENSED, (x + 0.42 * across, y - 0.42 * down, 0.25)))
        return bars

    def legend(self, now: Snapshot) -> Iterator[str]:
        if self.scenery["starts"].sum() == 1:
            yield "The blue dot is the start."
        yield "An orange cell is a goal."
        if self.scenery["pits"].any():
            yield "A red cell is a pit or a cliff."
        if "sensed" in now.look:
            yield "A pink bar is on each side where the robot senses a wall, rightly or not."
        if words := self._paint_for(now)[1]:
            yield words
        yield from self.robot_legend(now)

    def clicked(self, tool: str, under: Callable[[float], Floats | None], scene: Data) -> Data:
        grid, keys = checked(scene, GridScene), dict[str, Any]()
        plan = plan_of(grid)
        letters, letter = _drawn(grid, plan), TOOLS[tool]
        top, cell = self._cell_at(under(WALL_HEIGHT)), self._cell_at(under(0.0))
        cell = top if top and self.scenery["walls"][top] else cell  # a wall hides the cell behind
        if cell is None or letters.shape != self._shape:
            return {}
        if letters[cell] in (START, GOAL):
            raise BadInput("That cell is the start or the goal; move that first.")
        if letter == WALL:
            letters[cell] = OPEN if letters[cell] == WALL else WALL
        elif letter == CLIFF:  # further clicks go through the scene's other marks
            if not grid.marks:
                keys["marks"] = {CLIFF: {"then": "restart"}}
            turns = [OPEN, *(grid.marks or CLIFF)]
            letters[cell] = dict(pairwise([*turns, OPEN])).get(letters[cell], turns[1])
        else:
            letters[letters == letter] = OPEN
            letters[cell], keys["start" if letter == START else "goal"] = letter, [*cell[::-1]]
        keys["layout"] = text_of(letters)
        keys |= sizes_of(keys["layout"])
        plan = plan_of(grid := checked(scene | keys, GridScene))
        self.scenery = {"walls": plan.walls, "starts": plan.starts, "goals": plan.goals}
        self.scenery["pits"] = np.isin(letters, grid.pits)
        self._paint = None
        return keys

    def _cell_at(self, point: Floats | None) -> tuple[int, int] | None:
        row, column = (-1, -1) if point is None else (round(-point[1]), round(point[0]))
        return (row, column) if 0 <= row < self._shape[0] and 0 <= column < self._shape[1] else None

    def _colours(self) -> Image:
        cells, starts = np.full((*self._shape, 3), palette.FLOOR, np.uint8), self.scenery["starts"]
        cells[starts & (starts.sum() == 1)] = palette.START
        for key, colour in COLOURS.items():
            cells[self.scenery[key]] = colour
        return cells

    def _floor(self, colours: Image, values: Floats | None = None) -> FloorImage:
        return FloorImage(colours, self.bounds, -self.lift / 2, values)

    def _open(self) -> Any:
        return ~(self.scenery["walls"] | self.scenery["goals"] | self.scenery["pits"])

    def _paint_for(self, now: Snapshot) -> tuple[Drawing, str]:
        """Return the cells, painted with a belief or a table, and the words that explain them."""
        belief, telemetry = now.notes.belief, now.telemetry
        if belief is not None and belief.size != self.scenery["walls"].size:
            belief = None
        shown = telemetry.q if telemetry and belief is None else belief
        if shown is not self._painted or not self._paint:
            self._painted = shown
            self._paint = self._values(telemetry) if belief is None else self._belief(belief)
        return self._paint

    def _belief(self, belief: Floats) -> tuple[Drawing, str]:
        # The power keeps a thinly spread belief in sight.
        depth = (belief.reshape(self._shape).clip(0, 1) * self._open())[..., None] ** 0.4
        colours = self._colours() * (1 - depth) + depth * palette.BELIEF
        return {"cells": self._floor(colours.astype("u1"))}, BELIEF_KEY

    def _values(self, table: Telemetry | None) -> tuple[Drawing, str]:
        if table is None or table.q is None or table.abstraction.shape != self._shape:
            return self.plan({}), ""
        known = table.visited[: self._open().size] & self._open().ravel()
        values = np.where(known[:, None], table.q[: known.size], np.nan).reshape(*self._shape, -1)
        if table.choices != MOVE_NAMES:  # options have no directions, so show only the best
            return {"cells": self._floor(self._colours(), values.max(axis=2))}, BEST_KEY
        cell, entered = int(self.scenery["starts"].argmax()), neighbours(self.scenery["walls"])
        path = {cell: None}
        while known[cell] and (cell := int(entered[cell, table.q[cell].argmax()])) not in path:
            path[cell] = None
        rows, columns = np.divmod(list(path), self._shape[1])
        points = np.column_stack([columns, -rows, np.full(len(path), 2 * self.lift)])
        line = Lines(segments(points), palette.GOAL, 0.06)
        return {"cells": self._floor(self._colours(), values), "path": line}, MOVES_KEY


# The page's fields for a grid. They reshape a drawn layout, and keep all that they can of it.

EDITABLE = (
    Editable("rows", "Rows", 1, MAX_SIDE),
    Editable("columns", "Columns", 1, MAX_SIDE),
    Editable("obstacles", "Obstacles", 1, 1e6),
    Editable("slip", "Chance of a slip", 0.01, 1),
    Editable("slip", "Slippery", 0.2),
)


class GridEditor(Editor):
    """Turns the page's fields into a layout."""

    @staticmethod
    def measured(scene: Data) -> Data:
        if not scene["layout"].strip():
            return {key: scene[key] for key in SIZES}
        return sizes_of(scene["layout"])

    @staticmethod
    def typed(scene: Data, fields: Data) -> Data:
        """Rows and columns come and go at the bottom and the right, and walls at random."""
        now = GridEditor.measured(scene)
        if not (scene["layout"].strip() and fields.keys() & now.keys()):
            return fields
        wanted = checked(
            scene | now | {k: value for k, value in fields.items() if k in now}, GridScene
        )
        scene = scene | (keys := _resized(wanted))
        if "obstacles" in fields:
            keys["layout"] = _with_walls(checked(scene, GridScene), wanted.obstacles)
        return fields | keys | sizes_of(keys["layout"])

    @staticmethod
    def for_file(written: Data) -> Data:
        """The drawing alone gives the size, the start and the goal, so that editing it works."""
        if not written.get("layout", "").strip():
            return written
        keys = {key: value for key, value in written.items() if key not in (*SIZES, "layout_seed")}
        if ends := [key for key in ENDS if isinstance(keys.get(key), list | tuple)]:
            scene: Any = scene_from(written)
            keys = {key: value for key, value in keys.items() if key not in ends}
            keys["layout"] = text_of(_drawn(scene, plan_of(scene)))
        return keys


def _drawn(scene: GridScene, plan: GridPlan) -> Array:
    letters = np.where(plan.goals, GOAL, plan.letters)
    return letters if scene.start == "random" else np.where(plan.starts, START, letters)


def _resized(scene: GridScene) -> Data:
    """A start or a goal that is cut off goes to where it would be by default."""
    kept = _drawn(scene, plan_of(scene))[: scene.rows, : scene.columns]
    letters = np.full((scene.rows, scene.columns), OPEN)
    letters[: len(kept), : kept.shape[1]] = kept
    given = [key for key in ENDS if isinstance(getattr(scene, key), tuple)]
    lost = [key for key in given if ENDS[key] not in letters]
    return {"layout": text_of(letters)} | dict.fromkeys(lost)


def _with_walls(scene: GridScene, count: int) -> str:
    plan, rng = plan_of(scene), np.random.default_rng(scene.layout_seed)
    letters, more = _drawn(scene, plan), count - int(plan.walls.sum())
    spare = plan.walls if more < 0 else (letters == OPEN) & ~_ways(scene, plan)
    if more > spare.sum():
        most = count - more + spare.sum()
        raise BadInput(f"obstacles: {count} would leave no path in this grid; the most is {most}")
    changed = rng.choice(np.flatnonzero(spare), abs(more), replace=False)
    letters.flat[changed] = OPEN if more < 0 else WALL
    return text_of(letters)


def _ways(scene: GridScene, plan: GridPlan) -> Flags:
    """Return the cells of a shortest way to a goal from each start, or one random start."""
    beside = neighbours(np.isin(plan.letters, [WALL, *scene.pits]))
    cells, goals = np.arange(len(beside)), np.flatnonzero(plan.goals)
    root = len(cells)  # a node beside every goal
    tails = np.append(cells.repeat(beside.shape[1]), np.full(len(goals), root))
    graph = coo_array((np.ones(len(tails)), (tails, np.append(beside, goals))), (root + 1,) * 2)
    _, onwards = breadth_first_order(graph.tocsr(), root)
    on_way = np.zeros(root, bool)
    for cell in np.flatnonzero(plan.starts)[: 1 if scene.start == "random" else None]:
        while cell != root and not on_way[cell]:
            on_way[cell], cell = True, onwards[cell]
    return on_way.reshape(plan.letters.shape)

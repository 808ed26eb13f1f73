"""The page's fields for a grid. They reshape a drawn layout, and keep all they can of it."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from robosim.arrays import Array, Data, Flags
from robosim.checking import checked
from robosim.errors import BadInput
from robosim.kinds.grid.drawing import ENDS, SIZES, sizes_of
from robosim.kinds.grid.layout import GridPlan, plan_of, text_of
from robosim.kinds.grid.scene import GOAL, MAX_SIDE, OPEN, START, WALL, GridScene
from robosim.planning.moves import neighbours
from robosim.world.editor import Editor
from robosim.world.looks import Editable
from robosim.world.schemas import scene_from

EDITABLE = (
    Editable("rows", "Rows", 1, MAX_SIDE),
    Editable("columns", "Columns", 1, MAX_SIDE),
    Editable("obstacles", "Obstacles", 1, 1e6),
    Editable("slip", "Chance of a slip", 0.01, 1),
    Editable("slip", "Slippery", 0.2),
)


class GridEditor(Editor):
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
        wanted = checked(scene | now | {k: it for k, it in fields.items() if k in now}, GridScene)
        scene = scene | (keys := _resized(wanted))
        if "obstacles" in fields:
            keys["layout"] = _with_walls(checked(scene, GridScene), wanted.obstacles)
        return fields | keys | sizes_of(keys["layout"])

    @staticmethod
    def for_file(written: Data) -> Data:
        """The drawing alone gives the size, the start and the goal, so that editing it works."""
        if not written.get("layout", "").strip():
            return written
        keys = {key: it for key, it in written.items() if key not in (*SIZES, "layout_seed")}
        if ends := [key for key in ENDS if isinstance(keys.get(key), list | tuple)]:
            scene: Any = scene_from(written)
            keys = {key: it for key, it in keys.items() if key not in ends}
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
    ends = {"start": scene.start, "goal": scene.goal}
    inside = {START: "start", GOAL: "goal"}
    lost = [key for it, key in inside.items() if isinstance(ends[key], tuple) and it not in letters]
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
    pits = [letter for letter, mark in scene.marks.items() if mark.then != "stay"]
    beside = neighbours(np.isin(plan.letters, [WALL, *pits]))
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

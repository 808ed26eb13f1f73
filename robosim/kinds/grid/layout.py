"""A grid scene's cells: drawn as text or at random, and checked to be solvable."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from robosim.arrays import Array, Flags
from robosim.errors import BadInput
from robosim.kinds.grid.drawing import letters_of
from robosim.kinds.grid.scene import GOAL, OPEN, START, WALL, GridScene


@dataclass(frozen=True)
class GridPlan:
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
    pits = [letter for letter, mark in scene.marks.items() if mark.then != "stay"]
    regions, count = ndimage.label(~np.isin(letters, [WALL, *pits]))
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

"""A grid world as a board, with its values, its best path and the robot's belief painted on."""

import time
from typing import Any

import numpy as np

from robosim import palette
from robosim.arrays import Flags, Floats
from robosim.geometry.floor import FloorGrid
from robosim.geometry.solids import Solid
from robosim.planning.moves import MOVE_NAMES, MOVES, neighbours
from robosim.service.recording import Frame
from robosim.views.live import painting
from robosim.views.live.floor_stage import PAINT_SECONDS, FloorStage
from robosim.views.live.knowledge import Knowledge, finite
from robosim.views.live.props import Lines, Solids
from robosim.views.live.stage import CLOSE, ROOT, Moment
from robosim.world.pictures import grid_colours
from robosim.world.staging import disc

RADIUS, WALL_HEIGHT = 0.3, 0.3  # in cells
WALL = (78, 88, 108)  # darker than elsewhere, to stand out from the paint
MOST_RAISED_WALLS = 6000  # more than these are only painted
WIDEST_VIEW = 48
OPTIONS_KEY = (
    "Cells show their best option's value, from purple (worst) to yellow (best). The trail has "
    "the colour of the option in use, and the flag is its sub-goal."
)


class GridStage(FloorStage):
    key = (
        "Each cell shows its four moves' values, from purple (worst) to yellow (best), and an "
        "arrow for the best. The orange line is the path that the arrows now give."
    )

    def build(self) -> None:
        rows, columns = self.scenery["walls"].shape
        self.floor = FloorGrid((0, 0, columns, rows), 1.0)
        self.lay_floor(self.floor.bounds, RADIUS, 1.0, tilt=0.38)
        self.show_ruling(False)
        self.close_up, self.longest_stride = 20.0, 1.1
        if max(rows, columns) > WIDEST_VIEW:
            self.first_camera = CLOSE
        self._blocks = Solids(self.scene, f"{ROOT}/walls")
        self._path = Lines(self.scene, f"{ROOT}/path", 0.06)
        self.scene.remove_click_callback()
        self.scene.on_click()(self.touch.controls.later(self._click))
        self._painted: Any = None
        self._paint_due = 0.0
        self.show_plan(self.scenery)

    def show_plan(self, scenery: dict[str, Flags]) -> None:
        """Show walls, starts, goals and pits: the world's own, or those of one being edited."""
        self._plan, self._painted = scenery, None
        self._plain, self._next = grid_colours(scenery), neighbours(scenery["walls"])
        walls = self.floor.centre(*np.nonzero(scenery["walls"])).tolist()
        solids = [
            Solid("box", (1.0, 1.0, WALL_HEIGHT), WALL, (x, y, WALL_HEIGHT / 2))
            for x, y in (walls if len(walls) <= MOST_RAISED_WALLS else [])
        ]
        if scenery["starts"].sum() == 1:
            start = self.floor.centre(*np.argwhere(scenery["starts"])[0])
            solids.append(disc(start.tolist(), 0.15, palette.START))
        self._blocks.show(solids)
        self._lay(painting.tiled(self._plain))

    def place(self, frame: Frame) -> Floats:
        row, column = frame.look["cell"]
        return np.array([column + 0.5, self.floor.rows - row - 0.5])

    def draw(self, moment: Moment) -> None:
        reel, knowledge = moment.reel, moment.knowledge
        down, across = MOVES[reel.after.action] if reel.after.length else (0, 1)
        travelled = (reel.after.length + reel.share) / (RADIUS / 3)
        self.draw_robot(reel, np.full(2, np.arctan2(-down, across)), np.full(2, travelled))
        subgoal, belief = reel.notes.subgoal, reel.notes.belief
        point = None if subgoal is None else self.floor.centre(subgoal[1], subgoal[0])
        self.draw_subgoal(point, reel.notes.colour)
        if belief is not None and belief.size == self._plan["walls"].size:
            if belief is not self._painted:
                self._painted = belief
                self._paint_belief(belief.reshape(self.floor.shape))
        elif knowledge.q is not self._painted and time.monotonic() > self._paint_due:
            self._painted, self._paint_due = knowledge.q, time.monotonic() + PAINT_SECONDS
            self._paint_values(knowledge)

    def _paint_belief(self, belief: Floats) -> None:
        self.key = "Purple is the robot's belief: the deeper, the likelier that it is there."
        marked = self._plan["walls"] | self._plan["goals"] | self._plan["pits"]
        colours = np.where(marked[..., None], self._plain, painting.belief_colours(belief))
        self._lay(painting.tiled(colours, min(32, painting.cell_side(belief.shape))))
        self._path.hide()

    def _paint_values(self, knowledge: Knowledge) -> None:
        plan, q = self._plan, knowledge.q
        if q is None or knowledge.abstraction.shape != self.floor.shape:
            self._lay(painting.tiled(self._plain))
            self._path.hide()
            return
        known = knowledge.visited & ~(plan["walls"] | plan["goals"] | plan["pits"]).ravel()
        values = np.where(known[:, None], q, np.nan).reshape(*self.floor.shape, -1)
        if knowledge.choices != MOVE_NAMES:  # options have no directions, so show only the best
            best = values.max(axis=2)
            colours = painting.coloured(best, painting.span_of(best), painting.PALENESS)
            self._lay(painting.tiled(np.where(np.isnan(best)[..., None], self._plain, colours)))
            self.key = OPTIONS_KEY
            return
        self._lay(painting.action_values(values, self._plain))
        path = {int(plan["starts"].argmax()): None}
        cell = next(iter(path))
        while known[cell] and (cell := int(self._next[cell, q[cell].argmax()])) not in path:
            path[cell] = None
        points = self.floor.centre(*np.divmod(list(path), self.floor.columns))
        self._path.show_path(np.insert(points, 2, 2 * self.lift, axis=1), palette.GOAL)

    def _lay(self, image: Any) -> None:
        self.carpet.show(image, 0, self.floor.rows, self.floor.columns, self.floor.rows)

    def _click(self, event: Any) -> None:
        """A click on a wall's top means that wall, and not the cell behind it."""
        ray = finite([event.ray_origin, event.ray_direction], 2, 3)
        if ray is None:
            return
        for height in (WALL_HEIGHT, 0.0):
            point = self.point_under(ray[0], ray[0] + ray[1], height)
            if point is None or (point < 0).any() or (point > self.floor.shape[::-1]).any():
                continue
            row, column = self.floor.locate(point)
            if not height or self._plan["walls"][row, column]:
                self.touch.click(int(row), int(column))
                return

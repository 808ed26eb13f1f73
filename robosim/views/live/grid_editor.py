"""Turns clicks on a grid's cells into a new layout."""

import time

import numpy as np

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.kinds.grid.layout import plan_of, text_of
from robosim.kinds.grid.scene import GOAL, OPEN, START, WALL
from robosim.views.live.grid_stage import GridStage
from robosim.views.live.viewer import Viewer
from robosim.world.schemas import scene_from

TOOLS = {"Add or remove a wall": WALL, "Move the start": START, "Move the goal": GOAL}
QUIET_SECONDS = 1.5  # after the last click, before learning starts again


class GridEditor:
    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._tool = viewer, WALL
        self._scene: Data = {}
        self._keys: Data = {}
        self._clicked = 0.0
        with viewer.display_tab:
            self._tools = viewer.page.gui.add_dropdown(
                "Click a cell to", tuple(TOOLS), visible=False
            )
        viewer.controls.on_value(self._tools, str, lambda it: setattr(self, "_tool", TOOLS[it]))
        viewer.on_cell = self._click

    def show(self, scene: Data) -> None:
        if not self._keys:
            self._scene, self._tools.visible = scene, scene["kind"] == "grid"

    def finished(self) -> Data:
        """Return the scene keys for the new layout, once the clicking has stopped."""
        if time.monotonic() < self._clicked + QUIET_SECONDS:
            return {}
        keys, self._keys = self._keys, {}
        return keys

    def _click(self, row: int, column: int) -> None:
        stage = self._viewer.stage
        if not isinstance(stage, GridStage) or self._scene.get("kind") != "grid":
            return
        plan = plan_of(scene_from(self._scene))  # type: ignore[arg-type]
        if row >= len(plan.letters) or column >= plan.letters.shape[1]:
            return
        letters, keys = plan.letters.copy(), dict[str, object]()
        if self._scene["start"] != "random":
            letters[plan.starts] = START
        letters[plan.goals] = GOAL
        if letters[row, column] in (START, GOAL):
            raise BadInput("That cell is the start or the goal; move that first.")
        if self._tool == WALL:
            letters[row, column] = OPEN if letters[row, column] == WALL else WALL
        else:
            letters[letters == self._tool] = OPEN
            letters[row, column] = self._tool
            keys["start" if self._tool == START else "goal"] = [column, row]
        keys["layout"] = text_of(letters)
        plan = plan_of(scene_from(self._scene | keys))  # type: ignore[arg-type]
        self._scene, self._keys, self._clicked = (
            self._scene | keys,
            self._keys | keys,
            time.monotonic(),
        )
        pits = stage.scenery["pits"] & ~np.isin(letters, [WALL, OPEN, START, GOAL])
        stage.show_plan(
            {"walls": plan.walls, "starts": plan.starts, "goals": plan.goals, "pits": pits}
        )

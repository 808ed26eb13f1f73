"""Turns clicks in the picture into new keys for the scene."""

import time
from collections.abc import Callable
from typing import Any

from robosim.arrays import Data, Floats
from robosim.views.live.viewer import Viewer
from robosim.world.kind import kind_named

QUIET_SECONDS = 1.5  # after the last click, before learning starts again


class SceneEditor:
    def __init__(self, viewer: Viewer) -> None:
        self._viewport, self._clicked, self._tool = viewer.viewport, 0.0, ""
        self._scene: Data = {}
        self._keys: Data = {}
        with viewer.display_tab:
            self._tools: Any = viewer.page.gui.add_dropdown("Click a cell to", [""], visible=False)
        viewer.controls.on_value(self._tools, str, lambda it: setattr(self, "_tool", it))
        viewer.viewport.on_click = self._click

    def show(self, scene: Data) -> None:
        if not self._keys:
            tools = kind_named(scene["kind"]).Looks.tools
            self._tools.visible, self._tools.options = bool(tools), tools or [""]
            self._scene, self._tool = scene, self._tools.value

    def finished(self) -> Data:
        """Return the keys that were changed, once the clicking has stopped."""
        if time.monotonic() < self._clicked + QUIET_SECONDS:
            return {}
        keys, self._keys = self._keys, {}
        return keys

    def _click(self, under: Callable[[float], Floats | None]) -> None:
        looks = self._viewport.looks
        if looks and self._tool in looks.tools and looks.spec.kind == self._scene["kind"]:
            keys = looks.clicked(self._tool, under, self._scene)
            self._scene, self._keys = self._scene | keys, self._keys | keys
            self._clicked = time.monotonic()

"""The Display tab's pace and camera."""

from collections.abc import Callable
from typing import Any

from viser import GuiApi

from robosim.views.live.controls import Controls
from robosim.views.live.markup import Slot, heading
from robosim.views.live.pace import Pace
from robosim.views.live.viewport import CAMERAS

PACES = FOLLOW_FIRST, FOLLOW, FULL = "Follow, then full speed", "Follow", "Full speed"
SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)}


class DisplayTab:
    def __init__(
        self,
        gui: GuiApi,
        controls: Controls,
        pace: Pace,
        choose_pace: Callable[[str], None],
        aim: Callable[[str], None],
    ) -> None:
        self._pace = pace
        Slot(gui, heading("Pace"))
        self.paces: Any = gui.add_dropdown("Learning", PACES)
        controls.on_value(self.paces, str, choose_pace)
        self._speed: Any = gui.add_dropdown("Playback speed", tuple(SPEEDS), initial_value="1×")
        controls.on_value(self._speed, str, lambda name: self.set_speed(SPEEDS[name]))
        self.camera: Any = gui.add_dropdown("Camera", CAMERAS)
        controls.on_value(self.camera, str, aim)

    def set_speed(self, speed: float) -> None:
        name = min(SPEEDS, key=lambda it: abs(SPEEDS[it] - speed))
        self._speed.value, self._pace.speed = name, SPEEDS[name]

"""The Display tab's pace and camera, and the card above the tabs that says what is going on."""

import time
from collections.abc import Callable
from typing import Any

from viser import GuiApi, Icon

from robosim import palette
from robosim.views.live.controls import Controls
from robosim.views.live.convergence_tab import clock
from robosim.views.live.markup import STYLE, Slot, css, heading, tag
from robosim.views.live.pace import Pace
from robosim.views.live.series import Try
from robosim.views.live.viewport import CAMERAS

PACES = FOLLOW_FIRST, FOLLOW, FULL = "Follow, then full speed", "Follow", "Full speed"
SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)}
NOTICE_SECONDS = 7.0


class Card:
    def __init__(self, gui: GuiApi) -> None:
        Slot(gui, STYLE)
        self._slot = Slot(gui)
        self.title, self.doing, self.remark = "robosim", "Starting", ""
        self._notice, self._notice_until = "", 0.0

    def notify(self, notice: str) -> None:
        self._notice, self._notice_until = notice[:300], time.monotonic() + NOTICE_SECONDS

    def draw(self, run: Try, doing: str, episode: str, engine: str) -> None:
        colour = css(palette.WALL if doing == "Paused" else palette.TRAIL)
        success = run.latest("success")
        figures = {
            "elapsed": clock(run.seconds),
            "steps": f"{run.steps:,}",
            "episodes": f"{run.episodes:,}",
        }
        if run.scored:
            figures["success"] = "–" if success is None else f"{success:.0%}"
        parts = [
            tag(
                "div.title",
                tag("b", self.title),
                tag("span.engine", engine),
                tag("span.pill", doing, style=f"background: {colour}"),
            ),
            tag(
                "div.track",
                tag("div", style=f"width: {min(run.share, 1):.1%}; background: {colour}"),
            ),
            tag(
                "div.figures",
                *(tag("div", tag("b", v), tag("small", k)) for k, v in figures.items()),
            ),
        ]
        # A notice takes the episode's line, so that no button moves from under the pointer.
        noticed = time.monotonic() < self._notice_until
        parts.append(tag("div.notice", self._notice) if noticed else tag("div.line.hint", episode))
        self._slot.show(*parts, tag("div.notice", self.remark) if self.remark else "")


class DisplayTab:
    def __init__(
        self,
        gui: GuiApi,
        controls: Controls,
        pace: Pace,
        choose_pace: Callable[[str], None],
        step: Callable[[], None],
        aim: Callable[[str], None],
    ) -> None:
        self._pace = pace
        Slot(gui, heading("Pace"))
        self.paces: Any = gui.add_dropdown("Learning", PACES)
        controls.on_value(self.paces, str, choose_pace)
        self._speed: Any = gui.add_dropdown("Playback speed", tuple(SPEEDS), initial_value="1×")
        controls.on_value(self._speed, str, lambda name: self.set_speed(SPEEDS[name]))
        self._pause = gui.add_button("Pause", icon=Icon.PLAYER_PAUSE)
        controls.on_click(self._pause, lambda: setattr(pace, "paused", not pace.paused))
        controls.on_click(
            gui.add_button("Single step", icon=Icon.PLAYER_SKIP_FORWARD, color="gray"), step
        )
        self.camera: Any = gui.add_dropdown("Camera", CAMERAS)
        controls.on_value(self.camera, str, aim)

    def set_speed(self, speed: float) -> None:
        name = min(SPEEDS, key=lambda it: abs(SPEEDS[it] - speed))
        self._speed.value, self._pace.speed = name, SPEEDS[name]

    def draw(self) -> None:
        label = "Resume" if self._pace.paused else "Pause"
        if label != self._pause.label:
            self._pause.label = label
            self._pause.icon = Icon.PLAYER_PLAY if self._pace.paused else Icon.PLAYER_PAUSE

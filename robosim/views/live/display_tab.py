"""The Display tab's own parts: the pace, the camera, and a kind's timelines."""

from collections.abc import Callable
from typing import Any

from viser import GuiApi

from robosim import palette
from robosim.text import one_line
from robosim.views.live.controls import Controls, Markup, Slot, css, heading, hint, tag
from robosim.views.live.player import Pace
from robosim.views.live.viewport import CAMERAS
from robosim.world.looks import Timeline

PACES = FOLLOW_FIRST, FOLLOW, FULL = "Follow, then full speed", "Follow", "Full speed"
SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)}
WIDTH, NAMES = 376, 84  # pixels: of the panel, and of the rows' names
ROW, SMALL_ROW = 12, 5
MOST_KEPT = 4
GROWTH = 1.5  # of the steps learned from, between two that are kept


class DisplayTab:
    """The lists from which a person chooses the pace and the camera."""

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
        name = min(SPEEDS, key=lambda name: abs(SPEEDS[name] - speed))
        self._speed.value, self._pace.speed = name, SPEEDS[name]


class Timelines:
    """A kind's timeline of the episode on show, such as a gait, above some earlier ones."""

    def __init__(self, gui: GuiApi) -> None:
        self._now, self._earlier = Slot(gui), Slot(gui)
        self._kept: list[tuple[int, Timeline]] = []  # each after so many steps

    def forget(self) -> None:
        self._kept = []

    def draw(self, timeline: Timeline | None, steps: int | None) -> None:
        """Draw the timeline after so many steps of learning, or None while nothing is learning."""
        if timeline is None:
            self._now.show()
            self._earlier.show()
            return
        if steps and timeline.full and (not self._kept or steps > GROWTH * self._kept[-1][0]):
            self._kept.append((steps, timeline))
            del self._kept[1 : 1 - MOST_KEPT]
        names = [
            tag("text", one_line(name, 16), x=0, y=ROW * (row + 0.8))
            for row, name in enumerate(timeline.rows)
        ]
        bars = _bars(timeline, NAMES, WIDTH - NAMES, ROW, palette.TRAIL)
        picture = tag("svg", *names, bars, width=WIDTH, height=ROW * len(names))
        self._now.show(
            heading(f"{timeline.title}, over {timeline.seconds:g} s", timeline.key), picture
        )
        # The row is there from the start, so that no button moves from under the pointer.
        style = f"display: flex; gap: 8px; height: {SMALL_ROW * len(names) + 24}px; margin-top: 6px"
        self._earlier.show(tag("div", *(_small(*kept) for kept in self._kept), style=style))


def _small(steps: int, timeline: Timeline) -> Markup:
    width, height = WIDTH / MOST_KEPT - 6, SMALL_ROW * len(timeline.rows)
    bars = _bars(timeline, 0, width, SMALL_ROW, palette.WALL)
    return tag("div", tag("svg", bars, width=width, height=height), hint(f"at {steps:,} steps"))


def _bars(timeline: Timeline, left: float, width: float, row: int, ink: palette.Colour) -> Markup:
    scale = width / timeline.seconds
    strokes = (
        f"M{left + scale * start:.1f} {row * (number + 0.5)}H{left + scale * end:.1f}"
        for number, start, end in timeline.bars()
    )
    return tag("path", d="".join(strokes), stroke=css(ink), stroke_width=0.7 * row)

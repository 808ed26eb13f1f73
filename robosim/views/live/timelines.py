"""A kind's timeline for the episode on show, above some from earlier in learning."""

from viser import GuiApi

from robosim import palette
from robosim.text import one_line
from robosim.views.live.markup import Markup, Slot, css, heading, hint, tag
from robosim.world.looks import Timeline

WIDTH, NAMES = 376, 84  # pixels: of the panel, and of the rows' names
ROW, SMALL_ROW = 12, 5
MOST_KEPT = 4
GROWTH = 1.5  # of the steps learned from, between two that are kept


class Timelines:
    def __init__(self, gui: GuiApi) -> None:
        self._now, self._earlier = Slot(gui), Slot(gui)
        self._kept: list[tuple[int, Timeline]] = []  # each after so many steps

    def forget(self) -> None:
        self._kept = []

    def draw(self, timeline: Timeline | None, steps: int | None) -> None:
        """`steps` is None while nothing is learning."""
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
        self._earlier.show(tag("div", *(_small(*it) for it in self._kept), style=style))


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

"""The Convergence tab: this try's learning curves, over those of earlier tries."""

from collections import deque

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator
from viser import GuiApi

from robosim import palette
from robosim.arrays import Floats
from robosim.views.live.markup import Markup, Slot, css, heading, tag
from robosim.views.live.series import MEASURES, Try

WIDTH, LEFT, HEIGHT = 376, 36, 72  # pixels
COLOURS = (palette.TRAIL, (235, 140, 40), (156, 66, 200), palette.EARLY)  # newest first
TITLES = {
    "return": ("Return", "{:z.4g}"),
    "steps": ("Steps in an episode", "{:,.0f}"),
    "success": ("Success", "{:.0%}"),
    "error": ("TD error, mean size", "{:.3g}"),
}
_TICKS = MaxNLocator(3, steps=[1, 2, 2.5, 5, 10])
_EPISODE_TICKS = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True)


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


class ConvergenceTab:
    def __init__(self, gui: GuiApi) -> None:
        self.tries = deque([Try("")], maxlen=len(COLOURS))  # newest first
        self._slot = Slot(gui)
        self._drawn: object = None

    @property
    def now(self) -> Try:
        return self.tries[0]

    def begin(self, name: str, compare: bool) -> None:
        """Start a new try. Earlier ones stay in view if they can be compared with it."""
        if not compare:
            self.tries.clear()
        elif not self.now.episodes:
            self.tries.popleft()
        self.tries.appendleft(Try(name))

    def draw(self) -> None:
        state = (self.now.name, self.now.episodes, self.now.error, int(self.now.seconds))
        if state == self._drawn:
            return
        self._drawn, parts = state, []
        last = max(10, *(it.episodes for it in self.tries))
        for name in [it for it in MEASURES if it != "success" or self.now.scored]:
            (title, form), latest = TITLES[name], self.now.latest(name)
            curves = [it.curves[name].curve() for it in self.tries]
            parts.append(
                heading(title, "none seen" if latest is None else f"lately {form.format(latest)}")
            )
            parts.append(_chart(name, curves, last))
        for it, colour in zip(self.tries, COLOURS, strict=False):
            words = f"{it.name} · {it.episodes:,} episodes in {clock(it.seconds)}"
            parts.append(
                tag("div.line", tag("span.swatch", style=f"background: {css(colour)}"), words)
            )
        self._slot.show(*parts)


def _chart(name: str, curves: list[Floats], last: int) -> Markup:
    """Plot rows of episode and value. The lowest chart labels the episodes for them all."""
    values = np.concatenate([curve[:, 1] for curve in curves])
    levels = np.array([0, 0.5, 1])
    if name != "success" and len(values):
        low = values.min() if name == "return" else 0.0
        levels = np.asarray(_TICKS.tick_values(low, max(values.max(), low + 1e-3)))
    scale = np.array([(WIDTH - LEFT) / last, -HEIGHT / (levels[-1] - levels[0])])
    origin = np.array([LEFT, 3 - levels[-1] * scale[1]])
    parts, rules, lowest = [], "", name == MEASURES[-1]
    for level, y in zip(levels, origin[1] + levels * scale[1], strict=True):
        words = f"{level:.0%}" if name == "success" else _short(level)
        parts.append(tag("text", words, x=LEFT - 5, y=f"{y + 3:.1f}", text_anchor="end"))
        rules += f"M{LEFT} {y:.1f}H{WIDTH}"
    for episode in [it for it in _EPISODE_TICKS.tick_values(0, last) if 0 <= it <= last]:
        x = f"{LEFT + episode * scale[0]:.1f}"
        rules += f"M{x} 3v{HEIGHT}"
        if lowest:
            parts.append(tag("text", _short(episode), x=x, y=HEIGHT + 16))
    if lowest:
        words = "episodes of all copies, exploration included"
        parts.append(tag("text", words, x=(LEFT + WIDTH) / 2, y=HEIGHT + 29))
    parts.append(tag("path", d=rules, stroke="#e6e9ee"))
    for curve, colour in reversed(list(zip(curves, COLOURS, strict=False))):
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in (origin + curve * scale).tolist())
        width = 2 if colour == COLOURS[0] else 1.3
        parts.append(tag("polyline.curve", points=points, stroke=css(colour), stroke_width=width))
    return tag("svg", *parts, width=WIDTH, height=HEIGHT + 5 + 31 * lowest, text_anchor="middle")


def _short(number: float) -> str:
    return EngFormatter(sep="")(number) if abs(number) >= 1000 else f"{number:z.3g}"

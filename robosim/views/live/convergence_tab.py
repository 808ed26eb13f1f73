"""The Convergence tab: this try's learning curves, over those of earlier tries."""

from collections import deque
from typing import Any

import numpy as np
from viser import GuiApi

from robosim import palette
from robosim.views.live.markup import Slot, css, heading, hint, tag
from robosim.views.live.series import MEASURES, Try

POINTS = 200
COLOURS = (palette.TRAIL, (235, 140, 40), (156, 66, 200), palette.EARLY)  # newest first
TITLES = {
    "return": ("Return", "{:.3g}"),
    "steps": ("Steps in an episode", "{:,.0f}"),
    "success": ("Success, %", "{:.0%}"),
    "error": ("TD error, mean size", "{:.3g}"),
}
AXIS = {"font": "10px Inter, sans-serif", "stroke": "#5b6472", "ticks": {"show": False}, "gap": 3}
GRID = {"stroke": "#eceef1", "width": 1}


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


class ConvergenceTab:
    def __init__(self, gui: GuiApi) -> None:
        self.tries = deque([Try("")], maxlen=len(COLOURS))  # newest first
        self._drawn: object = None
        self._charts = {name: (Slot(gui), _chart(gui, name)) for name in MEASURES}
        self._key = Slot(gui)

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
        self._drawn = state
        episodes = np.linspace(0, max(10, *(it.episodes for it in self.tries)), POINTS)
        for name, (title, chart) in self._charts.items():
            words, form = TITLES[name]
            latest = self.now.latest(name)
            title.show(heading(words, "" if latest is None else f"lately {form.format(latest)}"))
            curves = np.full((len(COLOURS), POINTS), np.nan)
            curves[: len(self.tries)] = [it.curves[name].at(episodes) for it in self.tries]
            chart.data = (episodes, *curves[::-1] * (100 if name == "success" else 1))
        rows = [
            tag(
                "div.line",
                tag("span.swatch", style=f"background: {css(colour)}"),
                f"{it.name} · {it.episodes:,} episodes in {clock(it.seconds)}",
            )
            for it, colour in zip(self.tries, COLOURS, strict=False)
        ]
        self._key.show(hint("Across: episodes of all copies, exploration included."), *rows)


def _chart(gui: GuiApi, name: str) -> Any:
    lines = [{"stroke": css(it), "width": 1.2, "points": {"show": False}} for it in COLOURS]
    lines[0]["width"] = 2
    options: dict[str, Any] = {
        "series": ({}, *lines[::-1]),
        "scales": {"x": {"time": False}, "y": {"range": (0, 100)} if name == "success" else {}},
        "axes": (
            {**AXIS, "grid": GRID, "size": 16},
            {**AXIS, "grid": GRID, "size": 36, "space": 20},
        ),
        "legend": {"show": False},
        "cursor": {"show": False},
    }
    data = (np.arange(2.0), *np.full((len(COLOURS), 2), np.nan))
    return gui.add_uplot(data, height=82, padding=(6, 14, 0, 0), **options)

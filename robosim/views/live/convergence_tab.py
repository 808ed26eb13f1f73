"""The Convergence tab: this try's curves over those of earlier tries, and their results."""

import itertools
from collections import deque

import numpy as np
from viser import GuiApi

from robosim.palette import TRIES
from robosim.views.live.chart import chart, main_measure
from robosim.views.live.differences import differences
from robosim.views.live.markup import Markup, Slot, css, heading, tag
from robosim.views.live.series import MEASURES, Try

MOST_TRIES = 50
MOST_CURVES = len(TRIES)
TITLES = {
    "return": ("Return", "{:z.4g}"),
    "steps": ("Steps in an episode", "{:,.0f}"),
    "success": ("Success", "{:.0%}"),
    "error": ("TD error, mean size", "{:.3g}"),
}


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


class ConvergenceTab:
    def __init__(self, gui: GuiApi) -> None:
        self.tries = deque([Try("")], maxlen=MOST_TRIES)  # newest first
        self._numbers = itertools.count(1)
        self._charts, self._present, self._earlier = Slot(gui), Slot(gui), Slot(gui)
        self._names: dict[int, list[str]] | None = None  # by number, what sets each try apart
        self._drawn: list[tuple] = []

    @property
    def now(self) -> Try:
        return self.tries[0]

    def begin(self, name: str) -> None:
        """Start a new try, in place of the blank one that the page opens with."""
        if not (self.now.episodes or self.now.folder):
            self.tries.popleft()
        self.tries.appendleft(Try(name, next(self._numbers)))
        self._names = None

    def draw(self) -> None:
        now, *earlier = self.tries
        states = [it.state() for it in self.tries]
        if states == self._drawn:
            return
        recent = [it for it in self.tries if it.number > now.number - MOST_CURVES]
        curves, parts = [it for it in recent if it.scene == now.scene], []
        known = {"success": now.scored, "error": any(it.error is not None for it in curves)}
        main = main_measure(curves)
        for name in (names := [it for it in MEASURES if known.get(it, True)]):
            parts.append(heading(TITLES[name][0], _remark(now, name)))
            parts.append(chart(name, curves, name == main, name == names[-1]))
        self._charts.show(*parts)
        self._present.show(self._entry(now, True))
        if states[1:] != self._drawn[1:]:
            self._earlier.show(*(self._entry(it, it in curves) for it in earlier))
        self._drawn = states

    def _entry(self, run: Try, has_curve: bool) -> Markup:
        title = run.name + f" on {run.scene}" * (run.scene != self.now.scene)
        swatch = tag("span.swatch", style=f"background: {css(run.colour)}") if has_curve else ""
        lines = [tag("div", swatch, tag("b", title), *(f", {it}" for it in self._apart(run)))]
        for letter, episode, words in run.marked():
            mark = tag("b", letter, style=f"color: {css(run.colour)}")
            lines.append(tag("div", mark, f" at episode {episode:,}: {words}"))
        facts = [_figures(run), run.test, run.folder]
        lines += [tag("div.fact", it) for it in facts if it]
        path = ""
        if run.path:
            picture = tag("img", src=run.path[0], alt=f"The path of try {run.number}")
            path = tag("div.path", picture, tag("div.fact", run.path[1]))
        return tag("div.try", tag("div", *lines), path)

    def _apart(self, run: Try) -> list[str]:
        if self._names is None:
            self._names = {}
            for scene in {it.scene for it in self.tries}:
                group = [(it.number, it.settings) for it in self.tries if it.scene == scene]
                self._names |= zip(dict(group), differences(group), strict=True)
        return self._names.get(run.number, [])


def _remark(run: Try, measure: str) -> str:
    """Give a measure's latest value, and say what that is of."""
    form, latest, tests = TITLES[measure][1], run.latest(measure), run.tested(measure)
    if measure == "error":
        return "none seen" if latest is None else f"now {form.format(latest)}"
    if run.practice and len(tests):
        return f"last tested: {form.format(tests[-1, 1])}"
    if latest is None:
        return "none seen" if not run.episodes else "practice is not judged"
    doing = "in practice" if np.isnan(run.recent[-1, 2]) else "exploring"
    return f"mean of the last {len(run.later)}, {doing}: {form.format(latest)}"


def _figures(run: Try) -> str:
    words = f"{run.episodes:,} episodes in {clock(run.seconds)}"
    if run.practice:
        words += ", of practice"
    if run.episodes:
        words += f"; in the last {len(run.later)}, a return of {run.latest('return'):z.4g}"
    if (success := run.latest("success")) is not None:
        words += f", and {success:.0%} success"
    return words

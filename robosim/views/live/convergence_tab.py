"""The Convergence tab: this try's curves over those of earlier tries, and their results."""

import itertools
from collections import deque
from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator
from viser import GuiApi

from robosim.arrays import Floats
from robosim.palette import TRIES
from robosim.views.live.controls import Markup, Slot, css, heading, tag
from robosim.views.live.trial_panel import trial_list
from robosim.views.live.tries import MEASURES, Try, differences

WIDTH, LEFT, TOP = 376, 36, 6  # pixels
MAIN_HEIGHT, HEIGHT = 120, 52
ROUNDING = 1e-5  # a share of a range, below which a difference is only rounding error
WIDEST_GAP = 0.2  # of a chart. A line between tests further apart would show what nobody measured
_TICKS = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10])
_EPISODE_TICKS = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True)
PULLS = "pulls since the arms were new, averaged over all copies"
MOST_TRIES = 50
MOST_CURVES = len(TRIES)
TITLES = {
    "return": ("Return", "{:z.4g}"),
    "steps": ("Steps in an episode", "{:,.0f}"),
    "success": ("Success", "{:.0%}"),
    "error": ("TD error, mean size", "{:.3g}"),
}


def limits(curves: Sequence[Floats]) -> tuple[float, float]:
    """Return the values to show. A start far from where the curves settle would flatten them.

    Where they settle is the second half of each, unless it is short beside the longest.
    """
    curves = [curve for curve in curves if len(curve)]
    values, longest = np.concatenate(curves)[:, 1], max(curve[-1, 0] for curve in curves)
    long = [curve for curve in curves if curve[-1, 0] >= longest / 10]
    settled = np.concatenate([curve[curve[:, 0] >= curve[-1, 0] / 2, 1] for curve in long])
    room = max(np.ptp(settled) / 4, abs(np.median(settled)))
    low, high = max(values.min(), settled.min() - room), min(values.max(), settled.max() + room)
    cut = ROUNDING * np.ptp(values) < high - low < np.ptp(values) / 3
    return (low, high) if cut else (values.min(), values.max())


def main_measure(tries: Sequence[Try]) -> str:
    """Return the measure that shows learning best: steps, where every episode earns the same."""
    returns = np.concatenate([run.curves["return"].curve() for run in tries])[:, 1]
    return "steps" if len(returns) > 1 and np.allclose(returns, returns[0]) else "return"


def chart(measure: str, tries: Sequence[Try], main: bool, lowest: bool, across: str = "") -> Markup:
    """Draw one measure's curves, with the first try's on top, and marks where something changed.

    The main chart is taller, and the lowest labels the episodes, or what else lies `across` it.
    """
    curves = [run.curves[measure].curve() for run in tries]
    tests = [run.tested(measure) for run in tries]
    levels = _levels(measure, curves, tests)
    last, height = max(10, *(run.episodes for run in tries)), MAIN_HEIGHT if main else HEIGHT
    scale = np.array([(WIDTH - LEFT - 3) / last, -height / (levels[-1] - levels[0])])
    origin = np.array([LEFT, TOP - levels[-1] * scale[1]])

    parts, rules = [], ""
    for level, y in zip(levels, origin[1] + levels * scale[1], strict=True):
        words = f"{level:.0%}" if measure == "success" else _short(level)
        parts.append(tag("text", words, x=LEFT - 5, y=f"{y + 3:.1f}", text_anchor="end"))
        rules += f"M{LEFT} {y:.1f}H{WIDTH}"
    for episode in [tick for tick in _EPISODE_TICKS.tick_values(0, last) if 0 <= tick <= last]:
        x = f"{LEFT + episode * scale[0]:.1f}"
        rules += f"M{x} {TOP}v{height}"
        if lowest:
            parts.append(tag("text", _short(episode), x=x, y=TOP + height + 13))
    if lowest:
        manner = ", exploration included" if tries[0].explores else ""
        manner = ", in practice (faint)" if tries[0].practice else manner
        words = across or f"episodes of all copies{manner}; dots are tests"
        parts.append(tag("text", words, x=(LEFT + WIDTH) / 2, y=TOP + height + 26))
    parts.append(tag("path", d=rules, stroke="#e6e9ee"))

    lines, marks = [], []
    for run, curve, tested in reversed([*zip(tries, curves, tests, strict=True)]):
        points, dots = origin + curve * scale, origin + tested * scale
        width = 2 if run is tries[0] else 1.3
        if run.practice and measure != "error":
            lines.append(_line(run, points, 1.2, opacity=0.65))
            gaps = np.flatnonzero(np.diff(tested[:, 0]) > WIDEST_GAP * last) + 1
            lines += [_line(run, stretch, width) for stretch in np.split(dots, gaps)]
        else:
            lines.append(_line(run, points, width))
        for x, y in dots.round(1).tolist():
            lines.append(tag("circle", cx=x, cy=y, r=1.4 * width, fill=css(run.colour)))
        for letter, episode, _ in run.marked() if len(points) else ():
            at = LEFT + episode * scale[0]
            y = np.clip(np.interp(at, *points.T), TOP, TOP + height)
            marks.append(_mark(run, letter if main else "", at, y))
    box = {"y": TOP - 3, "width": WIDTH, "height": height + 6}
    parts.append(tag("svg.clipped", *lines, **box, viewBox=f"0 {TOP - 3} {WIDTH} {height + 6}"))

    values, slack = np.concatenate(curves + tests)[:, 1], ROUNDING * np.ptp(levels)
    if len(values) and values.min() < levels[0] - slack:
        parts.append(_beyond(f"▼ down to {_short(values.min())}", TOP + height - 3))
    if len(values) and values.max() > levels[-1] + slack:
        parts.append(_beyond(f"▲ up to {_short(values.max())}", TOP + 10))
    size = {"width": WIDTH, "height": TOP + height + (32 if lowest else 4)}
    return tag("svg", *parts, *marks, **size, text_anchor="middle")


def _levels(measure: str, curves: list[Floats], tests: list[Floats]) -> Floats:
    """Return the values at which a chart is ruled, from its foot to its top."""
    values = np.concatenate(curves + tests)[:, 1]
    if measure == "success" or not len(values):
        return np.array([0, 0.5, 1])
    if measure == "return":
        # One test in which a policy circles would flatten all the returns, so only the best counts.
        low, high = limits(curves + [rows[[rows[:, 1].argmax()]] for rows in tests if len(rows)])
    else:
        low, high = 0.0, values.max() if measure == "error" else limits(curves + tests)[1]
    return np.asarray(_TICKS.tick_values(low, max(high, low + 0.05 * abs(low) + 1e-3)))


def _line(run: Try, points: Floats, width: float, opacity: float = 1) -> Markup:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
    stroke = {"stroke": css(run.colour), "stroke_width": width, "stroke_opacity": opacity}
    return tag("polyline.curve", points=path, **stroke)


def _mark(run: Try, letter: str, x: float, y: float) -> Markup:
    place, ink = f"translate({x:.1f} {y:.1f})", css(run.colour)
    dot = tag("circle", r=6 if letter else 2.5, fill="white", stroke=ink, stroke_width=1.3)
    return tag("g.mark", dot, tag("text", letter, y=3, fill=ink), transform=place)


def _beyond(words: str, y: float) -> Markup:
    return tag("text", words, x=WIDTH - 3, y=y, text_anchor="end")


def _short(number: float) -> str:
    rounded = float(f"{number:.3g}")
    return EngFormatter(sep="")(rounded) if abs(rounded) >= 1000 else f"{rounded:z.3g}"


def clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


class ConvergenceTab:
    """A chart for each measure, and under them an entry for each try."""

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
        states = [run.state() for run in self.tries]
        if states == self._drawn:
            return
        recent = [run for run in self.tries if run.number > now.number - MOST_CURVES]
        curves, parts = [run for run in recent if run.scene == now.scene], []
        known = {"success": now.scored, "error": any(run.error is not None for run in curves)}
        main = main_measure(curves)
        if now.pulls:  # a bandit learns within each episode, and all are of one length
            known["steps"], main = False, ""
            pulls = [run.pulls for run in curves if run.pulls]
            latest = f"mean of the last {len(now.pulls.later)}: {now.pulls.latest('return'):z.3g}"
            parts += [
                heading("Reward of a pull", latest),
                chart("return", pulls, True, True, PULLS),
            ]
        names = [name for name in MEASURES if known.get(name, True)]
        for name in [] if now.log else names:
            parts.append(heading(TITLES[name][0], _remark(now, name)))
            parts.append(chart(name, curves, name == main, name == names[-1]))
        self._charts.show(*(trial_list(now.log) if now.log else parts))
        self._present.show(self._entry(now, True))
        if states[1:] != self._drawn[1:]:
            self._earlier.show(*(self._entry(run, run in curves) for run in earlier))
        self._drawn = states

    def _entry(self, run: Try, has_curve: bool) -> Markup:
        title = run.name if run.scene == self.now.scene else f"{run.name} on {run.scene}"
        swatch = tag("span.swatch", style=f"background: {css(run.colour)}") if has_curve else ""
        lines = [tag("div", swatch, tag("b", title), *(f", {words}" for words in self._apart(run)))]
        for letter, episode, words in run.marked():
            mark = tag("b", letter, style=f"color: {css(run.colour)}")
            when = f"in trial {episode + 1:,}" if run.log else f"at episode {episode:,}"
            lines.append(tag("div", mark, f" {when}: {words}"))
        facts = [_figures(run), run.test, run.folder]
        lines += [tag("div.fact", fact) for fact in facts if fact]
        path = ""
        if run.path:
            picture = tag("img", src=run.path[0], alt=f"The path of try {run.number}")
            path = tag("div.path", picture, tag("div.fact", run.path[1]))
        return tag("div.try", tag("div", *lines), path)

    def _apart(self, run: Try) -> list[str]:
        """Return words for what sets a try apart from the others in its scene."""
        if self._names is None:
            self._names = {}
            for scene in {other.scene for other in self.tries}:
                group = [
                    (other.number, other.settings) for other in self.tries if other.scene == scene
                ]
                self._names |= zip(dict(group), differences(group), strict=True)
        return self._names.get(run.number, [])


def _remark(run: Try, measure: str) -> str:
    """Give a measure's latest value, and say what that is of."""
    form, latest, tests = TITLES[measure][1], run.latest(measure), run.tested(measure)
    if measure == "error":
        return "none seen" if latest is None else f"now {form.format(latest)}"
    if run.practice and len(tests):
        return f"tested at episode {tests[-1, 0]:,.0f}: {form.format(tests[-1, 1])}"
    if latest is None:
        return "none seen" if not run.episodes else "practice is not judged"
    doing = ", exploring" if run.explores else ""
    doing = ", in practice" if np.isnan(run.recent[-1, 2]) else doing
    return f"mean of the last {len(run.later)}{doing}: {form.format(latest)}"


def _figures(run: Try) -> str:
    if log := run.log:
        return f"{log.successes} of {log.over} trials succeeded, in {log.experience:,.0f} s"
    words = f"{run.episodes:,} episodes in {clock(run.seconds)}"
    if run.practice:
        words += ", of practice"
    if run.episodes:
        words += f"; in the last {len(run.later)}, a return of {run.latest('return'):z.4g}"
    if (success := run.latest("success")) is not None:
        words += f", and {success:.0%} success"
    return words

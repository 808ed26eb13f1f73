"""What stands beside the view: the learning curve so far, and how each stage's episode went."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import EngFormatter
from PIL import Image, ImageDraw

from robosim import palette
from robosim.learning.replay import Replay
from robosim.palette import Colour
from robosim.runs.folder import Run
from robosim.views.curves import TITLES
from robosim.views.film.curve import Curve
from robosim.views.film.footage import Stage
from robosim.views.film.layout import ACCENT, FAINT, HEIGHT, MUTED, NIGHT, PANEL, font, shortened
from robosim.world.looks import ending_of, engine_of

ZOOM = 2  # it is drawn larger and reduced, to smooth its lines
MARGIN, LEFT, RIGHT, TOP, BOTTOM = 16, 56, PANEL - 24, 92, 206  # the last four are the plot's
FIRST_ROW, ROW = 266, 38
_brief = EngFormatter(places=0, sep="")


class Panel:
    def __init__(self, run: Run, curve: Curve, stages: list[Stage], seed: int) -> None:
        self._curve, self._stages = curve, stages
        self._places = [float(curve.across_at(it.steps)) for it in stages]
        self._blank = Image.new("RGB", (ZOOM * PANEL, ZOOM * HEIGHT), NIGHT)
        pen, spec, trained_on = _Pen(self._blank), stages[-1].replay.spec, run.plan.scene.name
        pen.write((MARGIN, 24), Path(run.plan.name).name, 19, palette.LIGHT, bold=True)
        elsewhere = f", tested on {spec.scene}" * (spec.scene != trained_on)
        facts = f"on {trained_on}{elsewhere}", engine_of(spec)
        pen.write((MARGIN, 46), "; ".join(filter(None, facts)), 13)
        episode = "The same test episode each time" if len(stages) > 1 else "A test episode"
        pen.write((MARGIN, HEIGHT - 16), f"{episode} (seed {seed})", 11)
        self._draw_axes(pen)

    def picture(self, number: int, ended: bool = False, grown: float = 0.0) -> Image.Image:
        """Show a stage, with this share of the curve from there to the next."""
        picture, curve = self._blank.copy(), self._curve
        pen, front = (
            _Pen(picture),
            np.interp(number + grown, range(len(self._places)), self._places),
        )
        across = np.append(curve.across[curve.across < front], front)
        if len(across) > 1:
            pen.line(list(map(_point, across, curve.up_at(across))), ACCENT, 2.5)
        for n, (stage, place) in enumerate(zip(self._stages, self._places, strict=True)):
            ink, y = (
                palette.LIGHT if n == number else MUTED if n < number else FAINT,
                FIRST_ROW + ROW * n,
            )
            if n <= number:
                self._draw_marker(pen, n, place, ink)
            pen.badge((MARGIN + 10, y + 7), n + 1, ink)
            pen.write((MARGIN + 30, y), f"{stage.steps:,} steps", 14, ink, bold=True)
            if n < number + ended:
                words, colour = result_of(stage.replay)
                pen.write((MARGIN + 30, y + 16), words, 12, _lightened(colour))
        return picture.reduce(ZOOM)

    def _draw_marker(self, pen: "_Pen", number: int, across: float, ink: Colour) -> None:
        """A stage from before any episode had ended has no point on the curve, but only a step."""
        curve = self._curve
        on_curve = len(curve.across) and across >= curve.across[0]
        x, y = _point(across, float(curve.up_at(across)) if on_curve else 0)
        pen.line([(x, y), (x, BOTTOM)], FAINT, 1)
        pen.badge((x, y), number + 1, ink)

    def _draw_axes(self, pen: "_Pen") -> None:
        curve, middle = self._curve, (LEFT + RIGHT) / 2
        pen.write((MARGIN, TOP - 19), f"{TITLES[curve.column]} while training", 13, palette.LIGHT)
        for up in (0, 0.5, 1):
            y, value = _point(0, up)[1], curve.low + up * (curve.high - curve.low)
            pen.line([(LEFT, y), (RIGHT, y)], FAINT, 1)
            if len(curve.up) and (up == 0.5 or not np.isclose(curve.low, curve.high)):
                label = f"{value:.0%}" if curve.column == "success" else _number(value)
                pen.write((LEFT - 12, y), label, 11, anchor="rm")
        if not len(curve.up):
            pen.write((middle, TOP + 28), "No episode has ended yet", 12, anchor="mm")
        decades = [10**it for it in range(20) if curve.begins <= 10**it <= curve.steps]
        for steps in decades if curve.logarithmic else (0, curve.steps):
            x = _point(float(curve.across_at(steps)), 0)[0]
            pen.line([(x, BOTTOM), (x, BOTTOM + 4)], MUTED, 1)
            pen.write((x, BOTTOM + 17), _brief(steps) if decades else f"{steps:,}", 11, anchor="mm")
        scale = "steps" + ", on a log scale" * curve.logarithmic
        pen.write((middle, BOTTOM + 33), scale, 11, anchor="mm")
        ends = [start for _, start in curve.phases[1:]] + [1]
        for (name, start), end in zip(curve.phases * (len(ends) > 1), ends, strict=False):
            x, room = _point(start, 0)[0], (end - start) * (RIGHT - LEFT)
            pen.line([(x, TOP), (x, BOTTOM)], FAINT, 1)
            pen.write((x + 3, BOTTOM - 16), name, 10, width=room - 4)


def result_of(replay: Replay) -> tuple[str, Colour]:
    """Say how an episode went. Where nothing counts as success, its return is what tells."""
    spec, count = replay.spec, len(replay.steps)
    words, colour = ending_of(spec, replay.outcome) or ("still going", palette.WALL)
    if not spec.successes and replay.outcome != "running":
        return f"{words}, return {_number(sum(it.reward[0] for it in replay.steps))}", colour
    when = f"{count * spec.dt:.1f} s" if spec.dt else f"{count:,} step" + "s" * (count > 1)
    return f"{words}, {when}", colour


def _number(value: float) -> str:
    text = _brief(value) if abs(value) >= 1e4 else f"{value:z.0f}"
    return (f"{value:z.2g}" if abs(value) < 10 else text).replace("-", "−")


def _lightened(colour: Colour) -> Colour:
    red, green, blue = (it + (255 - it) // 3 for it in colour)
    return red, green, blue


def _point(across: float, up: float) -> tuple[float, float]:
    return LEFT + across * (RIGHT - LEFT), BOTTOM - up * (BOTTOM - TOP)


class _Pen:
    """Draws on the enlarged panel, in the pixels of the finished one."""

    def __init__(self, picture: Image.Image) -> None:
        self._pen = ImageDraw.Draw(picture)

    def line(self, points: list[tuple[float, float]], ink: Colour, width: float) -> None:
        self._pen.line([(ZOOM * x, ZOOM * y) for x, y in points], ink, round(ZOOM * width), "curve")

    def write(
        self,
        at: tuple[float, float],
        text: str,
        size: int,
        ink: Colour = MUTED,
        bold: bool = False,
        anchor: str = "lm",
        width: float = PANEL,
    ) -> None:
        (x, y), lettering = at, font(ZOOM * size, bold)
        if anchor == "lm":
            text = shortened(text, lettering, ZOOM * min(width, PANEL - x - 6))
        self._pen.text((ZOOM * x, ZOOM * y), text, ink, lettering, anchor)

    def badge(self, at: tuple[float, float], number: int, ink: Colour) -> None:
        self._pen.circle((ZOOM * at[0], ZOOM * at[1]), ZOOM * 10, ink, NIGHT, ZOOM)
        self.write(at, str(number), 12, NIGHT, bold=True, anchor="mm")

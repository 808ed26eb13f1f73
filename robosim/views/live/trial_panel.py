"""What the page shows of a learner on one body: its table, its forecasts and its trials."""

import math
from collections.abc import Sequence

import numpy as np
from viser import GuiApi

from robosim import palette
from robosim.abstraction import Fields
from robosim.abstraction.explanation import figure
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Floats
from robosim.spec import Spec
from robosim.views.live.controls import Markup, Slot, css, heading, hint, png_address, tag
from robosim.views.live.player import Playback
from robosim.views.trial_log import Forecast, TableSlice, TrialLog, drive_colours

WIDTH, LEFT, TOP = 376, 44, 5  # pixels
PLOT = WIDTH - LEFT - 10
TABLE, CURVE = 132, 62  # the heights of the plots
HAPPENED, FORESEEN = css(palette.DARK), css(palette.GOAL)
RULE = "#e6e9ee"
BLANK = TableSlice((-math.pi, math.pi), (-20.0, 20.0), ((0.0, 0.0), (0.0, 0.0)))
HOW = (
    "After a trial it fits a model of how the base and the pole accelerate, and plans a new table "
    "on that model. It is told no mass, length or force. Each forecast starts from the readings of "
    "0.2 s earlier, and uses the model from before that trial."
)


class TrialPanel:
    """The table with the pole's path on it, and the latest forecast. They stand beside the rig."""

    def __init__(self, gui: GuiApi, order: float) -> None:
        self._path, self._table, self._forecast = (Slot(gui, order=order + n / 4) for n in range(3))
        self._drawn: object = None

    def draw(self, log: TrialLog | None, spec: Spec | None, playback: Playback) -> None:
        if not (log and spec and "mechanism" in spec.details):
            self._drawn = None
            for slot in (self._path, self._table, self._forecast):
                slot.show()
            return
        table = log.table or BLANK
        if (drawn := (log.table, log.forecast, spec.action_names)) != self._drawn:
            self._drawn = drawn
            self._table.show(_table(table, spec.action_names))
            self._forecast.show(*_tilt_forecast(log.forecast))
        remark = "with the base at rest in the middle" if log.table else "none is planned yet"
        path = table.path(*_recent_motion(spec, playback))
        self._path.show(heading("Its table", remark), _path(path))


class ModelTab:
    """In place of the Q values: how good the model is."""

    def __init__(self, gui: GuiApi) -> None:
        self._slot = Slot(gui)

    def draw(self, log: TrialLog | None, spec: Spec | None) -> None:
        if not (log and spec and "mechanism" in spec.details):
            self._slot.show()
            return
        name = spec.details["mechanism"]["coordinates"][0]["position"]
        unit = Fields(spec.observation).by_name[name].unit
        parts = [hint(HOW), *_tilt_forecast(log.forecast)]
        if forecast := log.forecast:
            reach = max(float(f"{1.05 * np.abs(forecast.positions[0]).max():.2g}"), 0.01)
            levels = {level: figure(level) for level in (-reach, 0.0, reach)}
            title = f"{name.replace('_', ' ')} ({unit})"
            parts.append(_compared(forecast.positions, forecast.seconds, levels, title))
        cells = []
        for trial in [trial for trial in log.trials if trial.error]:
            style = f"width: {min(trial.error, 1):.1%}; background: {css(trial.ending.colour)}"
            cells += [
                tag("div.line", f"Trial {trial.number}, {trial.ending.words}"),
                tag("div.track", tag("div", style=style)),
                tag("div.number", f"{trial.error:.0%}"),
            ]
        if cells:
            remark = "as a share of the accelerations"
            parts += [heading("Its error on each new trial", remark), tag("div.bars", *cells)]
        self._slot.show(*parts)


def trial_list(log: TrialLog) -> list[Markup]:
    """In place of learning curves: the pole's way through each of the latest trials."""
    parts = [heading("Its latest trials", "the top of each plot is upright")]
    longest, width, height = max([1.0, *(trial.seconds for trial in log.trials)]), 220, 30
    for trial in reversed(log.trials):
        ink, tilts = css(trial.ending.colour), np.array(trial.tilts)
        xs = np.linspace(0, width * trial.seconds / longest, len(tilts))
        ys = 2 + (height - 4) * tilts / _widest(tilts)
        ground = tag("rect", width=f"{xs[-1]:.1f}", height=height, fill=ink, opacity=0.12)
        plot = tag("svg", ground, _line(xs, ys, stroke=ink), width=width, height=height)
        words = tag("div.fact", f"{trial.ending.words}, {trial.seconds:.1f} s")
        parts.append(tag("div.try", tag("div", tag("b", f"Trial {trial.number}"), words), plot))
        if trial.changed:
            parts.append(tag("div.notice", "Its body had changed, so it forgot all before this."))
    return parts if log.trials else [*parts, hint("The first is under way.")]


def _recent_motion(spec: Spec, playback: Playback) -> tuple[Floats, Floats]:
    """Return the pole's angles as they were read, and its speeds from their differences."""
    column = Fields(spec.observation).column(
        spec.details["mechanism"]["coordinates"][1]["position"]
    )
    frames = [step.frame for step in playback.past]
    read = [frame.observation[column] for frame in frames if frame.observation is not None]
    angles = wrapped(np.array(read, float))
    return angles, wrapped(np.diff(angles, prepend=angles[:1])) / spec.dt


def _path(stretches: list[Floats]) -> Markup:
    places = [(LEFT, TOP) + stretch * (PLOT, TABLE) for stretch in stretches if len(stretch)]
    parts = [_line(stretch[:, 0], stretch[:, 1], HAPPENED) for stretch in places]
    if places:
        x, y = places[-1][-1].round(1).tolist()
        parts.append(tag("circle", cx=x, cy=y, r=4.5, fill=HAPPENED, stroke="white"))
    return tag("svg.over", *parts, width=WIDTH, height=TOP + TABLE)


def _table(table: TableSlice, actions: Sequence[str]) -> Markup:
    foot, widest, fastest = TOP + TABLE, math.degrees(table.angles[-1]), table.speeds[-1]
    parts = [_image(table.picture(PLOT // 2, TABLE // 2), LEFT, TOP, PLOT, TABLE)]
    for share in (-1, -0.5, 0, 0.5, 1):
        words = f"{figure(round(share * widest))}°" if share else "upright"
        parts.append(_text(words, LEFT + PLOT * (1 + share) / 2, foot + 11))
    for share in (-1, 0, 1):
        y = TOP + TABLE * (1 - share) / 2 + 3
        parts.append(_text(figure(float(f"{share * fastest:.2g}")), LEFT - 4, y, "end"))
    ramp = LEFT + PLOT - 102
    parts += [
        _side_title("pole's speed (rad/s)", TABLE),
        _text("pole's angle, and its path", LEFT, foot + 25, "start"),
        _text(actions[0], ramp - 4, foot + 25, "end"),
        _image(drive_colours(np.linspace(-1, 1, 32)[None]), ramp, foot + 18, 40, 8),
        _text(actions[-1], ramp + 44, foot + 25, "start"),
    ]
    return tag("svg", *parts, width=WIDTH, height=foot + 29)


def _tilt_forecast(forecast: Forecast | None) -> list[Markup]:
    """It has the same room before there is one, so that no button moves from under the pointer."""
    if not forecast:
        empty = _compared(((), ()), 0.0, {180.0: "180°", 0.0: "0°"}, "from upright")
        return [heading("Its model", "it has yet to be tried on a trial"), empty]
    key = [
        part
        for words, ink in (("what happened ", HAPPENED), ("what it predicted", FORESEEN))
        for part in (tag("span.swatch", style=f"background: {ink}"), words)
    ]
    widest = _widest(np.array(forecast.tilts[0]))
    levels = {level: f"{level:g}°" for level in (widest, widest / 2, 0.0)}
    return [
        heading(f"Its model, in trial {forecast.number}", tag("span", *key)),
        _compared(forecast.tilts, forecast.seconds, levels, "from upright"),
    ]


def _widest(tilts: Floats) -> float:
    """Return the degrees that a plot must reach. A pole that only balances needs few."""
    return next((reach for reach in (16.0, 30.0, 90.0) if tilts.max() <= reach), 180.0)


def _compared(
    curves: Sequence[Sequence[float]], seconds: float, levels: dict[float, str], title: str
) -> Markup:
    """Plot what happened over what was foreseen. The `levels` run from the foot to the top."""
    foot, *_, top = levels

    def heights(values: object) -> Floats:
        return TOP + CURVE * ((np.asarray(values) - top) / (foot - top)).clip(0, 1)

    parts = [_side_title(title, CURVE)]
    for words, y in zip(levels.values(), heights([*levels]).tolist(), strict=True):
        parts.append(tag("path", d=f"M{LEFT} {y:.1f}h{PLOT}", stroke=RULE))
        parts.append(_text(words, LEFT - 4, y + 3, "end"))
    for share in (0, 0.5, 1) if seconds else ():
        parts.append(_text(f"{share * seconds:.1f} s", LEFT + share * PLOT, TOP + CURVE + 12))
    for values, ink, width in ((curves[1], FORESEEN, 3.0), (curves[0], HAPPENED, 1.2)):
        xs = np.linspace(LEFT, LEFT + PLOT, len(values))
        parts.append(_line(xs, heights(values), stroke=ink, width=width))
    return tag("svg", *parts, width=WIDTH, height=TOP + CURVE + 16)


def _line(xs: Floats, ys: Floats, stroke: str, width: float = 1.4) -> Markup:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
    return tag("polyline.curve", points=points, stroke=stroke, stroke_width=width)


def _text(words: str, x: float, y: float, anchor: str = "middle") -> Markup:
    return tag("text", words, x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor)


def _side_title(words: str, height: float) -> Markup:
    turned = f"translate(8 {TOP + height / 2}) rotate(-90)"
    return tag("text", words, transform=turned, text_anchor="middle")


def _image(pixels: np.ndarray, x: float, y: float, width: float, height: float) -> Markup:
    place = {"x": x, "y": y, "width": width, "height": height, "preserveAspectRatio": "none"}
    return tag("image", href=png_address(pixels), **place)

"""Pictures of one stage's episode, from a camera that follows the robot."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.geometry.solids import Drawing, FloorImage, Label, Solid, Viewpoint, parts_of
from robosim.views.film.files import Timing
from robosim.views.film.layout import (
    ACCENT,
    BACKGROUND,
    FAINT,
    GAP,
    HEIGHT,
    MUTED,
    NIGHT,
    VIEW,
    ZOOM,
    Pen,
    brief,
    font,
    shortened,
)
from robosim.views.live.painting import painted
from robosim.views.replay import Replay
from robosim.world.camera import Camera
from robosim.world.looks import Looks, Snapshot, Timeline, ending_of, engine_of, looks_of
from robosim.world.telemetry import Notes, Telemetry

# JOINED: A small picture of the whole episode, in which the earlier stages' stay for comparison.

SIDE, NARROWEST = 128, 44  # pixels, of a plan
HIGH = 30  # the camera's distance over the plan's side; from so far, walls do not lean
TRACE_WIDTH, TRACE_HEIGHT, LEFT, TOP, BOTTOM = (
    164,
    108,
    38,
    30,
    96,
)  # pixels, of a trace and of its plot


def inset_for(looks: Looks, replays: list[Replay], number: int) -> "Plan | Trace | None":
    """Return the inset for one of some episodes. A floor that is seen whole needs none."""
    if plan := looks.plan(replays[0].looks[0]):
        whole = looks.followed(-1e9, -1e9) == looks.followed(1e9, 1e9)
        return None if whole else Plan(looks, replays, number, _corners(plan))
    return Trace(looks, replays, number) if looks.curve(replays[0].looks) else None


class Plan:
    """The paths from above, with as much of the world as lies around them."""

    def __init__(self, looks: Looks, replays: list[Replay], number: int, corners: Floats) -> None:
        paths = [np.array([looks.place(look) for look in it.looks], float) for it in replays]
        places = np.concatenate(paths)
        middle, extent = (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0).max()
        reach = extent / 2 + max(extent / 5, math.dist(*looks.followed(*places[0])))
        corners = np.concatenate([corners, places])
        low = np.maximum(middle - reach, corners.min(axis=0))
        high = np.minimum(middle + reach, corners.max(axis=0))
        side = max(*high - low, 1e-3)

        self._looks, self._paths, self._middle = looks, paths[: number + 1], (low + high) / 2
        self._scale = SIDE / side  # pixels to a metre
        self._size = np.maximum(self._scale * (high - low), NARROWEST).round().astype(int)
        (x, y), (width, height) = self._middle.tolist(), self._size.tolist()
        self._viewpoint = Viewpoint((x, y, HIGH * side), (x, y, 0.0))
        angle = 2 * math.atan(height / SIDE / HIGH / 2)
        # What stands still is drawn only once.
        plan, standing = looks.plan(replays[0].looks[0]) or {}, looks.fixed()
        self._fixed = fixed = {
            name: it for name, it in plan.items() if name in standing or isinstance(it, FloorImage)
        }
        self._camera = Camera(ZOOM * width, ZOOM * height, fixed, angle=angle, oversampling=1)

    def picture(self, now: Snapshot) -> Image.Image:
        plan = self._looks.plan(now.look) or {}
        moving = {name: plan[name] for name in plan if name not in self._fixed}
        picture = Image.fromarray(self._camera.picture(moving, self._viewpoint))
        pen, place = Pen(picture), self._looks.place(now.look)
        for path in self._paths[:-1]:
            pen.line(self._pixels(path), palette.WALL, 1)
        path = self._pixels(np.array([*self._paths[-1][: len(now.past)], place]))
        pen.line(path, palette.TRAIL, 2)
        pen.dot(path[-1], 4, palette.ROBOT, palette.LIGHT)
        for particle in [] if now.notes.particles is None else self._pixels(now.notes.particles):
            pen.dot(particle, 1, palette.PARTICLE)
        edges = 0, 0, picture.width - 1, picture.height - 1
        ImageDraw.Draw(picture).rectangle(edges, None, NIGHT, 2 * ZOOM)
        return picture.reduce(ZOOM)

    def _pixels(self, places: Floats) -> Floats:
        return (places[:, :2] - self._middle) * (1, -1) * self._scale + self._size / 2


class Trace:
    """The world's own curve against time, such as a pole's angle."""

    def __init__(self, looks: Looks, replays: list[Replay], number: int) -> None:
        names, curves = zip(*filter(None, (looks.curve(it.looks) for it in replays)), strict=True)
        low, high = min(map(np.min, curves)), max(map(np.max, curves))
        across = np.linspace(LEFT, TRACE_WIDTH - 8, max(map(len, curves)))
        ups = [np.interp(it, (low, high), (BOTTOM, TOP)) for it in curves[: number + 1]]
        *earlier, self._points = (np.column_stack([across[: len(it)], it]) for it in ups)
        self._blank = Image.new("RGB", (ZOOM * TRACE_WIDTH, ZOOM * TRACE_HEIGHT), NIGHT)
        pen = Pen(self._blank)
        pen.write((8, 13), f"{names[0]} over time", 11, palette.LIGHT)
        for value, y in ((low, BOTTOM), (high, TOP)):
            pen.line([(LEFT, y), (TRACE_WIDTH - 8, y)], FAINT, 1)
            pen.write((LEFT - 4, y), brief(value), 10, anchor="rm")
        for points in earlier:
            pen.line(points, MUTED, 0.5)

    def picture(self, now: Snapshot) -> Image.Image:
        pen = Pen(picture := self._blank.copy())
        pen.line(self._points[: len(now.past) + 1], ACCENT, 1.5)
        return picture.reduce(ZOOM)


def _corners(plan: Drawing) -> Floats:
    """Return the x and y of points that a plan's solids and floors lie between."""
    parts = list(parts_of(plan))
    solids = [it.vertices()[:, :2] for it in parts if isinstance(it, Solid)]
    floors = [np.reshape(it.bounds, (2, 2)) for it in parts if isinstance(it, FloorImage)]
    return np.concatenate([np.zeros((0, 2)), *solids, *floors])


# JOINED: What is written over a film's view.

ROW = 12  # pixels, of a timeline


def draw_caption(pen: ImageDraw.ImageDraw, title: str, clock: str) -> None:
    width = max(font(17, True).getlength(title), font(12).getlength(clock))
    pen.rounded_rectangle((GAP, GAP, 3 * GAP + width, GAP + 48), 7, NIGHT)
    pen.text((2 * GAP, GAP + 5), title, palette.LIGHT, font(17, True))
    pen.text((2 * GAP, GAP + 28), clock, MUTED, font(12))


def draw_ending(pen: ImageDraw.ImageDraw, words: str, colour: palette.Colour) -> None:
    words = shortened(words, lettering := font(15, True), VIEW / 2)
    pen.rounded_rectangle(
        (GAP, GAP + 53, 3 * GAP + lettering.getlength(words), GAP + 81), 7, colour
    )
    pen.text((2 * GAP, GAP + 67), words, palette.LIGHT, lettering, "lm")


def draw_footnote(pen: ImageDraw.ImageDraw, words: str) -> None:
    pen.rectangle((VIEW - font(11).getlength(words) - 12, HEIGHT - 18, VIEW, HEIGHT), NIGHT)
    pen.text((VIEW - 6, HEIGHT - 9), words, MUTED, font(11), "rm")


def draw_timeline(pen: ImageDraw.ImageDraw, timeline: Timeline) -> None:
    """Draw bars along the foot of the view."""
    top, left = HEIGHT - ROW * len(timeline.rows) - 4, 96
    scale = (VIEW - left - GAP) / timeline.seconds
    pen.rectangle((0, top - 19, VIEW, HEIGHT), NIGHT)
    title = shortened(f"{timeline.title}: {timeline.key}", font(11), VIEW - 2 * GAP)
    pen.text((GAP, top - 16), title, palette.LIGHT, font(11))
    for row, name in enumerate(timeline.rows):
        pen.text((GAP, top + ROW * row), shortened(name, font(10), left - 14), MUTED, font(10))
    for row, start, end in timeline.bars():
        y = top + ROW * row
        pen.rectangle((left + scale * start, y + 3, left + scale * end, y + ROW - 2), palette.TRAIL)


SMOOTHING = 6  # frames; the deviation of the Gaussian that steadies the camera
LETTERING = 0.75  # the size of a chart's labels, so that they fit side by side
SLACK = 0.11  # how far the robot may be from where the camera looks, over the camera's distance


class Stage(NamedTuple):
    steps: int  # of learning
    replay: Replay
    caption: str


class Footage:
    def __init__(self, stages: list[Stage], number: int, timing: Timing) -> None:
        _, replay, self._caption = stages[number]
        self._replay = replay
        self._timing, self._instants = timing, np.concatenate(timing.shots).tolist()
        self._looks = looks = looks_of(replay.spec, replay.scenery)
        self._charts = not (fixed := looks.fixed())  # a world with no geometry has words and charts
        self._camera = Camera(VIEW, HEIGHT, fixed, palette.LIGHT if self._charts else BACKGROUND)
        self._noted = [
            ({k: v for k, v in look.items() if k != "notes"}, Notes.of(look["notes"]))
            for look in replay.looks
        ]
        self._telemetry = _telemetry_of(replay)
        self._paint: tuple[FloorImage, FloorImage] | None = None  # as drawn, and with its values
        self._viewpoints = [it for shot in timing.shots for it in self._following(shot)]
        self._inset = inset_for(looks, [it.replay for it in stages], number)

    def __len__(self) -> int:
        return len(self._instants)

    def picture(self, frame: int) -> Image.Image:
        now, looks = self._snapshot(self._instants[frame]), self._looks
        picture = Image.fromarray(self._camera.picture(self._drawing(now), self._viewpoints[frame]))
        pen = ImageDraw.Draw(picture)
        if self._inset:
            small = self._inset.picture(now)
            picture.paste(small, (VIEW - small.width - GAP, GAP))
        if engine := engine_of(looks.spec):
            draw_footnote(pen, engine)
        if timeline := looks.timeline([*(look for look, _ in now.past), now.look]):
            draw_timeline(pen, timeline)
        draw_caption(pen, self._caption, self._clock(frame))
        if now.ending and looks.spec.successes and not self._charts:  # charts fill the view
            draw_ending(pen, *now.ending)
        return picture

    def _look(self, gone: float) -> Data:
        (look, _), step = self._noted[math.ceil(gone)], math.floor(gone)
        return self._looks.glide(self._noted[step][0], look, gone - step) if gone > step else look

    def _snapshot(self, gone: float) -> Snapshot:
        replay, telemetry, count = self._replay, self._telemetry, math.ceil(gone)
        ending = ending_of(replay.spec, replay.outcome) if gone == len(replay.steps) else None
        notes, step = self._noted[count][1], replay.steps[max(count - 1, 0)]
        now = Snapshot(self._look(gone), self._noted[:count], notes, ending, telemetry=telemetry)
        view = step.after if count else step.before
        rows = telemetry.rows(view.observation[0], notes) if telemetry.q is not None else None
        return now._replace(
            action=int(step.action[0]) if count and step.action.ndim == 1 else None,
            reward=float(step.reward[0]) if count else None,
            state=int(rows[0]) if self._charts and rows is not None else None,
            values=telemetry.values(rows, view.allowed[0], notes.values),
        )

    def _following(self, shot: Floats) -> list[Viewpoint]:
        """Steady the robot's path. The whole episode is known, so the camera need not lag."""
        looks, places = self._looks, np.array([self._looks.place(self._look(it)) for it in shot])
        offsets = np.arange(-3 * SMOOTHING, 3 * SMOOTHING + 1)
        around = places.take(np.arange(len(shot))[:, None] + offsets, axis=0, mode="clip")
        steady = np.average(around, axis=1, weights=np.exp(-0.5 * (offsets / SMOOTHING) ** 2))
        away = math.dist(*looks.followed(*places[0]))
        aims = steady.clip(places - SLACK * away, places + SLACK * away)
        pixel = away / 800  # a camera that would move less stands still, which costs nothing
        return [looks.followed(x, y) for x, y in (pixel * np.round(aims / pixel)).tolist()]

    def _drawing(self, now: Snapshot) -> Drawing:
        """Lay the stage's values on a floor. An ending's words go where nothing can hide them."""
        drawing: Drawing = {}
        for number, part in enumerate(parts_of(self._looks.draw(now))):
            if isinstance(part, FloorImage) and part.values is not None:
                if not self._paint or self._paint[0] is not part:
                    self._paint = part, part._replace(colours=painted(part, numbers=False).copy())
                drawing[str(number)] = self._paint[1]
            elif not isinstance(part, Label):
                drawing[str(number)] = part
            elif not now.ending or part.text != now.ending[0]:
                scale = LETTERING if self._charts else 1
                drawing[str(number)] = part._replace(scale=scale * part.scale)
        return drawing

    def _clock(self, frame: int) -> str:
        gone, dt, speed = self._instants[frame], self._replay.spec.dt, self._timing.speed
        words = "skipped to " * (frame >= len(self._timing.shots[0]))
        if not dt:
            return f"{words}step {math.ceil(gone):,}"
        return f"{words}{gone * dt:.1f} s" + f", {speed}× speed" * (speed > 1)


def _telemetry_of(replay: Replay) -> Telemetry:
    """Tell the looks of the stage's table, if its rows are the world's own states."""
    telemetry = Telemetry(replay.spec)
    for _, abstraction, values, visits, choices in replay.tables[:1]:
        if (abstraction.declaration, len(values)) == (replay.spec.abstraction, replay.spec.states):
            table = {"q": values, "visited": None if visits is None else visits.any(axis=1)}
            telemetry.take(table | {"choices": choices, "axes": [], "parameters": {}, "notes": []})
    return telemetry

"""Pictures of one stage's episode, from a camera that follows the robot."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.geometry.solids import Drawing, FloorImage, Viewpoint
from robosim.learning.replay import Replay
from robosim.views.film.inset import Inset
from robosim.views.film.layout import BACKGROUND, HEIGHT, MUTED, NIGHT, VIEW, font, shortened
from robosim.views.film.timing import Timing
from robosim.views.live.painting import painted
from robosim.world.camera import Camera
from robosim.world.looks import Snapshot, Timeline, ending_of, looks_of
from robosim.world.telemetry import Notes, Telemetry

SMOOTHING = 6  # frames; the deviation of the Gaussian that steadies the camera
SLACK = 0.11  # how far the robot may be from where the camera looks, over the camera's distance
ROW = 12  # pixels, of a timeline


class Stage(NamedTuple):
    steps: int  # of learning
    replay: Replay


class Footage:
    def __init__(self, stages: list[Stage], number: int, timing: Timing) -> None:
        self._steps, self._replay = _, replay = stages[number]
        self._timing, self._instants = timing, np.concatenate(timing.shots).tolist()
        self._looks = looks = looks_of(replay.spec, replay.scenery)
        self._camera = Camera(VIEW, HEIGHT, looks.fixed(), BACKGROUND)
        self._noted = [
            ({k: v for k, v in look.items() if k != "notes"}, Notes.of(look["notes"]))
            for look in replay.looks
        ]
        self._telemetry = _telemetry_of(replay)
        self._paint: tuple[FloorImage, FloorImage] | None = None  # as drawn, and with its values
        self._viewpoints = [it for shot in timing.shots for it in self._following(shot)]
        whole = looks.followed(-1e9, -1e9) == looks.followed(1e9, 1e9)
        self._inset = None if whole else Inset.of(looks, [it.replay for it in stages], number)

    def __len__(self) -> int:
        return len(self._instants)

    def picture(self, frame: int) -> Image.Image:
        gone, looks = self._instants[frame], self._looks
        now = self._snapshot(gone)
        drawing = self._painted(looks.draw(now))
        picture = Image.fromarray(self._camera.picture(drawing, self._viewpoints[frame]))
        pen = ImageDraw.Draw(picture)
        if self._inset:
            small = self._inset.picture(now)
            picture.paste(small, (VIEW - small.width - 10, 10))
        if timeline := looks.timeline([*(look for look, _ in now.past), now.look]):
            _draw_timeline(pen, timeline)
        self._draw_caption(pen, gone, skipped=frame >= len(self._timing.shots[0]))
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
            values=telemetry.values(rows, view.allowed[0], notes.values),
        )

    def _following(self, shot: Floats) -> list[Viewpoint]:
        """Steady the robot's path. The whole episode is known, so the camera need not lag."""
        looks, places = self._looks, np.array([self._looks.place(self._look(it)) for it in shot])
        frames = np.arange(len(shot))
        weights = np.exp(-0.5 * ((frames - frames[:, None]) / SMOOTHING) ** 2)
        steady = weights @ places / weights.sum(axis=1, keepdims=True)
        away = math.dist(*looks.followed(*places[0]))
        aims = steady.clip(places - SLACK * away, places + SLACK * away)
        pixel = away / 800  # a camera that would move less stands still, which costs nothing
        return [looks.followed(x, y) for x, y in (pixel * np.round(aims / pixel)).tolist()]

    def _painted(self, drawing: Drawing) -> Drawing:
        """Lay the stage's values on a floor that has cells for them."""
        for name, floor in drawing.items():
            if isinstance(floor, FloorImage) and floor.values is not None:
                if not self._paint or self._paint[0] is not floor:
                    self._paint = floor, floor._replace(colours=painted(floor).copy())
                return drawing | {name: self._paint[1]}
        return drawing

    def _draw_caption(self, pen: ImageDraw.ImageDraw, gone: float, skipped: bool) -> None:
        dt, speed, title = self._replay.spec.dt, self._timing.speed, f"After {self._steps:,} steps"
        clock = "skipped to " * skipped + (
            f"{gone * dt:.1f} s" if dt else f"step {math.ceil(gone)}"
        )
        clock += f", {speed}× speed" if dt and speed > 1 else ""
        width = max(font(17, True).getlength(title), font(12).getlength(clock))
        pen.rounded_rectangle((10, 10, 30 + width, 58), 7, NIGHT)
        pen.text((20, 15), title, palette.LIGHT, font(17, True))
        pen.text((20, 38), clock, MUTED, font(12))


def _telemetry_of(replay: Replay) -> Telemetry:
    """Tell the looks of the stage's table, if its rows are the world's own states."""
    telemetry = Telemetry(replay.spec)
    for _, abstraction, values, visits, choices in replay.exhibits[:1]:
        if abstraction.declaration == replay.spec.abstraction:
            table = {"q": values, "visited": None if visits is None else visits.any(axis=1)}
            telemetry.take(table | {"choices": choices, "axes": [], "parameters": {}, "notes": []})
    return telemetry


def _draw_timeline(pen: ImageDraw.ImageDraw, timeline: Timeline) -> None:
    """Draw bars along the foot of the view."""
    top, left = HEIGHT - ROW * len(timeline.rows) - 4, 96
    scale = (VIEW - left - 10) / timeline.seconds
    pen.rectangle((0, top - 19, VIEW, HEIGHT), NIGHT)
    title = shortened(f"{timeline.title}: {timeline.key}", font(11), VIEW - 20)
    pen.text((10, top - 16), title, palette.LIGHT, font(11))
    for row, name in enumerate(timeline.rows):
        pen.text((10, top + ROW * row), shortened(name, font(10), left - 14), MUTED, font(10))
    for row, start, end in timeline.bars():
        y = top + ROW * row
        pen.rectangle((left + scale * start, y + 3, left + scale * end, y + ROW - 2), palette.TRAIL)

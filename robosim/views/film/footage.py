"""Pictures of one stage's episode, from a camera that follows the robot."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.geometry.solids import Drawing, FloorImage, Label, Viewpoint, parts_of
from robosim.views.film.insets import inset_for
from robosim.views.film.layout import BACKGROUND, GAP, HEIGHT, VIEW
from robosim.views.film.overlays import draw_caption, draw_ending, draw_footnote, draw_timeline
from robosim.views.film.timing import Timing
from robosim.views.live.painting import painted
from robosim.views.replay import Replay
from robosim.world.camera import Camera
from robosim.world.looks import Snapshot, ending_of, engine_of, looks_of
from robosim.world.telemetry import Notes, Telemetry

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
    for _, abstraction, values, visits, choices in replay.exhibits[:1]:
        if (abstraction.declaration, len(values)) == (replay.spec.abstraction, replay.spec.states):
            table = {"q": values, "visited": None if visits is None else visits.any(axis=1)}
            telemetry.take(table | {"choices": choices, "axes": [], "parameters": {}, "notes": []})
    return telemetry

"""A film of learning on one body: its own trials up to the first success, and then a test.

The trials are not played again. They are drawn from the readings that the learner kept.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from robosim import palette
from robosim.abstraction import Fields
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Floats
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.palette import Colour
from robosim.runs.folder import StoredRun
from robosim.spec import Spec
from robosim.views import film, trial_log
from robosim.views.film import HEIGHT, MARGIN, NIGHT, PANEL, ZOOM, FilmFrame, Pen
from robosim.views.narration import counted
from robosim.views.replay import Replay, replay_of
from robosim.views.trial_log import Ending, TableSlice, drive_colours, rows_of, tilts_of
from robosim.world.camera import Camera
from robosim.world.looks import Looks, Snapshot, engine_of, looks_of
from robosim.world.scene import Scene

FRAME_SECONDS = 0.04  # a small pole swings too fast for fewer frames
PLAYING = 14.0  # seconds; trials that took longer are played faster
STANDING = 2.3  # seconds that are shown of a pole that stays up
UPRIGHT = 0.25  # rad
TRAIL_SECONDS = 3.0
LEFT, RIGHT = 52, PANEL - 20  # of both plots
CURVE, TABLE = (126, 178), (232, 382)  # the top and the foot of each


class Shot(NamedTuple):
    """A trial or the test, with a number for each tick in each array."""

    title: str
    looks: Looks
    positions: Floats
    angles: Floats  # with whole turns kept
    drives: Floats
    table: TableSlice | None  # that it acted by
    ending: tuple[str, Colour]
    experience: float  # seconds before it
    counts: bool = True  # as experience
    footnote: str = ""

    @property
    def seconds(self) -> float:
        return (len(self.angles) - 1) * self.looks.spec.dt

    def shortened(self) -> "Shot":
        """Leave out most of a long stand."""
        risen = max(np.flatnonzero(np.abs(wrapped(self.angles)) > UPRIGHT), default=0)
        end = risen + round(STANDING / self.looks.spec.dt)
        return self._replace(angles=self.angles[:end])

    def snapshot(self, tick: int) -> Snapshot:
        place = float(self.positions[tick]), float(self.angles[tick])
        positions = dict(zip(_coordinates(self.looks.spec), place, strict=True))
        return Snapshot(self.looks.posed(positions, float(self.drives[tick])))


def write_trial_film(path: Path, client: Client, run: StoredRun, scene: Scene, seed: int) -> None:
    shots = shots_of(client, run, scene, seed)
    painter = Painter(run, shots)
    samples = [painter.picture(n, len(shot.angles) - 1, True) for n, shot in enumerate(shots)]
    frames = (
        FilmFrame(painter.picture(number, tick, ended), seconds)
        for number, tick, ended, seconds in painter.instants()
    )
    film.write_frames(path, frames, samples, FRAME_SECONDS)


def shots_of(client: Client, run: StoredRun, scene: Scene, seed: int) -> list[Shot]:
    """Return the trials and then a test. A real body is not moved for a film, so it has none."""
    shots = [*_trials(client, run)]
    if not scene.one_body:
        shots.append(_test(run, replay_of(client, run, run.progress.policy, scene, seed), seed))
    if not shots:
        raise BadInput(f"{run.folder} has finished no trial yet, so there is nothing to film")
    return [shot.shortened() for shot in shots]


def _trials(client: Client, run: StoredRun) -> Iterator[Shot]:
    """Each trial's table is in the stage that was kept as it began."""
    tables, scene = run.progress.policy, run.plan.scene
    with client.open(scene.simulated()) as world:
        looks = looks_of(world.spec, world.scenery())
    kept = run.progress.stages.values()
    stages = {stage["experience"][0, -1, trial_log.NUMBER]: stage for stage in kept}
    engine, experience = "a real rig" if scene.one_body else engine_of(looks.spec), 0.0
    for index, (seconds, number, *_) in enumerate(tables["trials"][0].tolist()):
        if index not in stages:
            return
        rows, ending = rows_of(tables, index), Ending(number)
        yield Shot(
            f"Trial {index + 1}",
            looks,
            rows[:, trial_log.POSITION],
            np.unwrap(rows[:, trial_log.ANGLE]),
            rows[:, trial_log.COMMAND],
            TableSlice.of(stages[index]),
            (ending.words, ending.colour),
            experience,
            footnote=engine,
        )
        if ending == Ending.SUCCEEDED:
            return
        experience += seconds


def _test(run: StoredRun, test: Replay, seed: int) -> Shot:
    spec, steps, progress = test.spec, test.steps, run.progress
    views = [steps[0].before, *(step.after for step in steps)]
    readings, fields = np.array([view.observation[0] for view in views]), Fields(spec.observation)
    positions, angles = (readings[:, fields.column(name)] for name in _coordinates(spec))
    drives = np.array([*(step.action[0, 0] for step in steps), 0]) / spec.command[0].high
    words, colour = film.result_of(test)
    if test.outcome in spec.successes:
        words = f"still up at {len(steps) * spec.dt:g} s"
    elsewhere = f" on {spec.scene}" if spec.scene != run.plan.scene.name else ""
    return Shot(
        f"A test{elsewhere}, after {counted(len(progress.history), 'trial')}",
        looks_of(spec, test.scenery),
        positions,
        np.unwrap(angles),
        drives,
        TableSlice.of(progress.policy),
        (words, colour),
        progress.simulated_seconds,
        counts=False,
        footnote=f"seed {seed}, {engine_of(spec)}".strip(", "),
    )


def _coordinates(spec: Spec) -> list[str]:
    return [each["position"] for each in spec.details["mechanism"]["coordinates"]]


class Painter:
    """Draws the rig, and beside it the clock of experience, the trials so far and the table."""

    def __init__(self, run: StoredRun, shots: list[Shot]) -> None:
        self.shots = shots
        self._speed = max(1, round(sum(shot.seconds for shot in shots) / PLAYING))
        self._trials = [shot for shot in shots if shot.counts]
        self._span = max([1.0, *(shot.experience + shot.seconds for shot in self._trials)])
        self._widest = max(tilts_of(wrapped(shot.angles)).max() for shot in shots) + 1e-9
        self._cameras = {
            looks: Camera(film.VIEW, HEIGHT, looks.fixed(), film.BACKGROUND)
            for looks in {shot.looks for shot in shots}
        }
        self._blanks = [self._blank(run, shot) for shot in shots]

    def instants(self) -> Iterator[tuple[int, int, bool, float]]:
        """Yield each frame's shot and tick, whether the shot has ended, and the frame's seconds."""
        for number, shot in enumerate(self.shots):
            last, stride = len(shot.angles) - 1, self._speed * FRAME_SECONDS / shot.looks.spec.dt
            for tick in np.arange(0, last, stride).round():
                yield number, int(tick), False, FRAME_SECONDS
            yield number, last, True, film.LAST_PAUSE if shot is self.shots[-1] else film.PAUSE

    def clock(self, shot: Shot, tick: int) -> str:
        pace = "true" if self._speed == 1 else f"{self._speed}×"
        return f"{tick * shot.looks.spec.dt:.1f} s, at {pace} speed"

    def picture(self, number: int, tick: int, ended: bool = False) -> Image.Image:
        shot = self.shots[number]
        return film.beside(self._rig(shot, tick, ended), self.panel(number, tick, ended))

    def _rig(self, shot: Shot, tick: int, ended: bool) -> Image.Image:
        looks = shot.looks
        drawing = looks.draw(shot.snapshot(tick))
        seen_whole = looks.followed(-1e9, 0) == looks.followed(1e9, 0)
        viewpoint = looks.followed(0, 0) if seen_whole else looks.viewpoint
        picture = Image.fromarray(self._cameras[looks].picture(drawing, viewpoint))
        pen = ImageDraw.Draw(picture)
        film.draw_caption(pen, shot.title, self.clock(shot, tick))
        if shot.footnote:
            film.draw_footnote(pen, shot.footnote)
        if ended:
            words, colour = shot.ending
            plans = shot.counts and colour != palette.SUCCESS
            film.draw_ending(pen, f"{words}; planning…" if plans else words, colour)
        return picture

    def panel(self, number: int, tick: int, ended: bool) -> Image.Image:
        shot, picture = self.shots[number], self._blanks[number].copy()
        pen, dt = Pen(picture), shot.looks.spec.dt
        seconds = shot.experience + (tick * dt if shot.counts else 0)
        pen.write((MARGIN + 96, 82), f"{seconds:.1f} s", 28, palette.LIGHT, True, "rm")
        pen.write((MARGIN + 104, 87), "of experience", 14)
        for earlier in self._trials[:number]:
            self._trace(pen, earlier, len(earlier.angles), film.lightened(earlier.ending[1]))
        if shot.counts:
            self._trace(pen, shot, tick, film.lightened(shot.ending[1]) if ended else film.ACCENT)
        if shot.table:
            recent = slice(max(0, tick - math.ceil(TRAIL_SECONDS / dt)), tick + 1)
            stretches = shot.table.path(
                wrapped(shot.angles[recent]), np.gradient(shot.angles, dt)[recent]
            )
            corner, size = (LEFT, TABLE[0]), (RIGHT - LEFT, TABLE[1] - TABLE[0])
            for stretch in stretches:
                pen.line(corner + stretch * size, NIGHT, 1.5)
            pen.dot(corner + stretches[-1][-1] * size, 5, NIGHT, palette.LIGHT)
        return picture

    def _trace(self, pen: Pen, shot: Shot, tick: int, ink: Colour) -> None:
        tilts = tilts_of(wrapped(shot.angles[: tick + 1]))
        seconds = shot.experience + shot.looks.spec.dt * np.arange(len(tilts))
        xs = np.interp(seconds, (0, self._span), (LEFT, RIGHT))
        pen.line(np.column_stack([xs, np.interp(tilts, (0, self._widest), CURVE)]), ink, 2)

    def _blank(self, run: StoredRun, shot: Shot) -> Image.Image:
        """Draw all that stands still during a shot."""
        picture = Image.new("RGB", (ZOOM * PANEL, ZOOM * HEIGHT), NIGHT)
        pen, (top, foot), middle = Pen(picture), TABLE, (LEFT + RIGHT) / 2
        pen.write((MARGIN, 24), Path(run.plan.name).name, 19, palette.LIGHT, bold=True)
        pen.write((MARGIN, 46), f"on {run.plan.scene.name}, with one body", 13)
        lowest = "down" if self._widest > 170 else f"{self._widest:.0f}°"
        for y, words in zip(CURVE, ("up", lowest), strict=True):
            pen.line([(LEFT, y), (RIGHT, y)], film.FAINT, 1)
            pen.write((LEFT - 6, y), words, 11, anchor="rm")
        pen.write((MARGIN, top - 16), "Its table", 13, palette.LIGHT)
        if not (table := shot.table):
            pen.line([(LEFT, top), (RIGHT, top), (RIGHT, foot), (LEFT, foot)] * 2, film.FAINT, 1)
            pen.write((middle, (top + foot) / 2), "none yet: it moves at random", 12, anchor="mm")
            return picture
        drives = table.picture(ZOOM * (RIGHT - LEFT), ZOOM * (foot - top))
        picture.paste(Image.fromarray(drives), (ZOOM * LEFT, ZOOM * top))
        pen.write((RIGHT, top - 15), "pole's speed by its angle", 11, anchor="rm")
        widest, fastest = round(math.degrees(table.angles[-1])), table.speeds[-1]
        for x, words in ((LEFT, f"−{widest}°"), (middle, "upright"), (RIGHT, f"{widest}°")):
            pen.write((x, foot + 11), words, 11, anchor="mm")
        speeds = {top + 6: f"{fastest:.2g}", foot - 6: f"−{fastest:.2g}"}
        for y, words in (speeds | {(top + foot) // 2: "rad/s"}).items():
            pen.write((LEFT - 6, y), words, 11, anchor="rm")
        for x, drive, words in zip(
            (LEFT, middle), (-1, 1), shot.looks.spec.action_names, strict=False
        ):
            red, green, blue = drive_colours(np.array(drive)).tolist()
            pen.dot((x + 5, foot + 38), 5, (red, green, blue))
            pen.write((x + 15, foot + 38), words, 11)
        return picture

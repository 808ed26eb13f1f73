"""A film of one test episode, played at several stages of a run beside its learning curve.

A frame has the `Footage` of a stage on the left, and the `SidePanel` on the right.
"""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.font_manager import findfont
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.client.connection import Client
from robosim.errors import BadInput, Failure
from robosim.geometry.solids import Drawing, FloorImage, Label, Solid, Viewpoint, parts_of
from robosim.palette import Colour
from robosim.runs.folder import StoredRun
from robosim.runs.playback import after, captions, tests_of
from robosim.runs.writing import replacing
from robosim.text import one_line
from robosim.training.progress import FIRST_STAGE, Progress
from robosim.views.curves import Curves
from robosim.views.live.painting import painted
from robosim.views.narration import counted
from robosim.views.replay import Replay, replay_of
from robosim.world.camera import Camera
from robosim.world.looks import Looks, Snapshot, Timeline, ending_of, engine_of, looks_of
from robosim.world.scene import Scene
from robosim.world.telemetry import Notes, Telemetry

MOST_STAGES = 4  # with the last
FRAME_SECONDS = 0.08
GROWING_FRAMES = 5  # in which the curve goes on to the next stage
PAUSE, LAST_PAUSE = 0.72, 2.4  # seconds, on an episode's end

VIEW, PANEL, HEIGHT, GAP = 528, 272, 448, 10  # pixels; a video's sides are multiples of 16
ZOOM = 2  # lines are drawn so much larger and then reduced, which smooths them

BACKGROUND: Colour = (44, 56, 80)  # behind the world
NIGHT: Colour = (22, 28, 40)  # behind words
FAINT: Colour = (58, 68, 88)
MUTED: Colour = (154, 166, 186)
ACCENT: Colour = (96, 165, 250)


class FilmStage(NamedTuple):
    """The test episode, as played after so many steps of learning."""

    steps: int
    replay: Replay
    caption: str


class FilmFrame(NamedTuple):
    picture: Image.Image
    seconds: float


def write_film(path: Path, client: Client, run: StoredRun, scene: Scene, seed: int) -> None:
    stages, panel = stages_of(client, run, scene, seed)
    times = timings(*lengths_and_looks(stages))
    footage = [Footage(stages, number, timing) for number, timing in enumerate(times)]
    samples = [beside(each.picture(len(each) * 2 // 3), panel.picture(0)) for each in footage]
    samples.append(beside(footage[-1].picture(-1), panel.picture(len(stages) - 1, ended=True)))
    write_frames(path, _frames(footage, panel), samples)


def stages_of(
    client: Client, run: StoredRun, scene: Scene, seed: int
) -> tuple[list[FilmStage], "SidePanel"]:
    """Play the first test episode of a seed. How it goes has no say in which stages are shown."""
    progress = run.progress
    last = replay_of(client, run, progress.policy, scene, seed)
    curve = Curve(Curves.of(run, tests_of(client, run)), progress.steps, bool(last.spec.successes))
    stages = []
    for steps in stages_to_show(progress, curve):
        replay = replay_of(client, run, progress.stages[steps], scene, seed)
        stages.append(FilmStage(steps, replay, after(steps)))
    stages.append(FilmStage(progress.policy_steps or progress.steps, last, captions(run)[1]))
    return stages, SidePanel(run, curve, stages, seed)


def lengths_and_looks(stages: list[FilmStage]) -> tuple[list[int], Looks]:
    last = stages[-1].replay
    return [len(stage.replay.steps) for stage in stages], looks_of(last.spec, last.scenery)


def _frames(footage: list["Footage"], panel: "SidePanel") -> Iterator[FilmFrame]:
    """The curve stands still while an episode plays, since nothing is learned in a test."""
    for number, episode in enumerate(footage):
        still = panel.picture(number)
        for frame in range(len(episode) - 1):
            yield FilmFrame(beside(episode.picture(frame), still), FRAME_SECONDS)
        end, last = episode.picture(-1), episode is footage[-1]
        yield FilmFrame(
            beside(end, panel.picture(number, ended=True)), LAST_PAUSE if last else PAUSE
        )
        if not last:
            for grown in np.linspace(0, 1, GROWING_FRAMES + 1)[1:]:
                yield FilmFrame(beside(end, panel.picture(number, True, grown)), FRAME_SECONDS)


def beside(view: Image.Image, panel: Image.Image) -> Image.Image:
    """Join a view and a panel, which is drawn enlarged."""
    picture = Image.new("RGB", (VIEW + PANEL, HEIGHT))
    picture.paste(view)
    picture.paste(panel.reduce(ZOOM), (VIEW, 0))
    return picture


# Lines and lettering.


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans:bold" if bold else "DejaVu Sans"), size)


def shortened(text: str, lettering: ImageFont.FreeTypeFont, pixels: float) -> str:
    """Return anyone's text on one line, no wider than this."""
    lines = (one_line(text, letters) for letters in range(80, 0, -1))
    return next((line for line in lines if lettering.getlength(line) <= pixels), "")


def brief(value: float) -> str:
    """Return a number in a few letters, such as 0.25, 140 or 1.5k."""
    value = float(f"{round(value, 3):z.{2 if abs(value) < 10 else 3}g}")
    return (EngFormatter(sep="")(value) if abs(value) >= 1000 else f"{value:g}").replace("-", "−")


class Pen:
    """Draws on an enlarged picture, in the pixels of the reduced one."""

    def __init__(self, picture: Image.Image) -> None:
        self._pen, self._width = ImageDraw.Draw(picture), picture.width / ZOOM

    def line(self, points: ArrayLike, ink: Colour, width: float) -> None:
        self._pen.line((ZOOM * np.ravel(points)).tolist(), ink, round(ZOOM * width))

    def dot(self, at: ArrayLike, radius: float, ink: Colour, rim: Colour | None = None) -> None:
        self._pen.circle((ZOOM * np.ravel(at)).tolist(), ZOOM * radius, ink, rim, ZOOM)

    def write(
        self,
        at: Sequence[float],
        text: str,
        size: int,
        ink: Colour = MUTED,
        bold: bool = False,
        anchor: str = "lm",
        room: float = np.inf,
    ) -> None:
        """Text that runs to the right is shortened to its room, and to the picture's edge."""
        (x, y), lettering = at, font(ZOOM * size, bold)
        if anchor == "lm":
            text = shortened(text, lettering, ZOOM * min(room, self._width - x - 4))
        self._pen.text((ZOOM * x, ZOOM * y), text, ink, lettering, anchor)


# Which stages are shown, and for how long.

PLAYING, MOST_FOR_EARLY = 13.2, 2.8  # seconds: of all the episodes, and of each but the last
SHARE, MOST_SHARE = 0.5, 0.7  # the last episode's; it takes the larger to save it from a cut
STEP_SECONDS = 0.4  # in a world that has no clock
CLOSING = 0.3  # the share of an episode's frames that follow a cut


class Curve:
    """The learning curve, as points `across` and `up` from 0 to 1. It may have none.

    Most is learned early, so the steps have a log scale, unless that would crowd out later phases
    or the tests.
    """

    def __init__(self, curves: Curves, steps: int, judged: bool) -> None:
        self.steps, self.tested = max(steps, 1), curves.practice
        self.logarithmic = not (curves.phases or self.tested) and steps > 10 * FIRST_STAGE
        self.begins = min([FIRST_STAGE, *curves.episodes["step"][:1]]) if self.logarithmic else 0
        self.phases = [(name, float(self.across_at(step))) for name, step in curves.phases]

        columns = curves.best_columns(judged)
        # A rate that is nearly always 100% shows less than the return, but one of 0% is the news.
        successes = curves.of_task("success")[:, 1]
        is_rate = "success" in columns and len(successes) > 0 and successes.mean() < 0.98
        self.column = "success" if is_rate else columns[0]
        self.title = curves.title(self.column)
        places, means = curves.of_task(self.column).T

        self.low, self.high = 0.0, 1.0
        if len(means) and not is_rate:
            self.low, self.high = float(means.min()), float(means.max())
        self.across: Floats = self.across_at(places)
        self.up: Floats = np.full(len(means), 0.5)
        if not np.isclose(self.low, self.high):
            self.up = (means - self.low) / (self.high - self.low)

    def across_at(self, steps: Floats | int) -> Floats:
        if self.logarithmic:
            return np.log(np.divide(steps, self.begins)) / np.log(self.steps / self.begins)
        return np.divide(steps, self.steps)

    def up_at(self, across: Floats | float) -> Floats:
        """Before the first episodes have ended, this is the level at which the curve begins."""
        if not len(self.up):
            return np.zeros_like(across)
        return np.asarray(np.interp(across, self.across, self.up))


def stages_to_show(progress: Progress, curve: Curve) -> list[int]:
    """Return the first stage, and those a quarter and half of the way along the curve from it.

    A test, which does not explore, is ahead of the curve, so later ones would look like the last.
    A stage whose tables are the policy's is left out, so what learns nothing is shown once. So
    is any from after the policy was learned.
    """
    policy, last = progress.policy, progress.policy_steps or progress.steps
    kept = [
        steps
        for steps, tables in progress.stages.items()
        if steps <= last
        and not all(np.array_equal(tables[name], policy.get(name, ())) for name in tables)
    ]
    if len(kept) < MOST_STAGES:
        return kept
    across = curve.across_at(np.array([*kept, last]))
    moves = np.hypot(np.diff(across), np.diff(curve.up_at(across)))
    along, chosen = np.r_[0, moves.cumsum()] / moves.sum(), [0]
    for left in range(MOST_STAGES - 2, 0, -1):
        wanted = along[chosen[-1]] + (1 - along[chosen[-1]]) / (left + 2)
        candidates = np.arange(chosen[-1] + 1, len(kept) - left + 1)
        chosen.append(candidates[np.abs(along[candidates] - wanted).argmin()])
    return [kept[index] for index in chosen]


class Timing(NamedTuple):
    """Which instants of an episode are filmed."""

    speed: int  # times real time
    shots: list[Floats]  # each frame's steps since the start; there is a cut between two shots


def timings(
    lengths: list[int], looks: Looks, frame: float = FRAME_SECONDS, extra: float = 0.0
) -> list[Timing]:
    """Time episodes of so many steps. The last has first claim, and none plays slower than it.

    A frame lasts `frame` seconds. The last episode may take `extra` seconds more, to be seen whole.
    """
    step, fastest, (*early, last) = looks.spec.dt or STEP_SECONDS, looks.fastest, lengths
    slowest = _speed(last * step, PLAYING * (SHARE if early else 1), fastest)
    whole = last * step / slowest
    reserved = whole if whole <= MOST_SHARE * PLAYING else SHARE * PLAYING
    left, given = PLAYING - reserved, {}
    for done, number in enumerate(np.argsort(early)):  # the short ones leave more for the long
        seconds, lasting = min(MOST_FOR_EARLY, left / (len(early) - done)), early[number] * step
        speed = max(slowest, _speed(lasting, seconds, fastest))
        given[number] = _timing(early[number], step, speed, seconds, frame)
        left -= min(seconds, lasting / speed)
    given[len(early)] = _timing(last, step, slowest, left + reserved + extra, frame)
    return [given[number] for number in sorted(given)]


def _speed(lasting: float, seconds: float, fastest: int) -> int:
    return min(math.ceil(lasting / seconds), fastest)


def _timing(length: int, step: float, speed: int, seconds: float, frame: float) -> Timing:
    """An episode that is too long even at this speed loses its middle, and never its end."""
    stride, frames = speed * frame / step, round(seconds / frame)
    needed = math.ceil(round(length / stride, 6))
    if needed <= frames + 1:
        return Timing(speed, [np.append(stride * np.arange(needed), length)])
    closing = round(CLOSING * frames)
    opening = stride * np.arange(frames - closing)
    return Timing(speed, [opening, length - stride * np.arange(closing, -1, -1)])


# The left of a frame: the world.

SMOOTHING = 6  # frames; the deviation of the Gaussian that steadies the camera
LETTERING = 0.75  # the size of a chart's labels, so that they fit side by side
SLACK = 0.11  # how far the robot may be from where the camera looks, over the camera's distance


class Playthrough:
    """One stage's episode, as it stands in each frame."""

    def __init__(self, stage: FilmStage, timing: Timing) -> None:
        self._replay = replay = stage.replay
        self._timing, self._instants = timing, np.concatenate(timing.shots).tolist()
        self.looks = looks_of(replay.spec, replay.scenery)
        self._charts = not self.looks.fixed()  # a world with no geometry has words and charts
        self._noted = [
            ({k: v for k, v in look.items() if k != "notes"}, Notes.of(look["notes"]))
            for look in replay.looks
        ]
        self._telemetry = _telemetry_of(replay)

    def __len__(self) -> int:
        return len(self._instants)

    def _look(self, gone: float) -> Data:
        """Return how the world looks when so many steps have gone, even between two of them."""
        (look, _), step = self._noted[math.ceil(gone)], math.floor(gone)
        return self.looks.glide(self._noted[step][0], look, gone - step) if gone > step else look

    def snapshot(self, frame: int) -> Snapshot:
        gone = self._instants[frame]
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

    def clock(self, frame: int) -> str:
        gone, dt, speed = self._instants[frame], self._replay.spec.dt, self._timing.speed
        clock = f"{gone * dt:.1f} s" if dt else f"step {math.ceil(gone):,}"
        if dt and speed > 1:
            clock += f", {speed}× speed"
        return clock if gone <= self._timing.shots[0][-1] else f"skipped to {clock}"


class Footage(Playthrough):
    """Pictures of one stage's episode, from a camera that follows the robot."""

    def __init__(self, stages: list[FilmStage], number: int, timing: Timing) -> None:
        super().__init__(stages[number], timing)
        looks, self._caption = self.looks, stages[number].caption
        self._camera = Camera(
            VIEW, HEIGHT, looks.fixed(), palette.LIGHT if self._charts else BACKGROUND
        )
        self._paint: tuple[FloorImage, FloorImage] | None = None  # as drawn, and with its values
        self._viewpoints = [point for shot in timing.shots for point in self._following(shot)]
        self._inset = _inset_for(looks, [stage.replay for stage in stages], number)

    def picture(self, frame: int) -> Image.Image:
        now, looks = self.snapshot(frame), self.looks
        picture = Image.fromarray(self._camera.picture(self._drawing(now), self._viewpoints[frame]))
        pen = ImageDraw.Draw(picture)
        if self._inset:
            small = self._inset.picture(now)
            picture.paste(small, (VIEW - small.width - GAP, GAP))
        if engine := engine_of(looks.spec):
            draw_footnote(pen, engine)
        if description := looks.spec.details.get("description"):
            _draw_description(pen, str(description))
        if timeline := looks.timeline([*(look for look, _ in now.past), now.look]):
            _draw_timeline(pen, timeline)
        draw_caption(pen, self._caption, self.clock(frame))
        if now.ending and looks.spec.successes and not self._charts:  # charts fill the view
            draw_ending(pen, *now.ending)
        return picture

    def _following(self, shot: Floats) -> list[Viewpoint]:
        """Steady the robot's path. The whole episode is known, so the camera need not lag."""
        looks = self.looks
        places = np.array([looks.place(self._look(gone)) for gone in shot])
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
        for number, part in enumerate(parts_of(self.looks.draw(now))):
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


def _telemetry_of(replay: Replay) -> Telemetry:
    """Tell the looks of the stage's table, if its rows are the world's own states."""
    telemetry = Telemetry(replay.spec)
    for _, abstraction, values, visits, choices in replay.tables[:1]:
        if (abstraction.declaration, len(values)) == (replay.spec.abstraction, replay.spec.states):
            table = {"q": values, "visited": None if visits is None else visits.any(axis=1)}
            telemetry.take(table | {"choices": choices, "axes": [], "parameters": {}, "notes": []})
    return telemetry


def draw_caption(pen: ImageDraw.ImageDraw, title: str, clock: str) -> None:
    width = max(font(17, True).getlength(title), font(12).getlength(clock))
    pen.rounded_rectangle((GAP, GAP, 3 * GAP + width, GAP + 48), 7, NIGHT)
    pen.text((2 * GAP, GAP + 5), title, palette.LIGHT, font(17, True))
    pen.text((2 * GAP, GAP + 28), clock, MUTED, font(12))


def draw_ending(pen: ImageDraw.ImageDraw, words: str, colour: Colour) -> None:
    words = shortened(words, lettering := font(15, True), VIEW / 2)
    width = lettering.getlength(words)
    pen.rounded_rectangle((GAP, GAP + 53, 3 * GAP + width, GAP + 81), 7, colour)
    pen.text((2 * GAP, GAP + 67), words, palette.LIGHT, lettering, "lm")


def draw_footnote(pen: ImageDraw.ImageDraw, words: str) -> None:
    pen.rectangle((VIEW - font(11).getlength(words) - 12, HEIGHT - 18, VIEW, HEIGHT), NIGHT)
    pen.text((VIEW - 6, HEIGHT - 9), words, MUTED, font(11), "rm")


def _draw_description(pen: ImageDraw.ImageDraw, words: str) -> None:
    """Write a world's own words for its task along the foot of the view."""
    lines, line = textwrap.wrap(one_line(words, 250), 88, max_lines=3), 14  # pixels
    top = HEIGHT - line * len(lines) - 4
    pen.rectangle((0, top - 4, VIEW, HEIGHT), NIGHT)
    for row, text in enumerate(lines):
        pen.text((GAP, top + line * row), text, MUTED, font(11))


def _draw_timeline(pen: ImageDraw.ImageDraw, timeline: Timeline) -> None:
    """Draw bars along the foot of the view."""
    line, left = 12, 96  # pixels
    top = HEIGHT - line * len(timeline.rows) - 4
    scale = (VIEW - left - GAP) / timeline.seconds
    pen.rectangle((0, top - 19, VIEW, HEIGHT), NIGHT)
    title = shortened(f"{timeline.title}: {timeline.key}", font(11), VIEW - 2 * GAP)
    pen.text((GAP, top - 16), title, palette.LIGHT, font(11))
    for row, name in enumerate(timeline.rows):
        pen.text((GAP, top + line * row), shortened(name, font(10), left - 14), MUTED, font(10))
    for row, start, end in timeline.bars():
        y = top + line * row
        bar = left + scale * start, y + 3, left + scale * end, y + line - 2
        pen.rectangle(bar, palette.TRAIL)


def _inset_for(looks: Looks, replays: list[Replay], number: int) -> "MapInset | CurveInset | None":
    """Return a small picture of one whole episode, in which earlier ones stay for comparison."""
    if plan := looks.plan(replays[0].looks[0]):
        seen_whole = looks.followed(-1e9, -1e9) == looks.followed(1e9, 1e9)
        return None if seen_whole else MapInset(looks, replays, number, plan)
    return CurveInset(looks, replays, number) if looks.curve(replays[0].looks) else None


class MapInset:
    """The paths from above, with as much of the world as lies around them."""

    SIDE, NARROWEST = 128, 44  # pixels
    DISTANCE = 30  # the camera's, over the map's side; from so far, walls do not lean

    def __init__(self, looks: Looks, replays: list[Replay], number: int, plan: Drawing) -> None:
        paths = [np.array([*map(looks.place, replay.looks)], float) for replay in replays]
        places = np.concatenate(paths)
        middle, extent = (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0).max()
        reach = extent / 2 + max(extent / 5, math.dist(*looks.followed(*places[0])))
        parts = list(parts_of(plan))
        solids = [part.vertices()[:, :2] for part in parts if isinstance(part, Solid)]
        floors = [np.reshape(part.bounds, (2, 2)) for part in parts if isinstance(part, FloorImage)]
        corners = np.concatenate([*solids, *floors, places])
        low = np.maximum(middle - reach, corners.min(axis=0))
        high = np.minimum(middle + reach, corners.max(axis=0))
        side = max(*high - low, 1e-3)

        self._looks, self._paths, self._middle = looks, paths[: number + 1], (low + high) / 2
        self._scale = self.SIDE / side  # pixels to a metre
        self._size = np.maximum(self._scale * (high - low), self.NARROWEST).round().astype(int)
        (x, y), (width, height) = self._middle.tolist(), self._size.tolist()
        self._viewpoint = Viewpoint((x, y, self.DISTANCE * side), (x, y, 0.0))
        angle = 2 * math.atan(height / self.SIDE / self.DISTANCE / 2)
        floors_and_walls = {*looks.fixed(), *(n for n in plan if isinstance(plan[n], FloorImage))}
        self._fixed = fixed = {name: plan[name] for name in plan if name in floors_and_walls}
        self._camera = Camera(ZOOM * width, ZOOM * height, fixed, angle=angle, oversampling=1)

    def picture(self, now: Snapshot) -> Image.Image:
        plan = self._looks.plan(now.look) or {}
        moving = {name: plan[name] for name in plan if name not in self._fixed}
        picture = Image.fromarray(self._camera.picture(moving, self._viewpoint))
        pen, place = Pen(picture), self._looks.place(now.look)
        for path in self._paths[:-1]:
            pen.line(self._pixels(path), palette.WALL, 1)
        if now.notes.route is not None:
            pen.line(self._pixels(now.notes.route), palette.ROUTE, 1.5)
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


class CurveInset:
    """The world's own curve against time, such as a pole's angle."""

    def __init__(self, looks: Looks, replays: list[Replay], number: int) -> None:
        (width, height), (left, top, right, bottom) = (164, 108), (38, 30, 156, 96)  # pixels
        named = filter(None, (looks.curve(replay.looks) for replay in replays))
        names, curves = zip(*named, strict=True)
        low, high = min(map(np.min, curves)), max(map(np.max, curves))
        xs = np.linspace(left, right, max(map(len, curves)))
        heights = [np.interp(curve, (low, high), (bottom, top)) for curve in curves[: number + 1]]
        *earlier, self._points = (np.column_stack([xs[: len(ys)], ys]) for ys in heights)
        self._blank = Image.new("RGB", (ZOOM * width, ZOOM * height), NIGHT)
        pen = Pen(self._blank)
        pen.write((8, 13), f"{names[0]} over time", 11, palette.LIGHT)
        for value, y in ((low, bottom), (high, top)):
            pen.line([(left, y), (right, y)], FAINT, 1)
            pen.write((left - 4, y), brief(value), 10, anchor="rm")
        for points in earlier:
            pen.line(points, MUTED, 0.5)

    def picture(self, now: Snapshot) -> Image.Image:
        pen = Pen(picture := self._blank.copy())
        pen.line(self._points[: len(now.past) + 1], ACCENT, 1.5)
        return picture.reduce(ZOOM)


# The right of a frame: the learning curve so far, and how each stage's episode went.

MARGIN, LEFT, RIGHT, TOP, BOTTOM = 16, 56, PANEL - 24, 114, 218  # the last four are the plot's
FIRST_ROW, ROW = 276, 37
BADGE, BADGES = 10, TOP - 17  # a marker's radius, and the height of their row


class SidePanel:
    """The curve, with a numbered badge for each stage, over a list of the stages."""

    def __init__(self, run: StoredRun, curve: Curve, stages: list[FilmStage], seed: int) -> None:
        self._curve, self._stages = curve, stages
        self._results = [result_of(stage.replay) for stage in stages]
        self._places = [float(curve.across_at(stage.steps)) for stage in stages]
        self._badges = _apart([_point(place, 0)[0] for place in self._places])
        self._blank = Image.new("RGB", (ZOOM * PANEL, ZOOM * HEIGHT), NIGHT)
        pen, spec, trained_on = Pen(self._blank), stages[-1].replay.spec, run.plan.scene.name
        pen.write((MARGIN, 24), Path(run.plan.name).name, 19, palette.LIGHT, bold=True)
        elsewhere = f", tested on {spec.scene}" if spec.scene != trained_on else ""
        pen.write((MARGIN, 46), f"on {trained_on}{elsewhere}", 13)
        episode = "Same test episode at each stage" if len(stages) > 1 else "Test episode"
        pen.write((MARGIN, HEIGHT - 16), f"{episode} (seed {seed})", 11)
        self._draw_axes(pen)
        self._names = [stage.caption.removeprefix("After ") for stage in stages]
        if run.progress.keeps_earlier_table:
            if run.progress.policy_steps:
                self._names[-1] += ", kept"
            words = f"No later table did better in {brief(run.progress.steps)} steps"
            pen.write((MARGIN, HEIGHT - 31), words, 11)

    def picture(self, number: int, ended: bool = False, grown: float = 0.0) -> Image.Image:
        """Show a stage, with this share of the curve from there to the next."""
        picture, curve = self._blank.copy(), self._curve
        pen = Pen(picture)
        front = float(np.interp(number + grown, range(len(self._places)), self._places))
        if number == len(self._stages) - 1:  # training may have gone on past the table that it kept
            front = 1.0
        across = np.append(curve.across[curve.across < front], front)
        if len(across) > 1:
            pen.line(list(map(_point, across, curve.up_at(across))), ACCENT, 2.5)
        for place in curve.across[curve.across <= front] if curve.tested else ():
            pen.dot(_point(place, float(curve.up_at(place))), 3, ACCENT, ACCENT)
        for n, name in enumerate(self._names):
            ink = palette.LIGHT if n == number else MUTED if n < number else FAINT
            y = FIRST_ROW + ROW * n
            if n <= number:
                self._draw_marker(pen, n, ink)
            _draw_badge(pen, (MARGIN + 10, y + 7), n, ink)
            pen.write((MARGIN + 30, y), name, 14, ink, bold=True)
            if n < number or (n == number and ended):
                words, colour = self._results[n]
                pen.write((MARGIN + 30, y + 16), words, 12, lightened(colour))
        return picture

    def _draw_marker(self, pen: Pen, number: int, ink: Colour) -> None:
        """A stage has no point on a curve of tests, or before the first episodes ended."""
        curve, across, badge = self._curve, self._places[number], (self._badges[number], BADGES)
        x, y = _point(across, float(curve.up_at(across)))
        pen.line([badge, (x, TOP), (x, BOTTOM)], ink, 0.5)
        if len(curve.across) and across >= curve.across[0] and not curve.tested:
            pen.dot((x, y), 4.5, ink, NIGHT)
        _draw_badge(pen, badge, number, ink)

    def _draw_axes(self, pen: Pen) -> None:
        curve, middle = self._curve, (LEFT + RIGHT) / 2
        pen.write((MARGIN, BADGES - 23), curve.title, 13, palette.LIGHT)
        for up in (0, 0.5, 1):
            y, value = _point(0, up)[1], curve.low + up * (curve.high - curve.low)
            pen.line([(LEFT, y), (RIGHT, y)], FAINT, 1)
            if len(curve.up) and (up == 0.5 or not np.isclose(curve.low, curve.high)):
                label = f"{value:.0%}" if curve.column == "success" else brief(value)
                pen.write((LEFT - 12, y), label, 11, anchor="rm")
        if not len(curve.up):
            pen.write((middle, TOP + 28), "No episode has ended yet", 12, anchor="mm")
        decades = [10**n for n in range(20) if curve.begins <= 10**n <= curve.steps]
        for steps in decades if curve.logarithmic else (0, curve.steps):
            x = _point(float(curve.across_at(steps)), 0)[0]
            pen.line([(x, BOTTOM), (x, BOTTOM + 4)], MUTED, 1)
            pen.write((x, BOTTOM + 17), brief(steps), 11, anchor="mm")
        scale = "steps, on a log scale" if curve.logarithmic else "steps"
        pen.write((middle, BOTTOM + 33), scale, 11, anchor="mm")
        ends = [start for _, start in curve.phases[1:]] + [1]
        for (name, start), end in zip(curve.phases, ends, strict=False):
            x, room = _point(start, 0)[0], (end - start) * (RIGHT - LEFT)
            pen.line([(x, TOP), (x, BOTTOM)], FAINT, 1)
            pen.write((x + 3, BOTTOM - 16), name, 10, room=room - 4 if end < 1 else PANEL)


def result_of(replay: Replay) -> tuple[str, Colour]:
    """Say how an episode went. Where nothing counts as success, its return is what tells."""
    spec, count = replay.spec, len(replay.steps)
    words, colour = ending_of(spec, replay.outcome) or ("still going", palette.WALL)
    if not spec.successes and replay.outcome != "running":
        if replay.outcome == "time-out":
            words = looks_of(spec, replay.scenery).achieved(replay.looks) or words
        return f"{words}, return {brief(sum(step.reward[0] for step in replay.steps))}", colour
    when = f"{count * spec.dt:.1f} s" if spec.dt else counted(count, "step")
    return f"{words}, {when}", colour


def lightened(colour: Colour) -> Colour:
    red, green, blue = (level + (255 - level) // 3 for level in colour)
    return red, green, blue


def _apart(places: list[float]) -> list[float]:
    """Move badges to the right of those before them, and then back within the plot."""
    widths = 2 * BADGE * np.arange(len(places))
    return (np.maximum.accumulate(places - widths).clip(max=RIGHT - widths[-1]) + widths).tolist()


def _point(across: float, up: float) -> tuple[float, float]:
    return LEFT + across * (RIGHT - LEFT), BOTTOM - up * (BOTTOM - TOP)


def _draw_badge(pen: Pen, at: tuple[float, float], number: int, ink: Colour) -> None:
    pen.dot(at, BADGE, ink, NIGHT)
    pen.write(at, str(number + 1), 12, NIGHT, bold=True, anchor="mm")


# The file.

SUFFIXES = (".gif", ".mp4", ".html")
MOST_BYTES = 5_000_000  # of a GIF or a page
COMMON_INKS, OTHER_INKS = 40, 88  # with fewer, edges are rougher; with more, the file is larger


def check_film_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"--out {path}: a film's name ends in one of {', '.join(SUFFIXES)}")
    if path.suffix.lower() == ".mp4":
        _ffmpeg()


def write_frames(
    path: Path, frames: Iterable[FilmFrame], samples: list[Image.Image], tick: float = FRAME_SECONDS
) -> None:
    """`samples` are a few pictures that have the film's colours. No frame is under `tick` long."""
    with replacing(path) as draft:
        if path.suffix.lower() == ".mp4":
            _write_video(draft, frames, samples[0].size, tick)
        else:
            _write_gif(draft, frames, _palette(samples))


def _ffmpeg() -> Any:
    try:
        import imageio_ffmpeg

        imageio_ffmpeg.get_ffmpeg_exe()
    except (ImportError, RuntimeError) as error:
        raise Failure(f"an .mp4 needs imageio-ffmpeg, and a .gif does not: {error}") from None
    return imageio_ffmpeg


def _write_video(
    path: Path, frames: Iterable[FilmFrame], size: tuple[int, int], tick: float
) -> None:
    with closing(_ffmpeg().write_frames(str(path), size, fps=1 / tick)) as writer:
        writer.send(None)
        for picture, seconds in frames:
            for _ in range(round(seconds / tick)):
                writer.send(picture.tobytes())


def _write_gif(path: Path, frames: Iterable[FilmFrame], inks: Image.Image) -> None:
    """A film that is too large loses frames, evenly, until it fits. Its pauses stay."""
    kept = [
        FilmFrame(picture.quantize(palette=inks, dither=Image.Dither.NONE), seconds)
        for picture, seconds in frames
    ]
    pauses = [n for n, frame in enumerate(kept) if frame.seconds > FRAME_SECONDS]
    starts, count = np.cumsum([0, *(frame.seconds for frame in kept)]), len(kept)
    while True:
        shown = np.union1d(np.linspace(0, len(kept) - 1, count).round(), pauses).astype(int)
        first, *rest = (kept[n].picture for n in shown)
        durations = np.diff(1000 * starts[[*shown, -1]]).round().tolist()
        first.save(
            path, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True
        )
        if (size := path.stat().st_size) <= MOST_BYTES or count == 1:
            return
        count = max(1, int(0.95 * count * MOST_BYTES / size))


def _palette(samples: list[Image.Image]) -> Image.Image:
    """One for all frames keeps still parts from flickering. Broad areas keep their own colours."""
    sheet = Image.fromarray(np.vstack([np.asarray(sample) for sample in samples])[::2, ::2])
    common = sorted(sheet.getcolors(sheet.width * sheet.height) or [])[-COMMON_INKS:]
    found = sheet.quantize(OTHER_INKS, Image.Quantize.MAXCOVERAGE)
    found.putpalette([*np.ravel([ink for _, ink in common]), *(found.getpalette() or [])])
    return found

"""What stands beside the view: the learning curve so far, and how each stage's episode went."""

from pathlib import Path

import numpy as np
from PIL import Image

from robosim import palette
from robosim.arrays import Floats
from robosim.palette import Colour
from robosim.runs.folder import StoredRun
from robosim.training.progress import FIRST_STAGE, Progress
from robosim.views.curves import Curves
from robosim.views.film.footage import Stage
from robosim.views.film.layout import ACCENT, FAINT, HEIGHT, MUTED, NIGHT, PANEL, ZOOM, Pen, brief
from robosim.views.replay import Replay
from robosim.world.looks import ending_of, looks_of

# JOINED: A run's learning curve as its film shows it, and the stages that are spread along it.

MOST_STAGES = 4  # with the last


class Curve:
    """Each point is `across` and `up`, from 0 to 1. It has none if no episode has ended.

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
        and not all(np.array_equal(it, policy.get(name, ())) for name, it in tables.items())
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
    return [kept[it] for it in chosen]


MARGIN, LEFT, RIGHT, TOP, BOTTOM = 16, 56, PANEL - 24, 114, 218  # the last four are the plot's
FIRST_ROW, ROW = 276, 37
BADGE, BADGES = 10, TOP - 17  # a marker's radius, and the height of their row


class Panel:
    def __init__(self, run: StoredRun, curve: Curve, stages: list[Stage], seed: int) -> None:
        self._curve, self._stages = curve, stages
        self._results = [result_of(it.replay) for it in stages]
        self._places = [float(curve.across_at(it.steps)) for it in stages]
        self._badges = _apart([_point(it, 0)[0] for it in self._places])
        self._blank = Image.new("RGB", (ZOOM * PANEL, ZOOM * HEIGHT), NIGHT)
        pen, spec, trained_on = Pen(self._blank), stages[-1].replay.spec, run.plan.scene.name
        pen.write((MARGIN, 24), Path(run.plan.name).name, 19, palette.LIGHT, bold=True)
        elsewhere = f", tested on {spec.scene}" * (spec.scene != trained_on)
        pen.write((MARGIN, 46), f"on {trained_on}{elsewhere}", 13)
        episode = "Same test episode at each stage" if len(stages) > 1 else "Test episode"
        pen.write((MARGIN, HEIGHT - 16), f"{episode} (seed {seed})", 11)
        self._draw_axes(pen)
        self._names = [stage.caption.removeprefix("After ") for stage in stages]
        if run.progress.keeps_earlier_table and run.progress.policy_steps:
            self._names[-1] += ", kept"
        if run.progress.keeps_earlier_table:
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
            ink, y = (
                palette.LIGHT if n == number else MUTED if n < number else FAINT,
                FIRST_ROW + ROW * n,
            )
            if n <= number:
                self._draw_marker(pen, n, ink)
            _draw_badge(pen, (MARGIN + 10, y + 7), n, ink)
            pen.write((MARGIN + 30, y), name, 14, ink, bold=True)
            if n < number + ended:
                words, colour = self._results[n]
                pen.write((MARGIN + 30, y + 16), words, 12, _lightened(colour))
        return picture.reduce(ZOOM)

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
        decades = [10**it for it in range(20) if curve.begins <= 10**it <= curve.steps]
        for steps in decades if curve.logarithmic else (0, curve.steps):
            x = _point(float(curve.across_at(steps)), 0)[0]
            pen.line([(x, BOTTOM), (x, BOTTOM + 4)], MUTED, 1)
            pen.write((x, BOTTOM + 17), brief(steps), 11, anchor="mm")
        scale = "steps" + ", on a log scale" * curve.logarithmic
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
        return f"{words}, return {brief(sum(it.reward[0] for it in replay.steps))}", colour
    when = f"{count * spec.dt:.1f} s" if spec.dt else f"{count:,} step" + "s" * (count > 1)
    return f"{words}, {when}", colour


def _lightened(colour: Colour) -> Colour:
    red, green, blue = (it + (255 - it) // 3 for it in colour)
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

"""Plays recorded frames at a steady pace, gliding from each to the next."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from robosim.abstraction.explanation import Choice
from robosim.arrays import Data
from robosim.service.recording import KEPT_FRAMES, Frame
from robosim.world.looks import Looks, Snapshot, ending_of
from robosim.world.telemetry import Notes, Telemetry, numbers

TRAIL_STEPS = 600
NO_NOTES = Notes()


@dataclass(eq=False)
class NotedFrame:
    frame: Frame
    notes: Notes | None = None


class Playback:
    def __init__(self) -> None:
        self.coming: deque[NotedFrame] = deque(maxlen=KEPT_FRAMES)
        self.past: deque[NotedFrame] = deque(maxlen=TRAIL_STEPS)  # this episode's, up to `after`
        self.share = 1.0  # of the way from `before` to `after`
        self.rested = 0.0  # the share of the pause at an episode's end that has gone by
        self.last_step: tuple[Frame, Frame] | None = None  # its two ends, in whichever episode

    @property
    def after(self) -> Frame:
        return self.past[-1].frame

    @property
    def before(self) -> Frame:
        return self.past[-min(2, len(self.past))].frame

    @property
    def present(self) -> Frame:
        """The frame whose state the robot is acting in."""
        return self.after if self.share >= 1 else self.before

    @property
    def notes(self) -> Notes:
        """Notes come a moment after their frame, and an episode's last frame has none."""
        newest = [self.past[-n] for n in range(1, min(3, len(self.past)) + 1)]
        return next((step.notes for step in newest if step.notes), NO_NOTES)

    @property
    def outcome(self) -> int:
        return self.after.outcome if self.past and self.share >= 1 else 0

    @property
    def finished(self) -> bool:
        return not self.coming and self.share >= 1 and (not self.outcome or self.rested >= 1)

    @property
    def deciding(self) -> int:
        """The number of the step under way, or else of the one that the robot is about to take."""
        return self.after.number + (self.share >= 1 and not self.outcome)

    def snapshot(self, looks: Looks, telemetry: Telemetry, choice: Choice | None) -> Snapshot:
        """With the controller's own `choice`, the state and values are those that it chose from."""
        after, notes, spec = self.after, self.notes, looks.spec
        rows = telemetry.rows(self.present.observation, notes)
        state = None if rows is None else int(rows[0])
        values = telemetry.values(rows, self.present.allowed, notes.values)
        if choice:
            names = telemetry.choices
            notes = replace(
                notes, choice=names.index(choice.action) if choice.action in names else -1
            )
            state = choice.row if 0 <= choice.row < telemetry.abstraction.states else None
            said = dict(zip(choice.names, choice.values, strict=False))
            values = (
                numbers([said.get(it, np.nan) for it in telemetry.choices], 1) if said else None
            )
        return Snapshot(
            looks.glide(self.before.look, after.look, self.share) if self.share < 1 else after.look,
            [(step.frame.look, step.notes or notes) for step in self.past][:-1],
            notes,
            ending_of(spec, spec.outcomes[self.outcome]),
            self.rested,
            after.action if isinstance(after.action, int) else None,
            after.reward if after.length else None,
            telemetry,
            state,
            values,
        )

    def add(self, frames: Iterable[Frame]) -> None:
        self.coming.extend(NotedFrame(frame) for frame in frames)

    def annotate(self, notes: dict[int, Notes]) -> None:
        for step in (*self.coming, *list(self.past)[-50:]):
            # By an episode's last step the controller's agent is on the next episode.
            if not (step.notes or step.frame.outcome):
                step.notes = notes.get(step.frame.number)

    def advance(self, steps: float, rest: float, stay: bool = False) -> None:
        """Play some steps, or at an episode's end let this share of the pause go by.

        With `stay`, that end remains in view until a step of the next episode has been taken.
        """
        while True:
            gone = min(steps, 1 - self.share)
            self.share, steps = min(1.0, self.share + gone + 1e-9), steps - gone
            if self.outcome and self.rested < 1:
                self.rested += rest
                return
            if steps <= 0 or len(self.coming) <= (stay and bool(self.outcome)):
                return
            self.begin_next()

    def begin_next(self) -> None:
        step = self.coming.popleft()
        goes_on = bool(self.past) and not self.after.outcome and step.frame.length > 0
        if not (goes_on and self.after.number in (-1, step.frame.number - 1)):
            self.past.clear()
        self.past.append(step)
        self.share, self.rested = float(len(self.past) == 1), 0.0
        if step.frame.length:
            self.last_step = self.before, self.after

    def catch_up(self) -> None:
        """Go straight to the newest frame."""
        while self.coming:
            self.begin_next()
        self.share = 1.0

    def redraw(self, edited: Data) -> None:
        """The world has been changed by hand, and is now like this."""
        if self.past:
            keys = [key for key in ("look", "observation", "allowed") if edited[key] is not None]
            frame = self.after._replace(**{key: edited[key] for key in keys})
            self.past[-1] = NotedFrame(frame, self.past[-1].notes)

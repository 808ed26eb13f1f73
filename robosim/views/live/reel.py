"""Plays recorded frames at a steady pace, gliding from each to the next."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from robosim.arrays import Data
from robosim.service.recording import KEPT_FRAMES, Frame
from robosim.views.live.knowledge import Notes

TRAIL_STEPS = 600
NO_NOTES = Notes()


@dataclass(eq=False)
class Shot:
    frame: Frame
    notes: Notes | None = None


class Reel:
    def __init__(self) -> None:
        self.coming: deque[Shot] = deque(maxlen=KEPT_FRAMES)
        self.past: deque[Shot] = deque(maxlen=TRAIL_STEPS)  # this episode's, up to `after`
        self.share = 1.0  # of the way from `before` to `after`
        self.rested = 0.0  # the share of the pause at an episode's end that has gone by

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
        return next((shot.notes for shot in newest if shot.notes), NO_NOTES)

    @property
    def outcome(self) -> int:
        return self.after.outcome if self.past and self.share >= 1 else 0

    @property
    def finished(self) -> bool:
        return not self.coming and self.share >= 1 and (not self.outcome or self.rested >= 1)

    def add(self, frames: Iterable[Frame]) -> None:
        self.coming.extend(Shot(frame) for frame in frames)

    def annotate(self, notes: dict[int, Notes]) -> None:
        for shot in (*self.coming, *list(self.past)[-50:]):
            # By an episode's last step the controller's agent is on the next episode.
            if not (shot.notes or shot.frame.outcome):
                shot.notes = notes.get(shot.frame.number)

    def advance(self, steps: float, rest: float) -> None:
        """Play some steps, or at an episode's end let this share of the pause go by."""
        while True:
            gone = min(steps, 1 - self.share)
            self.share, steps = min(1.0, self.share + gone + 1e-9), steps - gone
            if self.outcome and self.rested < 1:
                self.rested += rest
                return
            if steps <= 0 or not self.coming:
                return
            self.begin_next()

    def begin_next(self) -> None:
        shot = self.coming.popleft()
        goes_on = bool(self.past) and not self.after.outcome and shot.frame.length > 0
        if not (goes_on and self.after.number in (-1, shot.frame.number - 1)):
            self.past.clear()
        self.past.append(shot)
        self.share, self.rested = float(len(self.past) == 1), 0.0

    def catch_up(self) -> None:
        """Go straight to the newest frame."""
        while self.coming:
            self.begin_next()
        self.share = 1.0

    def redraw(self, look: Data) -> None:
        """The world has been changed by hand, and now looks like this."""
        if self.past:
            self.past[-1] = Shot(self.after._replace(look=look), self.past[-1].notes)

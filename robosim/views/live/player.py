"""The world on show: what passes between it and the viewer, and which of its steps is in view."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from robosim.abstraction.explanation import Choice, Update
from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.service.recording import KEPT_FRAMES, Frame
from robosim.spec import Spec
from robosim.world.looks import Looks, Snapshot, ending_of
from robosim.world.telemetry import Notes, Telemetry, numbers

TRAIL_STEPS = 600
NO_NOTES = Notes()
TICK = 1 / 25  # seconds between pictures
STEP_SECONDS = 0.3  # at 1×, for a world without a clock
LONGEST_STEP = 1.0
REST_SECONDS = 0.9  # at 1×, for which an episode's end stays in view
BEHIND_SECONDS, BEHIND_STEPS = 3.0, 8  # past both, the screen skips to the present
CLIP_SECONDS = 7.0  # at full speed, the most that is shown of one episode
LEAD_SECONDS = 2.0  # before a clip ends, the next one is being recorded
MOST_UNEXPLAINED = 4  # steps that a pause lets by, while the controller hears that it is followed


class Feed:
    """The viewer's line to one world in the service."""

    def __init__(self, client: Client, token: str, hold: bool) -> None:
        self._client, self.token = client, token
        self.released = 0  # steps that the service has let through
        self.until: int | None = 0 if hold else None
        self.parameters: dict[str, float] = {}  # changes that are yet to be sent
        self._edits: list[str] = []
        directed = self._ask("direct", until=self.until, scene=True)
        self.scene: Data = directed["scene"]
        self.released = directed["released"]
        reply = self._ask("follow", spec=True)
        self.spec, self.scenery = msgspec.convert(reply["spec"], Spec), reply["scenery"]
        self.first = Frame(-1, reply["look"], None) if reply["look"] is not None else None

    def allow(self, steps: int) -> None:
        """See that this many steps may follow those that have been taken."""
        self.until = max(self.until or 0, self.released + steps)

    def direct(self) -> Data | None:
        """Send the pace and any changes. Return the controller's insight, if there is a new one."""
        reply = self._ask("direct", until=self.until, parameters=self.parameters, edits=self._edits)
        self.released, self.parameters, self._edits = reply["released"], {}, []
        return reply["insight"]

    def frames(self, **which: Any) -> list[Frame]:
        reply = self._ask("follow", **which)
        return [Frame(*frame) for frame in reply["frames"]]

    def edit(self, change: Data, words: str, again: bool = False) -> Data:
        """Interfere with the first copy, and return how it now is. The run records the words."""
        reply = self._ask("edit", change=change, again=again)
        if reply["again"] and self.until is not None:
            self.until = max(self.until, self.released) + 1  # for the step that will not be taken
        self.scenery = reply["scenery"]
        if words and words not in self._edits:
            self._edits.append(words)
        return reply

    def _ask(self, op: str, **fields: Any) -> Data:
        return self._client.request({"op": op, "world": self.token, **fields})


@dataclass(eq=False)
class NotedFrame:
    """A frame, with what the controller had in mind then, once that has arrived."""

    frame: Frame
    notes: Notes | None = None


class Playback:
    """Recorded frames, played at a steady pace by gliding from each to the next."""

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
        """The newest notes. They come a moment after their frame, and an ending has none."""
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
        between_steps = self.share >= 1 and not self.outcome
        return self.after.number + 1 if between_steps else self.after.number

    def snapshot(self, looks: Looks, telemetry: Telemetry, choice: Choice | None) -> Snapshot:
        """Return what to draw now. A controller's own `choice` gives the state and the values."""
        after, notes, spec = self.after, self.notes, looks.spec
        rows = telemetry.rows(self.present.observation, notes)
        state = None if rows is None else int(rows[0])
        values = telemetry.values(rows, self.present.allowed, notes.values)
        if choice:
            names = telemetry.choices
            column = names.index(choice.action) if choice.action in names else -1
            notes = replace(notes, choice=column)
            state = choice.row if 0 <= choice.row < telemetry.abstraction.states else None
            said = dict(zip(choice.names, choice.values, strict=False))
            values = numbers([said.get(name, np.nan) for name in names], 1) if said else None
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
            held_back = 1 if stay and self.outcome else 0  # the next episode's first frame
            if steps <= 0 or len(self.coming) <= held_back:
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


def step_seconds(spec: Spec) -> float:
    return min(spec.dt, LONGEST_STEP) or STEP_SECONDS


class Pace:
    """How fast a watched world may go, and how its frames reach the screen.

    When following, a world takes a step only once the screen is ready to show it. At full speed it
    runs freely, and the screen replays its latest finished episode. A replay has no explanations,
    so a paused world is always followed. So is a real body, which is held only by a pause.
    """

    def __init__(self, following: bool) -> None:
        self.following, self.paused, self.speed = following, False, 1.0

    def wanted(self, spec: Spec, playback: Playback) -> int:
        """Return how many more steps would keep the screen busy for the next two ticks."""
        if self.paused:
            return 0
        least = 1 if playback.finished else 0
        if playback.outcome or any(step.frame.outcome for step in playback.coming):
            return least
        ahead = 2 * TICK * self.speed / step_seconds(spec) - (1 - playback.share)
        return max(least, math.ceil(ahead) - len(playback.coming))

    def permit(self, feed: Feed, playback: Playback) -> None:
        if self.following and (self.paused or not feed.spec.one_body):
            feed.allow(self.wanted(feed.spec, playback))
        else:
            feed.until = None

    def collect(self, feed: Feed, playback: Playback) -> None:
        if self.following:
            playback.add(feed.frames())
            most = max(BEHIND_STEPS, BEHIND_SECONDS * self.speed / step_seconds(feed.spec))
            if feed.spec.one_body:
                most = BEHIND_STEPS
            if len(playback.coming) > most:  # the world ran on while this process was stalled
                playback.catch_up()
        elif playback.finished:
            most = math.ceil(CLIP_SECONDS * self.speed / step_seconds(feed.spec))
            playback.add(feed.frames(frames=most, episode=True))
        else:
            left = len(playback.coming) * step_seconds(feed.spec) / self.speed
            feed.frames(frames=0, rest=left > LEAD_SECONDS)  # so that it stays watched

    def play(self, spec: Spec, playback: Playback, seconds: float) -> None:
        steps = seconds * (1 if spec.one_body else self.speed) / step_seconds(spec)
        playback.advance(steps, seconds * math.sqrt(self.speed) / REST_SECONDS, stay=self.paused)


class Player:
    """The world on show, with its feed, its playback and its controller's telemetry."""

    def __init__(self, client: Client, following: bool) -> None:
        self.client, self.pace, self.playback = client, Pace(following), Playback()
        self.feed: Feed | None = None  # the controller's world, until it closes
        self.shown: Feed | None = None  # that, or a world that a person drives
        self.telemetry: Telemetry | None = None
        self._passed: set[int] = set()  # the unexplained steps that this pause has let by

    @property
    def choices(self) -> tuple[Choice, ...]:
        """How the controller chose the step that is under way, or else the next."""
        if not (self.telemetry and self.playback.past and self._explains):
            return ()
        return self.telemetry.chosen.get(self.playback.deciding, ())

    @property
    def explanation(self) -> tuple[tuple[Choice, ...], tuple[Update, ...]]:
        """How the controller chose the last step, and what it learned from it."""
        if not (self.telemetry and self.playback.last_step and self._explains):
            return (), ()
        number = self.playback.last_step[1].number
        return self.telemetry.chosen.get(number, ()), self.telemetry.updates.get(number, ())

    @property
    def one_body(self) -> bool:
        return bool(self.feed and self.feed.spec.one_body)

    @property
    def _explains(self) -> bool:
        return self.pace.following and self.shown is self.feed

    def snapshot(self, looks: Looks) -> Snapshot | None:
        if not (self.playback.past and self.telemetry):
            return None
        playback, choice = self.playback, next(iter(self.choices), None)
        now = playback.snapshot(looks, self.telemetry, choice)
        if self.shown is self.feed:
            episode = playback.past[0].frame.number, playback.after.number
            now = now._replace(floor=self.telemetry.floor_between(*episode))
        if not (choice and self.pace.paused and playback.deciding > playback.after.number):
            return now
        notes = now.notes
        if notes.next:
            notes = replace(notes, option=notes.next.option, subgoal=notes.next.subgoal)
        return now._replace(notes=notes, ahead=True)

    def open(self, token: str) -> Feed:
        self.feed = Feed(self.client, token, self.pace.following)
        self.pace.following |= self.one_body
        self.telemetry, self._passed = Telemetry(self.feed.spec), set()
        return self.feed

    def leave(self) -> None:
        """Let the controller's world run freely."""
        feed, self.feed = self.feed, None
        if feed:
            feed.until = None
            feed.direct()

    def show(self, feed: Feed) -> None:
        self.shown, self.playback = feed, Playback()
        if feed.first and feed is self.feed:
            self.playback.add([feed.first])

    def follow(self, following: bool) -> None:
        """On leaving full speed, hold the world and go straight to where it has got to."""
        following |= self.pace.paused or self.one_body
        begins, self.pace.following = following and not self.pace.following, following
        if begins and self.feed:
            self.feed.allow(0)
            if (insight := self.feed.direct()) and self.telemetry:
                self.telemetry.take(insight)
            self.playback.add(self.feed.frames())
            self.playback.catch_up()

    def exchange(self, held: bool) -> Data | None:
        """Send the pace, and collect frames. Return the controller's insight, if it is new."""
        feed, telemetry, pace, playback = self.feed, self.telemetry, self.pace, self.playback
        if not (feed and telemetry):
            return None
        if held or self.shown is not feed:
            feed.allow(0)
        else:
            pace.permit(feed, playback)
            self._reach_an_explained_step(feed, telemetry)
        if insight := feed.direct():
            telemetry.take(insight)
        if self.shown is feed:
            pace.collect(feed, playback)
            playback.annotate(telemetry.notes)
        else:
            feed.frames(frames=0)
        return insight

    def play(self, seconds: float) -> None:
        if self.shown:
            self.pace.play(self.shown.spec, self.playback, seconds)

    def pause_or_resume(self) -> None:
        self.pace.paused = not self.pace.paused
        self.follow(self.pace.following)

    def single_step(self) -> None:
        if not self.pace.paused:
            self.pause_or_resume()
        if (feed := self.feed) and self.shown is feed and not self.one_body:
            feed.until = max(feed.until or 0, feed.released) + 1

    def edit(self, feed: Feed, change: Data, words: str) -> None:
        telemetry = self.telemetry if feed is self.feed else None
        edited = feed.edit(change, words, again=bool(telemetry and telemetry.acts_again))
        self.playback.add(feed.frames())
        self.playback.catch_up()
        self.playback.redraw(edited)
        if telemetry and edited["again"] and self.playback.past:
            telemetry.chosen.pop(self.playback.deciding, None)

    def _reach_an_explained_step(self, feed: Feed, telemetry: Telemetry) -> None:
        """Let a pause from full speed go on a little, since nothing was being explained."""
        playback = self.playback
        if not self.pace.paused:
            self._passed.clear()
        elif (
            telemetry.acts_again
            and not self.one_body
            and playback.last_step
            and not all(self.explanation)
        ):
            number = playback.last_step[1].number
            waiting = any(step.frame.length for step in playback.coming)
            new = number in telemetry.notes and number not in self._passed and not waiting
            if new and len(self._passed) < MOST_UNEXPLAINED:
                self._passed.add(number)
                feed.allow(1)

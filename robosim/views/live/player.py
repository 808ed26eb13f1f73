"""The world on show: what passes between it and the viewer, and which of its steps is in view."""

from dataclasses import replace

from robosim.abstraction.explanation import Choice, Update
from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.views.live.feed import Feed
from robosim.views.live.pace import Pace
from robosim.views.live.playback import Playback
from robosim.world.looks import Looks, Snapshot
from robosim.world.telemetry import Telemetry

MOST_UNEXPLAINED = 4  # steps that a pause lets by, while the controller hears that it is followed


class Player:
    def __init__(self, client: Client, following: bool) -> None:
        self.client, self.pace, self.playback = client, Pace(following), Playback()
        self.feed: Feed | None = None  # the controller's world, until it closes
        self.shown: Feed | None = None  # that, or a world that a person drives
        self.telemetry: Telemetry | None = None
        self._passed: set[int] = set()  # those steps, in this pause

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
    def _explains(self) -> bool:
        return self.pace.following and self.shown is self.feed

    def snapshot(self, looks: Looks) -> Snapshot | None:
        if not (self.playback.past and self.telemetry):
            return None
        playback, choice = self.playback, next(iter(self.choices), None)
        now = playback.snapshot(looks, self.telemetry, choice)
        if not (choice and self.pace.paused and playback.deciding > playback.after.number):
            return now
        notes = now.notes
        if notes.next:
            notes = replace(notes, option=notes.next.option, subgoal=notes.next.subgoal)
        return now._replace(notes=notes, ahead=True)

    def open(self, token: str) -> Feed:
        self.feed = Feed(self.client, token, self.pace.following)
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
        following |= self.pace.paused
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
        if (feed := self.feed) and self.shown is feed:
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
        """A controller explains nothing at full speed, so a pause from there goes on a little."""
        playback = self.playback
        if not self.pace.paused:
            self._passed.clear()
        elif telemetry.acts_again and playback.last_step and not all(self.explanation):
            number, waiting = (
                playback.last_step[1].number,
                any(it.frame.length for it in playback.coming),
            )
            new = number in telemetry.notes and number not in self._passed and not waiting
            if new and len(self._passed) < MOST_UNEXPLAINED:
                self._passed.add(number)
                feed.allow(1)

"""The world on show: what passes between it and the viewer, and which of its steps is in view."""

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.views.live.feed import Feed
from robosim.views.live.pace import Pace
from robosim.views.live.playback import Playback
from robosim.world.telemetry import Telemetry


class Player:
    def __init__(self, client: Client, following: bool) -> None:
        self.client, self.pace, self.playback = client, Pace(following), Playback()
        self.feed: Feed | None = None  # the controller's world, until it closes
        self.shown: Feed | None = None  # that, or a world that a person drives
        self.telemetry: Telemetry | None = None

    def open(self, token: str, counting: bool) -> Feed:
        self.feed = Feed(self.client, token, self.pace.holds, counting)
        self.telemetry = Telemetry(self.feed.spec)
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
        begins, self.pace.following = following and not self.pace.following, following
        if begins and self.feed:
            self.feed.allow(0)
            self.feed.direct()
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

    def single_step(self) -> None:
        if self.feed and self.shown is self.feed:
            self.pace.single_step(self.feed, self.playback)

    def edit(self, feed: Feed, change: Data, words: str) -> None:
        look = feed.edit(change, words)
        self.playback.add(feed.frames())
        self.playback.catch_up()
        self.playback.redraw(look)

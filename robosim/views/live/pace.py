"""How fast a watched world may go, and how its frames reach the screen."""

import math

from robosim.spec import Spec
from robosim.views.live.feed import Feed
from robosim.views.live.playback import Playback

TICK = 1 / 25  # seconds between pictures
STEP_SECONDS = 0.3  # at 1×, for a world without a clock
LONGEST_STEP = 1.0
REST_SECONDS = 0.9  # at 1×, for which an episode's end stays in view
BEHIND_SECONDS, BEHIND_STEPS = 3.0, 8  # past both, the screen skips to the present
CLIP_SECONDS = 7.0  # at full speed, the most that is shown of one episode
LEAD_SECONDS = 2.0  # before a clip ends, the next one is being recorded


def step_seconds(spec: Spec) -> float:
    return min(spec.dt, LONGEST_STEP) or STEP_SECONDS


class Pace:
    """When following, a world takes a step only once the screen is ready to show it.

    At full speed it runs freely, and the screen replays its latest finished episode. A replay
    has no explanations, so a paused world is always followed.
    """

    def __init__(self, following: bool) -> None:
        self.following, self.paused, self.speed = following, False, 1.0

    def wanted(self, spec: Spec, playback: Playback) -> int:
        """Return how many more steps would keep the screen busy for the next two ticks."""
        if self.paused or any(step.frame.outcome for step in playback.coming) or playback.outcome:
            return 0
        ahead = 2 * TICK * self.speed / step_seconds(spec) - (1 - playback.share)
        return max(0, math.ceil(ahead) - len(playback.coming))

    def permit(self, feed: Feed, playback: Playback) -> None:
        if self.following:
            feed.allow(max(self.wanted(feed.spec, playback), playback.finished and not self.paused))
        else:
            feed.until = None

    def collect(self, feed: Feed, playback: Playback) -> None:
        if self.following:
            playback.add(feed.frames())
            most = max(BEHIND_STEPS, BEHIND_SECONDS * self.speed / step_seconds(feed.spec))
            if len(playback.coming) > most:  # the world ran on while this process was stalled
                playback.catch_up()
        elif playback.finished:
            most = math.ceil(CLIP_SECONDS * self.speed / step_seconds(feed.spec))
            playback.add(feed.frames(frames=most, episode=True))
        else:
            left = len(playback.coming) * step_seconds(feed.spec) / self.speed
            feed.frames(frames=0, rest=left > LEAD_SECONDS)  # so that it stays watched

    def play(self, spec: Spec, playback: Playback, seconds: float) -> None:
        steps = seconds * self.speed / step_seconds(spec)
        playback.advance(steps, seconds * math.sqrt(self.speed) / REST_SECONDS, stay=self.paused)

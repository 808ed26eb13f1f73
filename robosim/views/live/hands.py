"""What a person does to the world on show: dragging, its kind's buttons, and driving by hand."""

import time
from collections.abc import Callable

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.views.live.card import Card
from robosim.views.live.feed import Feed
from robosim.views.live.interaction import Teleoperation
from robosim.views.live.playback import Playback
from robosim.views.live.player import Player
from robosim.views.live.viewport import Viewport
from robosim.world.looks import Draggable

LONGEST_DRAG = 60.0  # seconds


class Hands:
    """`take_hold` makes the page follow the robot, and returns how to undo that."""

    def __init__(
        self,
        player: Player,
        viewport: Viewport,
        card: Card,
        display: Callable[[Feed], None],
        take_hold: Callable[[], Callable[[], None]],
    ) -> None:
        self._player, self._viewport, self._card = player, viewport, card
        self._display, self._take_hold = display, take_hold
        self.teleop: Teleoperation | None = None
        self.on_lasting: Callable[[Data], None] = lambda _: None  # a button has changed scene keys
        self.on_edit: Callable[[Data, Data], None] = lambda *_: None  # a change, and the new look
        self._dragged_until = 0.0
        self._left: tuple[Feed, Playback, bool, bool] | None = None  # to go back to

    @property
    def dragging(self) -> bool:
        return time.monotonic() < self._dragged_until

    def edit(self, change: Data, words: str) -> None:
        """Change the world on show. At full speed that is a replay, so follow it first."""
        if not (feed := self.teleop.feed if self.teleop else self._player.feed):
            raise BadInput("This is a replay. Try again in a moment.")
        if words:
            self._card.notify(f"You {words}.")
        self._take_hold()
        self._player.edit(feed, change, words)
        if self._viewport.looks:
            self._viewport.looks.scenery = feed.scenery
        if self._player.playback.past:
            self.on_edit(change, self._player.playback.after.look)

    def drag(self, phase: str, change: Data, held: Draggable) -> None:
        """The world waits while something is being dragged, or the episode might end under it."""
        if phase == "start":
            # What a replay shows may not be in the episode that is under way.
            present = self._player.pace.following or held.lasting
            self._dragged_until = time.monotonic() + LONGEST_DRAG * present
            self._take_hold()
        dragging = self.dragging
        if phase == "end":
            self._dragged_until = 0.0
        if dragging and change:
            self.edit(change, f"moved {held.words}" * (phase == "end"))

    def press(self, button: str) -> None:
        let_go, playback = self._take_hold(), self._player.playback
        if (looks := self._viewport.looks) and button in looks.buttons and playback.past:
            playback.catch_up()
            change, words = looks.pressed(button, playback.after.look)
            self.edit(change, words)
            if (keys := looks.lasting(change)) and not self.teleop:
                let_go()
                self.on_lasting(keys)

    def drive(self, by_hand: bool) -> None:
        """The controller's world waits meanwhile, and comes back as it was left."""
        player, pace = self._player, self._player.pace
        if by_hand and player.shown and not self.teleop:
            self.teleop = Teleoperation(player.client, player.shown.scene)
            self._left = player.shown, player.playback, pace.following, pace.paused
            pace.following, pace.paused = True, False
            self._display(self.teleop.feed)
        elif self.teleop and self._left and not by_hand:
            self.teleop.world.close()
            self.teleop, (feed, playback, pace.following, paused) = None, self._left
            self._display(feed)
            player.playback, pace.paused = playback, paused or pace.paused

    def steer(self, action: int | None) -> None:
        if self.teleop:
            self.teleop.action = action

    def exchange(self) -> None:
        """Take the steps of the world that is driven by hand, if one is."""
        if self.teleop:
            pace, playback, feed = self._player.pace, self._player.playback, self.teleop.feed
            self.teleop.drive(
                max(pace.wanted(feed.spec, playback), playback.finished > pace.paused)
            )
            playback.add(feed.frames())

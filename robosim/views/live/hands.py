"""What a person does to the world on show: dragging, its kind's buttons, and driving by hand."""

import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from viser import GuiApi, _messages

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.spec import Spec
from robosim.text import printable
from robosim.views.live.card import Card
from robosim.views.live.controls import Controls, Slot, heading, hint
from robosim.views.live.player import LONGEST_STEP, Feed, Playback, Player
from robosim.views.live.viewport import Viewport
from robosim.views.tables import glyph
from robosim.world.looks import Draggable, Looks

MOST_BUTTONS = 64
STOP = "stop"
KEYS: dict[Any, str] = {"I": "↑", "J": "←↶↖", "K": "↓", "L": "→↷↗"}  # W, A, S, D move the camera
# viser ignores a hotkey while any input has the focus, as "Drive by hand" has once it is ticked.
PASS_KEYS_ON = """
if (!window.passesKeysOn) addEventListener("keydown", window.passesKeysOn = (event) => {
  const field = event.target, driving = document.querySelector(".rs-driving");
  const typing = field.matches("[data-expanded], [class*=Spotlight]");
  if (driving && field.matches("input") && !typing && /^[ijkl]$/i.test(event.key)) {
    event.preventDefault();
    field.blur();
    document.body.dispatchEvent(new KeyboardEvent("keydown", event));
  }
}, true);
"""
LONGEST_DRAG = 60.0  # seconds


class Teleoperation:
    """A copy of the scene for a person to drive. No controller learns from it."""

    def __init__(self, client: Client, scene: Data) -> None:
        self.world = client.open(scene)
        self.feed = Feed(client, self.world.token, hold=False)
        self.world.reset(secrets.randbits(32))
        self.action: int | None = None
        # Where time flows, an action goes on until the next. Elsewhere it is one move.
        self._lasts = _time_flows(self.world.spec)

    def drive(self, steps: int) -> None:
        for _ in range(steps):
            if (action := self.action) is None:
                return
            self.action = action if self._lasts else None
            if self.world.step([action])["outcome"][0]:
                self.action = None


class InteractionPanel:
    """The Display tab's buttons for the kind on show, and those for driving by hand."""

    def __init__(
        self,
        gui: GuiApi,
        controls: Controls,
        press: Callable[[str], None],
        drive: Callable[[bool], None],
        steer: Callable[[int | None], None],
    ) -> None:
        self._gui, self._controls, self._steer = gui, controls, steer
        self._names: tuple[str, ...] = ()
        self._title = Slot(gui, heading("Hands on"))
        self._usual_order = self._title.order
        self._on_press, self._own = press, dict[str, Any]()  # the buttons of the kind on show
        self._driving: Any = gui.add_checkbox("Drive by hand", False, visible=False)
        controls.on_value(self._driving, bool, drive)
        self._folder = gui.add_folder("Actions", visible=False)
        with self._folder:
            self._hint = Slot(gui)
        self._keys: dict[str, int | None] = {}
        self._buttons: Any = None
        for key, glyphs in KEYS.items():
            command = gui.add_command(f"Drive {glyphs[0]}", hotkey=key)
            command.on_trigger(controls.later(partial(self._key, key)))
        gui._websock_interface.queue_message(_messages.RunJavascriptMessage(PASS_KEYS_ON))

    def clear(self) -> None:
        self._title.show(heading("Hands on"))
        for control in (*self._own.values(), self._driving, self._folder):
            control.visible = False

    def move_to(self, order: float | None) -> None:
        """Put the kind's buttons at a place in the tab, or with None back where they were."""
        self._title.move_to(self._usual_order if order is None else order)
        for button in self._own.values():
            button.order = self._title.order + 0.5

    def show(self, looks: Looks, driving: bool) -> None:
        spec = looks.spec
        self._title.show("" if spec.one_body else heading("Hands on", looks.hint))
        for name in [name for name in looks.buttons if name not in self._own]:
            self._own[name] = self._gui.add_button(name, order=self._title.order + 0.5)
            self._controls.on_click(self._own[name], partial(self._on_press, name))
        for name, button in self._own.items():
            button.visible = name in looks.buttons and not spec.one_body
        self._driving.visible = not spec.one_body
        self._driving.value = self._folder.visible = driving
        self._keys = _keys_of(spec)
        said = (
            f"{key} {STOP if action is None else spec.action_names[action]}"
            for key, action in self._keys.items()
        )
        self._hint.show(hint(f"Keys: {' · '.join(said)}") if self._keys else "")
        if driving and spec.action_names != self._names:
            self._names = spec.action_names
            if self._buttons:
                self._buttons.remove()
            names = [*map(printable, self._names[:MOST_BUTTONS])]
            if _time_flows(spec):
                names.append(STOP)
            with self._folder:
                self._buttons = self._gui.add_button_group("Action", list(dict.fromkeys(names)))
            self._controls.on_value(self._buttons, str, self._press)

    def _press(self, name: str) -> None:
        names = [*map(printable, self._names)]
        self._steer(names.index(name) if name in names else None)

    def _key(self, key: str, _: object) -> None:
        if key in self._keys:
            self._steer(self._keys[key])


def _keys_of(spec: Spec) -> dict[str, int | None]:
    """Return each key's action: by its name, or from the `arrows` among the world's details."""
    arrows = {glyph(spec.action_names, action): action for action in reversed(range(spec.actions))}
    arrows |= spec.details.get("arrows", {})
    found = {
        key: [arrows[arrow] for arrow in glyphs if arrow in arrows] for key, glyphs in KEYS.items()
    }
    keys: dict[str, int | None] = {key: actions[0] for key, actions in found.items() if actions}
    return keys | {"K": keys.get("K")} if _time_flows(spec) else keys


def _time_flows(spec: Spec) -> bool:
    return 0 < spec.dt < LONGEST_STEP


class Hands:
    """Carries out a person's drags, presses and driving.

    `take_hold` makes the page follow the robot, and returns how to undo that.
    """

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
        """Move something. The world waits meanwhile, or the episode might end under the hand."""
        if phase == "start":
            # What a replay shows may not be in the episode that is under way.
            present = self._player.pace.following or held.lasting
            self._dragged_until = time.monotonic() + LONGEST_DRAG if present else 0.0
            self._take_hold()
        dragging = self.dragging
        if phase == "end":
            self._dragged_until = 0.0
        if dragging and change:
            self.edit(change, f"moved {held.words}" if phase == "end" else "")

    def press(self, button: str) -> None:
        let_go, playback = self._take_hold(), self._player.playback
        if (looks := self._viewport.looks) and button in looks.buttons and playback.past:
            playback.catch_up()
            change, words = looks.pressed(button, playback.after.look)
            self.edit(change, words)
            self._viewport.refit()
            if (keys := looks.lasting(change)) and not self.teleop:
                let_go()
                self.on_lasting(keys)

    def drive(self, by_hand: bool) -> None:
        """Start or stop driving. The controller's world waits, and comes back as it was left."""
        player, pace = self._player, self._player.pace
        if by_hand and player.shown and not self.teleop:
            if player.shown.spec.one_body:
                raise BadInput("A real body has no copy to drive by hand.")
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
            self.teleop.drive(pace.wanted(feed.spec, playback))
            playback.add(feed.frames())

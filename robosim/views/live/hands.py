"""What a person does to the world on show: dragging, its kind's buttons, and driving by hand."""

import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from viser import GuiApi, _messages

from robosim.abstraction import Fields
from robosim.arrays import Array, Data, Floats
from robosim.client.connection import Client, RemoteWorld
from robosim.errors import BadInput
from robosim.learning.controller import Context
from robosim.learning.policy import TablePolicy, View
from robosim.runs.folder import StoredRun
from robosim.text import printable
from robosim.views.live.card import Card
from robosim.views.live.controls import Controls, Slot, heading, hint
from robosim.views.live.player import LONGEST_STEP, Feed, Playback, Player
from robosim.views.live.viewport import Viewport
from robosim.views.tables import GLYPHS
from robosim.world.looks import Draggable, Looks, looks_of
from robosim.world.schemas import scene_from
from robosim.world.telemetry import Telemetry

MOST_BUTTONS = 16
STOP, CHOOSE = "stop", "Choose one"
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
NOT_RUNNING = "No episode is under way, so nothing has changed. Try again in a moment."


class Teleoperation:
    """A copy of the scene for a person to drive. No controller learns from it.

    What the controller has learned makes a kind's `motions`, and drives the rest of a crowd.
    """

    def __init__(self, client: Client, scene: Data, learned: "Learned") -> None:
        self.world = client.open(scene, scene_from(scene).copies_together)
        self.feed = Feed(client, self.world.token, hold=False)
        self._reply = self.world.reset(secrets.randbits(32))
        self._spec = spec = self.world.spec
        self._looks = looks_of(spec, self.feed.scenery)
        self._fields, self._abstraction = Fields(spec.observation), spec.abstraction_named()
        # Where time flows, an order goes on until the next. Elsewhere it is one move.
        self._lasts, self._order = 0 < spec.dt < LONGEST_STEP, ""
        self.remark = ""
        if self._looks.motions or spec.copies > 1:
            try:
                self._policy, source = learned.policy(self.world)
            except BadInput:
                self.world.close()
                raise
            who = "Its motions are made" if self._looks.motions else "The others are driven"
            self.remark = f"{who} by {source}."

    @property
    def orders(self) -> list[str]:
        """The names of all that the person can ask for now."""
        names = [*(self._looks.motions or self._actions())]
        return [*names, STOP] if self._lasts and STOP not in names else names

    @property
    def keys(self) -> dict[str, str]:
        """The order that each key gives, by the arrows that their names stand for."""
        keys = {"K": STOP} if self._lasts else {}
        for key, arrows in KEYS.items():
            orders = (name for arrow in arrows for name in self.orders if GLYPHS.get(name) == arrow)
            if order := next(orders, ""):
                keys[key] = order
        return dict(sorted(keys.items()))

    def give(self, order: str) -> None:
        if order in self.orders:
            self._order = order

    def drive(self, steps: int) -> None:
        for _ in range(steps):
            if not self._order or (control := self._control()) is None:
                return
            request = {"action" if control.ndim == 1 else "command": control}
            self._reply = self.world.ask("step", **request)
            if self._reply["outcome"][0] or not self._lasts:
                self._order = ""

    def _actions(self) -> dict[str, int]:
        """Return the actions by name. Where each is one move, only the legal ones are offered."""
        view = self._view(self._reply["observation"])
        names = self._looks.action_names(self._spec, view.observation[0])
        offered = range(len(names)) if self._lasts else np.flatnonzero(view.allowed[0]).tolist()
        return {printable(names[action]): action for action in offered}

    def _control(self) -> Array | None:
        """Return every copy's action or command, or None if the world can stop only by waiting."""
        spec, view = self._spec, self._view(self._reply["observation"])
        if self._order in self._looks.motions:
            observation = view.observation.copy()
            for name, value in self._looks.steered(self._order, view).items():
                observation[:, self._fields.column(name)] = value
            return self._policy(self._view(observation))
        if (action := self._actions().get(self._order)) is not None:
            own = np.array([action])
        elif spec.command:
            own = np.array([[np.clip(0.0, field.low, field.high) for field in spec.command]])
        else:
            return None
        if spec.copies == 1:
            return own
        parts = own, self._policy(view)[1:]
        motions = np.array(spec.details["motions"])  # each action as a command
        return np.concatenate([motions[part] if part.ndim == 1 else part for part in parts])

    def _view(self, observation: Floats) -> View:
        anything = np.ones((self._spec.copies, self._spec.actions), bool)
        allowed = self._reply.get("allowed", anything)
        return View(observation, self._abstraction(observation), allowed, self._fields)


class Learned(NamedTuple):
    """Where to find what the controller on show has learned."""

    telemetry: Telemetry | None
    folder: Path | None  # of its run, if that is on this machine and holds no user's code

    def policy(self, world: RemoteWorld) -> tuple[Callable[[View], Array], str]:
        """Return it as a policy for a world, and in words. A published table is the freshest."""
        told, spec, rng = self.telemetry, world.spec, np.random.default_rng()
        if told and told.q is not None and told.latest.state < 0:
            states = told.abstraction
            plain = (states.declaration, told.choices) == (spec.abstraction, spec.action_names)
            if plain and len(told.q) == states.states * states.tilings:
                table = TablePolicy(states, told.q)
                return partial(table.choose, uniform=rng.random), "the table as it is now"
        if not self.folder:
            raise BadInput("Driving this takes what the controller has learned; it shows no table.")
        run = StoredRun.open(self.folder)
        context = Context(run.agent(), world, np.zeros(spec.copies, np.int64), rng, False)
        source = f"{run.plan.name}, as it was saved after {run.progress.steps:,} steps"
        return run.plan.controller(context).obey, source


class InteractionPanel:
    """The Display tab's buttons for the kind on show, and those for driving by hand."""

    def __init__(self, gui: GuiApi, controls: Controls, hands: "Hands") -> None:
        self._gui, self._controls, self._hands = gui, controls, hands
        self._title = Slot(gui, heading("Hands on"))
        self._usual_order = self._title.order
        self._own: dict[str, Any] = {}  # the buttons of the kind on show
        self._driving: Any = gui.add_checkbox("Drive by hand", False, visible=False)
        controls.on_value(self._driving, bool, self._drive)
        self._folder = gui.add_folder("Actions", visible=False)
        with self._folder:
            self._hint = Slot(gui)
            self._buttons: Any = gui.add_button_group("Action", [STOP])
            self._list: Any = gui.add_dropdown("Action", [CHOOSE], visible=False)
        controls.on_value(self._buttons, str, self._give)
        controls.on_value(self._list, str, self._give)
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

    def show(self, looks: Looks) -> None:
        spec = looks.spec
        self._title.show("" if spec.one_body else heading("Hands on", looks.hint))
        for name in [name for name in looks.buttons if name not in self._own]:
            self._own[name] = self._gui.add_button(name, order=self._title.order + 0.5)
            self._controls.on_click(self._own[name], partial(self._hands.press, name))
        for name, button in self._own.items():
            button.visible = name in looks.buttons and not spec.one_body
        self._driving.visible = not spec.one_body

    def draw(self) -> None:
        """Offer what a person who drives can ask for now, as buttons or else as a list."""
        teleop = self._hands.teleop
        self._folder.visible = bool(teleop)
        if not teleop:
            self._driving.value = False
            return
        keys = " · ".join(f"{key} {order}" for key, order in teleop.keys.items())
        self._hint.show(*map(hint, filter(None, [teleop.remark, keys and f"Keys: {keys}"])))
        orders = teleop.orders
        few = len(orders) <= MOST_BUTTONS
        self._buttons.visible, self._list.visible = few, not few
        if few:
            self._buttons.options = tuple(orders)
        elif self._list.options != (options := (CHOOSE, *orders)):
            self._list.options = options

    def _drive(self, by_hand: bool) -> None:
        self._hands.drive(by_hand)
        self._driving.value = by_hand

    def _give(self, order: str) -> None:
        self._list.value = CHOOSE
        if self._hands.teleop:
            self._hands.teleop.give(order)

    def _key(self, key: str, _: object) -> None:
        if self._hands.teleop:
            self._give(self._hands.teleop.keys.get(key, ""))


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
        self.run_folder: Path | None = None  # see `Learned`
        self.on_lasting: Callable[[Data], None] = lambda _: None  # a button has changed scene keys
        self.on_edit: Callable[[Data, Data], None] = lambda *_: None  # a change, and the new look
        self._dragged_until = 0.0
        self._let_go: Callable[[], None] = lambda: None  # restores the pace from before a drag
        self._accepted: Data = {}  # the latest change of that drag that the world took
        self._left: tuple[Feed, Playback, bool, bool] | None = None  # to go back to

    @property
    def dragging(self) -> bool:
        return time.monotonic() < self._dragged_until

    def edit(self, change: Data, words: str) -> None:
        """Change the world on show, which is being followed. Say so only once it has changed."""
        self._player.edit(feed := self._live_feed(), change, words)
        if words:
            self._card.notify(f"You {words}.")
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
            self._let_go, self._accepted = self._take_hold(), {}
        if not self.dragging:
            return
        if phase == "end":
            self._drop(change, held)
        elif change:
            self.edit(change, "")
            self._accepted = change

    def _drop(self, change: Data, held: Draggable) -> None:
        """What cannot go where it is dropped stays at the last place where it could."""
        self._dragged_until, words = 0.0, f"moved {held.words}"
        try:
            if change := change or self._accepted:
                self.edit(change, words)
        except BadInput as error:
            if not self._accepted:
                self._let_go()
                raise
            self.edit(self._accepted, words)
            self._card.notify(f"You {words}, but not all the way: {error}.")

    def press(self, button: str) -> None:
        """A press that is refused leaves the pace as it was."""
        if not ((looks := self._viewport.looks) and button in looks.buttons):
            return
        with ExitStack() as undo:
            undo.callback(let_go := self._take_hold())
            self._live_feed()
            (playback := self._player.playback).catch_up()
            if not playback.past:
                raise BadInput(NOT_RUNNING)
            change, words = looks.pressed(button, playback.after.look)
            self.edit(change, words)
            undo.pop_all()
        self._viewport.refit()
        if (keys := looks.lasting(change)) and not self.teleop:
            let_go()
            self.on_lasting(keys)

    def _live_feed(self) -> Feed:
        if not (feed := self.teleop.feed if self.teleop else self._player.feed):
            raise BadInput(NOT_RUNNING)
        return feed

    def drive(self, by_hand: bool) -> None:
        """Start or stop driving. The controller's world waits, and comes back as it was left."""
        player, pace = self._player, self._player.pace
        if by_hand and player.shown and not self.teleop:
            if player.shown.spec.one_body:
                raise BadInput("A real body has no copy to drive by hand.")
            learned = Learned(player.telemetry, self.run_folder)
            self.teleop = Teleoperation(player.client, player.shown.scene, learned)
            self._left = player.shown, player.playback, pace.following, pace.paused
            pace.following, pace.paused = True, False
            self._display(self.teleop.feed)
        elif self.teleop and self._left and not by_hand:
            self.teleop.world.close()
            self.teleop, (feed, playback, pace.following, paused) = None, self._left
            self._display(feed)
            player.playback, pace.paused = playback, paused or pace.paused

    def exchange(self) -> None:
        """Take the steps of the world that is driven by hand, if one is."""
        if self.teleop:
            pace, playback, feed = self._player.pace, self._player.playback, self.teleop.feed
            self.teleop.drive(pace.wanted(feed.spec, playback))
            playback.add(feed.frames())

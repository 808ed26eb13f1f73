"""The controls with which a person interferes, and the world in which they drive by hand."""

import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from viser import GuiApi

from robosim.arrays import Data
from robosim.client.connection import Client
from robosim.text import printable
from robosim.views.live.controls import Controls
from robosim.views.live.feed import Feed
from robosim.views.live.markup import Slot, heading
from robosim.views.live.pace import LONGEST_STEP
from robosim.views.table_map import glyph
from robosim.world.looks import Looks

MOST_BUTTONS = 12
STOP = "stop"
KEYS: dict[Any, str] = {"I": "↑", "J": "←↶↖", "K": "↓", "L": "→↷↗"}  # W, A, S, D move the camera


class Teleoperation:
    """A copy of the scene for a person to drive. No controller learns from it."""

    def __init__(self, client: Client, scene: Data) -> None:
        self.world = client.open(scene)
        self.feed = Feed(client, self.world.token, hold=False)
        self.world.reset(secrets.randbits(32))
        self.action: int | None = None
        # Where time flows, an action goes on until the next. Elsewhere it is one move.
        self._lasts = 0 < self.world.spec.dt < LONGEST_STEP

    def drive(self, steps: int) -> None:
        for _ in range(steps):
            if (action := self.action) is None:
                return
            self.action = action if self._lasts else None
            if self.world.step([action])["outcome"][0]:
                self.action = None


class InteractionPanel:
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
        self._on_press, self._own = press, dict[str, Any]()  # the buttons of the kind on show
        self._driving: Any = gui.add_checkbox("Drive by hand", False)
        controls.on_value(self._driving, bool, drive)
        self._folder = gui.add_folder("Actions (keys I, J, K, L)", visible=False)
        self._buttons: Any = None
        for key, glyphs in KEYS.items():
            command = gui.add_command(f"Drive {glyphs[0]}", hotkey=key)
            command.on_trigger(controls.later(partial(self._key, glyphs)))

    def show(self, looks: Looks, driving: bool) -> None:
        spec = looks.spec
        self._title.show(heading("Hands on", looks.hint))
        for name in [it for it in looks.buttons if it not in self._own]:
            self._own[name] = self._gui.add_button(name, order=self._title.order + 0.5)
            self._controls.on_click(self._own[name], partial(self._on_press, name))
        for name, button in self._own.items():
            button.visible = name in looks.buttons
        self._driving.value = self._folder.visible = driving
        if driving and spec.action_names != self._names:
            self._names = spec.action_names
            if self._buttons:
                self._buttons.remove()
            names = [*map(printable, self._names[:MOST_BUTTONS])]
            names += [STOP] * (0 < spec.dt < LONGEST_STEP)
            with self._folder:
                self._buttons = self._gui.add_button_group("Action", list(dict.fromkeys(names)))
            self._controls.on_value(self._buttons, str, self._press)

    def _press(self, name: str) -> None:
        names = [*map(printable, self._names)]
        self._steer(names.index(name) if name in names else None)

    def _key(self, glyphs: str, _: object) -> None:
        marks = [glyph(self._names, action) for action in range(len(self._names))]
        self._steer(next((marks.index(mark) for mark in glyphs if mark in marks), None))

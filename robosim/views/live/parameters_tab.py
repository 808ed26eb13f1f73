"""The Parameters tab: what can change while a controller runs, and what restarts it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from viser import GuiApi, Icon

from robosim.arrays import Data
from robosim.checking import Real, Share
from robosim.views.live.controls import Controls
from robosim.views.live.markup import Slot, heading, hint
from robosim.world.kind import kind_named
from robosim.world.looks import Editable

LETTERS = {"alpha": "α", "gamma": "γ", "lambda": "λ", "epsilon": "ε"}
MEANINGS = {
    "alpha": "step size",
    "gamma": "discount",
    "lambda": "trace decay",
    "epsilon": "exploring",
}
SETTLING = 1.5  # seconds for which a slider stays where it was put, until the controller has heard


class ParametersTab:
    def __init__(
        self, gui: GuiApi, controls: Controls, change: Callable[[str, float], None]
    ) -> None:
        self._change = change
        self._touched: dict[str, float] = {}
        self._title = Slot(gui, heading("Learning", "changes at once"))
        self._sliders: dict[str, Any] = {
            key: gui.add_slider(f"{letter} {MEANINGS[key]}", 0.0, 1.0, 0.005, 0.0, visible=False)
            for key, letter in LETTERS.items()
        }
        for key, slider in self._sliders.items():
            controls.on_value(slider, Share, partial(self._slid, key))
        self._in_force = Slot(gui, hint("This controller has sent no parameters."))

    def show(self, parameters: Data, epsilon: float | None) -> None:
        """Show what the controller says that it is using."""
        words = []
        for key, slider in self._sliders.items():
            setting = parameters.get(key)
            value = setting.get("start") if isinstance(setting, dict) else setting
            slider.visible = isinstance(value, int | float) and 0 <= value <= 1
            if not slider.visible:
                continue
            assert isinstance(value, int | float)
            scheduled = ""
            if isinstance(setting, dict) and key == "epsilon":
                value, scheduled = epsilon or value, " on its schedule"
            elif isinstance(setting, dict):
                scheduled = " falling with visits"
            words.append(f"{LETTERS[key]} = {value:.3g}{scheduled}")
            if time.monotonic() > self._touched.get(key, 0) + SETTLING:
                slider.value = round(float(value), 3)
        said = (
            f"In the controller: {', '.join(words)}. A slider replaces a schedule with its value."
        )
        self._in_force.show(hint(said if words else "This controller has sent no parameters."))

    def _slid(self, key: str, value: float) -> None:
        self._touched[key] = time.monotonic()
        self._change(key, value)


class SceneKeys:
    """The scene's main keys. `restart` is given those that were changed, with dotted names."""

    def __init__(self, gui: GuiApi, controls: Controls, restart: Callable[[Data], None]) -> None:
        self._gui, self._controls, self._restart = gui, controls, restart
        self._changed: Data = {}
        self._fields: dict[Editable, Any] = {}
        self._title = Slot(gui)
        self._apply = gui.add_button("Apply and restart", icon=Icon.REFRESH, visible=False)
        controls.on_click(self._apply, lambda: restart(self._changed))

    def show(self, scene: Data) -> None:
        """Call this within the tab, where new fields are to go."""
        self._changed, shown = {}, []
        for number, it in enumerate(kind_named(scene["kind"]).editable):
            value: Any = scene
            for part in it.key.split("."):
                value = value.get(part) if isinstance(value, dict) else None
            value = max(value) if isinstance(value, list | tuple) else value
            if isinstance(value, int | float) and not scene.get(it.unless):
                if it not in self._fields:
                    self._fields[it] = self._field(it, self._title.order + (number + 1) / 1000)
                self._fields[it].value = bool(value) if it.largest is None else value
                shown.append(it)
        for it, field in self._fields.items():
            field.visible = it in shown
        self._apply.visible = bool(shown)
        self._title.show(heading("Scene", "restarts from an empty table") if shown else "")

    def _field(self, it: Editable, order: float) -> Any:
        gui, number = self._gui, type(it.step)
        if it.largest is None:
            switch = gui.add_checkbox(it.label, False, order=order)
            self._controls.on_value(switch, bool, lambda on: self._restart({it.key: it.step * on}))
            return switch
        field = gui.add_number(
            it.label, number(0), min=0, max=it.largest, step=it.step, order=order
        )
        self._controls.on_value(field, Real, lambda to: self._changed.update({it.key: number(to)}))
        return field

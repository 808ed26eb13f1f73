"""The Parameters tab: what can change while a controller runs, and what restarts it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from viser import GuiApi, Icon

from robosim.arrays import Data
from robosim.checking import Real, Share
from robosim.views.live.controls import Controls
from robosim.views.live.markup import Slot, heading, hint

LETTERS = {"alpha": "α", "gamma": "γ", "lambda": "λ", "epsilon": "ε"}
MEANINGS = {
    "alpha": "step size",
    "gamma": "discount",
    "lambda": "trace decay",
    "epsilon": "exploring",
}
SETTLING = 1.5  # seconds for which a slider stays where it was put, until the controller has heard
SLIPPERY = 0.2


class Key(NamedTuple):
    label: str
    step: float
    largest: float


SCENE_KEYS = {
    "rover": {
        "scatter": Key("Obstacles", 1, 200),
        "robot.speed": Key("Top speed, m/s", 0.1, 3),
        "robot.wheel_noise": Key("Wheel noise", 0.01, 1),
        "lidar.beams": Key("Lidar beams", 1, 360),
        "lidar.noise": Key("Lidar noise, m", 0.01, 1),
        "time_limit": Key("Time limit, s", 1.0, 1e6),
    },
    "cartpole": {
        "pole_length": Key("Pole length, m", 0.1, 20),
        "pole_mass": Key("Pole mass, kg", 0.01, 1000),
        "force": Key("Force, N", 0.5, 1000),
        "gravity": Key("Gravity, m/s²", 0.1, 100),
        "delay": Key("Delay, steps", 1, 100),
        "time_limit": Key("Time limit, s", 1.0, 1e6),
    },
    "grid": {
        "rows": Key("Rows", 1, 1024),
        "columns": Key("Columns", 1, 1024),
        "obstacles": Key("Obstacles", 1, 1e6),
        "slip": Key("Chance of a slip", 0.01, 1),
    },
}
DRAWN_AT_RANDOM = ("rows", "columns", "obstacles")  # a grid with a layout has no use for these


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
        self._restart = restart
        self._changed: Data = {}
        self._title = Slot(gui)
        self._fields: dict[tuple[str, str], Any] = {}
        for kind, keys in SCENE_KEYS.items():
            for name, key in keys.items():
                zero = type(key.step)(0)
                self._fields[kind, name] = field = gui.add_number(
                    key.label, zero, min=zero, max=key.largest, step=key.step, visible=False
                )
                controls.on_value(field, Real, partial(self._typed, name, type(key.step)))
        self._slippery: Any = gui.add_checkbox("Slippery", False, visible=False)
        controls.on_value(self._slippery, bool, lambda on: restart({"slip": SLIPPERY * on}))
        self._apply = gui.add_button("Apply and restart", icon=Icon.REFRESH, visible=False)
        controls.on_click(self._apply, lambda: restart(self._changed))

    def show(self, scene: Data) -> None:
        self._changed = {}
        for (kind, name), field in self._fields.items():
            field.visible = kind == scene["kind"] and not (
                scene.get("layout") and name in DRAWN_AT_RANDOM
            )
            if field.visible:
                value: Any = scene
                for part in name.split("."):
                    value = value[part]
                field.value = max(value) if isinstance(value, list | tuple) else value
        self._slippery.visible, self._slippery.value = (
            scene["kind"] == "grid",
            bool(scene.get("slip")),
        )
        self._apply.visible = scene["kind"] in SCENE_KEYS
        self._title.show(
            heading("Scene", "restarts from an empty table") if self._apply.visible else ""
        )

    def _typed(self, name: str, kind: type, value: float) -> None:
        self._changed[name] = kind(value)

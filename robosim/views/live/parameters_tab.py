"""The Parameters tab: what can change while a controller runs."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from viser import GuiApi

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.text import one_line
from robosim.views.live.controls import Controls, Slot, heading, hint

LETTERS = {"alpha": "α", "gamma": "γ", "lambda": "λ", "epsilon": "ε"}
MEANINGS = {
    "alpha": "step size",
    "gamma": "discount",
    "lambda": "trace decay",
    "epsilon": "exploring",
}
NONE = "Nothing that is running now has an α, γ, λ or ε to change."
BY_TRIALS = (
    "It has nothing to tune. It is told the scene's limits and none of its physics, and finds the "
    "rest by trials."
)
IDLE = "Training is over, so these change nothing on show. A restart begins with"
DECIMALS = 6
SETTLING = 1.5  # seconds for which a slider stays where it was put, until the controller has heard
TYPING = 1.0  # seconds for which a 0 or 1 is held back, since it may be the start of -0.1 or 1.5


class ParametersTab:
    """A slider for each of α, γ, λ and ε that the controller has."""

    def __init__(
        self, gui: GuiApi, controls: Controls, change: Callable[[str, float], None]
    ) -> None:
        self._change = change
        self.by_trials = False
        self._touched: dict[str, float] = {}
        self._held: dict[str, float] = {}
        self._refused_until: dict[str, float] = {}
        self._keys: dict[str, str] = {}  # the dotted key that each slider sets
        self._title = Slot(gui, heading("Learning", "changes at once"))
        self._sliders: dict[str, Any] = {
            key: gui.add_slider(f"{letter} {MEANINGS[key]}", 0.0, 1.0, 0.005, 0.0, visible=False)
            for key, letter in LETTERS.items()
        }
        for key, slider in self._sliders.items():
            slider.precision = DECIMALS  # or a typed 0.0005 would lose its last digit
            controls.on_value(slider, float, partial(self._slid, key))
        self._in_force = Slot(gui, hint(NONE))

    def show(self, parameters: Data, epsilon: float | None) -> None:
        """Show what the controller says that it is using. A skill's keys are dotted."""
        self._show(parameters, epsilon, "changes at once", "In the controller:")

    def show_idle(self, parameters: Data) -> None:
        """Nothing is learning, so show what the next try will start from."""
        self._show(parameters, None, "for the next restart", IDLE)

    def _show(self, parameters: Data, epsilon: float | None, when: str, opening: str) -> None:
        words, self._keys = [], {key.rpartition(".")[2]: key for key in parameters}
        owners = {key.split(".")[-2] for key in parameters if "." in key}
        whose = f"The skill '{one_line(min(owners), 24)}'" if owners else "Learning"
        for key, slider in self._sliders.items():
            if key in self._held and time.monotonic() > self._touched[key] + TYPING:
                self._change(self._keys.get(key, key), self._held.pop(key))
            setting = parameters.get(self._keys.get(key, ""))
            value = setting.get("start") if isinstance(setting, dict) else setting
            slider.visible = isinstance(value, int | float) and 0 <= value <= 1
            if not slider.visible:
                continue
            assert isinstance(value, int | float)
            scheduled = ""
            if isinstance(setting, dict) and key == "epsilon" and epsilon is not None:
                value, scheduled = epsilon, " on its schedule"
            elif isinstance(setting, dict):
                scheduled = " falling with visits" if "visits" in setting else " at first"
            words.append(f"{LETTERS[key]} = {value:.3g}{scheduled}")
            if time.monotonic() > self._touched.get(key, 0) + SETTLING:
                slider.value = float(f"{value:.3g}")
        said = f"{opening} {', '.join(words)}."
        if any(isinstance(setting, dict) for setting in parameters.values()):
            said += " A slider replaces a schedule with its value."
        self._in_force.show(hint(said if words else BY_TRIALS if self.by_trials else NONE))
        self._title.show(heading(whose, when if words else ""))

    def _slid(self, key: str, value: float) -> None:
        """Ignore the 0 or 1 to which a slider's box moves a refused number as it loses focus."""
        now = time.monotonic()
        self._held.pop(key, None)
        if not 0 <= value <= 1:
            self._refused_until[key] = now + SETTLING
            raise BadInput(f"{LETTERS[key]} is from 0 to 1, so {value:g} was not taken.")
        if 0 < value < 1:
            self._touched[key] = now
            self._change(self._keys.get(key, key), value)
        elif now > self._refused_until.get(key, 0):
            self._touched[key], self._held[key] = now, value

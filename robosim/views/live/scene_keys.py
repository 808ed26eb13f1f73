"""The Parameters tab's fields for the scene, which take effect in a new try."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from viser import GuiApi, Icon

from robosim.arrays import Data
from robosim.checking import Real
from robosim.text import one_line
from robosim.views.live.controls import Controls
from robosim.views.live.markup import Slot, heading, hint, tag
from robosim.world.kind import kind_named
from robosim.world.looks import Editable
from robosim.world.overlay import dotted

DECIMALS = 6


def fields_of(facts: Data) -> Iterator[tuple[Editable, Any]]:
    """Yield each field, with the key that it sets, and its value.

    A key that training, validation or a skill sets anew has a field for each, or the one field
    would not be obeyed. The one with the plain label is training's.
    """
    scene, kind = facts["scene"], kind_named(facts["scene"]["kind"])
    tested, trained = dotted(scene | kind.Editor.measured(scene)), dotted(scene["train"])
    settings = dotted(facts["parameters"] | facts["budget"])
    for it in [it for it in kind.editable if not scene.get(it.unless)]:
        places = {it.key: ("", tested.get(it.key))}
        if it.key in trained:
            places = {f"{facts['table']}.{it.key}": ("", trained[it.key])}
            places[it.key] = "test", tested.get(it.key)
        for key in [key for key in settings if key.endswith(f".scene.{it.key}")]:
            places[key] = key.removesuffix(f".scene.{it.key}").rpartition(".")[2], settings[key]
        for key, (where, value) in places.items():
            if isinstance(value, int | float | list | tuple):
                label = it.label + f" ({one_line(where, 20)})" * bool(where)
                yield it._replace(key=key, label=label), value


class SceneKeys:
    """`restart` is given the fields to apply. What is typed stays until a try has taken it up."""

    def __init__(self, gui: GuiApi, controls: Controls, restart: Callable[[Data], None]) -> None:
        self._gui, self._controls, self._restart = gui, controls, restart
        self._typed: Data = {}
        self._fields: dict[Editable, Any] = {}
        self._values: dict[Editable, Any] = {}  # in force, of the fields on show
        self._title, self._refusal = Slot(gui), ""
        self._apply = gui.add_button("Apply and restart", icon=Icon.REFRESH, visible=False)
        self._remarks = Slot(gui)
        controls.on_click(self._apply, lambda: restart(dict(self._typed)))

    def show(self, facts: Data, applied: Data | None) -> None:
        """Call this within the tab, where new fields are to go. Another scene has applied None."""
        self._values, self._refusal = dict(fields_of(facts)), ""
        keys = set() if applied is None else {it.key for it in self._values}
        self._typed = {
            key: it
            for key, it in self._typed.items()
            if key in keys and (applied or {}).get(key) != it
        }
        for number, it in enumerate(self._values, 1):
            if it not in self._fields:
                self._fields[it] = self._field(it)
            self._fields[it].order = self._title.order + number / 1000
        self._apply.visible = bool(self._values)
        self._title.show(heading("Scene", "a change restarts learning") if self._values else "")
        self._fill()

    def refused(self, reason: str) -> None:
        self._refusal = reason
        self._fill()

    def _fill(self) -> None:
        for it, field in self._fields.items():
            field.visible = it in self._values
        for it, value in self._values.items():
            if it.largest is None:
                self._fields[it].value = bool(value)
            else:
                number = max(value) if isinstance(value, list | tuple) else value
                self._fields[it].value = self._typed.get(it.key, number)
        self._remark()

    def _remark(self) -> None:
        numbers = {it: value for it, value in self._values.items() if it.largest is not None}
        waiting = "; ".join(it.label for it in numbers if it.key in self._typed)
        self._remarks.show(
            tag("div.notice", self._refusal) if self._refusal else "",
            hint(f"Not applied yet: {waiting}") if waiting else "",
            *(
                hint(f"{it.label}: from {min(value):g} to {max(value):g}, until you type a number.")
                for it, value in numbers.items()
                if isinstance(value, list | tuple) and it.key not in self._typed
            ),
        )

    def _field(self, it: Editable) -> Any:
        if it.largest is None:
            switch = self._gui.add_checkbox(it.label, False)
            self._controls.on_value(switch, bool, partial(self._switch, it))
            return switch
        field = self._gui.add_number(it.label, 0 * it.step, min=0, max=it.largest, step=it.step)
        if isinstance(it.step, float):  # or the browser would round to the step
            field.precision = DECIMALS
        self._controls.on_value(field, Real, partial(self._type, it))
        return field

    def _switch(self, it: Editable, on: bool) -> None:
        self._typed.pop(it.key, None)
        self._restart({it.key: it.step * on})

    def _type(self, it: Editable, value: float) -> None:
        now = self._values.get(it)
        self._typed[it.key] = round(value) if isinstance(it.step, int) else value
        if isinstance(now, int | float) and round(now, DECIMALS) == value:
            del self._typed[it.key]
        self._remark()

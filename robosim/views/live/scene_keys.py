"""The Parameters tab's fields for the scene, which take effect in a new try."""

from collections.abc import Callable
from typing import Any

from viser import GuiApi, Icon

from robosim.arrays import Data
from robosim.checking import Real
from robosim.views.live.controls import Controls
from robosim.views.live.markup import Slot, heading
from robosim.world.kind import kind_named
from robosim.world.looks import Editable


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

"""Changes to the scene that are made on the page, by typing keys or by moving things in the
picture.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from viser import GuiApi, Icon

from robosim.arrays import Data, Floats
from robosim.checking import Real
from robosim.errors import about
from robosim.text import one_line
from robosim.views.live.controls import Controls, Slot, heading, hint, tag
from robosim.views.live.viewer import Viewer
from robosim.world.kind import kind_named
from robosim.world.loader import save_scene, take_scene_keys
from robosim.world.looks import Editable
from robosim.world.overlay import dotted, undotted

# JOINED: Keeps what a person changes in the picture as keys for the scene, and saves it as a file.

QUIET_SECONDS = 1.5  # after the last click, before learning starts again


class SceneEditor:
    """`before_edit` may refuse an edit. It returns whether it has put off a restart for it."""

    def __init__(
        self, viewer: Viewer, before_edit: Callable[[], bool], saved: Callable[[Path], None]
    ) -> None:
        self._viewer, self._before_edit, self._saved = viewer, before_edit, saved
        self._facts: Data = {}
        self._keys: Data = {}  # that no try has taken up yet
        self._episode: Data | None = None  # the look of the last that was rearranged
        self._due, self._clicked = math.inf, False
        gui = viewer.page.gui
        with viewer.display_tab:
            self._tools: Any = gui.add_dropdown("Click a cell to", [""], visible=False)
            save = gui.add_button("Save the scene", icon=Icon.DEVICE_FLOPPY, color="gray")
            self._remark = Slot(gui)
        self._tool = ""
        viewer.controls.on_value(self._tools, str, lambda it: setattr(self, "_tool", it))
        viewer.controls.on_click(save, self._save)
        viewer.viewport.on_click, viewer.hands.on_edit = self._click, self._edited

    @property
    def scene(self) -> Data:
        return self._facts["scene"] | self._keys

    @property
    def keys(self) -> Data:
        """The edits, with dotted names."""
        return self._in_training_too(self._keys)

    def show(self, facts: Data, same_floor: bool) -> None:
        """A try has started, with all the edits or in another scene."""
        tools = kind_named(facts["scene"]["kind"]).Looks.tools
        self._tools.visible, self._tools.options = bool(tools), tools or [""]
        self._facts, self._tool, self._keys = facts, self._tools.value, {}
        self._due, self._clicked = math.inf, False
        self._episode = self._episode if same_floor else None
        self._remark.show()

    def sent(self) -> None:
        """A try that has the edits is starting."""
        self._due = math.inf

    def refused(self, alone: bool) -> None:
        """Edits that were refused beside something else are tried again without it."""
        looks, shown = self._viewer.viewport.looks, self._viewer.player.shown
        if alone:
            self._keys, self._clicked = {}, False
            if looks and shown:
                looks.scenery = shown.scenery
        elif self._clicked:
            self._due = time.monotonic()

    @property
    def finished(self) -> bool:
        """Whether the clicking has stopped, and learning should start again."""
        return time.monotonic() > self._due

    def _in_training_too(self, keys: Data) -> Data:
        overlaid = keys.keys() & self._facts["scene"]["train"]
        return keys | {f"{self._facts['table']}.{key}": keys[key] for key in overlaid}

    def _click(self, under: Callable[[float], Floats | None]) -> None:
        looks = self._viewer.viewport.looks
        if looks and self._tool in looks.tools and looks.spec.kind == self.scene["kind"]:
            self._put_off_restart()
            if keys := looks.clicked(self._tool, under, self.scene):
                self._keys, self._clicked = self._keys | keys, True
                self._due = time.monotonic() + QUIET_SECONDS

    def _edited(self, change: Data, look: Data) -> None:
        editor = kind_named(self.scene["kind"]).Editor
        if not editor.rearranges(change):
            return
        if keys := editor.moved(self.scene, change):
            self._put_off_restart()
            self._keys |= keys
        else:
            self._episode = look

    def _put_off_restart(self) -> None:
        if self._before_edit() or self._due < math.inf:
            self._due = time.monotonic() + QUIET_SECONDS

    def _save(self) -> None:
        keys, fixed = self._keys, {}
        if self._episode:
            fixed = kind_named(self.scene["kind"]).Editor.fixed(self.scene, self._episode)
        with about("Not saved"):
            edits = undotted(self._in_training_too(keys | fixed))
            scene, _, written = take_scene_keys(self._facts["written"], edits)
            self._viewer.client.open(scene).close()  # a scene that cannot be played is refused
            path = save_scene(written, Path())
        whole = " Each of its episodes is the one that you last rearranged." * bool(fixed)
        self._remark.show(hint(f"Saved as {path}, in the folder where you ran robosim.{whole}"))
        self._saved(path)


# JOINED: The Parameters tab's fields for the scene, which take effect in a new try.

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

"""Changes that a person makes to the scene, by moving things in the picture or by typing keys."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from viser import GuiApi, Icon, _messages

from robosim.arrays import Data, Floats
from robosim.errors import BadInput, about
from robosim.shell import command_line
from robosim.text import one_line
from robosim.views.live.controls import Controls, Slot, heading, hint, tag
from robosim.views.live.messages import Started
from robosim.views.live.viewer import Viewer
from robosim.world.kind import kind_named
from robosim.world.loader import save_scene, take_scene_keys
from robosim.world.looks import Editable
from robosim.world.overlay import dotted, undotted

QUIET_SECONDS = 1.5  # after the last click, before learning starts again
DIGITS = 7  # that a field shows
# viser does not tie a text box to its label, which a click on that and a screen reader both need.
TIE_LABELS = """
new MutationObserver(() => document.querySelectorAll(".mantine-TextInput-input").forEach((box) => {
  box.id = box.closest(".mantine-Flex-root")?.querySelector("label")?.htmlFor ?? box.id;
})).observe(document.body, {childList: true, subtree: true});
"""


class SceneEditor:
    """Keeps what a person changes in the picture as keys for the scene, and saves it as a file.

    `before_edit` may refuse an edit. It returns whether it has put off a restart for it.
    `on_keys` is given the keys of each edit that lasts.
    """

    _started: Started  # of the try that is running

    def __init__(
        self,
        viewer: Viewer,
        before_edit: Callable[[], bool],
        on_keys: Callable[[Data], None],
        folder: Path,
        say: Callable[[str], None],
    ) -> None:
        self._viewer, self._before_edit, self._folder, self._say = viewer, before_edit, folder, say
        self._on_keys = on_keys
        self._keys: Data = {}  # that no try has taken up yet
        self._episode: Data | None = None  # the look of the last that was rearranged
        self._due, self._clicked = math.inf, False
        gui = viewer.page.gui
        with viewer.display_tab:
            self._tools: Any = gui.add_dropdown("Click a cell to", [""], visible=False)
            save = gui.add_button("Save the scene", icon=Icon.DEVICE_FLOPPY, color="gray")
            self._remark = Slot(gui)
        self._tool = ""
        viewer.controls.on_value(self._tools, str, partial(setattr, self, "_tool"))
        viewer.controls.on_click(save, self._save)
        viewer.viewport.on_click, viewer.hands.on_edit = self._click, self._edited

    @property
    def scene(self) -> Data:
        return self._started.scene | self._keys

    @property
    def keys(self) -> Data:
        """The edits, with dotted names."""
        return self._in_training_too(self._keys)

    def show(self, started: Started, same_floor: bool) -> None:
        """A try has started, with all the edits or in another scene."""
        tools = kind_named(started.scene["kind"]).Looks.tools
        self._tools.visible, self._tools.options = bool(tools), tools or [""]
        self._started, self._tool, self._keys = started, self._tools.value, {}
        self._due, self._clicked = math.inf, False
        self._episode = self._episode if same_floor else None
        self._remark.show()

    def restore_body(self) -> None:
        """A try has opened another world, whose robot must be as a person left the last."""
        feed, editor = self._viewer.feed, kind_named(self.scene["kind"]).Editor
        change = {key: value for key, value in self._keys.items() if key in editor.body}
        if change and feed:
            self._viewer.player.edit(feed, change, "")
            if looks := self._viewer.viewport.looks:
                looks.scenery = feed.scenery
                self._viewer.viewport.refit()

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
        overlaid = keys.keys() & self._started.scene["train"]
        return keys | {f"{self._started.table}.{key}": keys[key] for key in overlaid}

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
            self._on_keys(keys)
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
            scene, _, written = take_scene_keys(self._started.written, edits)
            self._viewer.client.open(scene).close()  # a scene that cannot be played is refused
            path = save_scene(written, self._folder)
        words = f"Saved as {path.name}, in the folder where you ran robosim."
        if fixed:
            words += " Each of its episodes is the one that you last rearranged."
        self._remark.show(hint(words))
        self._say(f"The scene is saved. To learn it: robosim watch {command_line(path.name)}")


def fields_of(started: Started) -> Iterator[tuple[Editable, Any]]:
    """Yield each field of a `SceneForm`, with the key that it sets, and its value.

    A key that training, validation or a skill sets anew has a field for each, or the one field
    would not be obeyed. The one with the plain label is training's.
    """
    scene, kind = started.scene, kind_named(started.scene["kind"])
    tested, trained = dotted(scene | kind.Editor.measured(scene)), dotted(scene["train"])
    settings = dotted(started.parameters | started.budget)
    for field in kind.editable:
        if scene.get(field.unless):
            continue
        places = {field.key: ("", tested.get(field.key))}
        if field.key in trained:
            places = {f"{started.table}.{field.key}": ("", trained[field.key])}
            places[field.key] = "test", tested.get(field.key)
        for key, value in settings.items():
            if key.endswith(suffix := f".scene.{field.key}"):
                places[key] = key.removesuffix(suffix).rpartition(".")[2], value
        for key, (where, value) in places.items():
            if isinstance(value, int | float | list | tuple):
                label = f"{field.label} ({one_line(where, 20)})" if where else field.label
                yield field._replace(key=key, label=label), value


class SceneForm:
    """The Parameters tab's fields for the scene, which take effect in a new try.

    `restart` is given the fields to apply. What is typed stays until a try has taken it up.
    """

    def __init__(self, gui: GuiApi, controls: Controls, restart: Callable[[Data], None]) -> None:
        self._gui, self._controls, self._restart = gui, controls, restart
        self._typed: Data = {}
        self._faults: dict[Editable, str] = {}  # of the fields whose text cannot be applied
        self._inputs: dict[Editable, Any] = {}
        self._values: dict[Editable, Any] = {}  # in force, of the fields on show
        self._title, self._refusal = Slot(gui), ""
        self._apply = gui.add_button("Apply and restart", icon=Icon.REFRESH, visible=False)
        self._remarks = Slot(gui)
        controls.on_click(self._apply, self._apply_typed)
        gui._websock_interface.queue_message(_messages.RunJavascriptMessage(TIE_LABELS))

    def show(self, started: Started, applied: Data | None) -> None:
        """Show a try's fields. Call this within the tab. `applied` is None for another scene."""
        self._values, self._refusal = dict(fields_of(started)), ""
        keys, self._faults = {field.key for field in self._values}, {}
        self._typed = {
            key: value
            for key, value in self._typed.items()
            if applied is not None and key in keys and applied.get(key) != value
        }
        for number, field in enumerate(self._values, 1):
            if field not in self._inputs:
                self._inputs[field] = self._add_input(field)
            self._inputs[field].order = self._title.order + number / 1000
        self._apply.visible = bool(self._values)
        self._title.show(heading("Scene", "a change restarts learning") if self._values else "")
        self._fill()

    def changed(self, keys: Data) -> None:
        """Show values that a person has set in the world itself."""
        self._values = {field: keys.get(field.key, value) for field, value in self._values.items()}
        self._fill()

    def refused(self, reason: str) -> None:
        self._refusal = reason
        self._fill()

    def _fill(self) -> None:
        for field, control in self._inputs.items():
            control.visible = field in self._values
        for field, value in self._values.items():
            if field.largest is None:
                self._inputs[field].value = bool(value)
            elif field not in self._faults:
                number = max(value) if isinstance(value, list | tuple) else value
                self._inputs[field].value = f"{self._typed.get(field.key, number):.{DIGITS}g}"
        self._remark()

    def _remark(self) -> None:
        waiting, ranges = [], []
        for field, value in self._values.items():
            if field.largest is not None and field.key in self._typed:
                waiting.append(field.label)
            elif field.largest is not None and isinstance(value, list | tuple):
                span = f"from {min(value):g} to {max(value):g}"
                ranges.append(hint(f"{field.label}: {span}, until you type a number."))
        self._remarks.show(
            *(tag("div.notice", why) for why in (*self._faults.values(), self._refusal) if why),
            hint(f"Not applied yet: {'; '.join(waiting)}") if waiting else "",
            *ranges,
        )

    def _add_input(self, field: Editable) -> Any:
        if field.largest is None:
            switch = self._gui.add_checkbox(field.label, False)
            self._controls.on_value(switch, bool, partial(self._switch, field))
            return switch
        # A browser's box for numbers would drop some letters, and move a number into its range.
        box = self._gui.add_text(field.label, "")
        self._controls.on_value(box, str, partial(self._type, field))
        return box

    def _apply_typed(self) -> None:
        if self._faults:
            raise BadInput(next(iter(self._faults.values())))
        self._restart(dict(self._typed))

    def _switch(self, field: Editable, on: bool) -> None:
        self._typed.pop(field.key, None)
        self._restart({field.key: field.step if on else type(field.step)(0)})

    def _type(self, field: Editable, text: str) -> None:
        now = self._values.get(field)
        self._typed.pop(field.key, None)
        self._faults.pop(field, None)
        try:
            value = _number_in(text, field)
            if not (isinstance(now, int | float) and float(f"{now:.{DIGITS}g}") == value):
                self._typed[field.key] = value
        except BadInput as error:
            self._faults[field] = str(error)
        self._remark()


def _number_in(text: str, field: Editable) -> float:
    """Return the number that was typed into a field, if the field takes it."""
    whole, value = isinstance(field.step, int), math.nan
    with suppress(ValueError):
        value = float(text)
    if 0 <= value <= (field.largest or 0) and (value.is_integer() or not whole):
        return int(value) if whole else value
    wanted = "a whole number" if whole else "a number, with a point for any decimals,"
    given = one_line(text, 20).strip() or "nothing"
    raise BadInput(
        f"{field.label}: type {wanted} from 0 to {field.largest:.{DIGITS}g}, not {given}."
    )

"""Keeps what a person changes in the picture as keys for the scene, and saves it as a file."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from viser import Icon

from robosim.arrays import Data, Floats
from robosim.errors import about
from robosim.views.live.markup import Slot, hint
from robosim.views.live.viewer import Viewer
from robosim.world.kind import kind_named
from robosim.world.loader import take_scene_keys
from robosim.world.overlay import undotted
from robosim.world.saving import save_scene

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

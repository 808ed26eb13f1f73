"""From what a person picks, types and clicks on the page, to the next try."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from robosim.arrays import Data
from robosim.cli.output import say
from robosim.cli.trial import Trial
from robosim.errors import BadInput
from robosim.views.live.pickers import Pickers
from robosim.views.live.scene_editor import SceneEditor, SceneKeys
from robosim.views.live.viewer import Viewer
from robosim.world.kind import kind_named
from robosim.world.loader import catalogue, load_scene
from robosim.world.overlay import merged, undotted

KEPT_KEYS = ("steps", "episodes", "copies", "as", "variables")  # by another controller
CHANGING = "The scene is being changed. Try again in a moment."


class Choosing:
    """Choices add up until a try that has them all has started, or has been refused.

    `ask` starts a try, and `put_off` stops any that is starting and returns whether one was.
    """

    def __init__(
        self,
        viewer: Viewer,
        first: Trial,
        ask: Callable[[Trial], None],
        put_off: Callable[[], bool],
    ) -> None:
        self._viewer, self._ask, self._put_off = viewer, ask, put_off
        self._first = self._running = self._picked = first.again()
        self._facts: Data = {}
        self._own_controller = ""  # the name of the first try's
        self._fields: Data = {}  # as they were typed
        self._keys: Data = {}  # that they come to, and any others
        self._pickers = Pickers(viewer, self._pick_scene, self._pick_controller, self.restart)
        with viewer.parameters_tab:
            self._form = SceneKeys(viewer.page.gui, viewer.controls, self._apply)
        self._editor = SceneEditor(viewer, self._before_edit, _tell_of_file)

    def started(self, trial: Trial, facts: Data) -> None:
        same = trial.source == self._running.source
        if not (same and trial.controller == self._running.controller):
            self._viewer.tuned.clear()
        with self._viewer.parameters_tab:
            self._form.show(facts, self._fields if same else None)
        self._editor.show(facts, same and not self._fields)
        self._running, self._facts = trial.again(), facts
        self._own_controller = self._own_controller or facts["controller"]
        self._forget()

    def refused(self, reason: str) -> None:
        self._viewer.card.notify(reason)
        self._form.refused(reason if self._fields else "")
        self._editor.refused(alone=self._picked == self._running and not self._keys)
        self._forget()

    def tick(self) -> None:
        if self._editor.finished:
            self.restart()

    def restart(self, keys: Data | None = None, reuse: Path | None = None) -> None:
        trial, running = self._picked, self._running
        self._keys |= keys or {}
        changes = self._editor.keys | self._keys if trial.source == running.source else {}
        if (trial.source, trial.controller) == (running.source, running.controller):
            changes |= self._viewer.tuned
        kept = {key: it for key, it in trial.keys.items() if not (reuse and key == "initial_value")}
        self._editor.sent()
        self._ask(replace(trial, keys=merged(kept, undotted(changes)), reuse=reuse))

    def _forget(self) -> None:
        self._picked, self._fields, self._keys = self._running, {}, {}
        self._pickers.show(self._running.source, self._facts["controller"])

    def _apply(self, fields: Data) -> None:
        if self._picked.source != self._running.source:
            raise BadInput(CHANGING)
        scene, fields = self._editor.scene, self._fields | fields
        try:
            keys = kind_named(scene["kind"]).Editor.typed(scene, fields)
        except BadInput as error:
            self._form.refused(str(error))
            raise
        self._fields = fields
        self.restart(keys)

    def _before_edit(self) -> bool:
        """The picture must be of the layout that is to come."""
        scene = self._editor.scene
        reshaped = self._fields.keys() & kind_named(scene["kind"]).Editor.measured(scene)
        if self._picked.source != self._running.source or reshaped:
            raise BadInput(CHANGING)
        return self._put_off()

    def _pick_scene(self, name: str) -> None:
        first = self._picked = self._first
        if name != first.source or name in catalogue():
            # The command's engine may be the only one that this machine has.
            engine = "engine" in first.keys and hasattr(load_scene(name), "engine")
            keys = {"engine": first.keys["engine"]} if engine else {}
            self._picked = replace(first, source=name, controller=None, keys=keys)
        self._fields, self._keys = {}, {}
        self.restart()

    def _pick_controller(self, name: str) -> None:
        trial, kept = self._picked, [*self._facts["scene"], *KEPT_KEYS]
        choice: str | None = name
        if name == self._own_controller and name.lower().endswith(".py"):
            choice = self._first.controller
            if not choice and trial.source != self._first.source:
                self.refused(f"{name} belongs to {self._first.source}; pick that scene first.")
                return
        keys = {key: value for key, value in trial.keys.items() if key in kept}
        self._picked = replace(trial, controller=choice, keys=keys)
        self._keys = {key: it for key, it in self._keys.items() if key.partition(".")[0] in kept}
        self.restart()


def _tell_of_file(path: Path) -> None:
    say(f"The scene is saved. To learn it: robosim watch {shlex.quote(str(path))}")

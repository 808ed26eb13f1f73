"""From what a person picks, types and clicks on the page, to the next try."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from viser import Icon

from robosim import plugins
from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.text import printable
from robosim.views.live.messages import Started, Trial
from robosim.views.live.scene_editor import SceneEditor, SceneForm
from robosim.views.live.tries import in_words, label_of
from robosim.views.live.viewer import Viewer
from robosim.views.narration import sentences
from robosim.world.kind import kind_named
from robosim.world.loader import catalogue, load_scene
from robosim.world.overlay import merged, undotted

CHANGING = "The scene is being changed. Try again in a moment."


class Picker:
    """A list of scenes or of controllers. It gives only names, so the page never gives a path."""

    def __init__(
        self,
        viewer: Viewer,
        label: str,
        names: Iterable[str],
        pick: Callable[[str], None],
        order: int,
    ) -> None:
        self._names = {name: name for name in names}  # by what is shown
        self._list: Any = viewer.page.gui.add_dropdown(label, list(self._names), order=order)
        viewer.controls.on_value(self._list, str, lambda shown: pick(self._names[shown]))

    def show(self, name: str) -> None:
        """One that the command named stays on the list, so that a person can go back to it."""
        self._names[printable(name)] = name
        self._list.options, self._list.value = list(self._names), printable(name)


class NextTry:
    """A person's choices, which add up until a try that has them all has started or been refused.

    `ask` starts a try, and `put_off` stops any that is starting and returns whether one was.
    """

    def __init__(
        self,
        viewer: Viewer,
        first: Trial,
        ask: Callable[[Trial], None],
        put_off: Callable[[], bool],
        folder: Path,
        say: Callable[[str], None],
    ) -> None:
        self._viewer, self._ask, self._put_off = viewer, ask, put_off
        self._first = self._running = self._picked = first.again()
        self._first_name = self._running_name = ""  # of those tries' controllers
        self._fields: Data = {}  # as they were typed
        self._keys: Data = {}  # that they come to, and any others
        gui, controllers = viewer.page.gui, sorted(plugins.names("controller"))
        with viewer.display_tab:
            self._scenes = Picker(viewer, "Scene", catalogue(), self._pick_scene, -3)
            self._controllers = Picker(viewer, "Controller", controllers, self._pick_controller, -2)
            again = gui.add_button(
                "Restart from scratch", icon=Icon.REFRESH, color="gray", order=-1
            )
        viewer.controls.on_click(again, self.restart)
        with viewer.parameters_tab:
            self._form = SceneForm(gui, viewer.controls, self._apply)
        self._editor = SceneEditor(viewer, self._before_edit, self._form.changed, folder, say)

    def started(self, trial: Trial, started: Started) -> None:
        viewer, same_scene = self._viewer, trial.source == self._running.source
        if not same_scene:
            viewer.tuned.clear()
        elif started.controller != self._running_name:
            viewer.card.notify(_departures(viewer.tunable | viewer.tuned, started))
        if trial.resume or not trial.learning:  # a run's settings need not be its scene's
            viewer.tuned |= started.tunable
        viewer.tunable = started.tunable
        with viewer.parameters_tab:
            self._form.show(started, self._fields if same_scene else None)
        self._editor.show(started, same_scene and not self._fields)
        self._running, self._running_name = trial.again(), started.controller
        self._first_name = self._first_name or started.controller
        self._forget()

    def refused(self, reason: str) -> None:
        self._viewer.card.notify(reason)
        self._form.refused(reason if self._fields else "")
        self._editor.refused(alone=self._picked == self._running and not self._keys)
        self._forget()

    def restore_body(self) -> None:
        self._editor.restore_body()

    def tick(self) -> None:
        if self._editor.finished:
            self.restart()

    def restart(self, keys: Data | None = None, reuse: Path | None = None) -> None:
        """Ask for a try with all the choices so far, and with these dotted keys too."""
        trial, running = self._picked, self._running
        self._keys |= keys or {}
        changes: Data = {}
        if trial.source == running.source:
            changes = self._editor.keys | self._keys | self._viewer.tuned
        kept = dict(trial.keys)
        if reuse:
            kept.pop("initial_value", None)
        self._editor.sent()
        self._ask(replace(trial, keys=merged(kept, undotted(changes)), reuse=reuse))

    def _forget(self) -> None:
        self._picked, self._fields, self._keys = self._running, {}, {}
        self._scenes.show(self._running.source)
        self._controllers.show(self._running_name)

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
        """Refuse an edit unless the picture is of the layout that is to come."""
        scene = self._editor.scene
        reshaped = self._fields.keys() & kind_named(scene["kind"]).Editor.measured(scene)
        if self._picked.source != self._running.source or reshaped:
            raise BadInput(CHANGING)
        return self._put_off()

    def _pick_scene(self, name: str) -> None:
        first = self._picked = self._first
        if name != first.source or name in catalogue():
            # The command's engine may be the only one that this machine has.
            has_engine = "engine" in first.keys and hasattr(load_scene(name), "engine")
            keys = {"engine": first.keys["engine"]} if has_engine else {}
            self._picked = replace(
                first,
                source=name,
                controller=None,
                keys=keys,
                reward=None,
                features=None,
                physical=False,
            )
        self._fields, self._keys = {}, {}
        self.restart()

    def _pick_controller(self, name: str) -> None:
        """All keys stay. One that this controller lacks waits for a controller that has it."""
        trial = self._picked
        choice: str | type | None = name
        if name == self._first_name and name not in plugins.names("controller"):
            choice = self._first.controller
            if not choice and trial.source != self._first.source:
                self.refused(f"{name} belongs to {self._first.source}; pick that scene first.")
                return
        self._picked = replace(trial, controller=choice)
        self.restart()


def _departures(before: Data, started: Started) -> str:
    """Say which of the last controller's α, γ, λ and ε do not hold for a new one."""
    now = started.tunable
    own = [
        f"{label_of(key)} {in_words(now[key])}"
        for key in before
        if key in now and now[key] != before[key]
    ]
    unused = [label_of(key) for key in before if key not in now]
    return sentences(
        f"{started.controller} has its own {', '.join(own)}." if own else "",
        f"{started.controller} does not use {', '.join(unused)}." if unused else "",
    )

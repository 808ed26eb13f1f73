"""One setup of `robosim watch`: the page, and the controller processes that come and go."""

import itertools
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from robosim.arrays import Data
from robosim.cli.output import say
from robosim.cli.trial import Trial
from robosim.errors import Failure
from robosim.views.live.child import Child
from robosim.views.live.parameters_tab import LETTERS
from robosim.views.live.pickers import Pickers
from robosim.views.live.scene_editor import SceneEditor
from robosim.views.live.scene_keys import SceneKeys
from robosim.views.live.viewer import Viewer
from robosim.world.loader import load_scene
from robosim.world.overlay import merged, nested

BUDGET_KEYS = ("steps", "episodes", "copies")


class Watching:
    """`start` runs a task in a new process. With `stays`, a learned policy goes on playing."""

    def __init__(
        self,
        viewer: Viewer,
        start: Callable[[str, Trial], Child],
        announce: Callable[[Data, str], None],
        stays: bool,
    ) -> None:
        self.viewer, self._start, self._announce, self._stays = viewer, start, announce, stays
        self.finished = False  # the latest trial has given its result, and nothing is learning
        self.stopped: tuple[Data, str] | None = None  # how far an interrupted trial came
        self._children: list[Child] = []
        self._active: Child | None = None  # the one whose world is on show
        self._next: tuple[Child, Trial] | None = None  # takes over if it manages to start
        self._plays_result = False  # the active child plays what was learned here
        self._tables: Path | None = None  # the run that holds what the one on show has learned
        self._saving: tuple[Child, Data] | None = None  # learning goes on with these keys after it
        self._tries = itertools.count(1)
        self._scene: Data = {}

        self._pickers = Pickers(
            viewer, self._pick_scene, self._pick_controller, lambda: self._restart({})
        )
        with viewer.parameters_tab:
            self._keys = SceneKeys(viewer.page.gui, viewer.controls, self._restart)
        self._editor = SceneEditor(viewer)
        viewer.hands.on_lasting = self._go_on_with

    def begin(self, child: Child, trial: Trial, facts: Data, learning: bool) -> None:
        """Put a child that has started on show, in place of the one before."""
        viewer, scene, tuned = self.viewer, facts["scene"], self.viewer.tuned
        viewer.leave()
        if self._active:
            self._active.stop()
        self._children += [child] * (child not in self._children)
        self._active, self._trial, self._plays_result, self._controller = (
            child,
            trial,
            False,
            facts["controller"],
        )
        self.finished, viewer.learning = not learning, learning
        viewer.card.title = f"{self._controller} on {scene['name']}"
        viewer.card.doing, viewer.card.remark = "Starting" if learning else "Playing", ""
        name = ", ".join([self._controller, *(f"{LETTERS[k]} {v:g}" for k, v in tuned.items())])
        viewer.begin_try(f"{next(self._tries)}: {name}", scene["name"] == self._scene.get("name"))
        viewer.parameters.show(facts["parameters"], None)
        self._scene, self._tables, self._saving = scene, facts["tables"], None
        self._show_choices()

    def tick(self) -> None:
        for child in list(self._children):
            for word, *rest in child.arrived():
                self._hear(child, word, rest)
        if keys := self._editor.finished():
            self._restart(keys)

    def close(self) -> None:
        """End every child, and let one that is learning save its run."""
        with ExitStack() as stack:
            for child in self._children:
                stack.enter_context(child).stop()
        for child in self._children:
            while (message := child.receive())[0] != "ended":
                if message[0] in ("stopped", "learned") and child is self._active:
                    self.stopped = message[1:]

    def _hear(self, child: Child, word: str, rest: list) -> None:
        viewer, active = self.viewer, child is self._active
        if self._next and child is self._next[0] and word in ("started", "failed", "ended"):
            trial, self._next = self._next[1], None
            if word == "started":
                self.begin(child, trial, rest[0], learning=True)
            else:
                viewer.card.notify(str(rest[0]) if rest else "The controller did not start.")
                self._show_choices()
        elif word == "world" and active:
            viewer.show(rest[0])
            child.send("shown")
        elif word == "validating" and active:
            viewer.leave()
            viewer.card.doing = "Choosing its best table"
        elif word == "episodes" and active and not self._plays_result:
            run = viewer.convergence.now
            run.add(rest[0])
            run.steps, run.seconds, run.share = rest[1:]
        elif word == "learned" and active:
            self._learned(child, *rest)
        elif word == "tested" and self._plays_result:
            test = rest[0]
            figure = (
                f"{test['success_rate']:.0%} success"
                if test["judged"]
                else f"a mean return of {test['mean_return']:.4g}"
            )
            viewer.card.remark = f"Test: {figure} in {test['episodes']} new episodes."
        elif word == "result":
            self._announce(*rest)
            if self._stays:
                say("The page goes on playing. Ctrl-C quits.")
            self.finished = not viewer.learning
            self.stopped = None
        elif word == "failed" and (active or not self._stays):
            if not self._stays:
                raise rest[0]
            viewer.card.doing, viewer.card.remark, self._active = "Failed", str(rest[0])[:400], None
            say(f"robosim: {rest[0]}")
        elif word == "ended" and child in self._children:
            self._children.remove(child)
            child.__exit__()
            if self._saving and child is self._saving[0]:
                self._restart(self._saving[1], self._tables)
            elif active or not (self._stays or self.finished):
                raise Failure("the controller's process has died")

    def _learned(self, child: Child, result: Data, words: str) -> None:
        """The child goes on to its test, report and film. Meanwhile another plays its policy."""
        viewer = self.viewer
        viewer.learning, viewer.card.doing, viewer.convergence.now.share = False, "Playing", 1.0
        self._active, self._plays_result, self.stopped = None, True, (result, words)
        if self._stays:
            self._active = self._start("perform", Trial(result["run"], seed=self._trial.seed))
            self._children.append(self._active)

    def _show_choices(self) -> None:
        self._pickers.show(self._scene["name"], self._controller)
        with self.viewer.parameters_tab:
            self._keys.show(self._scene)
        self._editor.show(self._scene)

    def _pick_scene(self, name: str) -> None:
        self.viewer.tuned.clear()
        trial = self._trial  # its engine may be the only one that this machine has
        keys = {"engine": trial.keys["engine"]} if "engine" in trial.keys else {}
        keys = keys if hasattr(load_scene(name), "engine") else {}
        self._try(Trial(name, keys=keys, seed=trial.seed, report=trial.report))

    def _pick_controller(self, name: str) -> None:
        self.viewer.tuned.clear()
        kept = [*self._scene, *BUDGET_KEYS, "as", "variables"]
        keys = {key: value for key, value in self._trial.keys.items() if key in kept}
        self._try(replace(self._trial, controller=name, keys=keys))

    def _go_on_with(self, dotted_keys: Data) -> None:
        """Learn on in a changed scene. A run that is still learning must first save its tables."""
        learner = self._saving[0] if self._saving else self.viewer.learning and self._active
        if learner and learner in self._children:
            self._saving, self._active = (learner, dotted_keys), None
            learner.stop()
        else:
            self._restart(dotted_keys, self._tables)

    def _restart(self, dotted_keys: Data, reuse: Path | None = None) -> None:
        keys = self._trial.keys | self.viewer.tuned
        if reuse:
            keys.pop("initial_value", None)
        for key, value in dotted_keys.items():
            keys = merged(keys, nested(key, value))
        self._try(replace(self._trial, keys=keys), reuse)

    def _try(self, trial: Trial, reuse: Path | None = None) -> None:
        """Each try is a run of its own, in a new folder."""
        if self._next:
            self._next[0].stop()
        trial = replace(trial, out=None, resume=False, reuse=reuse, typed=False)
        self._next = self._start("learn", trial), trial
        self._children.append(self._next[0])
        start = "Learning on from the same" if reuse else "Starting again from an empty"
        self.viewer.card.notify(f"{start} table…")

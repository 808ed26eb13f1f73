"""The run folder. It stands alone: copied anywhere, it evaluates, resumes and films."""

import itertools
import re
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from robosim.arrays import Array, Data
from robosim.checking import checked
from robosim.errors import BadInput, about
from robosim.learning.controller import NO_FUNCTIONS, Agent, Controller, Functions, Tables
from robosim.runs import checkpoint, code
from robosim.runs.checkpoint import Manifest
from robosim.runs.code import Needs, require
from robosim.runs.writing import (
    draft_folder,
    is_empty,
    locked,
    move_to_first_free,
    remove_drafts,
)
from robosim.spec import Spec
from robosim.text import check_name
from robosim.training.bundle import bundle_of, is_copy
from robosim.training.catalogue import Choice, controller_in, find_controller, is_file, name_of
from robosim.training.evaluation import practice_phases
from robosim.training.plan import Budget, Plan
from robosim.training.progress import History, Progress
from robosim.world.migrations import FORMAT
from robosim.world.schemas import data_of, scene_from
from robosim.world.stored import is_run

RUNS = Path("runs")


@dataclass
class StoredRun:
    """A plan, its progress, and the folder that keeps them.

    One that was created, or opened for training, holds its folder's lock until it is closed.
    """

    folder: Path
    plan: Plan
    progress: Progress
    needs: Needs = field(default_factory=dict)
    spec: Spec | None = None  # of its training world, once that has been opened
    _first_parameters: Data | None = None  # as the run began, if that was before this plan
    _written: int | None = None  # the episodes that this process has put in episodes.csv
    _lock: ExitStack = field(default_factory=ExitStack)

    @classmethod
    def create(
        cls,
        plan: Plan,
        folder: Path | None = None,
        progress: Progress | None = None,
        needs: Needs | None = None,
    ) -> "StoredRun":
        """Make a new folder, or take an empty one. Nothing is ever overwritten."""
        progress, needs = progress or Progress(plan.new_agent()), needs or {}
        stem = re.sub(r"[^\w.-]+", "-", f"{plan.scene.name}-{Path(plan.name).stem}").lstrip(".-")
        if folder:
            check_name(folder)
        if bundle := bundle_of(plan.controller):
            code.trust(bundle)
        with ExitStack() as lock:
            if folder and folder.exists():
                _require_empty(folder)
                lock.enter_context(locked(folder))
                _require_empty(folder)  # another process may have come and gone
                (run := cls(folder, plan, progress, needs)).save()
            else:
                numbered = (RUNS / f"{stem[:100]}-{n}" for n in itertools.count(1))
                with draft_folder(folder.parent if folder else RUNS) as draft:
                    (run := cls(draft, plan, progress, needs)).save()
                    run.folder = move_to_first_free(draft, [folder] if folder else numbered)
                lock.enter_context(locked(run.folder))
            run._lock = lock.pop_all()
        return run

    @classmethod
    def open(
        cls,
        folder: Path,
        controller: Choice = None,
        mended: bool = False,
        functions: Functions = NO_FUNCTIONS,
    ) -> "StoredRun":
        """Read a run. `controller` must be its own, unless it is a `mended` file."""
        manifest = Manifest.read(folder)
        require(folder, manifest, isinstance(controller, type), functions, training=False)
        name, kind = _controller_of(folder, manifest, controller, mended)
        with about(folder / "run.json"):
            latest = manifest.latest_parameters or manifest.parameters
            parameters = checked(latest, kind.Parameters)
            budget = checked(manifest.budget, Budget)
            scene = scene_from(manifest.scene)
        plan = Plan(scene, name, kind, parameters, budget, manifest.seed, functions)
        progress, count = checkpoint.read(folder / "policy.npz", plan.new_agent())
        progress.history = History(checkpoint.read_episodes(folder / "episodes.csv", count))
        progress.seconds, progress.simulated_seconds = manifest.seconds, manifest.simulated_seconds
        progress.changes, progress.checks = manifest.changes, manifest.checks
        progress.tests, progress.best_steps = manifest.tests, manifest.best_steps
        progress.spent = budget if manifest.finished else None
        return cls(folder, plan, progress, manifest.needs, _first_parameters=manifest.parameters)

    @classmethod
    def open_for_training(
        cls, folder: Path, controller: Choice = None, functions: Functions = NO_FUNCTIONS
    ) -> "StoredRun":
        """Read a run, and hold its lock."""
        manifest = Manifest.read(folder)  # leave no lock in what is not a run
        require(folder, manifest, isinstance(controller, type), functions, training=True)
        with ExitStack() as lock:
            lock.enter_context(locked(folder))
            run = cls.open(folder, controller, mended=True, functions=functions)
            run._lock = lock.pop_all()
        return run

    @property
    def finished(self) -> bool:
        return self.progress.finished(self.plan)

    @property
    def episodes(self) -> Array:
        """A copy of training's episodes, in which practice has no success."""
        rows = self.progress.history.episodes.copy()
        rows["success"][np.take(practice_phases(self.plan), rows["phase"], mode="clip")] = np.nan
        return rows

    def lacks(self, picture: str) -> bool:
        """Tell whether a picture in the folder is missing, or older than the policy."""
        path, policy = self.folder / picture, self.folder / "policy.npz"
        return not path.exists() or path.stat().st_mtime < policy.stat().st_mtime

    def close(self) -> None:
        self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def agent(self, tables: Tables | None = None) -> Agent:
        """Return the policy, or other tables, ready to be played."""
        last_phase = self.plan.controller.phases(self.plan.parameters)[-1].name
        chosen = self.progress.policy if tables is None else tables
        return replace(self.progress.agent, tables=dict(chosen), phase=last_phase)

    def save(self) -> None:
        """Write a checkpoint. The folder can be read at every moment in between."""
        progress, path = self.progress, self.folder / "episodes.csv"
        bundle, is_first = bundle_of(self.plan.controller), self._written is None
        if self._written is None:
            remove_drafts(self.folder, ("episodes.csv", "policy.npz", "run.json"))
            checkpoint.write_episodes(path, progress.history.episodes)
        else:
            checkpoint.append_episodes(path, progress.history.episodes, self._written)
        self._written = len(progress.history)
        checkpoint.write(self.folder / "policy.npz", progress, bundle)
        if bundle and is_first:
            code.write_copies(self.folder, bundle)
        self.describe()

    def describe(self) -> None:
        """Write run.json."""
        plan, progress, bundle = self.plan, self.progress, bundle_of(self.plan.controller)
        began = self._first_parameters or msgspec.to_builtins(plan.parameters)
        latest = msgspec.to_builtins(progress.agent.parameters)
        unchanged = msgspec.json.encode(latest) == msgspec.json.encode(began)
        Manifest(
            format=FORMAT,
            controller=Path(plan.name).name,
            seed=plan.seed,
            parameters=began,
            latest_parameters=None if unchanged else latest,
            budget=msgspec.to_builtins(plan.budget),
            steps=progress.steps,
            seconds=progress.seconds,
            simulated_seconds=progress.simulated_seconds,
            changes=progress.changes,
            versions=checkpoint.versions(),
            scene=data_of(plan.scene),
            code=bundle.digest if bundle else "",
            finished=self.finished,
            checks=progress.checks,
            tests=progress.tests,
            best_steps=progress.best_steps if progress.best else None,
            needs=self.needs,
        ).write(self.folder)


def _require_empty(folder: Path) -> None:
    if not is_empty(folder):
        cure = ", or add --resume to go on" if is_run(folder) else ""
        raise BadInput(f"--out {folder}: it exists already; choose another{cure}")


def _controller_of(
    folder: Path, manifest: Manifest, choice: Choice, mended: bool
) -> tuple[str, type[Controller]]:
    given = name_of(choice)
    if (
        given
        and given != manifest.controller
        and not (is_file(given) and is_file(manifest.controller))
    ):
        raise BadInput(f"-c {given}: {folder} was trained by {manifest.controller}; leave -c out")
    if isinstance(choice, type):
        return manifest.controller, choice
    if not is_file(manifest.controller):
        with about(folder / "run.json"):
            return manifest.controller, find_controller(manifest.controller)
    bundle = code.approved(folder, manifest, given, mended)
    renamed = mended and not is_copy(bundle.file)
    return bundle.file.name if renamed else manifest.controller, controller_in(bundle)

"""The run folder. It stands alone: copied anywhere, it evaluates, resumes and films."""

import itertools
import json
import platform
import re
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec

from robosim.checking import Count, NonNegative, Seed, checked
from robosim.errors import BadInput, about
from robosim.learning.catalogue import find_controller, is_file
from robosim.learning.controller import Mind, Tables
from robosim.learning.history import History
from robosim.learning.plan import Budget, Plan
from robosim.learning.training import Progress
from robosim.runs import checkpoint, episodes, trust
from robosim.runs.atomic import draft_folder, move_to_first_free, replacing
from robosim.scene.kinds import data_of, scene_from

FORMAT = 1
RUNS = Path("runs")
OWN_CONTROLLER = "controller.py"


class Description(msgspec.Struct):
    """run.json."""

    format: int
    controller: str
    seed: Seed
    parameters: dict[str, Any]  # as they are now; `changes` has those made by hand
    budget: dict[str, Any]
    steps: Count
    seconds: NonNegative
    simulated_seconds: float
    changes: list[dict[str, Any]]
    versions: dict[str, str]
    scene: dict[str, Any]


@dataclass
class Run:
    folder: Path
    plan: Plan
    progress: Progress
    _written: int | None = None  # the episodes that this process has put in episodes.csv

    @classmethod
    def create(
        cls, plan: Plan, folder: Path | None = None, progress: Progress | None = None
    ) -> "Run":
        """Make a new folder, or take an empty one. Nothing is ever overwritten."""
        progress = progress or Progress(Mind(plan.parameters))
        stem = re.sub(r"[^\w.-]+", "-", f"{plan.scene.name}-{Path(plan.name).stem}").lstrip(".-")
        if folder and folder.exists():
            if not folder.is_dir() or any(folder.iterdir()):
                raise BadInput(
                    f"--out {folder}: it exists already; choose another, or add --resume to go on"
                )
            return cls(folder, plan, progress)._begun()
        names = [folder] if folder else (RUNS / f"{stem[:100]}-{n}" for n in itertools.count(1))
        with draft_folder(folder.parent if folder else RUNS) as draft:
            run = cls(draft, plan, progress)._begun()
            run.folder = move_to_first_free(draft, names)
        return run

    def _begun(self) -> "Run":
        if is_file(self.plan.name):
            source = Path(self.plan.name).expanduser().read_bytes()
            trust.trust(source)
            with replacing(self.folder / OWN_CONTROLLER) as draft:
                draft.write_bytes(source)
        self.save()
        return self

    @classmethod
    def open(cls, folder: Path, controller: str | None = None) -> "Run":
        """Read a run. `controller` vouches for the file of a user's own controller."""
        if not is_run(folder):
            raise BadInput(f"{folder}: this is not a run folder: it has no run.json")
        with about(folder / "run.json"):
            said = _read_description(folder / "run.json")
            kind = find_controller(_controller_of(said, folder, controller))
            parameters, budget = (
                checked(said.parameters, kind.Parameters),
                checked(said.budget, Budget),
            )
            plan = Plan(
                scene_from(said.scene), said.controller, kind, parameters, budget, said.seed
            )
        progress, count = checkpoint.read(folder / "policy.npz", Mind(parameters))
        progress.history = History(episodes.read(folder / "episodes.csv", count))
        progress.seconds, progress.simulated_seconds = said.seconds, said.simulated_seconds
        progress.changes = said.changes
        return cls(folder, plan, progress)

    def mind(self, tables: Tables | None = None) -> Mind:
        """Return the policy, or other tables, ready to be played."""
        last_phase = self.plan.controller.phases(self.plan.parameters)[-1].name
        chosen = self.progress.policy if tables is None else tables
        return replace(self.progress.mind, tables=dict(chosen), phase=last_phase)

    def save(self) -> None:
        """Write a checkpoint. The folder can be read at every moment in between."""
        plan, progress, path = self.plan, self.progress, self.folder / "episodes.csv"
        if self._written is None:
            episodes.write(path, progress.history.episodes)
        else:
            episodes.append(path, progress.history.episodes, self._written)
        self._written = len(progress.history)
        checkpoint.write(self.folder / "policy.npz", progress)
        description = Description(
            format=FORMAT,
            controller=Path(plan.name).name,
            seed=plan.seed,
            parameters=msgspec.to_builtins(progress.mind.parameters),
            budget=msgspec.to_builtins(plan.budget),
            steps=progress.steps,
            seconds=progress.seconds,
            simulated_seconds=progress.simulated_seconds,
            changes=progress.changes,
            versions=_VERSIONS,
            scene=data_of(plan.scene),
        )
        with replacing(self.folder / "run.json") as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(description)) + b"\n")


def is_run(folder: Path) -> bool:
    return (folder / "run.json").is_file()


def _read_description(path: Path) -> Description:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"damaged: {error}") from None
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise BadInput(
            f"it has format {data['format']}, newer than this robosim's {FORMAT}; upgrade robosim"
        )
    with about("damaged"):
        return checked(data, Description)


def _controller_of(said: Description, folder: Path, vouched: str | None) -> str:
    if not is_file(said.controller):
        return said.controller
    if vouched and is_file(vouched):
        return vouched
    copy = folder / OWN_CONTROLLER
    if not (copy.is_file() and trust.is_trusted(copy.read_bytes())):
        raise BadInput(f"this run needs its own code. Read that first, and then add: -c {copy}")
    return str(copy)


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"


_VERSIONS = {"python": platform.python_version()} | {
    package: _version(package) for package in ("robosim", "pybullet", "numpy", "numba", "pyzmq")
}

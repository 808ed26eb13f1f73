"""The unit of work: some seeds of one case, as data that needs no file beside it."""

import hashlib
import importlib
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec

from robosim.arrays import Data
from robosim.learning.controller import MAX_TABLE_BYTES
from robosim.studies import greedy
from robosim.studies.cases import Case, Study
from robosim.training.bundle import bundle_of
from robosim.training.catalogue import sections_of
from robosim.world.kind import kind_named
from robosim.world.schemas import data_of

# JOINED: Tells one state of the installed code from another, which a version number does not.

OURS = {"robosim", "robosim_controllers"}
FOR_SHOW = ("api", "cli", "views")  # parts of robosim on which no result depends


def installed_digest(controller: type) -> str:
    """Hash the source of robosim, and of any package that has a part in the controller's class."""
    homes = {it.__module__.partition(".")[0] for it in controller.__mro__ if not bundle_of(it)}
    packages = sorted(OURS | homes - sys.stdlib_module_names)
    return hashlib.sha256(b"".join(map(_digest_of, packages))).hexdigest()


@cache
def _digest_of(package: str) -> bytes:
    """It is read once in a process, as the code itself is."""
    module, digest = importlib.import_module(package), hashlib.sha256()
    files = {
        path.relative_to(folder).as_posix(): path
        for folder in getattr(module, "__path__", ())
        for path in Path(folder).rglob("[!.]*.py")
    }
    for name, path in sorted((files or {package: Path(module.__file__ or "")}).items()):
        if not (package == "robosim" and name.partition("/")[0] in FOR_SHOW):
            digest.update(repr((name, path.read_bytes().splitlines())).encode())
    return digest.digest()


BATCH_MEGABYTES = 1000  # a rough limit, from what the scene says that one world takes


@dataclass(frozen=True)
class Work:
    """All that decides a batch's results. The same work gives the same figures anywhere."""

    version: str
    controller: str  # a name, or a file's name
    source: bytes  # of a user's file
    helpers: dict[str, bytes]  # the modules beside it that it imports
    installed: str  # a digest of all the other code
    parameters: Data
    budget: Data  # of one seed
    scene: Data
    changed: Data | None
    tests: list[Data]
    test_episodes: int
    marks: list[int]  # the steps or episodes after which each seed is measured
    change_after: int  # how many of the marks come before the change
    measure_greedy: bool
    seed: int
    learners: int

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(msgspec.msgpack.encode(self, order="sorted")).hexdigest()[:24]


def marks_of(study: Study, case: Case) -> list[int]:
    length = case.plan.budget.episodes or case.plan.budget.most_steps or 0
    points = min(study.points, length)
    return [length * point // points for point in range(1, points + 1)]


def points_before_change(study: Study, points: int) -> int:
    return max(1, min(points - 1, round(study.change.at * points))) if study.change else points


def batch_size(case: Case) -> int:
    """Return how many seeds learn side by side. It never depends on the machine.

    Physics and networks cost more than messages, so their seeds are better spread over the cores.
    """
    plan = case.plan
    costly = kind_named(plan.scene.kind).physical or "dqn" in sections_of(
        plan.name, plan.controller
    )
    if (costly or not plan.controller.independent_learners) and not case.batch:
        return 1
    wanted = case.batch or round(BATCH_MEGABYTES / plan.scene.megabytes(0))
    # Half of the limit is left for tables of which the estimate knows nothing.
    fits = plan.scene.max_copies // plan.budget.copies, MAX_TABLE_BYTES // 2 // _table_bytes(case)
    return max(1, min(wanted, *fits))


def _table_bytes(case: Case) -> int:
    """Estimate the size of one learner's tables."""
    plan, spec = case.plan, case.spec
    abstraction = spec.tiles_named(getattr(plan.parameters, "abstraction", ""))
    pairs = abstraction.states * abstraction.tilings * spec.actions
    return 8 * pairs * getattr(plan.controller, "entries_per_pair", 2)


def batches_of(study: Study, case: Case) -> list[Work]:
    plan, size, marks = case.plan, batch_size(case), marks_of(study, case)
    bundle = bundle_of(plan.controller)
    common: Data = {
        "version": version("robosim"),
        "controller": Path(plan.name).name,
        "source": bundle.main if bundle else b"",
        "helpers": bundle.helpers if bundle else {},
        "installed": installed_digest(plan.controller),
        "parameters": msgspec.to_builtins(plan.parameters),
        "budget": msgspec.to_builtins(plan.budget),
        "scene": data_of(plan.scene),
        "changed": case.changed and data_of(case.changed),
        "tests": [data_of(scene) for scene in case.tests.values()],
        "test_episodes": study.test_episodes,
        "marks": marks,
        "change_after": points_before_change(study, len(marks)),
        "measure_greedy": any(name in greedy.MEASURES for name in study.measures),
    }
    return [
        Work(**common, seed=study.seed + first, learners=min(size, study.seeds - first))
        for first in range(0, study.seeds, size)
    ]

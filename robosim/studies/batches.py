"""A study's unit of work: some seeds of one case, as plain data that any worker can run."""

import hashlib
import importlib
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from robosim.arrays import Array, Data
from robosim.checking import checked
from robosim.client.connection import Client
from robosim.client.private import shared_service
from robosim.errors import Failure
from robosim.learning.controller import MAX_TABLE_BYTES, Agent
from robosim.planning.model import Model
from robosim.studies.cases import Case, Study
from robosim.studies.measures import OF_GREEDY_POLICY, CurveRecorder, GreedyJudge
from robosim.training.bundle import Bundle, bundle_of, in_users_code
from robosim.training.catalogue import controller_in, find_controller, is_file, sections_of
from robosim.training.evaluation import evaluate
from robosim.training.plan import Budget, Plan
from robosim.training.progress import Progress
from robosim.training.training import Training
from robosim.training.watchdog import watched
from robosim.world.kind import kind_named
from robosim.world.scene import Scene
from robosim.world.schemas import changed, data_of, scene_from

BATCH_MEGABYTES = 1000  # a rough limit, from what the scene says that one world takes
TIMEOUT = 120.0  # seconds, for a reply from the service
PATIENCE = 600.0  # seconds, for one call of a user's controller; nobody may be there to stop it
OUR_PACKAGES = {"robosim", "robosim_controllers"}
FOR_SHOW = ("api", "cli", "views")  # parts of robosim on which no result depends

Arrays = dict[str, Array]  # "size", "curve/NAME" and "test/NUMBER/NAME"
Result = Arrays | str  # or why the batch failed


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
    """Return the steps or episodes after which a run is measured."""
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
    network = "dqn" in sections_of(plan.name, plan.controller)
    costly = kind_named(plan.scene.kind).physical or network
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
        "measure_greedy": any(name in OF_GREEDY_POLICY for name in study.measures),
    }
    return [
        Work(**common, seed=study.seed + first, learners=min(size, study.seeds - first))
        for first in range(0, study.seeds, size)
    ]


def installed_digest(controller: type) -> str:
    """Hash the source of robosim, and of any package that has a part in the controller's class.

    That tells one state of the installed code from another, which a version number does not.
    """
    installed = (kind for kind in controller.__mro__ if not bundle_of(kind))
    homes = {kind.__module__.partition(".")[0] for kind in installed}
    packages = sorted(OUR_PACKAGES | homes - sys.stdlib_module_names)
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


# Running a batch, in whichever process it has been sent to.


def attempt(work: Work) -> Result:
    """Run a batch on this process's own service, and turn any failure into words."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            with shared_service() as service, Client(service.address, TIMEOUT) as client:
                client.while_waiting.append(service.check)
                with watched(PATIENCE):
                    return run_batch(client, work, Path(folder))
        except Exception as error:
            words = str(error) if isinstance(error, Failure) else in_users_code(error)
            return (words or repr(error)).replace(f"{folder}/", "")


def run_batch(client: Client, work: Work, folder: Path) -> Arrays:
    """Train the batch's learners, through the change if there is one, and then test them."""
    plan = _plan(work, folder)
    progress = Progress(Agent(plan.parameters, learners=work.learners))
    unit = "episodes" if plan.budget.episodes else "steps"
    recorder = CurveRecorder(progress.agent, work.marks, unit)
    parts = [(plan.scene, work.change_after)]
    if work.changed:
        parts.append((scene_from(work.changed), len(work.marks)))
    for scene, until in parts:
        length = work.marks[until - 1] * (work.learners if unit == "steps" else 1)
        budget = msgspec.structs.replace(plan.budget, **{unit: length})
        training = Training(client, replace(plan, scene=scene, budget=budget), progress)
        recorder.begin(until, _judge(client, scene) if work.measure_greedy else None)
        training.listeners.append(recorder)
        training.run()
        if recorder.controller is None:
            raise Failure(f"{unit}: too few for one step of every copy")
        recorder.finish()

    spec = recorder.controller.spec  # type: ignore[union-attr]
    arrays = {f"curve/{name}": curve for name, curve in recorder.curves.items()}
    arrays["size"] = np.array(spec.states * spec.actions)
    agent = progress.agent
    for number, test in enumerate(work.tests):
        episodes = work.test_episodes * work.learners
        results = evaluate(client, plan.controller, agent, scene_from(test), episodes, work.seed)
        for name, values in results.measures(results.learner).items():
            arrays[f"test/{number}/{name}"] = values
    return arrays


def _plan(work: Work, folder: Path) -> Plan:
    if work.version != version("robosim"):
        raise Failure(f"the worker has robosim {version('robosim')}, not {work.version}")
    name = work.controller
    if is_file(name):
        controller = controller_in(Bundle(work.source, work.helpers, Path(name)), folder)
    else:
        controller = find_controller(name)
    if work.installed != installed_digest(controller):
        raise Failure(
            "the worker's installed code differs from the study's: it was edited meanwhile, or "
            "the worker has another copy"
        )
    parameters = checked(work.parameters, controller.Parameters)
    # A study asks how good and how stable a table is, and picking the best one would hide that.
    budget = checked({**work.budget, "validation": False}, Budget)
    return Plan(scene_from(work.scene), name, controller, parameters, budget, work.seed)


def _judge(client: Client, scene: Scene) -> GreedyJudge | None:
    if not scene.tabular:
        return None
    with client.open(changed(scene, scene.paying_for_falls())) as world:
        falls = world.model()["rewards"]
    with client.open(scene) as world:
        return GreedyJudge(Model.from_message(world.model()), world.spec.step_limit, falls)

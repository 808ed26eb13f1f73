"""Carries out one batch, in whichever process it has been sent to."""

import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from robosim.arrays import Array
from robosim.checking import checked
from robosim.client.connection import Client
from robosim.client.private import shared_service
from robosim.errors import Failure
from robosim.learning.controller import Agent
from robosim.planning.model import Model
from robosim.studies import greedy
from robosim.studies.batches import Work, installed_digest
from robosim.studies.recorder import Recorder
from robosim.training.bundle import Bundle, in_users_code
from robosim.training.catalogue import controller_in, find_controller, is_file
from robosim.training.evaluation import evaluate
from robosim.training.plan import Budget, Plan
from robosim.training.progress import Progress
from robosim.training.training import Training
from robosim.training.watchdog import watched
from robosim.world.scene import Scene
from robosim.world.schemas import changed, scene_from

Arrays = dict[str, Array]  # "size", "curve/NAME" and "test/NUMBER/NAME"
Result = Arrays | str  # or why the batch failed

TIMEOUT = 120.0
PATIENCE = (
    600.0  # seconds for one call of a user's controller, since nobody may be there to stop it
)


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
    recorder = Recorder(progress.agent, work.marks, unit)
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
        figures = {"return": results.score, "success": results.success, "steps": results.length}
        for name, values in figures.items():
            arrays[f"test/{number}/{name}"] = values.reshape(-1, work.learners).mean(axis=0)
        pooled = [results.pooled(results.learner == it) for it in range(work.learners)]
        for name in results.figures:
            arrays[f"test/{number}/{name}"] = np.array([it[name] for it in pooled], float)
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


def _judge(client: Client, scene: Scene) -> greedy.GreedyJudge | None:
    if not scene.tabular:
        return None
    with client.open(changed(scene, scene.paying_for_falls())) as world:
        falls = world.model()["rewards"]
    with client.open(scene) as world:
        return greedy.GreedyJudge(Model.from_message(world.model()), world.spec.step_limit, falls)

"""Starts a run, once it is sure that all that was asked for can be done."""

from dataclasses import replace
from pathlib import Path

from robosim.arrays import Data
from robosim.checking import keys_of
from robosim.client.connection import Client
from robosim.errors import BadInput, about, unknown
from robosim.learning.catalogue import installed_ancestors, is_file
from robosim.learning.controller import Agent, Tables
from robosim.learning.loop import TRAINING, Setup, open_lanes
from robosim.learning.plan import Budget, Plan, make_plan
from robosim.learning.training import Progress
from robosim.runs.description import Description, is_run
from robosim.runs.folder import Run
from robosim.runs.meaning import check_same, meanings
from robosim.spec import Spec


def new_run(
    client: Client,
    scene: str,
    controller: str | None,
    keys: Data,
    seed: int,
    out: Path | None,
    reuse: Path | None = None,
    strict: bool = True,
) -> Run:
    """Return a run that holds its new folder. If `strict`, every key must have an effect."""
    if is_run(Path(scene)):
        raise BadInput(f"{scene} is a run, not a scene; add --resume to go on with it")
    plan = make_plan(scene, controller, keys, seed)
    check_keys(plan, keys if strict else {})
    progress = _reusing(client, plan, reuse, keys) if reuse else Progress(Agent(plan.parameters))
    spec = rehearse(client, plan, progress)  # what cannot start should leave no folder behind
    run = Run.create(plan, out, progress)
    run.spec = spec
    return run


def rehearse(client: Client, plan: Plan, progress: Progress, made: Tables | None = None) -> Spec:
    """Take one action on copies of the tables, which are left in `made`.

    This also loads the compiled code, before a run's clock starts.
    """
    tables = {} if made is None else made
    tables |= {name: table.copy() for name, table in progress.agent.tables.items()}
    agent = replace(progress.agent, tables=tables)
    with open_lanes(client, Setup(plan.controller, agent, plan.scene, 1, TRAINING, (0,))) as lanes:
        lanes[0].send()
        return lanes[0].world.spec


def check_keys(plan: Plan, keys: Data) -> None:
    """Refuse a user's keys that this run would not read. A scene may hold them for others."""
    kind, budget, name = plan.controller, plan.budget, Path(plan.name).stem
    if budget.copies > plan.scene.max_copies:
        raise BadInput(f"copies: the limit for a {plan.scene.kind} is {plan.scene.max_copies}")
    if Path(keys.get("controller", plan.name)).name != Path(plan.name).name:
        raise BadInput(f"--set controller: the controller is {plan.name}; give only one")
    sections = [name, *(installed_ancestors(kind) if is_file(plan.name) else ())]
    known = [*keys_of(type(plan.scene)), *keys_of(kind.Parameters), *keys_of(Budget), *sections]
    train = keys.get("train", {})
    if strays := train.keys() - known:
        raise BadInput(f"--set train: {unknown(f'key for {name}:', min(strays), known)}")
    given = train | train.get(name, {}) | keys
    if strays := given.keys() & kind.unused(plan.parameters):
        raise BadInput(f"--set {min(strays)}: {name} has no use for it with these settings")
    if given.get("validation") and not (budget.steps and kind.independent_learners):
        raise BadInput(
            "--set validation: this needs a budget in steps, and a controller with "
            "independent_learners"
        )


def _reusing(client: Client, plan: Plan, folder: Path, keys: Data) -> Progress:
    with about(f"--reuse {folder}"):
        name = Description.read(folder).controller
        if name != plan.name and not (is_file(name) and is_file(plan.name)):
            raise BadInput(f"its tables are for {name}; choose that with -c")
        earlier = Run.open(folder, plan.name, mended=True)
        progress = Progress.reusing(plan, earlier.progress.policy)
        needed: Tables = {}
        rehearse(client, plan, Progress(Agent(plan.parameters)), needed)
        if not needed.keys() & progress.agent.tables.keys():
            raise BadInput(f"it has no table that {plan.name} would use here")
        if "initial_value" in keys and needed.keys() <= progress.agent.tables.keys():
            raise BadInput("its tables are the initial values; leave initial_value out")
        was = meanings(client, plan.controller, earlier.agent(), earlier.plan.scene)
        if len(progress.agent.tables) < len(earlier.progress.policy):  # all but the main one
            was = dict([*was.items()][1:])
        check_same(was, meanings(client, plan.controller, progress.agent, plan.scene), plan.scene)
    return progress

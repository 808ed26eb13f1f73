"""Starts a run, once it is sure that all that was asked for can be done."""

import math
from dataclasses import replace
from pathlib import Path

from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.checking import keys_of
from robosim.client.connection import Client
from robosim.errors import BadInput, about, unknown
from robosim.learning.automatic import asking
from robosim.learning.budget import Budget, Validation
from robosim.learning.catalogue import Choice, is_class, is_file, sections_of
from robosim.learning.controller import NO_FUNCTIONS, Agent, Controller, Functions, Tables
from robosim.learning.loop import TRAINING, Setup, open_lanes
from robosim.learning.plan import Plan, make_plan, refuse_overridden
from robosim.learning.progress import Progress
from robosim.learning.validation import Validator, copy_of
from robosim.runs.description import Description, is_run
from robosim.runs.folder import Run
from robosim.runs.meaning import check_same, meanings
from robosim.runs.needs import check_same_functions, check_used, needs_of
from robosim.spec import Spec
from robosim.world.loader import is_bundled
from robosim.world.scene import Scene


def new_run(
    client: Client,
    scene: str | Scene,
    controller: Choice,
    keys: Data,
    seed: int,
    out: Path | None,
    reuse: Path | None = None,
    strict: bool = True,
    functions: Functions = NO_FUNCTIONS,
) -> Run:
    """Return a run that holds its new folder. If `strict`, every key must have an effect."""
    if isinstance(scene, str) and is_bundled(scene) and is_run(Path(scene)):
        raise BadInput(
            f"{scene} is a run as well as a bundled scene; add --resume to go on with the run, or "
            f"write ./{scene} to start again in the run's scene"
        )
    plan = make_plan(scene, controller, keys, seed, lacks_bins=asking(client, functions))
    plan = replace(plan, functions=functions)
    check_keys(plan, keys if strict else {})
    check_used(plan)
    if functions.reward and not learns(client, plan):
        raise BadInput(f"reward: {plan.name} does not learn from a scene's reward; leave it out")
    progress = _reusing(client, plan, reuse, keys) if reuse else Progress(plan.new_agent())
    check_room_for_validation(client, plan, progress, keys if strict else {})
    spec, _ = dry_run(client, plan, progress.agent)  # what cannot start should leave no folder
    run = Run.create(plan, out, progress, needs_of(client, plan))
    run.spec = spec
    return run


def dry_run(client: Client, plan: Plan, agent: Agent) -> tuple[Spec, Tables]:
    """Take one action on copies of an agent's tables. Return those, with any that were made.

    This also loads the compiled code, before a run's clock starts.
    """
    agent = replace(agent, tables=copy_of(agent.tables))
    with open_lanes(client, Setup(plan.controller, agent, plan.scene, 1, TRAINING, (0,))) as lanes:
        lanes[0].send()
        if plan.functions.reward:
            lanes[0].receive()
        return lanes[0].world.spec, agent.tables


def learns(client: Client, plan: Plan) -> bool:
    """Tell whether a controller learns. One with no `learn` may fill its tables in `observe`."""
    if plan.controller.learn is not Controller.learn:
        return True
    only_plans = not plan.controller.tunable(plan.parameters, "")
    return not only_plans and bool(dry_run(client, plan, plan.new_agent())[1])


def check_keys(plan: Plan, keys: Data) -> None:
    """Refuse a user's keys that this run would not read. A scene may hold them for others."""
    kind, budget, name = plan.controller, plan.budget, Path(plan.name).stem
    if budget.copies > plan.scene.max_copies:
        raise BadInput(f"copies: the limit for a {plan.scene.kind} is {plan.scene.max_copies}")
    if Path(keys.get("controller", plan.name)).name != Path(plan.name).name:
        raise BadInput(f"--set controller: the controller is {plan.name}; give only one")
    sections = sections_of(plan.name, kind)
    known = [*keys_of(type(plan.scene)), *keys_of(kind.Parameters), *keys_of(Budget), *sections]
    known += [AUTO] * (getattr(plan.parameters, "abstraction", "") == AUTO)
    train = keys.get("train", {})
    if strays := train.keys() - known:
        raise BadInput(f"--set train: {unknown(f'key for {name}:', min(strays), known)}")
    with about("--set"):
        refuse_overridden(plan, keys)
    given = _given(plan, keys)
    if strays := given.keys() & kind.unused(plan.parameters):
        raise BadInput(f"--set {min(strays)}: {name} has no use for it with these settings")
    if given.get("validation") and not (budget.steps and kind.independent_learners):
        raise BadInput(
            "--set validation: this needs a budget in steps, and a controller with "
            "independent_learners"
        )


def check_room_for_validation(client: Client, plan: Plan, progress: Progress, keys: Data) -> None:
    """Refuse validation that a user has asked for, if not even two tables could be compared."""
    if not _given(plan, keys).get("validation"):
        return
    validation = plan.budget.validation
    if not isinstance(validation, Validation):
        validation = Validation()
    shares = [phase.share for phase in plan.controller.phases(plan.parameters)]
    end = progress.end_of_round(plan.budget)
    left = min(end - progress.steps, end * shares[-1] / sum(shares))
    validator = Validator(client, plan, validation, progress.agent, lambda *_: None)
    if validator.candidates_within(left / 2) < 2:
        needed = 2 * validator.cost(2)
        total = math.ceil(max(progress.steps + needed, needed * sum(shares) / shares[-1]))
        raise BadInput(
            f"--set validation: comparing two tables may take {validator.cost(2):,} steps, which "
            f"is over half of those left; give --steps {total}, or fewer validation.episodes, or "
            "shorter episodes"
        )


def _given(plan: Plan, keys: Data) -> Data:
    train = keys.get("train", {})
    return train | train.get(Path(plan.name).stem, {}) | keys


def _reusing(client: Client, plan: Plan, folder: Path, keys: Data) -> Progress:
    with about(f"--reuse {folder}"):
        name = (said := Description.read(folder)).controller
        if name != plan.name and not (is_file(name) and is_file(plan.name)):
            raise BadInput(f"its tables are for {name}; choose that with -c")
        controller = plan.controller if is_class(plan.name) else plan.name
        shared = {k: v for k, v in plan.functions.features.items() if f"features.{k}" in said.needs}
        earlier = Run.open(folder, controller, mended=True, functions=Functions(features=shared))
        check_same_functions(client, folder, earlier.needs, earlier.plan)
        progress = Progress.reusing(plan, earlier.progress.policy)
        _, needed = dry_run(client, plan, plan.new_agent())
        if not needed.keys() & progress.agent.tables.keys():
            raise BadInput(f"it has no table that {plan.name} would use here")
        if "initial_value" in keys and needed.keys() <= progress.agent.tables.keys():
            raise BadInput("its tables are the initial values; leave initial_value out")
        was = meanings(client, plan.controller, earlier.agent(), earlier.plan.scene)
        if len(progress.agent.tables) < len(earlier.progress.policy):
            # The main one is dropped, unless an earlier phase learned it.
            main, phases = next(iter(was), ""), plan.controller.phases(plan.parameters)
            if main not in [phase.name for phase in phases[:-1]]:
                was.pop(main, None)
        check_same(was, meanings(client, plan.controller, progress.agent, plan.scene), plan.scene)
    return progress

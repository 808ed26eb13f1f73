"""Starts a run or takes one up again, once it is sure that all that was asked for can be done."""

import math
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import structs

from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.checking import checked, keys_of
from robosim.client.connection import Client
from robosim.errors import BadInput, about, unknown
from robosim.learning.controller import (
    NO_FUNCTIONS,
    Agent,
    Controller,
    Functions,
    Tables,
    TrialLearner,
)
from robosim.runs import code
from robosim.runs.checkpoint import Manifest
from robosim.runs.code import check_same_functions, check_used, needs_of
from robosim.runs.folder import RUNS, StoredRun
from robosim.runs.transfer import check_same, meanings, with_device
from robosim.shell import command_line
from robosim.spec import Spec
from robosim.training.catalogue import Choice, is_class, is_file, name_of, sections_of
from robosim.training.loop import TRAINING, Setup, open_batches
from robosim.training.plan import (
    Budget,
    Plan,
    asking,
    counted,
    make_plan,
    refuse_overridden,
    retuned,
)
from robosim.training.progress import Progress, copy_of
from robosim.training.training import Validator
from robosim.world.loader import is_bundled, take_scene_keys
from robosim.world.scene import Scene
from robosim.world.stored import is_run

# Parameters that are built into a run's tables when it starts.
FIXED = ("initial_value", "abstraction", "policy_over_options")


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
) -> StoredRun:
    """Return a run that holds its new folder. If `strict`, every key must have an effect."""
    if isinstance(scene, str) and is_bundled(scene) and is_run(Path(scene)):
        raise BadInput(
            f"{scene} is a run as well as a bundled scene; add --resume to go on with the run, or "
            f"write ./{scene} to start again in the run's scene"
        )
    lacks_bins = asking(client, functions)
    plan = make_plan(scene, controller, keys, seed, lacks_bins=lacks_bins, strict=strict)
    plan = for_body(client, replace(plan, functions=functions), keys if strict else {})
    check_keys(plan, keys if strict else {})
    check_used(plan)
    if functions.reward and not learns(client, plan):
        raise BadInput(f"reward: {plan.name} does not learn from a scene's reward; leave it out")
    progress = _reusing(client, plan, reuse, keys) if reuse else Progress(plan.new_agent())
    check_room_for_validation(client, plan, progress, keys if strict else {})
    spec, _ = dry_run(client, plan, progress.agent)  # what cannot start should leave no folder
    run = StoredRun.create(plan, out, progress, needs_of(client, plan))
    run.spec = spec
    return run


def resumed(
    client: Client,
    source: str,
    choice: Choice,
    keys: Data,
    out: Path | None = None,
    seed: int | None = None,
    reuse: Path | None = None,
    functions: Functions = NO_FUNCTIONS,
) -> StoredRun:
    """Return a run that holds its folder. It is `finished` if there is nothing left to learn."""
    if reuse:
        raise BadInput("--reuse starts a new run, and --resume goes on with an old one; give one")
    named, controller = is_run(Path(source)), name_of(choice)
    if named and out and out.resolve() != Path(source).resolve():
        raise BadInput(f"--out {out}: a run goes on in its own folder; copy {source} there first")
    folder = Path(source) if named else out or _latest(source, keys, controller, seed)
    with ExitStack() as stack:
        run = stack.enter_context(StoredRun.open_for_training(folder, choice, functions))
        before = run.plan
        if seed not in (None, before.seed):
            raise BadInput(f"--seed {seed}: {folder} has the seed {before.seed}")
        if client.device and not before.scene.one_body:
            raise BadInput(f"--device: {folder} learned in simulation; start from it with --reuse")
        _change(run, keys if named else _repeated(client, run, source, keys))
        run.plan = for_body(client, run.plan, keys)
        check_keys(run.plan, keys)
        _settle(run, before.budget)
        old, new = before.budget, run.plan.budget
        if run.finished and (
            run.plan.parameters != before.parameters
            or (old.copies, old.validation) != (new.copies, new.validation)
            or (controller and not code.is_own(folder, Manifest.read(folder), controller))
        ):
            raise BadInput(
                f"{folder} is finished, so new settings or code would learn nothing; give it a "
                "larger total with --steps or --episodes"
            )
        if new.validation != old.validation:
            check_room_for_validation(client, run.plan, run.progress, keys)
        stack.pop_all()
    return run


def for_body(client: Client, plan: Plan, keys: Data) -> Plan:
    """Put a plan on any device that was named. A real body has one copy, and is never validated."""
    plan = replace(plan, scene=with_device(client, plan.scene, keys))
    if not plan.scene.one_body:
        return plan
    given = _given(plan, keys)
    if given.get("copies", 1) != 1:
        raise BadInput("copies: a real body has one; leave copies out")
    if given.get("validation"):
        raise BadInput("validation: a real body plays only to learn and to be tested; leave it out")
    if isinstance(given.get("steps"), list | tuple):
        raise BadInput("steps: a real body is not tested between rounds; give one number")
    return replace(plan, budget=structs.replace(plan.budget.fixed(), copies=1, validation=False))


def dry_run(client: Client, plan: Plan, agent: Agent) -> tuple[Spec, Tables]:
    """Take one action on copies of an agent's tables. Return those, with any that were made.

    This also loads the compiled code, before a run's clock starts.
    """
    agent = replace(agent, tables=copy_of(agent.tables))
    setup = Setup(plan.controller, agent, plan.scene, 1, TRAINING, (0,))
    with open_batches(client, setup) as (batch,):
        if plan.scene.one_body:
            batch.choose()
        else:
            batch.send()
            if plan.functions.reward:
                batch.receive()
        return batch.world.spec, agent.tables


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
    if plan.automatic:
        known.append(AUTO)
    train = keys.get("train", {})
    if strays := train.keys() - known:
        raise BadInput(f"--set train: {unknown(f'key for {name}:', min(strays), known)}")
    with about("--set"):
        refuse_overridden(plan, keys)
    given = _given(plan, keys)
    if strays := given.keys() & kind.unused(plan.parameters):
        raise BadInput(f"--set {min(strays)}: {name} has no use for it with these settings")
    if issubclass(kind, TrialLearner):
        _check_one_body(plan, train)
    if given.get("validation") and not (budget.steps and kind.independent_learners):
        raise BadInput(
            "--set validation: this needs a budget in steps, and a controller with "
            "independent_learners"
        )


def _check_one_body(plan: Plan, train: Data) -> None:
    name, budget = Path(plan.name).stem, plan.budget
    if budget.copies > 1:
        raise BadInput(f"copies: {name} learns on one body; leave copies out")
    if budget.validation:
        raise BadInput(f"validation: {name} judges its tables by its own trials; leave it out")
    if isinstance(budget.steps, tuple) or isinstance(train.get("steps"), list):
        raise BadInput(f"steps: {name} stops by itself; give one number, the most that it may take")
    if strays := train.keys() & {*keys_of(type(plan.scene)), "copies", "validation"}:
        key = min(strays)
        raise BadInput(f"--set train.{key}: {name} does not read it; give train.{name}.{key}")
    if plan.functions.reward:
        raise BadInput(f"reward: {name} does not learn from a scene's reward; leave it out")


def check_room_for_validation(client: Client, plan: Plan, progress: Progress, keys: Data) -> None:
    """Refuse validation that a user has asked for, if not even two tables could be compared."""
    if not _given(plan, keys).get("validation"):
        return
    shares = [phase.share for phase in plan.controller.phases(plan.parameters)]
    end = progress.end_of_round(plan.budget)
    left = min(end - progress.steps, end * shares[-1] / sum(shares))
    validator = Validator(client, plan, progress.agent, lambda *_: None)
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
    """Return a start from an earlier run's tables, if they mean the same in this plan."""
    with about(f"--reuse {folder}"):
        name = (manifest := Manifest.read(folder)).controller
        if name != plan.name and not (is_file(name) and is_file(plan.name)):
            raise BadInput(f"its tables are for {name}; choose that with -c")
        controller = plan.controller if is_class(plan.name) else plan.name
        features = plan.functions.features
        shared = {key: features[key] for key in features if key in manifest.features}
        earlier = StoredRun.open(
            folder, controller, mended=True, functions=Functions(features=shared)
        )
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


def _settle(run: StoredRun, old: Budget) -> None:
    """A run that stopped within a step of its end has nothing left to learn."""
    new, progress = run.plan.budget, run.progress
    same_length = (old.steps, old.episodes) == (new.steps, new.episodes)
    if same_length and (new.most_steps or math.inf) - progress.steps < old.copies:
        progress.spent = new
    if progress.best and new.validation and not (new.steps or run.finished):
        raise BadInput(
            "--episodes leaves no room for validation, so the chosen table would be lost; give "
            "--steps, or add --set validation=false"
        )


def _repeated(client: Client, run: StoredRun, scene: str, keys: Data) -> Data:
    """The command that began a run may be repeated whole, but it must mean the same run."""
    plan = run.plan
    again = make_plan(
        scene, plan.name, keys, kind=plan.controller, lacks_bins=lambda _: plan.automatic
    )
    asked = with_device(client, again.scene, keys)
    if structs.replace(asked, description=plan.scene.description) != plan.scene:
        raise BadInput(
            f"{run.folder} was trained with another scene or settings ({plan.name} on "
            f"{plan.scene.name}); to go on with it: "
            + command_line("robosim", "train", run.folder, "--resume")
        )
    own = take_scene_keys(scene, keys).others
    train = keys.get("train", {})
    now = msgspec.to_builtins(again.parameters) | msgspec.to_builtins(again.budget)
    within = [*train, *train.get(Path(plan.name).stem, {})]
    return {key: now[key] for key in within if key in now} | own


def _change(run: StoredRun, keys: Data) -> None:
    """Give a resumed run its new budget and parameters."""
    plan, progress = run.plan, run.progress
    budget = msgspec.to_builtins(plan.budget)
    if keys.keys() & {"steps", "episodes"}:
        budget |= {"steps": None, "episodes": None}
    changes = {key: value for key, value in keys.items() if key not in budget}
    with about("--set, on a resumed run"):
        budget |= {key: value for key, value in keys.items() if key in budget}
        new = checked(budget, Budget)
        changes = counted(changes, new.fewest_steps or plan.budget.fewest_steps or progress.steps)
        parameters = retuned(plan.parameters, changes)
        for key in (*FIXED, *plan.parameters.fixed):
            if getattr(parameters, key, None) != getattr(plan.parameters, key, None):
                raise BadInput(f"{key}: the tables are made already; start a new run")
        run.plan = replace(plan, parameters=parameters, budget=new)
    if parameters != plan.parameters:
        progress.agent.parameters = parameters
        progress.changes += [
            {"step": progress.steps, "key": key, "value": value} for key, value in changes.items()
        ]


def _latest(source: str, keys: Data, controller: str | None, seed: int | None) -> Path:
    """Return the scene's newest run, of the controller and the seed where those are given."""
    scene, found = take_scene_keys(source, keys).scene.name, []
    for path in RUNS.glob("[!.]*/run.json"):
        with suppress(BadInput):  # a damaged run is not the one meant
            manifest = Manifest.read(path.parent)
            same = not controller or Path(controller).name == manifest.controller
            if manifest.scene.get("name") == scene and same and seed in (None, manifest.seed):
                found.append(path)
    if not found:
        which = f" by {controller}" if controller else ""
        if seed is not None:
            which += f" with the seed {seed}"
        raise BadInput(f"--resume: {RUNS}/ has no run of {source}{which}; name the run's folder")
    return max(found, key=lambda path: path.stat().st_mtime).parent

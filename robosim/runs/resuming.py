"""Takes up a run again, with whatever may change: its budget, its parameters, or mended code."""

import math
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.checking import checked
from robosim.client.connection import Client
from robosim.errors import BadInput, about
from robosim.learning.budget import Budget, counted
from robosim.learning.catalogue import Choice, name_of
from robosim.learning.controller import NO_FUNCTIONS, Functions
from robosim.learning.plan import make_plan, retuned
from robosim.runs import code
from robosim.runs.description import Description, is_run
from robosim.runs.folder import RUNS, Run
from robosim.runs.starting import check_keys, check_room_for_validation
from robosim.world.loader import take_scene_keys

# Parameters that are built into a run's tables when it starts.
FIXED = ("initial_value", "abstraction", "policy_over_options")


def resumed(
    client: Client,
    source: str,
    choice: Choice,
    keys: Data,
    out: Path | None = None,
    seed: int | None = None,
    reuse: Path | None = None,
    functions: Functions = NO_FUNCTIONS,
) -> Run:
    """Return a run that holds its folder. It is `finished` if there is nothing left to learn."""
    if reuse:
        raise BadInput("--reuse starts a new run, and --resume goes on with an old one; give one")
    named, controller = is_run(Path(source)), name_of(choice)
    if named and out and out.resolve() != Path(source).resolve():
        raise BadInput(f"--out {out}: a run goes on in its own folder; copy {source} there first")
    folder = Path(source) if named else out or _latest(source, keys, controller, seed)
    with ExitStack() as stack:
        run = stack.enter_context(Run.open_for_training(folder, choice, functions))
        before = run.plan
        if seed not in (None, before.seed):
            raise BadInput(f"--seed {seed}: {folder} has the seed {before.seed}")
        _change(run, keys if named else _repeated(run, source, keys))
        check_keys(run.plan, keys)
        _settle(run, before.budget)
        old, new = before.budget, run.plan.budget
        if run.finished and (
            run.plan.parameters != before.parameters
            or (old.copies, old.validation) != (new.copies, new.validation)
            or (controller and not code.is_own(folder, Description.read(folder), controller))
        ):
            raise BadInput(
                f"{folder} is finished, so new settings or code would learn nothing; give it a "
                "larger total with --steps or --episodes"
            )
        if new.validation != old.validation:
            check_room_for_validation(client, run.plan, run.progress, keys)
        stack.pop_all()
    return run


def _settle(run: Run, old: Budget) -> None:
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


def _repeated(run: Run, scene: str, keys: Data) -> Data:
    """The command that began a run may be repeated whole, but it must mean the same run."""
    plan = run.plan
    automatic = getattr(plan.parameters, "abstraction", "") == AUTO
    again = make_plan(scene, plan.name, keys, kind=plan.controller, lacks_bins=lambda _: automatic)
    if again.scene != plan.scene:
        raise BadInput(
            f"{run.folder} was trained with another scene or settings ({plan.name} on "
            f"{plan.scene.name}); to go on with it: robosim train {run.folder} --resume"
        )
    own = take_scene_keys(scene, keys).others
    train = keys.get("train", {})
    now = msgspec.to_builtins(again.parameters) | msgspec.to_builtins(again.budget)
    within = [*train, *train.get(Path(plan.name).stem, {})]
    return {key: now[key] for key in within if key in now} | own


def _change(run: Run, keys: Data) -> None:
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
            {"step": progress.steps, "key": k, "value": v} for k, v in changes.items()
        ]


def _latest(source: str, keys: Data, controller: str | None, seed: int | None) -> Path:
    """Return the scene's newest run, of the controller and the seed where those are given."""
    scene, found = take_scene_keys(source, keys).scene.name, []
    for path in RUNS.glob("[!.]*/run.json"):
        with suppress(BadInput):  # a damaged run is not the one meant
            said = Description.read(path.parent)
            same = not controller or Path(controller).name == said.controller
            if said.scene.get("name") == scene and same and seed in (None, said.seed):
                found.append(path)
    if not found:
        which = f" by {controller}" * bool(controller) + f" with the seed {seed}" * (
            seed is not None
        )
        raise BadInput(f"--resume: {RUNS}/ has no run of {source}{which}; name the run's folder")
    return max(found, key=lambda it: it.stat().st_mtime).parent

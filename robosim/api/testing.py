"""Tests a run, or a baseline in place of its controller or of one learned part."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from robosim.api.console import say
from robosim.api.training import report_of
from robosim.api.verdict import Evaluation
from robosim.arrays import Array, Data
from robosim.client.connection import Client
from robosim.errors import BadInput, Failure, about, unknown
from robosim.learning.catalogue import Choice, is_file, name_of
from robosim.learning.controller import Functions, Step
from robosim.learning.evaluation import evaluate
from robosim.learning.loop import Lane
from robosim.learning.plan import make_plan
from robosim.learning.progress import Progress
from robosim.runs import code
from robosim.runs.description import Description
from robosim.runs.folder import Run
from robosim.runs.needs import require
from robosim.runs.starting import learns
from robosim.runs.transfer import Other, checked_scene_for, physical_keys, scene_behind
from robosim.world.kind import kind_named
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from


def tested(
    client: Client,
    run: Run,
    folder: Path,
    other: Other,
    keys: Data,
    physical: bool,
    episodes: int,
    seed: int,
    controller: Choice = None,
) -> Evaluation:
    """A policy that was learned without bodies, and drives one, also gets a report in `folder`."""
    run, notice = _with_baseline(client, run, folder, controller)
    trained = run.plan.scene
    if physical:
        keys = physical_keys(trained, other, keys)
    test = checked_scene_for(client, run, other, keys)
    play = partial(evaluate, client, run.plan.controller, episodes=episodes, seed=seed)
    result = Evaluation(run, test, play(run.agent(), test))
    result.words = notice + result.words
    if swapped := run.agent().swapped:
        result["swapped"] = swapped
    if kind_named(test.kind).physical and not kind_named(trained.kind).physical:
        predicted = float(play(run.agent(), scene_behind(run, other, keys)).success.mean())
        result["predicted_success_rate"] = predicted
        has = f"{result.success_rate:.0%}" if result.judged else "no goal"
        verdict = (
            f"The {trained.kind} predicts {predicted:.0%} success; the physical robot has {has}, "
            f"in {episodes} episodes."
        )
        result.words += f"\n{verdict}"
        if run.progress.steps and not swapped:  # a baseline has nothing to report
            try:
                report_of(client, run, test, verdict).save(folder / "report-physical.png")
                result.words += f"\nThe report is in {run.folder / 'report-physical.png'}"
            except Failure as error:  # a folder that is only for reading still has a result
                say(f"There is no report: {error}")
    return result


def rollout(client: Client, run: Run, scene: Scene, seed: int) -> dict[str, Array]:
    """Return the first of a seed's test episodes, with a row for each action."""
    rows = []

    def record(lane: Lane, step: Step) -> None:
        view = step.before
        fields = {name: view[name] for name in view.fields.by_name}
        rows.append({"state": view.state, **fields, "action": step.action, "reward": step.reward})

    evaluate(client, run.plan.controller, run.agent(), scene, 1, seed, on_step=record)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def names_a_part(controller: Choice) -> bool:
    """Tell whether a controller was given as PART=BASELINE."""
    return isinstance(controller, str) and "=" in controller and not is_file(controller)


def _with_baseline(client: Client, run: Run, folder: Path, controller: Choice) -> tuple[Run, str]:
    """Return the run that is to play, and a line that says what is not its own."""
    if not (name := name_of(controller)):
        return run, ""
    if names_a_part(name):
        part, _, instead = (it.strip() for it in name.rpartition("="))
        return _swapped(run, part, instead), in_place(instead, part)
    if code.is_own(folder, said := Description.read(folder), name):
        return run, ""
    features = Functions(features=run.plan.functions.features)
    return baseline(client, folder, said, controller, features), in_place(name, said.controller)


def in_place(baseline: str, replaced: str) -> str:
    return f"{baseline} played in place of the run's {replaced}.\n"


def _swapped(run: Run, part: str, instead: str) -> Run:
    plan = run.plan
    with about(f"-c {part}={instead}"):
        if not (parts := plan.controller.baselines(plan.parameters)):
            raise BadInput(f"{plan.name} has no part to swap; swap all of it, as with -c random")
        if part not in parts:
            raise unknown("learned part", part, parts)
        if instead not in parts[part]:
            raise unknown(f"baseline for {part}:", instead, parts[part])
    agent = replace(run.progress.agent, swapped={part: instead})
    return replace(run, progress=replace(run.progress, agent=agent))


def baseline(
    client: Client, folder: Path, said: Description, controller: Choice, functions: Functions
) -> Run:
    """Put a controller that has nothing to learn in a run's scene."""
    require(folder, said, True, functions, training=False)
    plan = replace(make_plan(scene_from(said.scene), controller), functions=functions)
    if learns(client, plan):
        raise BadInput(
            f"-c {plan.name}: this is not the controller that trained {folder} "
            f"({said.controller}, as it was then). Only one that learns nothing, such as random, "
            "can play in its place; leave -c out, or train a run with it"
        )
    return Run(folder, plan, Progress(plan.new_agent()))

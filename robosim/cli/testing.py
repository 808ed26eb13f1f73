"""Tests a run, or a baseline in its place, on behalf of a command."""

from functools import partial
from pathlib import Path

from robosim.arrays import Data
from robosim.cli.output import say
from robosim.client.connection import Client
from robosim.errors import BadInput, Failure
from robosim.learning.controller import Agent
from robosim.learning.evaluation import evaluate
from robosim.learning.plan import make_plan
from robosim.learning.training import Progress
from robosim.runs import code
from robosim.runs.description import Description
from robosim.runs.folder import Run
from robosim.runs.starting import rehearse
from robosim.runs.transfer import checked_scene_for, physical_keys, scene_behind
from robosim.world.schemas import scene_from


def tested(
    client: Client,
    folder: Path,
    controller: str | None,
    other: str | None,
    keys: Data,
    physical: bool,
    episodes: int,
    seed: int,
) -> tuple[Data, str]:
    """Return the result as data, and in words."""
    said = Description.read(folder)
    stand_in = controller if controller and not code.is_own(folder, said, controller) else None
    run = _baseline(client, folder, said, stand_in) if stand_in else Run.open(folder, controller)
    if physical:
        keys = physical_keys(run.plan.scene, other, keys)
    test = checked_scene_for(client, run, other, keys)
    play = partial(evaluate, client, run.plan.controller, episodes=episodes, seed=seed)
    summary = {"controller": Path(run.plan.name).name, **play(run.agent(), test).summary()}
    words = summary_in_words(summary)
    if stand_in:
        words = f"{stand_in} played in place of the run's {said.controller}.\n{words}"
    if (run.plan.scene.kind, test.kind) == ("grid", "rover"):
        predicted = float(play(run.agent(), scene_behind(run, other, keys)).success.mean())
        summary["predicted_success_rate"] = predicted
        has = f"{summary['success_rate']:.0%}" if summary["judged"] else "no goal"
        verdict = (
            f"The grid predicts {predicted:.0%} success; the physical robot has {has}, "
            f"in {episodes} episodes."
        )
        words += f"\n{verdict}"
        if not stand_in:
            from robosim.cli.running import draw_report

            try:
                picture = draw_report(client, run, test, "report-physical.png", verdict)
                words += f"\nThe report is in {picture}"
            except Failure as error:  # a folder that is only for reading still has a result
                say(f"There is no report: {error}")
    return summary, words


def summary_in_words(summary: Data) -> str:
    if not summary["judged"]:
        return (
            f"Mean return: {summary['mean_return']:.4g} over {summary['episodes']} test episodes "
            f"of {summary['mean_steps']:.1f} steps."
        )
    low, high = summary["success_interval"]
    endings = ", ".join(f"{name} {count}" for name, count in summary["endings"].items())
    return (
        f"Success: {summary['success_rate']:.1%} of {summary['episodes']} test episodes "
        f"(95% interval {low:.1%} to {high:.1%}).\nEndings: {endings}. "
        f"Mean steps {summary['mean_steps']:.1f}, mean return {summary['mean_return']:.4g}."
    )


def _baseline(client: Client, folder: Path, said: Description, controller: str) -> Run:
    """Put a controller that has nothing to learn in a run's scene."""
    plan = make_plan(scene_from(said.scene), controller)
    tables: Data = {}
    rehearse(client, plan, Progress(Agent(plan.parameters)), tables)
    if tables or plan.learns:
        raise BadInput(
            f"-c {controller}: this is not the controller that trained {folder} "
            f"({said.controller}, as it was then). Only one that learns nothing, such as random, "
            "can play in its place; leave -c out, or train a run with it"
        )
    return Run(folder, plan, Progress(Agent(plan.parameters)))

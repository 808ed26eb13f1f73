"""Tests a run, or a baseline in place of its controller or of one learned part."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robosim.api.console import say
from robosim.api.moving import counted, moving
from robosim.api.results import Result, engine_in_words, engine_of
from robosim.arrays import Array, Data
from robosim.classroom.reporting import Reporting
from robosim.client.connection import Client
from robosim.errors import BadInput, Failure, about, unknown
from robosim.learning.controller import Functions, Step
from robosim.runs import code
from robosim.runs.checkpoint import Manifest
from robosim.runs.code import require
from robosim.runs.folder import StoredRun
from robosim.runs.starting import learns
from robosim.runs.transfer import Other, checked_scene_for, physical_keys, scene_behind
from robosim.runs.transitions import TransitionLog
from robosim.shell import command_line
from robosim.spec import Spec
from robosim.training.catalogue import Choice, is_file, name_of
from robosim.training.diagnosis import Diagnosis, Inquiry, Trajectories
from robosim.training.evaluation import Results, evaluate, short_test
from robosim.training.functions import open_world
from robosim.training.loop import EnvBatch
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.world.kind import kind_named
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from

if TYPE_CHECKING:
    from robosim.views.style import StyledFigure

REPORT_EPISODES = 3
EPISODES, BODY_EPISODES = 200, 3  # of a test that names no number: in simulation, and on one body
CLOSING_SECONDS = 30.0  # for which one body is tested after training, or else for one episode


class Evaluation(Result):
    """What `robosim eval --json` gives. `each` has arrays, with an entry for each episode."""

    def __init__(self, run: StoredRun, scene: Scene, each: Results) -> None:
        summary = {"controller": Path(run.plan.name).name, **each.summary(), **engine_of(scene)}
        words = _in_words(summary) + _figures_in_words(each) + engine_in_words(summary)
        super().__init__(summary, words)
        self.each = each


def verdict_on(client: Client, run: StoredRun, to_resume: str, keep: bool) -> Result:
    """Test a run that has just learned, on the first of the episodes that `eval` plays.

    With `keep`, the score is added to the run's tests. Advice may offer the command `to_resume`.
    """
    assert run.spec
    plan, progress, trajectories = run.plan, run.progress, Trajectories()
    if plan.scene.one_body:
        results, cut_at = _closing_test(client, run), None
    else:
        results, cut_at = short_test(
            client, plan, run.agent(), progress.steps, on_step=trajectories
        )
    test = {**Evaluation(run, plan.scene, results), "cut_at": cut_at}
    if keep:
        progress.tests.append(results.score_at(progress.steps))
        run.describe()
    reporting = Reporting(client, run, sent=len(progress.history))
    reporting.finish("finished", tested=test["success_rate"])
    words = _in_words(test) + _figures_in_words(results)
    found = None
    if cut_at:
        command = command_line("robosim", "eval", run.folder)
        words += f"\nEpisodes were cut at {cut_at:,} steps; `{command}` plays them to the end."
    elif not plan.scene.one_body:  # its experiments would play many more episodes
        inquiry = Inquiry(
            client, plan, run.agent(), progress.steps, run.spec, results, trajectories
        )
        found = inquiry.diagnosis()
    if found:
        words += f"\n{_advice(found, to_resume)}"
    return Result(
        {"test": Result(test, _in_words(test)), "diagnosis": found and found._asdict()}, words
    )


def _closing_test(client: Client, run: StoredRun) -> Results:
    plan = run.plan
    with open_world(client, plan.scene, plan.functions) as world:
        seconds = world.spec.step_limit * world.spec.dt
    episodes = (
        int(np.clip(CLOSING_SECONDS // seconds, 1, BODY_EPISODES)) if seconds else BODY_EPISODES
    )
    purpose = f"for a closing test of {counted(episodes)}"
    say(f"Training is over, and the run is saved in {run.folder}")
    with moving(client, plan.scene, purpose, TransitionLog(run, training=False)):
        return evaluate(client, plan.controller, run.agent(), plan.scene, episodes)


def _advice(found: Diagnosis, to_resume: str) -> str:
    if found.flag.startswith("--resume"):
        cure = to_resume + found.flag.removeprefix("--resume")
    else:
        cure = f"a new run with {found.flag}"
    return f"The likeliest cause: {found.words}.\nTry {cure}"


def _plainly(number: float, digits: int) -> str:
    """Round a number, but write a large one in full."""
    return f"{number:,.0f}" if 10**digits - 1 < abs(number) < 1e9 else f"{number:.{digits}g}"


def _in_words(summary: Data) -> str:
    episodes = (
        "1 test episode" if summary["episodes"] == 1 else f"{summary['episodes']} test episodes"
    )
    mean_return = _plainly(summary["mean_return"], 4)
    if not summary["judged"]:
        return f"Mean return: {mean_return} over {episodes} of {summary['mean_steps']:.1f} steps."
    low, high = summary["success_interval"]
    endings = ", ".join(f"{name} {count}" for name, count in summary["endings"].items())
    return (
        f"Success: {summary['success_rate']:.1%} of {episodes} "
        f"(95% interval {low:.1%} to {high:.1%}).\nEndings: {endings}. "
        f"Mean steps {summary['mean_steps']:.1f}, mean return {mean_return}."
    )


def _figures_in_words(results: Results) -> str:
    parts = []
    for name, value in results.pooled().items():
        if value is not None:
            unit = results.units[name]
            share = unit.startswith("share")  # which may go on to say of what
            amount = f"{value:.1%}" if share else f"{_plainly(value, 3)} {unit}".strip()
            parts.append(f"{unit if 'share of' in unit else name.replace('_', ' ')} {amount}")
    words = ", ".join(parts)
    return words and f"\n{words[0].upper()}{words[1:]}."


def tested(
    client: Client,
    run: StoredRun,
    folder: Path,
    other: Other,
    keys: Data,
    physical: bool,
    episodes: int | None,
    seed: int,
    controller: Choice = None,
) -> Evaluation:
    """Test a run, or a baseline in its place, as `robosim eval` does.

    A policy that was learned without bodies, and drives one, also gets a report in `folder`.
    """
    run, notice = _with_baseline(client, run, folder, controller)
    trained = run.plan.scene
    if physical:
        keys = physical_keys(trained, other, keys)
    test = checked_scene_for(client, run, other, keys)
    episodes = episodes or (BODY_EPISODES if test.one_body else EPISODES)
    play = partial(evaluate, client, run.plan.controller, episodes=episodes, seed=seed)
    with moving(client, test, f"for a test of {counted(episodes)}"):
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


def rollout(client: Client, run: StoredRun, scene: Scene, seed: int) -> dict[str, Array]:
    """Return the first of a seed's test episodes, with a row for each action."""
    rows = []

    def record(batch: EnvBatch, step: Step) -> None:
        view = step.before
        fields = {name: view[name] for name in view.fields.by_name}
        rows.append({"state": view.state, **fields, "action": step.action, "reward": step.reward})

    with moving(client, scene, "for one episode"):
        evaluate(client, run.plan.controller, run.agent(), scene, 1, seed, on_step=record)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def names_a_part(controller: Choice) -> bool:
    """Tell whether a controller was given as PART=BASELINE."""
    return isinstance(controller, str) and "=" in controller and not is_file(controller)


def _with_baseline(
    client: Client, run: StoredRun, folder: Path, controller: Choice
) -> tuple[StoredRun, str]:
    """Return the run that is to play, and a line that says what is not its own."""
    name = name_of(controller) or ""
    if names_a_part(name):
        part, _, instead = (word.strip() for word in name.rpartition("="))
        return _swapped(run, part, instead), in_place(instead, part)
    if not is_baseline(folder, controller):
        return run, ""
    features = Functions(features=run.plan.functions.features)
    manifest = Manifest.read(folder)
    stand_in = baseline(client, folder, manifest, controller, features)
    return stand_in, in_place(name, manifest.controller)


def is_baseline(folder: Path, controller: Choice) -> bool:
    """Tell whether a controller was given, and is not the one that trained a run."""
    name = name_of(controller)
    return bool(name and not code.is_own(folder, Manifest.read(folder), name))


def in_place(baseline: str, replaced: str) -> str:
    return f"{baseline} played in place of the run's {replaced}.\n"


def _swapped(run: StoredRun, part: str, instead: str) -> StoredRun:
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
    client: Client, folder: Path, manifest: Manifest, controller: Choice, functions: Functions
) -> StoredRun:
    """Put a controller that has nothing to learn in a run's scene."""
    require(folder, manifest, True, functions, training=False)
    plan = replace(make_plan(scene_from(manifest.scene), controller), functions=functions)
    if learns(client, plan):
        raise BadInput(
            f"-c {plan.name}: this is not the controller that trained {folder} "
            f"({manifest.controller}, as it was then). Only one that learns nothing, such as "
            "random, can play in its place; leave -c out, or train a run with it"
        )
    return StoredRun(folder, plan, Progress(plan.new_agent()))


def report_of(
    client: Client, run: StoredRun, scene: Scene | None = None, remark: str = ""
) -> "StyledFigure":
    """Draw a run's report, with test episodes from its own scene or another."""
    from robosim.runs.playback import optimality, tests_of
    from robosim.views.replay import early_and_late
    from robosim.views.report import report_figure

    gap = None if scene else optimality(client, run)
    seeds = range(1 if run.plan.scene.one_body else REPORT_EPISODES)
    episodes = [early_and_late(client, run, scene or run.plan.scene, seed) for seed in seeds]
    remark = remark or _why_level(client, run, episodes[0][1].spec)
    return report_figure(run, tests_of(client, run), episodes, gap, remark)


def _why_level(client: Client, run: StoredRun, spec: Spec) -> str:
    """Say so if a run's curves cannot be expected to rise."""
    if not learns(client, run.plan):
        return "This controller learns nothing, so its curves move only by chance"
    if spec.details.get("new_arms"):
        return (
            "Each episode has new arms and is learned afresh, so the return stays level. The live "
            "view and the study `bandit` show the learning within an episode"
        )
    return ""

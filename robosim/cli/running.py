"""Starts, resumes and finishes a run on behalf of a command."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
from rich import progress as bars
from rich.console import Console

from robosim.arrays import Data
from robosim.checking import checked
from robosim.cli.output import say
from robosim.cli.signals import on_stop
from robosim.errors import BadInput, about
from robosim.learning.broadcast import Broadcast
from robosim.learning.catalogue import is_file
from robosim.learning.controller import Mind, Step
from robosim.learning.loop import TRAINING, Lane, Sitting, open_lanes
from robosim.learning.plan import Budget, make_plan, retuned
from robosim.learning.training import Progress, Training
from robosim.runs.folder import RUNS, Run, is_run
from robosim.scene.load import load_scene, take_scene_keys
from robosim.scene.overlay import parse_settings
from robosim.scene.schema import Scene
from robosim.service.client import Client

CHECKPOINT_SECONDS = 5.0
REPORT_EPISODES = 3


def keys_from(settings: list[str] | None, **flags: int | None) -> Data:
    given = {key: value for key, value in flags.items() if value is not None}
    if {"steps", "episodes"} <= given.keys():
        raise BadInput("give --steps or --episodes, not both")
    return parse_settings(settings or []) | given


def new_run(
    client: Client,
    scene: str,
    controller: str | None,
    keys: Data,
    seed: int,
    out: Path | None,
    reuse: Path | None = None,
) -> Run:
    if is_run(Path(scene)):
        raise BadInput(f"{scene} is a run, not a scene; add --resume to go on with it")
    plan = make_plan(scene, controller, keys, seed)
    if plan.budget.copies > plan.scene.max_copies:
        raise BadInput(f"copies: the limit for a {plan.scene.kind} is {plan.scene.max_copies}")
    progress = Progress(Mind(plan.parameters))
    if reuse:
        earlier = Run.open(reuse, controller)
        if earlier.plan.name != Path(plan.name).name:
            raise BadInput(
                f"--reuse {reuse}: its tables are for {earlier.plan.name}; choose that with -c"
            )
        progress = Progress.reusing(plan, earlier.progress.policy)
    # A scene or a controller that cannot start should leave no folder behind.
    mind = replace(progress.mind, tables=dict(progress.mind.tables))
    trial = Sitting(plan.controller, mind, plan.scene, 1, TRAINING, (0,))
    with open_lanes(client, trial) as (lane,):
        lane.send()  # this also loads the compiled code, before the run's clock starts
        return Run.create(plan, out, progress)


def resumed(scene: str, controller: str | None, keys: Data, out: Path | None) -> Run:
    """Open a run, with a new budget or new parameters if `keys` has any."""
    run = Run.open(out or _run_meant(scene, controller), controller)
    plan, progress = run.plan, run.progress
    if not is_run(Path(scene)):
        # The command that began the run may be repeated whole, but it must mean the same run.
        again = make_plan(
            scene, controller or (None if plan.name.endswith(".py") else plan.name), keys
        )
        if again.scene != plan.scene or (controller and Path(controller).name != plan.name):
            raise BadInput(
                f"{run.folder} was trained with another scene, settings or controller "
                f"({plan.name} on {plan.scene.name}); to go on with it: robosim train "
                f"{run.folder} --resume"
            )
        _, keys = take_scene_keys(load_scene(scene), keys)
    budget = msgspec.to_builtins(plan.budget)
    if keys.keys() & {"steps", "episodes"}:
        budget |= {"steps": None, "episodes": None}
    changes = {key: value for key, value in keys.items() if key not in budget}
    with about("--set, on a resumed run"):
        progress.mind.parameters = retuned(plan.parameters, changes)
        budget |= {key: value for key, value in keys.items() if key in budget}
        run.plan = replace(
            plan, parameters=progress.mind.parameters, budget=checked(budget, Budget)
        )
    if run.plan.parameters != plan.parameters:
        progress.changes += [
            {"step": progress.steps, "key": k, "value": v} for k, v in changes.items()
        ]
    if _share_done(run) >= 1:
        say(f"{run.folder} has spent its budget. --steps and --episodes give a new total.")
    return run


def learn(client: Client, run: Run, *listeners: Callable[[Lane, Step], None]) -> bool:
    """Train with a progress bar and checkpoints. Return False if the user stopped it."""
    training, progress = Training(client, run.plan, run.progress), run.progress
    broadcast = Broadcast(progress)
    console = Console(stderr=True)
    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[state]}"),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        auto_refresh=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task(f"{Path(run.plan.name).name} on {run.plan.scene.name}", total=1, state="")
    next_draw, next_save = 0.0, time.monotonic() + CHECKPOINT_SECONDS

    def draw() -> None:
        state = f"{progress.steps:,} steps, {progress.history.recent_success():.0%} success"
        bar.update(task, completed=_share_done(run), state=state, refresh=True)

    def tick(*_: object) -> None:
        nonlocal next_draw, next_save
        if (now := time.monotonic()) > next_draw:
            next_draw = now + 0.2
            draw()
            if now > next_save:
                run.save()
                next_save = time.monotonic() + CHECKPOINT_SECONDS

    def stop() -> None:
        training.stopped = True

    def give_up_if_stopped() -> None:
        if training.stopped:
            raise KeyboardInterrupt

    training.listeners += [*listeners, broadcast, tick]
    client.while_waiting += [broadcast.publish, give_up_if_stopped]
    with on_stop(stop), bar:
        try:
            training.run()
            draw()
        except KeyboardInterrupt:
            stop()
        except Exception:
            run.save()
            mended = " Add -c FILE to use a mended controller." * is_file(run.plan.name)
            say(f"The run is saved in {run.folder}; --resume goes on with it.{mended}")
            raise
        finally:
            del client.while_waiting[-2:]
        run.save()
    return not training.stopped


def draw_report(
    client: Client, run: Run, scene: Scene | None = None, name: str = "report.png", remark: str = ""
) -> Path:
    """Draw a run's report, with test episodes from its own scene or another."""
    from robosim.runs.playback import early_and_late, optimality
    from robosim.views.report import write_report

    gap = None if scene else optimality(client, run)
    seeds = range(REPORT_EPISODES)
    episodes = [early_and_late(client, run, scene or run.plan.scene, seed) for seed in seeds]
    write_report(run.folder / name, run, episodes, gap, remark)
    return run.folder / name


def result_of(run: Run) -> tuple[Data, str]:
    progress = run.progress
    result = {
        "run": str(run.folder),
        "steps": progress.steps,
        "episodes": len(progress.history),
        "seconds": progress.seconds,
        "simulated_seconds": progress.simulated_seconds,
        "training_success_rate": progress.history.recent_success(),
    }
    words = f"{progress.words()}."
    if len(progress.history):
        last = progress.history.episodes[-100:]
        words += (
            f"\nThe last {len(last)}, still exploring, returned {last['return'].mean():.4g} each"
        )
        words += f", and {last['success'].mean():.0%} succeeded." if last["success"].any() else "."
    if "visits" in progress.policy:
        result["coverage"] = float(progress.policy["visits"].any(axis=-1).mean())
        words += f"\nIt visited {result['coverage']:.0%} of its table's states."
    return result, f"{words}\nThe run is in {run.folder}"


def _share_done(run: Run) -> float:
    budget, progress = run.plan.budget, run.progress
    steps, episodes = budget.steps or math.inf, budget.episodes or math.inf
    return max((progress.steps + budget.copies - 1) / steps, len(progress.history) / episodes)


def _run_meant(scene: str, controller: str | None) -> Path:
    """Return the folder that was named, or else the scene's latest."""
    if is_run(Path(scene)):
        return Path(scene)
    prefix = f"{Path(scene).stem.rpartition(':')[2]}-{Path(controller).stem if controller else ''}"
    found = [it for it in RUNS.glob("*/run.json") if it.parent.name.startswith(prefix)]
    if not found:
        raise BadInput(f"--resume: {RUNS}/ has no run of {scene}; name the run's folder")
    return max(found, key=lambda it: it.stat().st_mtime).parent

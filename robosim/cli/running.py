"""Trains and finishes a run on behalf of a command."""

import time
from collections.abc import Callable
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from robosim.arrays import Data
from robosim.cli.output import say
from robosim.cli.signals import on_stop
from robosim.client.connection import Client
from robosim.learning.broadcast import Broadcast
from robosim.learning.catalogue import is_file
from robosim.learning.controller import Step
from robosim.learning.loop import Lane
from robosim.learning.training import Training
from robosim.runs.folder import Run
from robosim.runs.resuming import share_done
from robosim.runs.starting import rehearse
from robosim.text import printable
from robosim.world.scene import Scene

CHECKPOINT_SECONDS = 5.0
REPORT_EPISODES = 3


def learn(client: Client, run: Run, *listeners: Callable[[Lane, Step], None]) -> bool:
    """Train with a progress bar and checkpoints. Return False if the user stopped it."""
    run.spec = run.spec or rehearse(client, run.plan, run.progress)
    if run.finished:
        say(f"{run.folder} is finished, and stays as it is. A larger --steps goes on with it.")
        return True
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
    title = printable(f"{Path(run.plan.name).name} on {run.plan.scene.name}")
    task = bar.add_task(title, total=1, state="")
    next_draw, next_save = 0.0, time.monotonic() + CHECKPOINT_SECONDS

    def draw() -> None:
        state = f"{progress.steps:,} steps"
        if (rate := _recent_success(run)) is not None:
            state += f", {rate:.0%} success"
        bar.update(task, completed=share_done(run), state=state, refresh=True)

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
        run.finished = not training.stopped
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
        "training_success_rate": _recent_success(run),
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


def _recent_success(run: Run) -> float | None:
    return run.progress.history.recent_success() if run.spec and run.spec.successes else None

"""Trains a run to its end, with progress and checkpoints, and then shows what it learned."""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from robosim.abstraction.automatic import AUTO
from robosim.api.console import Interrupted, on_continue, on_stop, progress_bar, say
from robosim.api.moving import counted, moving
from robosim.api.results import Result, engine_in_words, engine_of
from robosim.api.testing import report_of, verdict_on
from robosim.arrays import Array
from robosim.classroom.reporting import Reporting
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.learning.controller import Step, TrialLearner
from robosim.learning.survey import SCALES
from robosim.runs.code import check_same_functions
from robosim.runs.folder import StoredRun
from robosim.runs.starting import dry_run
from robosim.runs.transitions import TransitionLog
from robosim.training.catalogue import is_file
from robosim.training.evaluation import PeriodicTests, practice_phases
from robosim.training.loop import EnvBatch, Listener
from robosim.training.progress import History
from robosim.training.training import Training
from robosim.views.live.broadcast import Broadcast
from robosim.views.trial_log import has_trials
from robosim.world.scene import Scene
from robosim.world.schemas import for_training

CHECKPOINT_SECONDS = 5.0
SAVING_SHARE = 0.1  # of the time spent learning; large tables are saved less often
PROGRESS_CALLS = 100  # in the course of a budget

OnProgress = Callable[[int, dict[str, Array]], object]  # takes the steps, and the latest episodes


def complete(
    client: Client,
    run: StoredRun,
    report: bool | None,
    handle: object,
    to_resume: str,
    on_progress: OnProgress | None = None,
) -> Result:
    """Learn, test, and let go of the run's folder. An interrupt carries the user's `handle`."""
    with run:
        untouched = run.finished
        if report is None:
            report = not untouched
        if not learn(client, run, on_progress=on_progress):
            say(f"Stopped. The run is saved in {run.folder}")
            raise Interrupted(run.folder, handle)
        verdict = verdict_on(client, run, to_resume, keep=not untouched)
        if report and run.lacks("report.png"):
            report_of(client, run).save(run.folder / "report.png")
        return verdict


def learn(
    client: Client, run: StoredRun, *listeners: Listener, on_progress: OnProgress | None = None
) -> bool:
    """Train with a progress bar and checkpoints. Return False if the user stopped it."""
    if not run.spec:  # it is being resumed
        check_same_functions(client, run.folder, run.needs, run.plan)
        run.spec, _ = dry_run(client, run.plan, run.progress.agent)
    if run.finished:
        say(f"{run.folder} is finished, and stays as it is. A larger --steps goes on with it.")
        return True
    training, progress = Training(client, run.plan, run.progress), run.progress
    broadcast, reporting = Broadcast(progress), Reporting(client, run)
    practice = practice_phases(run.plan)
    by_trials = issubclass(run.plan.controller, TrialLearner)
    one_body = run.plan.scene.one_body
    log = TransitionLog(run, training=True) if one_body else None
    if log and (unlearned := log.unlearned()):
        say(f"First it learns from the {len(unlearned):,} real steps since its last checkpoint.")
        training.relive(unlearned)
        run.save()
    next_draw, next_save = 0.0, time.monotonic() + CHECKPOINT_SECONDS

    def draw() -> None:
        if update:
            state = f"{progress.steps:,} steps{_standing(run, practice)}"
            if progress.checks:
                state += f", round {len(progress.checks) + 1}"
            update(1 if run.finished else progress.share_of(run.plan.budget), state)

    def tick(batch: EnvBatch, step: Step) -> None:
        nonlocal next_draw, next_save
        # A real body does not wait, so it is saved only between its episodes.
        trial_over = (by_trials or one_body) and step.ended[0]
        if (now := time.monotonic()) > next_draw or trial_over:
            next_draw = now + 0.2
            draw()
            reporting.update()
            if trial_over or (now > next_save and not (by_trials or one_body)):
                run.save()
                saved = time.monotonic()
                next_save = saved + max(CHECKPOINT_SECONDS, (saved - now) / SAVING_SHARE)

    def stop() -> None:
        training.stopped = True

    def give_up_if_stopped() -> None:
        if training.stopped:
            raise KeyboardInterrupt

    training.brief = not listeners
    if practice[-1] and not (by_trials or one_body):
        training.listeners.append(PeriodicTests(client, run.plan, progress))
    training.listeners += [*listeners, broadcast, tick]
    if calls := on_progress and ProgressCalls(on_progress, training):
        training.listeners.append(calls)
    client.while_waiting += [broadcast.publish, reporting.update, give_up_if_stopped]
    title = f"{Path(run.plan.name).name} on {run.plan.scene.name}"
    with (
        on_stop(stop),
        moving(client, run.plan.scene, f"to learn for {_most_left(run)}", log),
        on_continue(training.skip_time),
        progress_bar(title, lambda: progress.seconds) as update,
    ):
        try:
            reporting.update()
            training.run()
            if calls:
                calls.catch_up()
            draw()
            reporting.finish("training" if training.stopped else "testing")
        except KeyboardInterrupt:
            stop()
        except Exception:
            run.save()
            mended = " Add -c FILE to use a mended controller." if is_file(run.plan.name) else ""
            say(f"The run is saved in {run.folder}; --resume goes on with it.{mended}")
            raise
        finally:
            del client.while_waiting[-3:]
        run.save()
    if calls and calls.error:
        calls.error.add_note(f"The run is saved in {run.folder}")
        raise calls.error
    return not training.stopped


class ProgressCalls:
    """A listener that tells the user's `on_progress` of each episode, once.

    It goes by the budget and never by the clock, so runs with the same budget can be compared at
    the same steps. An exception stops training as Ctrl-C does, after the steps that are under way.
    """

    def __init__(self, on_progress: OnProgress, training: Training) -> None:
        self._on_progress, self._training = on_progress, training
        self._progress, self._budget = training.progress, training.plan.budget
        self._told, self._mark = len(self._progress.history), self._marks_passed()
        self._one_body = training.plan.scene.one_body
        self.error: BaseException | None = None

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        if self._one_body and not step.ended[0]:  # a real body does not wait
            return
        if (mark := self._marks_passed()) > self._mark:
            self._mark = mark
            self.catch_up()

    def catch_up(self) -> None:
        told, history = self._told, self._progress.history
        if len(history) > told and not self.error:
            self._told, episodes = len(history), columns_of(history.episodes[told:].copy(), told)
            try:
                self._on_progress(self._progress.steps, episodes)
            except (Exception, SystemExit) as error:
                self.error, self._training.stopped = error, True

    def _marks_passed(self) -> int:
        if episodes := self._budget.episodes:
            return PROGRESS_CALLS * len(self._progress.history) // episodes
        return PROGRESS_CALLS * self._progress.steps // (self._budget.fewest_steps or 1)


def check_on_progress(on_progress: object) -> None:
    if not (on_progress is None or callable(on_progress)):
        raise BadInput("on_progress: give a function of the steps and the latest episodes")


def columns_of(rows: Array, earlier: int = 0) -> dict[str, Array]:
    """Return episodes as the columns of episodes.csv. They are numbered after `earlier` ones."""
    columns = {name: rows[name] for name in rows.dtype.names or ()}
    return {"episode": earlier + np.arange(1, len(rows) + 1), **columns}


def _most_left(run: StoredRun) -> str:
    assert run.spec
    budget, progress = run.plan.budget, run.progress
    if not budget.most_steps:
        return counted((budget.episodes or 0) - len(progress.history))
    steps = budget.most_steps - progress.steps
    seconds = steps * run.spec.dt
    length = f"{seconds:.0f} s" if seconds < 3600 else f"{seconds / 3600:.1f} hours"
    return f"up to {length if seconds >= 1 else f'{steps:,} steps'}"


def film(client: Client, run: StoredRun, scene: Scene, seed: int, path: Path) -> None:
    from robosim.views.film import check_film_path, write_film
    from robosim.views.trial_film import write_trial_film

    check_film_path(path)
    write = write_trial_film if has_trials(run.progress.policy) else write_film
    if path.suffix.lower() == ".html":
        from robosim.views.live.replay_page import write_replay

        write = write_replay
    write(path, client, run, scene, seed)


def result_of(run: StoredRun, verdict: Result | None = None) -> Result:
    """Say what training did. The last words are the verdict's, where there has been a test."""
    progress = run.progress
    result = {
        "run": str(run.folder),
        "steps": progress.steps,
        "episodes": len(progress.history),
        "seconds": progress.seconds,
        "simulated_seconds": progress.simulated_seconds,
        "experience": progress.simulated_seconds,
        "training_success_rate": _recent_success(run),
        "tests": msgspec.to_builtins(progress.tests),
        "policy_steps": progress.policy_steps,
        **engine_of(for_training(run.plan.scene)),
    }
    words = f"{progress.words()}.{engine_in_words(result)}"
    if issubclass(run.plan.controller, TrialLearner):
        words += f"\n{_trials_in_words(run)}"
    if progress.checks and isinstance(steps := run.plan.budget.steps, tuple):
        words += f"\nIt needed more than {steps[0]:,} steps, and could take up to {steps[1]:,}."
    if len(progress.history) and not verdict:
        last = progress.history.episodes[-100:]
        doing = "in practice" if practice_phases(run.plan)[progress.phase] else "still exploring"
        words += f"\nThe last {len(last)}, {doing}, returned {last['return'].mean():.4g} each"
        rate = result["training_success_rate"]
        words += f", and {rate:.0%} succeeded." if rate else "."
    if kept := progress.kept_in_words():
        words += f"\n{kept}"
    if SCALES in progress.policy:  # most rows of hashed tiles stand for nothing
        result["abstraction"] = AUTO
        words += f"\nIts abstraction is {AUTO}; `robosim show` on the run says what that found."
    elif "visits" in progress.policy:
        result["coverage"] = float(progress.policy["visits"].any(axis=-1).mean())
        words += f"\nIt visited {result['coverage']:.0%} of its table's states."
    words += f"\nThe run is in {run.folder}"
    if verdict:
        return Result(result | verdict, f"{words}\n{verdict.words}")
    return Result(result, words)


def _trials_in_words(run: StoredRun) -> str:
    progress = run.progress
    successes = progress.history.episodes["success"] == 1
    words = f"That is {progress.simulated_seconds:.1f} s of experience, on one body."
    ticks = round(progress.simulated_seconds / run.spec.dt) if run.spec else 0
    if (missed := ticks - progress.steps) > 0:
        words += f" It missed {missed:,} of the device's ticks."
    if not successes.any():
        return f"{words} No trial has succeeded yet."
    first = successes.argmax()
    seconds = progress.history.episodes["step"][first] / progress.steps * progress.simulated_seconds
    return f"{words} Trial {first + 1} was the first to succeed, and ended after {seconds:.1f} s."


def _recent_success(run: StoredRun) -> float | None:
    """Return the success of training's latest episodes, unless they are practice."""
    history = History(run.episodes)
    judged = run.spec.successes if run.spec else (history.episodes["success"] == 1).any()
    return history.recent_success() if judged else None


def _standing(run: StoredRun, practice: list[bool]) -> str:
    """Say how a run is doing at its task, as the progress bar's last words."""
    progress = run.progress
    if practice[-1] and progress.tests and (rate := progress.tests[-1].success_rate) is not None:
        return f", {rate:.0%} success in a test"
    if issubclass(run.plan.controller, TrialLearner):
        successes = np.sum(progress.history.episodes["success"] == 1)
        return f", {successes} of {len(progress.history)} trials succeeded"
    if practice[progress.phase]:
        return ", practising"
    rate = progress.history.recent_success() if run.spec and run.spec.successes else None
    return "" if rate is None else f", {rate:.0%} success while exploring"

"""The controller's own process under `robosim watch`: it learns a trial, or it plays a run.

It tells its parent ("started", facts), ("world", token), ("episodes", rows, steps, seconds, share),
("validating",), ("learned", folder) and ("result", data, words).
"""

import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np

from robosim.api import training
from robosim.api.verdict import verdict_on
from robosim.arrays import Data
from robosim.cli.trial import Trial
from robosim.client.access import Access
from robosim.client.connection import Client
from robosim.learning.broadcast import Broadcast
from robosim.learning.controller import NO_FUNCTIONS, Controller, Step
from robosim.learning.loop import TEST, Lane, Setup, open_lanes, play
from robosim.learning.plan import make_plan
from robosim.learning.progress import Progress
from robosim.runs import code
from robosim.runs.description import Description
from robosim.runs.folder import Run
from robosim.runs.needs import require
from robosim.runs.resuming import resumed
from robosim.runs.starting import new_run
from robosim.runs.transfer import checked_scene_for
from robosim.views.live.child import Link
from robosim.world.scene import Scene
from robosim.world.schemas import TRAINING_KEYS, changed, data_of

PATIENCE = 90.0  # seconds to wait for the service, which may be building a large map
NEWS_SECONDS = 0.25


class Reporter:
    """A training listener that hands each phase's first world to the viewer, and sends results."""

    def __init__(self, link: Link, run: Run) -> None:
        self._link, self._run = link, run
        self._lane: Lane | None = None
        self._sent, self._due = 0, 0.0

    def __call__(self, lane: Lane, step: Step) -> None:
        if lane is not self._lane and lane.first == 0:
            self._lane = lane
            if lane.controller.learning:
                hand_over(self._link, lane)
            else:
                self._link.send("validating")
        if time.monotonic() > self._due:
            self.send()

    def send(self) -> None:
        progress, budget = self._run.progress, self._run.plan.budget
        new, self._sent = progress.history.episodes[self._sent :], len(progress.history)
        rows = np.column_stack([new[key] for key in ("return", "length", "success")])
        self._link.send(
            "episodes", rows, progress.steps, progress.seconds, progress.share_of(budget)
        )
        self._due = time.monotonic() + NEWS_SECONDS


def hand_over(link: Link, lane: Lane) -> None:
    """Wait until the viewer has the world, so that it misses nothing."""
    link.send("world", lane.world.token)
    link.receive()


def learn(link: Link, address: str, keys: Path | None, trial: Trial) -> None:
    with Access(address, keys) as access, ExitStack() as stack:
        client = access.client
        client.timeout = PATIENCE
        run = stack.enter_context(_run_for(client, trial))
        untouched = run.finished
        link.send("started", _facts(run, run.plan.scene))
        reporter = Reporter(link, run)
        client.while_waiting.append(reporter.send)
        finished = training.learn(client, run, reporter)
        summary = training.result_of(run)
        result, words = dict(summary), summary.words
        if not finished:
            link.send("stopped", result, words)
            return
        reporter.send()
        link.send("learned", result, words)
        verdict = verdict_on(client, run)
        link.send("tested", dict(verdict.test))
        summary = training.result_of(run, verdict)
        result, words = dict(summary), summary.words
        if trial.report and not untouched:
            report, film = run.folder / "report.png", run.folder / "film.gif"
            training.report_of(client, run).save(report)
            training.film(client, run, run.plan.scene, 0, film)
            result |= {"report": str(report), "film": str(film)}
            words += f"\nThe report is {report}, and the film {film}"
        link.send("result", result, words)


def perform(link: Link, address: str, keys: Path | None, trial: Trial) -> None:
    """Play a run's policy on test episodes, for as long as the viewer lets it."""
    with Access(address, keys) as access:
        client = access.client
        client.timeout = PATIENCE
        run = Run.open(Path(trial.source), trial.controller)
        scene, agent = checked_scene_for(client, run, None, trial.keys), run.agent()
        setup = Setup(run.plan.controller, agent, scene, 1, TEST, (trial.seed or 0,))
        broadcast = Broadcast(Progress(agent))
        client.while_waiting.append(broadcast.publish)
        with open_lanes(client, setup) as lanes:
            link.send("started", _facts(run, scene))
            Reporter(link, run).send()
            hand_over(link, lanes[0])
            play(lanes, lambda _: True, broadcast)


def _run_for(client: Client, trial: Trial) -> Run:
    source, controller, keys, seed = trial.source, trial.controller, trial.keys, trial.seed
    if trial.resume:
        return resumed(source, controller, keys, trial.out, seed, trial.reuse)
    if not trial.is_run:
        out, reuse = trial.out, trial.reuse
        return new_run(client, source, controller, keys, seed or 0, out, reuse, trial.typed)
    # A saved run starts again with its own scene, budget and parameters.
    folder = Path(source)
    require(folder, said := Description.read(folder), False, NO_FUNCTIONS, training=True)
    own = controller is None or code.is_own(folder, said, controller)
    old = Run.open(folder, controller if own else None).plan
    parameters = msgspec.to_builtins(old.parameters)
    settings = {**parameters, **msgspec.to_builtins(old.budget)}
    general = {k: v for k, v in settings.items() if k in TRAINING_KEYS and v is not None}
    scene = changed(old.scene, {"train": {**general, Path(old.name).stem: parameters}})
    name, kind = (old.name, old.controller) if own else (controller, None)
    plan = make_plan(scene, name, keys, seed or 0, kind)
    if not trial.reuse:
        return Run.create(plan)
    earlier = Run.open(trial.reuse, controller).progress
    return Run.create(plan, progress=Progress.reusing(plan, earlier.policy))


def _facts(run: Run, scene: Scene) -> Data:
    return {
        "scene": data_of(scene),
        "controller": Path(run.plan.name).name,
        "parameters": msgspec.to_builtins(run.plan.parameters),
        "tables": None if run.plan.controller.learn is Controller.learn else run.folder,
    }

"""The controller's own process under `robosim watch`: it learns a trial, or it plays a run.

It tells its parent ("started", facts), and waits for ("begun",). Then come ("world", token),
("episodes", news), ("validating",) and ("path", picture, words). After each stage of its work it
sends the stage's name, with the result so far as data and in words.
"""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from robosim import palette, plugins
from robosim.api import testing, training
from robosim.api.console import resume_command, say
from robosim.api.results import Result
from robosim.api.testing import verdict_on
from robosim.arrays import Data
from robosim.cli.reporter import Reporter, hand_over
from robosim.cli.trial import Trial
from robosim.client.connection import Client
from robosim.client.private import Access
from robosim.learning.controller import NO_FUNCTIONS
from robosim.runs import code
from robosim.runs.checkpoint import Manifest
from robosim.runs.code import require
from robosim.runs.folder import StoredRun
from robosim.runs.starting import learns, new_run, resumed
from robosim.runs.transfer import checked_scene_for
from robosim.training.broadcast import Broadcast, tunable
from robosim.training.child import ENDED, Link
from robosim.training.loop import TEST, Setup, open_batches, play
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.views.narration import narrator_for
from robosim.views.replay import replay_of
from robosim.world.loader import as_source, take_scene_keys
from robosim.world.overlay import merged
from robosim.world.scene import Scene
from robosim.world.schemas import data_of

PATIENCE = 90.0  # seconds to wait for the service, which may be building a large map


def learn(link: Link, address: str, keys: Path | None, trial: Trial) -> None:
    with Access(address, keys) as access, ExitStack() as stack:
        client = access.client
        client.timeout = PATIENCE
        run = stack.enter_context(_run_for(client, trial))
        untouched = run.finished
        if not _begin(link, client, trial, run, run.plan.scene):
            return
        say(f"Try {trial.number} is in {run.folder}")
        reporter = Reporter(link, run)
        client.while_waiting.append(reporter.send)
        finished = training.learn(client, run, reporter)
        reporter.send()
        _tell(link, "learned" if finished else "stopped", training.result_of(run))
        if not finished:
            _send_path_if_replaced(link, client, run, run.plan.scene, trial)
            return
        to_resume = resume_command("train", run.folder, trial.connect, keys)
        result = training.result_of(run, verdict_on(client, run, to_resume, keep=not untouched))
        reporter.send()
        _tell(link, "tested", result)
        _send_path(link, client, run, run.plan.scene, trial)
        if trial.report and (run.lacks("report.png") or run.lacks("film.gif")):
            report, film = run.folder / "report.png", run.folder / "film.gif"
            testing.report_of(client, run).save(report)
            result["report"] = str(report)
            result.words += f"\nThe report is {report}"
            _tell(link, "drawn", result)
            training.film(client, run, run.plan.scene, 0, film)
            result["film"] = str(film)
            result.words += f", and the film {film}"
        _tell(link, "result", result)


def perform(link: Link, address: str, keys: Path | None, trial: Trial) -> None:
    """Play a run's policy on test episodes, for as long as the viewer lets it."""
    with Access(address, keys) as access:
        client = access.client
        client.timeout = PATIENCE
        run = StoredRun.open(Path(trial.source), trial.controller)
        scene, agent = checked_scene_for(client, run, None, trial.keys), run.agent()
        setup = Setup(run.plan.controller, agent, scene, 1, TEST, (trial.seed or 0,))
        broadcast = Broadcast(Progress(agent), narrator_for)
        client.while_waiting.append(broadcast.publish)
        with suppress(KeyboardInterrupt), open_batches(client, setup) as batches:
            if _begin(link, client, trial, run, scene):
                Reporter(link, run).send()
                hand_over(link, batches[0])
                play(batches, lambda _: True, broadcast)
        if trial.number:
            _send_path_if_replaced(link, client, run, scene, trial)


def _tell(link: Link, stage: str, result: Result) -> None:
    link.send(stage, dict(result), result.words)


def _send_path_if_replaced(link: Link, *arguments: Any) -> None:
    """When the page is closing, nobody would see it."""
    if ("replaced",) in link.arrived():
        _send_path(link, *arguments)


def _send_path(link: Link, client: Client, run: StoredRun, scene: Scene, trial: Trial) -> None:
    """Draw the first test episode. Tries in one scene all get the same one."""
    from robosim.views.plans import can_draw, thumbnail

    if can_draw(replay := replay_of(client, run, run.progress.policy, scene, 0)):
        ending = replay.spec.outcome_in_words(replay.outcome)
        words = f"A test: {len(replay.looks) - 1:,} steps, {ending}"
        link.send("path", thumbnail(replay, palette.of_try(trial.number)), words)


def _run_for(client: Client, trial: Trial) -> StoredRun:
    source, controller, keys, seed = trial.source, trial.controller, trial.keys, trial.seed
    if trial.resume:
        return resumed(client, source, controller, keys, trial.out, seed, trial.reuse)
    if not trial.is_run:
        out, reuse = trial.out, trial.reuse
        return new_run(client, source, controller, keys, seed or 0, out, reuse, trial.typed)
    # A saved run starts again with its own code, which need not be anywhere else.
    folder = Path(source)
    require(folder, said := Manifest.read(folder), False, NO_FUNCTIONS, training=True)
    name, kind = controller, None
    if controller is None or code.is_own(folder, said, controller):
        old = StoredRun.open(folder, controller).plan
        name, kind = old.name, old.controller
        keys = merged(msgspec.to_builtins(old.parameters), keys)
    plan = make_plan(as_source(source), name, keys, seed or 0, kind)
    if not trial.reuse:
        return StoredRun.create(plan)
    earlier = StoredRun.open(trial.reuse, controller).progress
    return StoredRun.create(plan, progress=Progress.reusing(plan, earlier.policy))


def _begin(link: Link, client: Client, trial: Trial, run: StoredRun, scene: Scene) -> bool:
    """Say what is to be learned or played. Return whether the parent still wants it."""
    link.send("started", facts_of(trial, run, scene) | {"learns": learns(client, run.plan)})
    return link.receive() != ENDED


def facts_of(trial: Trial, run: StoredRun, scene: Scene) -> Data:
    plan, source = run.plan, as_source(trial.source) if trial.is_run else trial.source
    written, own = take_scene_keys(source, trial.keys).written, Path(plan.name).stem
    # A key in `[train]` beats an installed controller's table, but not that of a user's own.
    has_table = own in written.get("train", {}) and own not in plugins.names("controller")
    return {
        "folder": run.folder,
        "scene": data_of(scene),
        "written": written,
        "table": f"train.{own}" if has_table else "train",
        "controller": Path(plan.name).name,
        "parameters": msgspec.to_builtins(plan.parameters),
        "tunable": tunable(plan.controller, plan.parameters, ""),
        "unused": [*plan.controller.unused(plan.parameters)],
        "budget": msgspec.to_builtins(plan.budget),
        "seed": plan.seed,
        "reused": f"from {trial.reuse.name}" if trial.reuse else "empty",
    }

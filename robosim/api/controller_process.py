"""The controller's own process under `robosim watch`: it learns a trial, or it plays a run.

views/live/messages.py has what it says to its parent.
"""

import os
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from contextlib import suppress
from functools import reduce
from pathlib import Path

import msgspec
import numpy as np

from robosim import palette, plugins
from robosim.abstraction.automatic import AUTO
from robosim.api import testing, training
from robosim.api.console import resume_command, say
from robosim.api.moving import moving
from robosim.api.results import Result
from robosim.api.run import functions_of
from robosim.arrays import Data, Floats
from robosim.checking import keys_of
from robosim.client.connection import Client, RemoteWorld
from robosim.client.private import Access, Device
from robosim.client.processes import Link
from robosim.errors import Failure
from robosim.learning.controller import NO_FUNCTIONS, Step, TrialLearner
from robosim.runs import code
from robosim.runs.checkpoint import Manifest
from robosim.runs.folder import StoredRun
from robosim.runs.starting import for_body, learns, new_run, resumed
from robosim.runs.transfer import checked_scene_for, physical_keys, scene_behind
from robosim.training.bundle import in_users_code
from robosim.training.catalogue import (
    Choice,
    choice_of,
    find_controller,
    is_file,
    name_of,
    sections_of,
)
from robosim.training.evaluation import phase_names, practice_phases
from robosim.training.loop import TEST, EnvBatch, Setup, open_batches, play
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.views.live.broadcast import Broadcast, tunable
from robosim.views.live.messages import (
    News,
    Notice,
    Proceed,
    Reached,
    Replaced,
    Stage,
    Started,
    Thumbnail,
    Trial,
    Validating,
    WorldOpened,
)
from robosim.views.replay import replay_of
from robosim.world.loader import as_source, take_scene_keys, with_keys
from robosim.world.overlay import merged
from robosim.world.scene import Scene
from robosim.world.schemas import data_of
from robosim.world.stored import is_run

PATIENCE = 90.0  # seconds to wait for the service, which may be building a large map
NEWS_SECONDS = 0.25
PHYSICAL = "A robot drives what was learned on a grid. The figures and curves are the grid's."
MOST_PULLS = 10_000  # on a bandit's curve
LONGEST_WATCH = 720_000  # steps, which is 4 hours at 50 Hz; a learner on one body keeps them all


def main(
    link: Link, address: str, keys: Path | None, trial: Trial, device: Device | None = None
) -> None:
    try:
        with Access(address, keys, device) as access:
            client = access.client
            client.timeout = PATIENCE
            if trial.learning:
                with _run_for(client, trial) as run:
                    _learn(Reporter(link, client, trial, run, run.plan.scene), keys)
            else:
                _play(link, client, trial)
    except Failure:
        raise
    except Exception as error:
        if os.environ.get("ROBOSIM_TRACEBACK") or not (words := in_users_code(error)):
            raise
        raise Failure(words) from None


class PullRewards:
    """A bandit's mean reward at each pull, counted from when the learner first met its arms."""

    def __init__(self) -> None:
        self._sums, self._counts = np.zeros((2, MOST_PULLS))
        self._steps: Counter[EnvBatch] = Counter()

    def add(self, batch: EnvBatch, step: Step) -> None:
        spec, pull = batch.world.spec, self._steps[batch]
        self._steps[batch] += 1
        if spec.details["new_arms"]:
            pull %= spec.step_limit
        if pull < MOST_PULLS:
            self._sums[pull] += step.reward.sum()
            self._counts[pull] += batch.copies

    def means(self) -> Floats:
        reached = self._counts > 0
        return self._sums[reached] / self._counts[reached]


class Reporter:
    """Tells the parent of a run. As a training listener, it hands over each phase's first world."""

    def __init__(
        self, link: Link, client: Client, trial: Trial, run: StoredRun, scene: Scene
    ) -> None:
        self.client, self.trial, self.run = client, trial, run
        self._link, self._scene = link, scene
        self._batch: EnvBatch | None = None
        self._sent, self._due = 0, 0.0
        self._practice = practice_phases(run.plan)[-1]
        self._shown: RemoteWorld | None = None
        self._pulls = PullRewards()
        client.on_notice.append(lambda words: link.send(Notice(words)))

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        if batch is not self._batch and batch.first == 0:
            self._batch = batch
            if batch.controller.learning:
                self.hand_over(batch.world)
            else:
                self._link.send(Validating())
        if "new_arms" in batch.world.spec.details and batch.controller.learning:
            self._pulls.add(batch, step)
        if time.monotonic() > self._due:
            self.send_news()

    def begin(self) -> bool:
        """Say what is to be learned or played. Return whether the parent still wants it."""
        learning = learns(self.client, self.run.plan)
        self._link.send(started(self.trial, self.run, self._scene, learning))
        return self._link.receive() == Proceed()

    def hand_over(self, world: RemoteWorld) -> None:
        """Wait until the viewer has the world. The wait does not count as time spent learning."""
        if world is not self._shown:
            began, self._shown = time.monotonic(), world
            self._link.send(WorldOpened(world.token))
            self._link.receive()
            self.client.paused_seconds += time.monotonic() - began

    def show_body(self) -> None:
        """Hand a real body over as it is asked to start, since it cannot wait after that."""
        if self._scene.one_body and self.client.worlds:
            self.hand_over(self.client.worlds[-1])

    def send_news(self) -> None:
        run, progress, episodes = self.run, self.run.progress, self.run.progress.history.episodes
        new = episodes[self._sent :] if self._sent else run.episodes
        self._sent = len(episodes)
        ends = [bisect_right(episodes["step"], test.step) for test in progress.tests]
        news = News(
            rows=np.column_stack([new[key] for key in ("return", "length", "success")]),
            tests=[
                (end, test.mean_return, test.mean_steps, test.success_rate)
                for end, test in zip(ends, progress.tests, strict=True)
            ],
            pulls=self._pulls.means(),
            marks=marks_of(run),
            practice=self._practice,
            steps=progress.steps,
            seconds=progress.seconds,
            share=progress.share_of(run.plan.budget),
        )
        self._link.send(news)
        self._due = time.monotonic() + NEWS_SECONDS

    def reached(self, stage: Stage, result: Result) -> None:
        self.send_news()
        self._link.send(Reached(stage, dict(result), result.words))

    def send_thumbnail(self) -> None:
        """Draw the first test episode. Tries in one scene all get the same one."""
        from robosim.views.plans import can_draw, thumbnail

        if self._scene.one_body:
            return
        replay = replay_of(self.client, self.run, self.run.progress.policy, self._scene, 0)
        if can_draw(replay):
            ending = replay.spec.outcome_in_words(replay.outcome)
            words = f"A test: {len(replay.looks) - 1:,} steps, {ending}"
            self._link.send(Thumbnail(thumbnail(replay, palette.of_try(self.trial.number)), words))

    def leave(self) -> None:
        """End early. A try stays on the page if it was replaced, and so needs its thumbnail."""
        if self.trial.number and Replaced() in self._link.arrived():
            self.send_thumbnail()


def _learn(reporter: Reporter, keys: Path | None) -> None:
    client, trial, run = reporter.client, reporter.trial, reporter.run
    untouched = run.finished
    if not reporter.begin():
        return
    say(f"Try {trial.number} is in {run.folder}")
    client.while_waiting += [reporter.send_news, reporter.show_body]
    if not training.learn(client, run, reporter):
        reporter.reached(Stage.STOPPED, training.result_of(run))
        reporter.leave()
        return
    reporter.reached(Stage.LEARNED, training.result_of(run))
    to_resume = resume_command("train", run.folder, trial.connect, keys)
    verdict = testing.verdict_on(client, run, to_resume, keep=not untouched)
    reporter.reached(Stage.TESTED, result := training.result_of(run, verdict))
    reporter.send_thumbnail()
    if trial.report and (run.lacks("report.png") or run.lacks("film.gif")):
        report, film = run.folder / "report.png", run.folder / "film.gif"
        testing.report_of(client, run).save(report)
        result["report"] = str(report)
        result.words += f"\nThe report is {report}"
        reporter.reached(Stage.DRAWN, result)
        if not run.plan.scene.one_body:
            training.film(client, run, run.plan.scene, 0, film)
            result["film"] = str(film)
            result.words += f", and the film {film}"
    reporter.reached(Stage.DONE, result)


def _play(link: Link, client: Client, trial: Trial) -> None:
    """Play a run's policy on test episodes, for as long as the viewer lets it."""
    functions = functions_of(trial.reward, trial.features)
    run = StoredRun.open(Path(trial.source), choice_of(trial.controller), functions=functions)
    if functions.names:
        code.check_same_functions(client, run.folder, run.needs, run.plan)
    keys = trial.keys
    if trial.physical:
        keys = {"description": PHYSICAL} | physical_keys(run.plan.scene, None, keys)
    scene, agent = checked_scene_for(client, run, None, keys), run.agent()
    setup = Setup(run.plan.controller, agent, scene, 1, TEST, (trial.seed or 0,))
    # The page's fields and restarts are for what is learned, which is the grid and not the robot.
    learned = scene_behind(run, None, trial.keys) if trial.physical else scene
    reporter, broadcast = Reporter(link, client, trial, run, learned), Broadcast(Progress(agent))
    client.while_waiting.append(broadcast.publish)
    with suppress(KeyboardInterrupt), open_batches(client, setup) as batches:
        if reporter.begin():
            reporter.send_news()
            reporter.hand_over(batches[0].world)
            with moving(client, scene, "episode after episode, until you stop it"):
                play(batches, lambda _: True, broadcast)
    reporter.leave()


def _run_for(client: Client, trial: Trial) -> StoredRun:
    source, keys, seed, out, reuse = trial.source, trial.keys, trial.seed, trial.out, trial.reuse
    choice, functions = choice_of(trial.controller), functions_of(trial.reward, trial.features)
    if trial.physical:  # a scene that no robot can drive is refused before it is learned
        scene = take_scene_keys(_source_of(trial), keys).scene
        with_keys(scene, physical_keys(scene, None, {}))
    if trial.resume:
        return resumed(client, source, choice, keys, out, seed, reuse, functions)
    folder = Path(source)
    if not is_run(folder) or isinstance(choice, type) or functions.names:
        keys = keys | _keeping_going(trial, choice)
        return new_run(client, source, choice, keys, seed or 0, out, reuse, trial.typed, functions)
    # A saved run starts again with its own code, which need not be anywhere else.
    manifest = Manifest.read(folder)
    code.require(folder, manifest, False, NO_FUNCTIONS, training=True)
    name, kind = choice, None
    if choice is None or code.is_own(folder, manifest, choice):
        old = StoredRun.open(folder, choice).plan
        name, kind = old.name, old.controller
        keys = merged(msgspec.to_builtins(old.parameters), keys)
    keys = keys | _keeping_going(trial, kind or name)
    plan = make_plan(as_source(source), name, keys, seed or 0, kind, strict=trial.typed)
    plan = for_body(client, plan, {})
    if not reuse:
        return StoredRun.create(plan)
    earlier = StoredRun.open(reuse, choice).progress
    return StoredRun.create(plan, progress=Progress.reusing(plan, earlier.policy))


def _keeping_going(trial: Trial, choice: Choice) -> Data:
    """Return the keys that let a learner on one body go on, unless it was told when to stop."""
    if not trial.attended:
        return {}
    scene, keys, _ = take_scene_keys(_source_of(trial), trial.keys)
    name = name_of(choice) or scene.controller
    kind = choice if isinstance(choice, type) else None if is_file(name) else find_controller(name)
    if not kind or "keep_going" not in keys_of(kind.Parameters):
        return {}
    given = scene.train | scene.train.get(Path(name).stem, {}) | keys
    limited = isinstance(given.get("steps"), int) or given.keys() & {"episodes", "successes"}
    if limited or "steps" in keys or given.get("keep_going", True) is not True:
        return {}
    return {"keep_going": True, "steps": LONGEST_WATCH}


def _source_of(trial: Trial) -> str:
    return as_source(trial.source) if is_run(Path(trial.source)) else trial.source


def started(trial: Trial, run: StoredRun, scene: Scene, learning: bool) -> Started:
    plan, (_, given, written) = run.plan, take_scene_keys(_source_of(trial), trial.keys)
    train, sections = written.get("train", {}), sections_of(plan.name, plan.controller)
    tables = [train.get(name, {}) for name in ([AUTO, *sections] if plan.automatic else sections)]
    # A key in `[train]` beats an installed controller's table, but not that of a user's own.
    own = Path(plan.name).stem
    has_table = own in train and own not in plugins.names("controller")
    return Started(
        folder=run.folder,
        scene=data_of(scene),
        written=written,
        training=reduce(merged, [train, *tables, given]),
        table=f"train.{own}" if has_table else "train",
        controller=Path(plan.name).name,
        parameters=msgspec.to_builtins(plan.parameters),
        tunable=tunable(plan.controller, plan.parameters, ""),
        unused=[*plan.controller.unused(plan.parameters)],
        budget=msgspec.to_builtins(plan.budget),
        seed=plan.seed,
        reused=f"from {trial.reuse.name}" if trial.reuse else "empty",
        learns=learning,
        one_body=scene.one_body,
        by_trials=issubclass(plan.controller, TrialLearner),
    )


def marks_of(run: StoredRun) -> list[tuple[int, Data]]:
    """Return each change by hand and each phase, after the count of the episodes before it."""
    progress, episodes = run.progress, run.progress.history.episodes
    marks = [
        (bisect_right(episodes["step"], change.get("step", 0)), change)
        for change in progress.changes
    ]
    if len(phases := phase_names(run.plan)) > 1:
        first = episodes["phase"][0] if len(episodes) else progress.phase
        marks += [
            (bisect_left(episodes["phase"], number), {"key": "phase", "value": name})
            for number, name in enumerate(phases)
            if first <= number <= progress.phase
        ]
    return sorted(marks, key=lambda mark: mark[0])

"""`robosim watch` at work: one page, and the controllers' processes that come and go behind it."""

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from robosim import plugins
from robosim.arrays import Data
from robosim.client.processes import Child, Ended
from robosim.errors import Failure
from robosim.shell import command_line
from robosim.views.live.controls import png_address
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
from robosim.views.live.next_try import NextTry
from robosim.views.live.player import TICK
from robosim.views.live.tries import Try, settings_of
from robosim.views.live.viewer import Viewer


@dataclass(frozen=True)
class Owner:
    """What a session needs of whoever opened it."""

    start: Callable[[Trial], Child]  # a controller's process
    say: Callable[[str], None]
    take_result: Callable[[Reached], None]  # once a try has no more to add to it
    resume_command: Callable[[str], str]  # for a run's folder
    folder: Path  # in which the processes work
    attended: bool  # someone is there, so a try that fails need not end the session


@dataclass(eq=False)
class ControllerJob:
    """A controller's process, and what it has said so far."""

    child: Child
    trial: Trial
    started: Started | None = None
    reached: Reached | None = None  # None until it learns, and once it has failed
    record: Try | None = None  # once it has been on show as a try
    dismissed: bool = False  # so its end is no surprise

    @property
    def stage(self) -> Stage | None:
        return self.reached.stage if self.reached else None

    @property
    def one_body(self) -> bool:
        return bool(self.started and self.started.one_body)

    def dismiss(self) -> None:
        self.dismissed = True
        self.child.stop()


class Session:
    """The tries of one page. Each learns in a process of its own, and then another plays it.

    A new try takes over only once it has started, so one that is refused stops nothing.
    """

    def __init__(
        self, viewer: Viewer, owner: Owner, child: Child, trial: Trial, started: Started
    ) -> None:
        self.viewer, self._owner = viewer, owner
        self.latest = ControllerJob(child, trial, started)  # the newest try's
        self.failure: Failure | None = None  # of that try
        self._jobs = [self.latest]  # whose processes have not ended
        self._on_show: ControllerJob | None = None
        self._next: ControllerJob | None = None  # takes over if it manages to start
        self._to_play: Trial | None = None  # a learned policy, until somebody is there to see it
        self._lasting: Data = {}  # learning goes on with these keys, once its tables are saved
        self._next_try = NextTry(viewer, trial, self._ask, self._put_off, owner.folder, owner.say)
        viewer.hands.on_lasting = self._go_on_with
        self._begin(self.latest, started)

    @property
    def finished(self) -> bool:
        """Whether nothing is learning, and every try that was not stopped has given its result."""
        stages = {job.stage for job in (*self._jobs, self.latest) if not job.dismissed}
        return not (self._next or self.viewer.learning) and stages <= {None, Stage.DONE}

    def tick(self) -> None:
        """Hear the processes, start any that are due, and draw one picture."""
        self._listen()
        self._next_try.tick()
        if self._to_play and (self._owner.attended or self.viewer.page.get_clients()):
            self._on_show, self._to_play = self._start(self._to_play), None
            self._on_show.child.send(Proceed())
        self._pause_if_deserted()
        self.viewer.tick()

    def finish_reports(self, skipped: Callable[[], bool]) -> None:
        """Wait for the test and the report of each try that has learned. A film takes too long."""

        if self.latest.one_body and self.latest.stage is Stage.LEARNED:
            return  # its test moves a real body, which must stop now

        def reporting() -> bool:
            self._listen()
            stages = {job.stage for job in self._jobs if not job.dismissed}
            return bool(stages & {Stage.LEARNED, Stage.TESTED}) and not skipped()

        if reporting():
            self._owner.say(
                "Learning is over. Finishing its test and report; Ctrl-C again skips them."
            )
        while reporting():
            time.sleep(TICK)

    def close(self) -> None:
        """End every process, let one that is learning save its run, and say what is left undone."""
        self._lasting = {}
        with ExitStack() as children:
            for job in self._jobs:
                children.enter_context(job.child)
                job.dismiss()
        for job in self._jobs:
            while not isinstance(message := job.child.receive(), Ended):
                self._record(job, message)
            self._tidy(job)

    def _pause_if_deserted(self) -> None:
        """A real rig whose learner never stops moves only for as long as it is watched."""
        viewer, started = self.viewer, self.latest.started
        endless = started and started.parameters.get("keep_going") and viewer.learning
        if endless and viewer.player.one_body and viewer.page.gone and not viewer.pace.paused:
            viewer.player.pause_or_resume()
            self._owner.say("The page is closed, so the rig is paused. Open it, and press Resume.")

    # Starting and replacing tries

    def _start(self, trial: Trial) -> ControllerJob:
        self._jobs.append(job := ControllerJob(self._owner.start(trial), trial))
        return job

    def _ask(self, trial: Trial) -> None:
        """Start a try, which is a run of its own in a new folder."""
        self._put_off()
        self._next = self._start(replace(trial, number=self.viewer.convergence.now.number + 1))
        start = "Learning on from the same table" if trial.reuse else "Starting again from scratch"
        self.viewer.card.notify(f"{start}…")

    def _put_off(self) -> bool:
        """Stop any try that is starting, and return whether one was."""
        job, self._next = self._next, None
        if job:
            job.dismiss()
        return bool(job)

    def _begin(self, job: ControllerJob, started: Started) -> None:
        """Put a try that has started on show, in place of the one before."""
        viewer, card, learning = self.viewer, self.viewer.card, job.trial.learning
        viewer.leave()
        if self._on_show:
            self._replace(self._on_show)
        self._on_show = self.latest = job
        self._to_play, self._lasting, self.failure = None, {}, None
        job.reached = Reached(Stage.LEARNING) if learning else None
        viewer.learning = learning
        card.title = f"{started.controller} on {started.scene['name']}"
        card.doing, card.remark = "Starting" if learning else "Playing", ""
        card.notify("")
        viewer.begin_try(f"{job.trial.number}: {started.controller}", started.by_trials)
        record = job.record = viewer.convergence.now
        record.scene, record.folder = started.scene["name"], str(started.folder)
        record.settings, record.explores = settings_of(started), started.learns
        viewer.parameters.show(started.tunable, None)
        installed = started.controller in plugins.names("controller")
        viewer.hands.run_folder = self._owner.folder / started.folder if installed else None
        self._next_try.started(job.trial, started)
        job.child.send(Proceed())

    def _replace(self, job: ControllerJob) -> None:
        job.child.send(Replaced())
        job.dismiss()

    def _go_on_with(self, dotted_keys: Data) -> None:
        """Learn on in a changed scene. A run that is still learning must first save its tables."""
        job, self._lasting = self.latest, self._lasting | dotted_keys
        if job in self._jobs and job.stage in (Stage.LEARNING, Stage.STOPPED):
            self._on_show = None
            self._replace(job)
        else:
            assert job.started
            keys, self._lasting = self._lasting, {}
            self._next_try.restart(keys, job.started.folder if job.started.learns else None)

    # Hearing the processes

    def _listen(self) -> None:
        for job in list(self._jobs):
            for message in job.child.arrived():
                self._record(job, message)
                self._act_on(job, message)

    def _record(self, job: ControllerJob, message: object) -> None:
        """Keep what a process says of its run, whether or not that is still on show."""
        record = job.record
        match message:
            case Started():
                job.started = message
            case News() if record:
                record.take(message)
            case Thumbnail(picture, words) if record:
                record.path = png_address(picture), words
            case Reached(stage, result) if record:
                job.reached = message
                record.share = record.share if stage is Stage.STOPPED else 1.0
                record.test = _test_in_words(result["test"]) if "test" in result else ""
                if stage is Stage.DONE:
                    self._owner.take_result(message)

    def _act_on(self, job: ControllerJob, message: object) -> None:
        viewer, card, on_show = self.viewer, self.viewer.card, job is self._on_show
        match message:
            case Started() if job is self._next:
                self._next = None
                self._begin(job, message)
            case Failure() | Ended() if job is self._next:
                self._next, job.dismissed = None, True
                refused = isinstance(message, Failure)
                self._next_try.refused(str(message) if refused else "The controller did not start.")
            case WorldOpened(token) if on_show:
                viewer.show(token)
                self._next_try.restore_body()
                card.doing = card.doing if viewer.learning or job.stage else "Playing"
                job.child.send(Proceed())
            case Validating() if on_show:
                viewer.leave()
                card.doing = "Choosing its best table"
            case Notice(words) if on_show:
                card.remark = words
            case Reached(Stage.LEARNED) if on_show and job.one_body:  # only its test is played
                viewer.learning, card.doing = False, "Testing"
            case Reached(Stage.LEARNED, result) if on_show:  # it goes on to its test and report
                viewer.learning, card.doing, self._on_show = False, "Learned", None
                self._to_play = _playing(job.trial, result["run"])
            case Reached(Stage.TESTED) if job is self.latest and job.record:
                card.remark = job.record.test
                if on_show:
                    card.doing, self._on_show = "Learned", None
            case Failure() if not job.dismissed:
                self._failed(job, message)
            case Ended() if job in self._jobs:
                self._ended(job)

    def _failed(self, job: ControllerJob, failure: Failure) -> None:
        job.dismissed, job.reached = True, None
        if not self._owner.attended:
            raise failure
        if job is self.latest:
            self.failure = failure
        if job in (self._on_show, self.latest):
            self.viewer.card.doing, self.viewer.card.remark = "Failed", str(failure)[:400]
        if job is self._on_show:
            self._on_show = None
        self._owner.say(f"robosim: {failure}")

    def _ended(self, job: ControllerJob) -> None:
        self._jobs.remove(job)
        job.child.close()
        self._tidy(job)
        if self._lasting and job is self.latest:
            self._go_on_with({})
        elif not (job.dismissed or job.stage is Stage.DONE):
            failure = Failure("the controller's process has died")
            if job is self._on_show:
                raise failure
            self._failed(job, failure)

    def _tidy(self, job: ControllerJob) -> None:
        """Say what became of a run, now that its process has ended."""
        owner, reached, trial = self._owner, job.reached, job.trial
        if job.started and not (job.record or trial.typed):  # it was put off before its first step
            shutil.rmtree(owner.folder / job.started.folder, ignore_errors=True)
        if not reached or reached.stage in (Stage.LEARNING, Stage.DONE):
            return
        run, steps = reached.result["run"], reached.result["steps"]
        folder = command_line(run)
        if reached.stage is Stage.STOPPED and (job is not self.latest or self._lasting):
            owner.say(f"Try {trial.number} was stopped after {steps:,} steps, in {folder}")
            return
        owner.take_result(reached)
        if reached.stage is Stage.STOPPED:
            owner.say(f"Stopped and saved. To go on: {owner.resume_command(run)}")
            return
        if reached.stage is Stage.LEARNED:
            owner.say(f"The test was skipped. To have it: robosim eval {folder}")
        if trial.report and reached.stage is not Stage.DRAWN:
            owner.say(f"The report was skipped. In Python: robosim.load({run!r}).plot()")
        if trial.report and not job.one_body:
            owner.say(f"The film was skipped. To make it: robosim film {folder}")


def _playing(learned: Trial, folder: str) -> Trial:
    """Return the trial that plays what another has learned. A folder holds no class or feature."""
    own_class = learned.controller if isinstance(learned.controller, type) else None
    return Trial(
        folder,
        own_class,
        seed=learned.seed,
        features=learned.features,
        physical=learned.physical,
        learning=False,
        number=0,
    )


def _test_in_words(test: Data) -> str:
    judged = f"{test['success_rate']:.0%} success and " if test["judged"] else ""
    mean = f"a mean return of {test['mean_return']:.4g}"
    return f"Test: {judged}{mean} in {test['episodes']} new episodes."

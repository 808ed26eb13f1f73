"""`robosim watch` at work: the page, and the controller processes that come and go."""

import shlex
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from robosim.arrays import Data
from robosim.cli.choosing import Choosing
from robosim.cli.output import say
from robosim.cli.trial import Trial
from robosim.errors import Failure
from robosim.training.child import Child
from robosim.views.live.controls import png_address
from robosim.views.live.player import TICK
from robosim.views.live.tries import Try, settings_of
from robosim.views.live.viewer import Viewer

# What a learner's process says as it goes through its work.
STAGES = "started", "stopped", "learned", "tested", "drawn", "result"
LEARNING, STOPPED, LEARNED, TESTED, DRAWN, RESULT = STAGES


@dataclass(eq=False)
class Job:
    """A child, and what it has said so far."""

    child: Child
    trial: Trial
    record: Try | None = None  # once it has been on show as a try
    facts: Data = field(default_factory=dict)
    stage: str = ""
    summary: tuple[Data, str] = ({}, "")
    dismissed: bool = False  # so its end is no surprise

    def dismiss(self) -> None:
        self.dismissed = True
        self.child.stop()


class Watching:
    """`start` runs a task in a new process. With `stays`, a learned policy goes on playing."""

    def __init__(
        self,
        viewer: Viewer,
        first: Trial,
        start: Callable[[str, Trial], Child],
        announce: Callable[[Data, str], None],
        stays: bool,
        resume_command: Callable[[str], str],
    ) -> None:
        self.viewer, self._start, self._announce, self._stays = viewer, start, announce, stays
        self._resume_command = resume_command
        self._jobs: list[Job] = []
        self._latest: Job | None = None  # the newest try's
        self._active: Job | None = None  # the one whose world is on show
        self._next: Job | None = None  # takes over if it manages to start
        self._lasting: Data = {}  # learning goes on with these keys, once its tables are saved
        self._choosing = Choosing(viewer, first, self._ask, self._put_off)
        viewer.hands.on_lasting = self._go_on_with

    @property
    def finished(self) -> bool:
        """Whether nothing is learning, and every try that was not stopped has given its result."""
        stages = [it.stage for it in (*self._jobs, self._latest) if it and not it.dismissed]
        return not (self._next or self.viewer.learning) and {*stages} <= {"", RESULT}

    def begin(self, child: Child, trial: Trial, facts: Data, learning: bool) -> None:
        """Put the first child on show."""
        self._jobs.append(job := Job(child, trial, facts=facts, stage=LEARNING * learning))
        self._begin(job, learning)

    def tick(self) -> None:
        self._listen()
        self._choosing.tick()

    def finish_reports(self) -> None:
        """Wait for the test and the report of each try that has learned. A film takes too long."""
        self._stays = False
        self._listen()
        if self._reporting():
            say("Learning is over. Finishing its test and report; Ctrl-C again skips them.")
        while self._reporting():
            time.sleep(TICK)
            self._listen()

    def close(self) -> None:
        """End every child, let one that is learning save its run, and say what is left undone."""
        self._lasting = {}
        with ExitStack() as stack:
            for job in self._jobs:
                stack.enter_context(job.child)
                job.dismiss()
        for job in self._jobs:
            while (message := job.child.receive())[0] != "ended":
                self._note(job, *message)
            self._tidy(job)

    def _reporting(self) -> bool:
        return any(it.stage in (LEARNED, TESTED) and not it.dismissed for it in self._jobs)

    def _begin(self, job: Job, learning: bool) -> None:
        """Put a child that has started on show, in place of the one before."""
        viewer, facts, card = self.viewer, job.facts, self.viewer.card
        viewer.leave()
        if self._active:
            self._replace(self._active)
        self._active = self._latest = job
        viewer.learning, self._lasting = learning, {}
        card.title = f"{facts['controller']} on {facts['scene']['name']}"
        card.doing, card.remark = "Starting" if learning else "Playing", ""
        card.notify("")
        viewer.begin_try(f"{job.trial.number}: {facts['controller']}")
        run = job.record = viewer.convergence.now
        run.scene, run.folder = facts["scene"]["name"], str(facts["folder"])
        run.settings = settings_of(facts)
        viewer.parameters.show(facts["tunable"], None)
        self._choosing.started(job.trial, facts)
        job.child.send("begun")

    def _replace(self, job: Job) -> None:
        job.child.send("replaced")
        job.dismiss()

    def _listen(self) -> None:
        for job in list(self._jobs):
            for word, *rest in job.child.arrived():
                self._note(job, word, *rest)
                self._hear(job, word, rest)

    def _note(self, job: Job, word: str, *rest: object) -> None:
        """Keep what a child says of its run, whether or not that is still on show."""
        run = job.record
        match word, rest:
            case "started", [dict(facts)]:
                job.facts = facts
            case _, [dict(result), str(words)] if run and word in STAGES:
                job.stage, job.summary = word, (result, words)
                run.share = run.share if word == STOPPED else 1.0
                run.test = _test_in_words(result["test"]) if "test" in result else ""
                if word == RESULT:
                    self._announce(result, words)
            case "episodes", [dict(news)] if run:
                run.add(news["rows"])
                run.steps, run.seconds, run.share = news["steps"], news["seconds"], news["share"]
                run.marks, run.tests, run.practice = news["marks"], news["tests"], news["practice"]
            case "path", [picture, str(words)] if run:
                run.path = png_address(picture), words  # type: ignore[arg-type]

    def _hear(self, job: Job, word: str, rest: list) -> None:
        viewer, card, active = self.viewer, self.viewer.card, job is self._active
        if job is self._next and word in ("started", "failed", "ended"):
            self._next, job.dismissed = None, word != "started"
            if word == "started":
                job.stage = LEARNING
                self._begin(job, learning=True)
            else:
                self._choosing.refused(str(rest[0]) if rest else "The controller did not start.")
        elif word == "world" and active:
            viewer.show(rest[0])
            card.doing = card.doing if viewer.learning else "Playing"
            job.child.send("shown")
        elif word == "validating" and active:
            viewer.leave()
            card.doing = "Choosing its best table"
        elif word == LEARNED and active:
            self._play(job)
        elif word == TESTED and job is self._latest and job.record:
            card.remark = job.record.test
        elif word == RESULT and self._stays and job is self._latest:
            say("The page goes on playing. Ctrl-C quits.")
        elif word == "failed" and not job.dismissed:
            job.dismissed, job.stage = True, "failed"
            if not self._stays:
                raise rest[0]
            if active or job is self._latest:
                card.doing, card.remark = "Failed", str(rest[0])[:400]
            self._active = None if active else self._active
            say(f"robosim: {rest[0]}")
        elif word == "ended" and job in self._jobs:
            self._jobs.remove(job)
            job.child.__exit__()
            self._tidy(job)
            if self._lasting and job is self._latest:
                self._go_on_with({})
            elif not (job.dismissed or job.stage == RESULT) and (active or not self._stays):
                raise Failure("the controller's process has died")

    def _play(self, job: Job) -> None:
        """The child goes on to its test, report and film. Meanwhile another plays its policy."""
        self.viewer.learning, self.viewer.card.doing, self._active = False, "Learned", None
        if self._stays:
            trial = Trial(job.summary[0]["run"], seed=job.trial.seed, number=0)
            self._jobs.append(player := Job(self._start("perform", trial), trial))
            self._active = player
            player.child.send("begun")

    def _tidy(self, job: Job) -> None:
        """Say what became of a child's run, now that it has ended."""
        result, words = job.summary
        folder = shlex.quote(result.get("run", ""))
        if job.facts and not (job.record or job.trial.typed):
            shutil.rmtree(job.facts["folder"], ignore_errors=True)  # put off before its first step
        elif job.stage == STOPPED and (job is not self._latest or self._lasting):
            say(f"Try {job.trial.number} was stopped after {result['steps']:,} steps, in {folder}")
        elif job.stage == STOPPED:
            self._announce(result, words)
            say(f"Stopped and saved. To go on: {self._resume_command(result['run'])}")
        elif job.stage in (LEARNED, TESTED, DRAWN):
            self._announce(result, words)
            if job.stage == LEARNED:
                say(f"The test was skipped. To have it: robosim eval {folder}")
            if job.stage != DRAWN and job.trial.report:
                say(f"The report was skipped. In Python: robosim.load({result['run']!r}).plot()")
            if job.trial.report:
                say(f"The film was skipped. To make it: robosim film {folder}")

    def _go_on_with(self, dotted_keys: Data) -> None:
        """Learn on in a changed scene. A run that is still learning must first save its tables."""
        job, self._lasting = self._latest, self._lasting | dotted_keys
        assert job
        if job in self._jobs and job.stage in (LEARNING, STOPPED):
            self._active = None
            self._replace(job)
        else:
            keys, self._lasting = self._lasting, {}
            self._choosing.restart(keys, job.facts["folder"] if job.facts["learns"] else None)

    def _put_off(self) -> bool:
        job, self._next = self._next, None
        if job:
            job.dismiss()
        return bool(job)

    def _ask(self, trial: Trial) -> None:
        """Each try is a run of its own, in a new folder."""
        self._put_off()
        trial = replace(trial, number=self.viewer.convergence.now.number + 1)
        self._next = Job(self._start("learn", trial), trial)
        self._jobs.append(self._next)
        start = "Learning on from the same table" if trial.reuse else "Starting again from scratch"
        self.viewer.card.notify(f"{start}…")


def _test_in_words(test: Data) -> str:
    judged = f"{test['success_rate']:.0%} success and " if test["judged"] else ""
    mean = f"a mean return of {test['mean_return']:.4g}"
    return f"Test: {judged}{mean} in {test['episodes']} new episodes."

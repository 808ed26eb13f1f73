"""What the controller's process tells `robosim watch` of a run, as that goes on."""

import time
from bisect import bisect_left, bisect_right

import numpy as np

from robosim.arrays import Data
from robosim.learning.controller import Step
from robosim.runs.folder import StoredRun
from robosim.training.child import Link
from robosim.training.evaluation import phase_names, practice_phases
from robosim.training.loop import EnvBatch

NEWS_SECONDS = 0.25


class Reporter:
    """A training listener that hands each phase's first world to the viewer, and sends results."""

    def __init__(self, link: Link, run: StoredRun) -> None:
        self._link, self._run = link, run
        self._batch: EnvBatch | None = None
        self._sent, self._due = 0, 0.0
        self._practice = practice_phases(run.plan)

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        if batch is not self._batch and batch.first == 0:
            self._batch = batch
            if batch.controller.learning:
                hand_over(self._link, batch)
            else:
                self._link.send("validating")
        if time.monotonic() > self._due:
            self.send()

    def send(self) -> None:
        progress, episodes = self._run.progress, self._run.progress.history.episodes
        new = episodes[self._sent :] if self._sent else self._run.episodes
        self._sent = len(episodes)
        ends = [bisect_right(episodes["step"], test.step) for test in progress.tests]
        news = {
            "rows": np.column_stack([new[key] for key in ("return", "length", "success")]),
            "tests": [
                (end, test.mean_return, test.mean_steps, test.success_rate)
                for end, test in zip(ends, progress.tests, strict=True)
            ],
            "practice": self._practice[-1],
            "steps": progress.steps,
            "seconds": progress.seconds,
            "share": progress.share_of(self._run.plan.budget),
            "marks": marks_of(self._run),
        }
        self._link.send("episodes", news)
        self._due = time.monotonic() + NEWS_SECONDS


def marks_of(run: StoredRun) -> list[tuple[int, Data]]:
    """Return each change by hand and each phase, after the count of the episodes before it."""
    progress, episodes = run.progress, run.progress.history.episodes
    phases = phase_names(run.plan)
    marks = [(bisect_right(episodes["step"], it.get("step", 0)), it) for it in progress.changes]
    if len(phases) > 1:
        first = episodes["phase"][0] if len(episodes) else progress.phase
        marks += [
            (bisect_left(episodes["phase"], number), {"key": "phase", "value": name})
            for number, name in enumerate(phases)
            if first <= number <= progress.phase
        ]
    return sorted(marks, key=lambda it: it[0])


def hand_over(link: Link, batch: EnvBatch) -> None:
    """Wait until the viewer has the world, so that it misses nothing. That is no time learning."""
    began = time.monotonic()
    link.send("world", batch.world.token)
    link.receive()
    batch.world.client.paused_seconds += time.monotonic() - began

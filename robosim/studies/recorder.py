"""Listens to a training, and measures each learner at set points of its own run."""

import time
from collections import defaultdict

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.learning.controller import Agent, Controller, Step, Tables
from robosim.studies.greedy import GreedyJudge
from robosim.studies.prediction_error import marks_of
from robosim.training.loop import EnvBatch

CLOCKS = ("steps", "episodes", "seconds")  # totals so far; other curves are means since the last
OF_EPISODES = ("return", "length", "success")


class Recorder:
    """`curves` holds an array of (learners, marks) for each clock and measure.

    Learners that count episodes reach the end at different times, but their batch runs until the
    last one has. So each one's tables are kept as it finishes, and put back afterwards.

    The first episodes to end are the short ones. So a learner has no measures of episodes until
    each of its copies has ended one.
    """

    def __init__(self, agent: Agent, marks: list[int], unit: str) -> None:
        self.agent, self.marks, self.unit = agent, np.array([*marks, np.inf]), unit
        learners = agent.learners
        self.curves: dict[str, Floats] = defaultdict(
            lambda: np.full((learners, len(marks)), np.nan)
        )
        self.controller: Controller | None = None
        self._clocks = {name: np.zeros(learners) for name in CLOCKS}
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros((2, learners)))  # and counts
        self._points = np.zeros(learners, np.int64)  # how many marks each learner has passed

    def begin(self, until: int, judge: GreedyJudge | None) -> None:
        """Start a part of the run, which ends when this many marks have been passed."""
        self._until, self._judge = until, judge
        self._kept: dict[int, Tables] = {}
        self._scores: dict[EnvBatch, Floats] = {}
        self._in_first_episode: dict[EnvBatch, Flags] = {}
        self._since: float | None = None  # the first step loads compiled code, so it is not timed

    def __call__(self, batch: EnvBatch, step: Step) -> None:
        running = self._points < self._until
        if self._since is not None:
            self._clocks["seconds"] += running * (time.perf_counter() - self._since) / len(running)
        self._clocks["steps"] += running * np.bincount(batch.learner, minlength=len(running))
        self.controller = batch.controller
        self._tally(batch, step, running[batch.learner])
        while len(due := np.flatnonzero(self._due())):
            self._record(due)
        self._since = time.perf_counter()

    def finish(self) -> None:
        """End this part. A budget that is no multiple of the copies falls a little short."""
        while len(due := np.flatnonzero(self._points < self._until)):
            self._record(due)
        for learner, tables in self._kept.items():
            for name, kept in tables.items():
                table = self.agent.tables[name][learner : learner + 1]
                table[:] = 0  # it may have grown since
                table[tuple(map(slice, (1, *kept.shape)))] = kept

    def _due(self) -> np.ndarray:
        return (self._clocks[self.unit] >= self.marks[self._points]) & (self._points < self._until)

    def _tally(self, batch: EnvBatch, step: Step, counted: np.ndarray) -> None:
        reply, score = batch.reply, batch.reply["score"]
        each_step = {"reward": score - self._scores.get(batch, 0.0), **reply.get("measures", {})}
        self._scores[batch] = np.where(step.ended, 0.0, score)
        self._in_first_episode[batch] = self._in_first_episode.get(batch, True) & ~step.ended
        for name, values in each_step.items():
            self._add(name, batch.learner[counted], values[counted])
        if len(ended := np.flatnonzero(step.ended & counted)):
            spec, learners = batch.world.spec, batch.learner[ended]
            successes = np.array([name in spec.successes for name in spec.outcomes])
            np.add.at(self._clocks["episodes"], learners, 1.0)
            self._add("return", learners, score[ended])
            self._add("length", learners, reply["length"][ended])
            self._add("success", learners, successes[step.outcome[ended]])

    def _add(self, name: str, learners: Ints, values: np.ndarray) -> None:
        total, count = self._sums[name]
        total += np.bincount(learners, values, len(total))
        count += np.bincount(learners, minlength=len(count))

    def _record(self, learners: Ints) -> None:
        points = self._points[learners]
        measures = {name: clock[learners] for name, clock in self._clocks.items()}
        too_soon = np.zeros(len(learners), bool)
        for batch, copies in self._in_first_episode.items():
            too_soon |= np.isin(learners, batch.learner[copies])
        for name, sums in self._sums.items():
            total, count = sums[:, learners]
            earlier = self.curves[name][learners, points - 1]  # stands until there is news
            measures[name] = np.divide(total, count, out=earlier, where=count > 0)
            held_back = too_soon & (name in OF_EPISODES)
            measures[name][held_back] = np.nan
            sums[:, learners[~held_back]] = 0
        if self.controller:
            measures |= self.controller.measures(learners) | marks_of(self.controller)
        q = self.agent.tables.get("q")
        if self._judge and q is not None and q.shape[1:] == self._judge.model.rewards.shape:
            measures |= self._judge.measures(q[learners])
        for name, values in measures.items():
            self.curves[name][learners, points] = values

        self._points[learners] += 1
        if self.unit == "episodes" and self.agent.learners > 1:
            for learner in learners[points + 1 == self._until].tolist():
                self._kept[learner] = {k: v[learner].copy() for k, v in self.agent.tables.items()}

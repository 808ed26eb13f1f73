"""A run: its rounds and phases in turn, with validation along the way."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from robosim.client.connection import Client
from robosim.learning.controller import Phase, Step, Tables
from robosim.training.budget import Validation
from robosim.training.evaluation import MOST_EPISODES, short_test
from robosim.training.loop import TRAINING, Lane, Setup, open_lanes, play
from robosim.training.plan import Plan
from robosim.training.practice import practice_phases
from robosim.training.progress import (
    Check,
    Progress,
    keep_stage,
    next_stage,
    returns_are_rising,
    worth_going_on,
)
from robosim.training.validation import Validator, copy_of
from robosim.world.schemas import changed

FIRST_EPISODES = 32  # of a check. If none of them fails, it needs no more


class Training:
    """Carries a plan on from some progress. `listeners` hear of every batch of steps."""

    def __init__(self, client: Client, plan: Plan, progress: Progress) -> None:
        self.client, self.plan, self.progress = client, plan, progress
        self.listeners: list[Callable[[Lane, Step], None]] = []
        self.stopped = False  # set it to stop after the steps that are under way
        self._began: float | None = None
        self._skipping = False
        self._stage_due = next_stage(progress.steps)
        self._finished = progress.episodes_each()
        self._practice = practice_phases(plan)

    def run(self) -> None:
        """Learn in rounds. Of several, the one whose policy did best gives the run its own."""
        progress, budget = self.progress, self.plan.budget
        if progress.finished(self.plan):
            return
        kept: Tables = {}
        kept_steps = None
        self._run_round()
        while isinstance(budget.steps, tuple) and progress.policy and not self.stopped:
            check = self._check(FIRST_EPISODES)
            if check.success not in (None, 1):
                check = self._check(MOST_EPISODES)
            if kept and any(check.rank < it.rank for it in progress.checks):
                progress.best, progress.best_steps = kept, kept_steps
            if check.steps == budget.most_steps:
                break
            if not worth_going_on([*progress.checks, check]):
                break
            kept, kept_steps = copy_of(progress.policy), progress.policy_steps
            progress.checks.append(check)
            self._run_round()
        if not self.stopped:
            progress.spent = budget

    def skip_time(self) -> None:
        """Leave the time since the latest step out of the run's seconds."""
        self._skipping = True

    def _update_seconds(self) -> None:
        if self._skipping or self._began is None:
            self._skipping, self._began = False, self._now() - self.progress.seconds
        self.progress.seconds = self._now() - self._began

    def _now(self) -> float:
        """Read a clock that stands still while a viewer has the run paused."""
        return time.perf_counter() - self.client.paused_seconds

    def _check(self, episodes: int) -> Check:
        """Every check plays the same episodes, which no training, validation or test does."""
        plan, progress = self.plan, self.progress
        agent, seed = replace(progress.agent, tables=dict(progress.policy)), (plan.seed, 1)
        test = short_test(
            self.client, plan, agent, plan.budget.fewest_steps or 0, seed, most=episodes
        )
        self._update_seconds()
        summary, visits = test.results.summary(), progress.agent.tables.get("visits", np.zeros(1))
        visited = int(np.count_nonzero(visits.any(axis=-1)))
        results = summary["success_rate"], summary["mean_return"]
        return Check(int(self._limit), *results, visited, returns_are_rising(progress.history))

    def _run_round(self) -> None:
        progress, phases = self.progress, self.plan.controller.phases(self.plan.parameters)
        self._limit = progress.end_of_round(self.plan.budget)
        self._sent = progress.steps  # counts steps of learning as they start
        ends = np.cumsum([phase.share for phase in phases])
        for number in range(progress.phase, len(phases)):
            if self.stopped:
                return
            if number != progress.phase:
                progress.phase, progress.agent.steps = number, 0
            progress.agent.phase = phases[number].name
            self._run_phase(phases[number], ends[number] / ends[-1])

    def _run_phase(self, phase: Phase, share: float) -> None:
        """Learn until this share of the round's steps is spent."""
        plan, progress = self.plan, self.progress
        end, scene = self._limit * share, changed(plan.scene, {"train": phase.scene})
        copies = int(min(plan.budget.copies * progress.agent.learners, end - progress.steps))
        if copies < 1:
            return
        seed = (plan.seed, progress.steps)  # a resumed run gets episodes that it has not seen
        setup = Setup(plan.controller, progress.agent, scene, copies, TRAINING, seed)
        with open_lanes(self.client, setup) as lanes:
            spec = lanes[0].world.spec
            self._dt, self._successes = spec.dt, np.isin(spec.outcomes, spec.successes)
            self._update_seconds()
            self._episodes = math.ceil((plan.budget.episodes or 2**62) * share)
            validation = Validation() if plan.budget.validation is True else plan.budget.validation
            comparable = plan.controller.independent_learners and progress.agent.learners == 1
            if share == 1 and isinstance(validation, Validation) and comparable and end < math.inf:
                validator = Validator(self.client, plan, validation, progress.agent, self._count)
                self._learn_and_validate(lanes, validator)
            else:
                progress.best = {}
                self._learn(lanes, end)

    def _learn_and_validate(self, lanes: list[Lane], validator: Validator) -> None:
        """Keep tables from the last two thirds of learning, and validate them.

        Validation counts against the budget, and may take up to half of what is left of it. A
        table chosen earlier is a candidate too, and stays the policy until another has beaten it.
        """
        progress, left = self.progress, self._limit - self.progress.steps
        count = validator.candidates_within(left / 2)
        if progress.best and validator.cost(2) < left:
            count = max(count, 2)
        if count < 2:
            self._learn(lanes, self._limit)
            return
        begin, end = progress.steps, self._limit - validator.cost(count)
        stops = np.linspace(end, begin + (end - begin) / 3, count - bool(progress.best))[::-1]
        if progress.best:
            validator.add(progress.best, progress.best_steps)
        for number, stop in enumerate(stops, 1):
            self._learn(lanes, stop)
            if self.stopped:
                return
            validator.add(progress.agent.tables, progress.steps, last=number == len(stops))
        progress.best, progress.best_steps = validator.best, validator.best_steps

    def _learn(self, lanes: list[Lane], end: float) -> None:
        self._done = self._finished.min() >= self._episodes

        def go_on(lane: Lane) -> bool:
            if self.stopped or self._done or self._sent + lane.copies > end:
                return False
            self._sent += lane.copies
            return True

        play(lanes, go_on, self._count)

    def _count(self, lane: Lane, step: Step) -> None:
        progress = self.progress
        progress.steps += lane.copies
        progress.simulated_seconds += lane.copies * self._dt
        self._update_seconds()
        if lane.controller.learning:
            if len(ended := step.ended.nonzero()[0]):
                self._log(lane, ended)
            if progress.steps >= self._stage_due:
                keep_stage(progress.stages, progress.steps, progress.agent.tables)
                self._stage_due = next_stage(progress.steps)
        for listener in self.listeners:
            listener(lane, step)

    def _log(self, lane: Lane, ended: np.ndarray) -> None:
        progress, reply = self.progress, lane.reply
        if self.plan.budget.episodes:
            ended = self._within_budget(lane, ended)
        rows = progress.history.extend(len(ended))
        rows["step"], rows["seconds"], rows["phase"] = (
            progress.steps,
            progress.seconds,
            progress.phase,
        )
        rows["learner"], rows["outcome"] = lane.learner[ended], reply["outcome"][ended]
        rows["length"], rows["return"] = reply["length"][ended], reply["score"][ended]
        practice = self._practice[progress.phase]
        rows["success"] = np.nan if practice else self._successes[rows["outcome"]]

    def _within_budget(self, lane: Lane, ended: np.ndarray) -> np.ndarray:
        """Count each learner's episodes, and leave out any past its budget."""
        kept = []
        for copy, learner in zip(ended.tolist(), lane.learner[ended].tolist(), strict=True):
            if self._finished[learner] < self._episodes:
                self._finished[learner] += 1
                kept.append(copy)
        self._done = self._finished.min() >= self._episodes
        return np.array(kept, np.int64)

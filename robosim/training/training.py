"""Trains a plan: in rounds, each of which runs the controller's phases in turn.

A round ends with a test that decides whether another is worth its steps. In the last phase,
validation may choose the best of the tables from along the way.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from robosim.arrays import Array
from robosim.client.connection import Client
from robosim.learning.controller import Agent, Phase, Step, Tables, TrialLearner
from robosim.training.body import Transition
from robosim.training.evaluation import (
    MOST_EPISODES,
    copies_for,
    evaluate,
    practice_phases,
    short_test,
)
from robosim.training.functions import open_world
from robosim.training.loop import (
    TRAINING,
    VALIDATION,
    EnvBatch,
    Listener,
    Setup,
    open_batches,
    play,
)
from robosim.training.plan import Plan, Validation
from robosim.training.progress import (
    Progress,
    RoundTest,
    copy_of,
    describe_episodes,
    keep_stage,
    next_stage,
    returns_are_rising,
    worth_going_on,
)
from robosim.world.schemas import changed, for_training

FIRST_EPISODES = 32  # of a round's test. If none of them fails, it needs no more
STAGED_TRIALS = 16  # the first, of a learner on one body, whose tables are kept for its film
GROUP_BYTES = 32_000_000  # of tables that wait to be played in one batch
LONG_GAP, NO_GAP = 1.0, (0.0, -math.inf)


class Training:
    """The training of one plan, from some progress onwards. `listeners` hear of every step."""

    def __init__(self, client: Client, plan: Plan, progress: Progress) -> None:
        self.client, self.plan, self.progress = client, plan, progress
        self.listeners: list[Listener] = []
        self.brief = False  # set it if no listener reads observations, or scores before the end
        self.stopped = False  # set it to stop after the steps that are under way
        self._began: float | None = None
        self._skipping = False
        self._gap = NO_GAP  # the seconds of the latest long gap between steps, and when it ended
        self._stage_due = next_stage(progress.steps)
        self._finished = progress.episodes_each()
        self._practice = practice_phases(plan)
        self._by_trials = issubclass(plan.controller, TrialLearner)

    def run(self) -> None:
        """Learn in rounds. Of several, the one whose policy did best gives the run its own."""
        progress, budget = self.progress, self.plan.budget
        if progress.finished(self.plan):
            return
        kept: Tables = {}
        kept_steps = None
        self._run_round()
        while isinstance(budget.steps, tuple) and progress.policy and not self.stopped:
            check = self._test_round(FIRST_EPISODES)
            if check.success not in (None, 1):
                check = self._test_round(MOST_EPISODES)
            if kept and any(check.rank < earlier.rank for earlier in progress.checks):
                progress.best, progress.best_steps = kept, kept_steps
            if check.steps == budget.most_steps or not worth_going_on([*progress.checks, check]):
                break
            kept, kept_steps = copy_of(progress.policy), progress.policy_steps
            progress.checks.append(check)
            self._run_round()
        if not self.stopped:
            progress.spent = budget

    def relive(self, transitions: list[Transition]) -> None:
        """Learn from steps that a real body took after the checkpoint that this began from."""
        plan, progress = self.plan, self.progress
        phase = plan.controller.phases(plan.parameters)[progress.phase]
        progress.agent.phase = phase.name
        with self._batches(phase, 1) as (batch,):
            self._episodes = plan.budget.episodes or 2**62
            for transition in transitions:
                self._count(batch, batch.relive(transition))
            batch.rest()

    def skip_time(self) -> None:
        """Leave the time since the latest step out of the run's seconds."""
        self._skipping = True

    def _update_seconds(self) -> None:
        now, seconds = self._now(), self.progress.seconds
        if self._skipping or self._began is None:
            if now < self._gap[1] + LONG_GAP:  # another thread may hear of a signal late
                seconds -= self._gap[0]
            self._skipping, self._began, self._gap = False, now - seconds, NO_GAP
        self.progress.seconds = now - self._began
        if self.progress.seconds > seconds + LONG_GAP:
            self._gap = self.progress.seconds - seconds, now

    def _now(self) -> float:
        """Read a clock that stands still while a viewer has the run paused."""
        return time.perf_counter() - self.client.paused_seconds

    def _test_round(self, episodes: int) -> RoundTest:
        """Test the greedy policy, always on the same episodes, which nothing else plays."""
        plan, progress = self.plan, self.progress
        agent, seed = replace(progress.agent, tables=dict(progress.policy)), (plan.seed, 1)
        test = short_test(
            self.client, plan, agent, plan.budget.fewest_steps or 0, seed, most=episodes
        )
        self._update_seconds()
        summary, visits = test.results.summary(), progress.agent.tables.get("visits", np.zeros(1))
        visited = int(np.count_nonzero(visits.any(axis=-1)))
        results = summary["success_rate"], summary["mean_return"]
        return RoundTest(
            int(self._round_end), *results, visited, returns_are_rising(progress.history)
        )

    def _run_round(self) -> None:
        progress, phases = self.progress, self.plan.controller.phases(self.plan.parameters)
        self._round_end = progress.end_of_round(self.plan.budget)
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
        end = self._round_end * share
        copies = int(min(plan.budget.copies * progress.agent.learners, end - progress.steps))
        if copies < 1:
            return
        with self._batches(phase, copies) as batches:
            self._episodes = math.ceil((plan.budget.episodes or 2**62) * share)
            comparable = plan.controller.independent_learners and progress.agent.learners == 1
            if share == 1 and plan.budget.validation and comparable and end < math.inf:
                validator = Validator(self.client, plan, progress.agent, self._count)
                self._learn_and_validate(batches, validator)
            else:
                progress.best = {}
                self._learn(batches, end)
            if not self.stopped:
                batches[0].rest()
                self._update_seconds()

    @contextmanager
    def _batches(self, phase: Phase, copies: int) -> Iterator[list[EnvBatch]]:
        plan, progress = self.plan, self.progress
        scene = changed(plan.scene, {"train": phase.scene})
        seed = (plan.seed, progress.steps)  # a resumed run gets episodes that it has not seen
        setup = Setup(
            plan.controller, progress.agent, scene, copies, TRAINING, seed, brief=self.brief
        )
        with open_batches(self.client, setup) as batches:
            spec = batches[0].world.spec
            self._dt, successes = spec.dt, np.isin(spec.outcomes, spec.successes)
            self._successes = np.where(self._practice[progress.phase], np.nan, successes)
            self._update_seconds()
            yield batches

    def _learn_and_validate(self, batches: list[EnvBatch], validator: "Validator") -> None:
        """Keep tables from the last two thirds of learning, and validate them.

        Validation counts against the budget, and may take up to half of what is left of it. A
        table chosen earlier is a candidate too, and stays the policy until another has beaten it.
        """
        progress, left = self.progress, self._round_end - self.progress.steps
        count = validator.candidates_within(left / 2)
        if progress.best and validator.cost(2) < left:
            count = max(count, 2)
        if count < 2:
            self._learn(batches, self._round_end)
            return
        begin, end = progress.steps, self._round_end - validator.cost(count)
        stops = np.linspace(end, begin + (end - begin) / 3, count - bool(progress.best))[::-1]
        if progress.best:
            validator.add(progress.best, progress.best_steps)
        for number, stop in enumerate(stops, 1):
            self._learn(batches, stop)
            if self.stopped:
                return
            validator.add(progress.agent.tables, progress.steps, last=number == len(stops))
        progress.best, progress.best_steps = validator.best, validator.best_steps

    def _learn(self, batches: list[EnvBatch], end: float) -> None:
        """Play until the run has taken `end` steps, or each learner has had its episodes."""
        self._done = self._finished.min() >= self._episodes

        def should_step(batch: EnvBatch) -> bool:
            if self.stopped or self._done or self._sent + batch.copies > end or batch.finished:
                return False
            self._sent += batch.copies
            return True

        play(batches, should_step, self._count)

    def _count(self, batch: EnvBatch, step: Step) -> None:
        """Add a step of learning or of validation to the progress, and tell the listeners."""
        progress = self.progress
        progress.steps += batch.copies
        if step.duration is None:
            progress.simulated_seconds += batch.copies * batch.controller.ticks * self._dt
        else:
            progress.simulated_seconds += float(step.duration.sum())
        self._update_seconds()
        if batch.controller.learning:
            if len(ended := step.ended.nonzero()[0]):
                self._log(batch, ended)
            due = progress.steps >= self._stage_due
            if self._by_trials:
                due = batch.reply["length"][0] == 1 and len(progress.history) < STAGED_TRIALS
            if due:
                keep_stage(progress.stages, progress.steps, progress.agent.tables)
                self._stage_due = next_stage(progress.steps)
        for listener in self.listeners:
            listener(batch, step)

    def _log(self, batch: EnvBatch, ended: np.ndarray) -> None:
        """Add the episodes that have just ended, in these copies, to the history."""
        progress, reply = self.progress, batch.reply
        if self.plan.budget.episodes:
            ended = self._within_budget(batch, ended)
        when = progress.steps, progress.seconds, progress.phase
        facts = batch.learner, reply["length"], reply["score"], reply["outcome"]
        describe_episodes(progress.history.extend(len(ended)), ended, when, *facts, self._successes)

    def _within_budget(self, batch: EnvBatch, ended: np.ndarray) -> np.ndarray:
        """Count each learner's episodes, and leave out any past its budget."""
        kept = []
        for copy, learner in zip(ended.tolist(), batch.learner[ended].tolist(), strict=True):
            if self._finished[learner] < self._episodes:
                self._finished[learner] += 1
                kept.append(copy)
        self._done = self._finished.min() >= self._episodes
        return np.array(kept, np.int64)


class Validator:
    """Picks the best of a run's tables, by playing them all on the same episodes.

    Candidates play in groups, each as soon as it is full, and only the `best` is kept.
    """

    def __init__(
        self,
        client: Client,
        plan: Plan,
        agent: Agent,
        on_step: Listener,
    ) -> None:
        given = plan.budget.validation
        validation = given if isinstance(given, Validation) else Validation()
        self._client, self._plan, self._validation = client, plan, validation
        self._agent, self._on_step = agent, on_step
        self._scene = changed(plan.scene, {"train": validation.scene})
        with open_world(client, self._scene, agent.functions, train=True) as world:
            self._step_limit = world.spec.step_limit
        self._group = max(
            1, GROUP_BYTES // (1 + sum(table.nbytes for table in agent.tables.values()))
        )
        self._played = for_training(self._scene)
        if self._played.copies_together > 1:  # candidates in one arena would hinder each other
            self._group = 1
        self._episodes = int(np.max(validation.episodes))
        self._waiting: list[Tables] = []
        self._steps: list[int | None] = []  # after which each of those was learned
        self._record: tuple[float, ...] = ()
        self.best: Tables = {}
        self.best_steps: int | None = None

    def cost(self, candidates: int) -> int:
        """Return the most steps that validating so many tables can take."""
        steps = 0
        for first in range(0, candidates, self._group):
            count = min(self._group, candidates - first)
            episodes = count * self._episodes
            copies = copies_for(self._played, episodes, count)
            steps += math.ceil(episodes / copies) * copies * self._step_limit
        return steps

    def candidates_within(self, steps: float) -> int:
        """Return how many tables can be tried in so many steps. Episodes give way first."""
        fewest = np.min(self._validation.episodes)
        while self._episodes > fewest and self.cost(self._validation.tables) > steps:
            self._episodes -= 1
        return max(n for n in range(self._validation.tables + 1) if not n or self.cost(n) <= steps)

    def add(self, tables: Tables, steps: int | None, last: bool = False) -> None:
        """Take the tables from after so many steps. The caller may go on changing them."""
        self._steps.append(steps)
        if last or len(self._waiting) + 1 == self._group:
            candidates, self._waiting = [*self._waiting, tables], []
            self._play(candidates)
        else:
            self._waiting.append(copy_of(tables))

    def _play(self, candidates: list[Tables]) -> None:
        """Rank by success, the test's return, then the validation's. The latest wins a tie."""
        count, plan = len(candidates), self._plan
        tables = {
            name: _stacked([candidate.get(name, table) for candidate in candidates])
            for name, table in candidates[-1].items()
        }
        results = evaluate(
            self._client,
            plan.controller,
            replace(self._agent, tables=tables, learners=count),
            self._scene,
            count * self._episodes,
            plan.seed,
            VALIDATION,
            self._on_step,
        )
        measures = (results.success, results.score, results.reward)
        records = zip(
            *(measure.reshape(-1, count).sum(axis=0) for measure in measures), strict=True
        )
        record, winner = max((totals, number) for number, totals in enumerate(records))
        if record >= self._record:
            self.best.clear()  # before its successor is made
            self._record, self.best = record, copy_of(candidates[winner])
            self.best_steps = self._steps[winner]
        self._steps.clear()


def _stacked(tables: list[Array]) -> Array:
    """Make one table of several learners'. A model grows, so the earlier are padded with zeros."""
    if len(tables) == 1:
        return tables[0]
    shape = np.max([table.shape for table in tables], axis=0)
    return np.concatenate(
        [np.pad(table, [(0, n) for n in shape - table.shape]) for table in tables]
    )

"""Picks the best of a run's tables, by playing them all on the same episodes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from robosim.arrays import Array
from robosim.client.connection import Client
from robosim.learning.controller import Agent, Step, Tables
from robosim.training.budget import Validation
from robosim.training.evaluation import copies_for, evaluate
from robosim.training.functions import open_world
from robosim.training.loop import VALIDATION, Lane
from robosim.training.plan import Plan
from robosim.world.schemas import changed

GROUP_BYTES = 32_000_000  # of tables that wait to be played in one batch


class Validator:
    """Candidates play in groups, each as soon as it is full, and only the `best` is kept."""

    def __init__(
        self,
        client: Client,
        plan: Plan,
        validation: Validation,
        agent: Agent,
        on_step: Callable[[Lane, Step], None],
    ) -> None:
        self._client, self._plan, self._validation = client, plan, validation
        self._agent, self._on_step = agent, on_step
        self._scene = changed(plan.scene, {"train": validation.scene})
        with open_world(client, self._scene, agent.functions, train=True) as world:
            self._step_limit = world.spec.step_limit
        self._group = max(1, GROUP_BYTES // (1 + sum(it.nbytes for it in agent.tables.values())))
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
            copies = copies_for(self._scene, episodes, count)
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
            name: _joined([it.get(name, table) for it in candidates])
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
        records = zip(*(it.reshape(-1, count).sum(axis=0) for it in measures), strict=True)
        record, winner = max((it, number) for number, it in enumerate(records))
        if record >= self._record:
            self.best.clear()  # before its successor is made
            self._record, self.best = record, copy_of(candidates[winner])
            self.best_steps = self._steps[winner]
        self._steps.clear()


def copy_of(tables: Tables) -> Tables:
    return {name: table.copy() for name, table in tables.items()}


def _joined(tables: list[Array]) -> Array:
    """Make one table of several learners'. A model grows, so the earlier are padded with zeros."""
    if len(tables) == 1:
        return tables[0]
    shape = np.max([it.shape for it in tables], axis=0)
    return np.concatenate([np.pad(it, [(0, n) for n in shape - it.shape]) for it in tables])

"""Picks the best of a run's tables, by playing them all on the same episodes in one batch."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from robosim.learning.controller import Mind, Step, Tables
from robosim.learning.evaluation import copies_for, evaluate
from robosim.learning.loop import VALIDATION, Lane
from robosim.learning.plan import Plan, Validation
from robosim.scene.kinds import changed
from robosim.service.client import Client


class Contest:
    def __init__(self, client: Client, plan: Plan, validation: Validation) -> None:
        self._client, self._plan, self._validation = client, plan, validation
        self._scene = changed(plan.scene, {"train": validation.scene})
        with client.open(self._scene, train=True) as world:
            self._step_limit = world.spec.step_limit

    def cost(self, entrants: int) -> int:
        """Return the most steps that a contest can take."""
        episodes = entrants * self._validation.episodes
        copies = copies_for(self._scene, episodes, entrants)
        return math.ceil(episodes / copies) * copies * self._step_limit

    def entrants_within(self, steps: float) -> int:
        """Return how many tables can be tried in so many steps."""
        affordable = (
            n for n in range(self._validation.tables + 1) if not n or self.cost(n) <= steps
        )
        return max(affordable)

    def winner(
        self, mind: Mind, entrants: list[Tables], on_step: Callable[[Lane, Step], None]
    ) -> Tables:
        """Rank by success, the test's return, then the validation's. The latest wins a tie."""
        tables = {name: np.concatenate([it[name] for it in entrants]) for name in entrants[0]}
        count, plan = len(entrants), self._plan
        results = evaluate(
            self._client,
            plan.controller,
            replace(mind, tables=tables, learners=count),
            self._scene,
            count * self._validation.episodes,
            plan.seed,
            VALIDATION,
            on_step,
        )
        measures = (results.reward, results.score, results.success)
        return entrants[np.lexsort([it.reshape(-1, count).sum(axis=0) for it in measures])[-1]]

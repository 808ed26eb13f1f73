"""How far a run has come, and how much of its budget that is."""

import math
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from robosim.arrays import Data, Ints
from robosim.learning.budget import Budget
from robosim.learning.controller import Agent, Tables
from robosim.learning.history import History, Score
from robosim.learning.plan import Plan
from robosim.learning.rounds import Check
from robosim.learning.stages import Stages


@dataclass
class Progress:
    """How far a run has come: with its plan, all that it needs to go on."""

    agent: Agent
    steps: int = 0
    seconds: float = 0.0
    simulated_seconds: float = 0.0
    phase: int = 0
    history: History = field(default_factory=History)
    stages: Stages = field(default_factory=dict)
    best: Tables = field(default_factory=dict)  # what validation chose, until it chooses again
    best_steps: int | None = None  # after which that was learned; early releases did not note it
    changes: list[Data] = field(default_factory=list)  # made by hand while it ran
    spent: Budget | None = None  # the latest budget that it has run to the end of
    checks: list[Check] = field(default_factory=list)  # of the rounds after which it went on
    tests: list[Score] = field(default_factory=list)  # periodic, and those that ended training

    @property
    def policy(self) -> Tables:
        return self.best or self.agent.tables

    @property
    def policy_steps(self) -> int | None:
        """The steps after which the policy was learned, if that is known."""
        return self.best_steps if self.keeps_earlier_table else self.steps

    @property
    def keeps_earlier_table(self) -> bool:
        latest = self.agent.tables
        return any(
            not np.array_equal(table, latest.get(name, ())) for name, table in self.best.items()
        )

    def kept_in_words(self) -> str:
        """Say so if the policy is not the latest table."""
        if not self.keeps_earlier_table:
            return ""
        when = f", from step {self.best_steps:,}" if self.best_steps else ""
        return f"It keeps an earlier table{when}, since no later one did better."

    def finished(self, plan: Plan) -> bool:
        """Return whether a plan's budget leaves nothing to learn.

        The count of steps cannot say alone: a run stops short by part of a batch, and by whatever
        was set aside for validation and not needed.
        """
        budget, spent = plan.budget, self.spent
        steps, episodes = budget.most_steps or math.inf, budget.episodes or math.inf
        no_more_steps = spent and (budget.steps == spent.steps or steps <= self.end_of_round(spent))
        if spent and no_more_steps and episodes <= (spent.episodes or math.inf):
            return True
        return self.steps >= steps or bool(self.episodes_each().min() >= episodes)

    def end_of_round(self, budget: Budget) -> float:
        """Return the steps at which the present round ends. Each round doubles the total."""
        doubled = 2 * self.checks[-1].steps if self.checks else 0
        return min(budget.most_steps or math.inf, max(budget.fewest_steps or math.inf, doubled))

    def share_of(self, budget: Budget) -> float:
        """Return how much is done of what the run is so far known to need."""
        episodes = budget.episodes or math.inf
        return max(self.steps / self.end_of_round(budget), len(self.history) / episodes)

    def episodes_each(self) -> Ints:
        return np.bincount(self.history.episodes["learner"], minlength=self.agent.learners)

    @classmethod
    def reusing(cls, plan: Plan, tables: Tables) -> "Progress":
        """Start from an earlier run's tables.

        Where there are phases, each names its tables. The last phase's are about the old task and
        are dropped, and the phases before it are skipped for as long as their tables are there.
        """
        *earlier, last = (it.table or it.name for it in plan.controller.phases(plan.parameters))
        kept = {name: it.copy() for name, it in tables.items() if not name.startswith(last)}
        there = (any(f"{name} ".startswith(f"{it} ") for name in kept) for it in earlier)
        skipped = len(list(takewhile(bool, there)))
        return cls(replace(plan.new_agent(), tables=kept), phase=skipped)

    def words(self) -> str:
        return f"{self.steps:,} steps and {len(self.history):,} episodes in {self.seconds:.1f} s"

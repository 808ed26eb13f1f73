"""How far a run has come: its tables, its episodes and tests, and the share of its budget."""

import math
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from robosim.arrays import Array, Data, Floats, Ints
from robosim.checking import Count, PositiveCount, Record, Share
from robosim.compiling import compiled
from robosim.learning.controller import Agent, Tables
from robosim.training.plan import Budget, Plan

EPISODE = np.dtype(
    [
        ("step", np.int64),  # of the whole run, when the episode ended
        ("seconds", np.float64),
        ("phase", np.int64),
        ("learner", np.int64),
        ("length", np.int64),
        ("return", np.float64),  # by the test's reward
        ("outcome", np.int64),  # a number that the spec names
        ("success", np.float64),  # 1 or 0; NaN for practice
    ]
)


class Score(Record, frozen=True):
    """How the greedy policy did in a test, after so many steps of training."""

    step: Count
    episodes: PositiveCount
    success_rate: Share | None  # None where the scene has no such thing
    mean_return: float
    mean_steps: float


class History:
    """The episodes that training has finished, with a row of type EPISODE for each."""

    def __init__(self, episodes: Array | None = None) -> None:
        self._room = np.zeros(0, EPISODE) if episodes is None else episodes
        self._count = len(self._room)

    def __len__(self) -> int:
        return self._count

    @property
    def episodes(self) -> Array:
        return self._room[: self._count]

    def extend(self, count: int) -> Array:
        """Add rows, and return them to be filled in."""
        if self._count + count > len(self._room):
            self._room = np.concatenate([self._room, np.zeros(self._count + count, EPISODE)])
        self._count += count
        return self._room[self._count - count : self._count]

    def recent_success(self, count: int = 100) -> float | None:
        """Return the share of successes among the latest episodes that were not practice."""
        latest = self.episodes["success"][-count:]
        judged = latest[~np.isnan(latest)]
        return float(judged.mean()) if len(judged) else None


@compiled(allocates=False)
def describe_episodes(
    rows: Array,
    copies: Ints,
    when: tuple[int, float, int],
    learner: Ints,
    length: Ints,
    score: Floats,
    outcome: Ints,
    success_by_outcome: Floats,
) -> None:
    """Fill in new rows of a history, for the episodes that have just ended in these copies."""
    for number, copy in enumerate(copies):
        row = rows[number]
        row["step"], row["seconds"], row["phase"] = when
        row["learner"], row["length"], row["return"] = learner[copy], length[copy], score[copy]
        row["outcome"], row["success"] = outcome[copy], success_by_outcome[outcome[copy]]


# Stages are copies of the tables from along the way, for reports and films. Learning ignores them.
Stages = dict[int, Tables]  # by the run's steps when each was kept, in order
FIRST_STAGE = 200  # steps; each later one comes after twice as many as the last
MOST_BYTES = 8_000_000  # of all but the first, since every checkpoint writes them again


def next_stage(steps: int) -> int:
    """Return when the next stage is due. It depends on no budget, so a resumed run agrees."""
    return FIRST_STAGE << (steps // FIRST_STAGE).bit_length()


def keep_stage(stages: Stages, steps: int, tables: Tables) -> None:
    """Add a copy of the tables. Where room runs out, the stages that stay are spread evenly.

    A replay buffer is left out. No policy reads it, and it would take all the room.
    """
    tables = {name: table for name, table in tables.items() if not name.startswith("replay ")}
    sizes = {at: _size(kept) for at, kept in (stages | {steps: tables}).items()}
    while sum([*sizes.values()][1:]) > MOST_BYTES:
        places = np.log([*sizes, 4 * steps])  # the run may well go on for so long
        del sizes[[*sizes][1 + (places[2:] - places[:-2]).argmin()]]
    for dropped in stages.keys() - sizes.keys():
        del stages[dropped]
    if sizes.get(steps):
        stages[steps] = copy_of(tables)


def copy_of(tables: Tables) -> Tables:
    return {name: table.copy() for name, table in tables.items()}


def _size(tables: Tables) -> int:
    return sum(table.nbytes for table in tables.values())


# A budget that gives a range of steps is spent in rounds, while the policy is poor and improving.
GOOD = 0.97  # a rate of success
PATIENCE = 2  # rounds in a row that may bring no gain
GROWTH = 1.05  # of the visited states in a round, past which a run is still finding its way about
FEWEST_EPISODES = 10  # from which to take a mean


class RoundTest(Record, frozen=True):
    """How the greedy policy did at the end of a round."""

    steps: PositiveCount  # the budget up to there
    success: Share | None  # None where the scene has no such thing
    mean_return: float
    visited: Count  # states
    rising: bool | None  # training's returns

    @property
    def rank(self) -> tuple[float, float]:
        return self.success or 0.0, self.mean_return


def worth_going_on(checks: list[RoundTest]) -> bool:
    """A poor policy may stay as poor for long, while its values spread. So any gain counts."""
    latest = checks[-1]
    if latest.success is None:
        return bool(latest.rising)
    recent = range(len(checks))[-PATIENCE:]
    return latest.success < GOOD and any(_gained(checks[n], checks[:n]) for n in recent)


def _gained(check: RoundTest, earlier: list[RoundTest]) -> bool:
    return (
        all(check.rank > other.rank for other in earlier)
        or check.visited > GROWTH * earlier[-1].visited
        or check.rising is not False
    )


def returns_are_rising(history: History) -> bool | None:
    """Tell whether training's last quarter beat its third, by two standard errors.

    Return None if they have too few episodes to say.
    """
    if not len(episodes := history.episodes):
        return None
    episodes = episodes[episodes["phase"] == episodes["phase"][-1]]
    first, last = episodes["step"][[0, -1]]
    quarter = (4 * (episodes["step"] - first) // (last - first + 1)).astype(np.int64)
    before, after = (episodes["return"][quarter == n] for n in (2, 3))
    if min(len(before), len(after)) < FEWEST_EPISODES:
        return None
    error = np.sqrt(before.var() / len(before) + after.var() / len(after))
    return bool(after.mean() - before.mean() > 2 * error + 1e-9 * abs(before.mean()))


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
    best_steps: int | None = None  # after which that was learned, if that is known
    changes: list[Data] = field(default_factory=list)  # made by hand while it ran
    spent: Budget | None = None  # the latest budget that it has run to the end of
    checks: list[RoundTest] = field(default_factory=list)  # of the rounds after which it went on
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
        phases = plan.controller.phases(plan.parameters)
        *earlier, last = (phase.table or phase.name for phase in phases)
        kept = {name: table.copy() for name, table in tables.items() if not name.startswith(last)}
        learned = (any(f"{name} ".startswith(f"{phase} ") for name in kept) for phase in earlier)
        skipped = len(list(takewhile(bool, learned)))
        return cls(replace(plan.new_agent(), tables=kept), phase=skipped)

    def words(self) -> str:
        return f"{self.steps:,} steps and {len(self.history):,} episodes in {self.seconds:.1f} s"

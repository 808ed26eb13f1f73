"""A model learned by counting: where each state and action has led, how often, and for what pay.

It keeps every outcome that has happened, so it is right in stochastic worlds. Outcomes are rows
in one growing table, linked into a list for each state and action, and another for each state
that they lead to. Outcome 0 is never used, so that a link of 0 ends a list.
"""

from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from robosim.arrays import Floats, Ints
from robosim.checking import Share
from robosim.compiling import compiled, inlined
from robosim.errors import BadInput
from robosim.learning.controller import Context
from robosim.learning.parameters import TableParameters
from robosim.learning.table import (
    Batch,
    Table,
)
from robosim.learning.tabular import Tabular

# The columns of `pairs`, of `outcomes` (which go on with the next state's allowed actions), and
# of `totals`.
TRIES, REWARD, LAST_TRIED, FIRST_OUTCOME = range(4)
PAIR, NEXT_STATE, CHANCE, NEXT_OUTCOME, NEXT_ARRIVAL, ALLOWED = range(6)
STEPS, PAIRS, OUTCOMES, UPDATES = range(4)
END = -1  # the next state, when the task has ended


class LearnedModel(NamedTuple):
    """The model's tables. Each starts with the learner. A pair is state × actions + action."""

    pairs: Floats
    outcomes: Floats
    arrivals: Floats  # for each state, the first outcome that leads to it
    tried: Floats  # the pairs that have been tried, in the order of their first tries
    totals: Floats
    barred: Floats  # 1 for a pair that was not allowed when its state was last acted in


class PlannerParameters(TableParameters, frozen=True, kw_only=True):
    # Updates from the model for each real step; at most so many, for sweeping.
    planning_steps: Annotated[int, Meta(ge=0, le=10_000)] = 10
    # The least weight of the latest try in the model. 0 gives exact frequencies, and 1 the
    # textbook's model of the last outcome, which is wrong in a stochastic world.
    forgetting: Share = 0.0


class Planner(Tabular):
    """A table whose rule learns a model, and then learns from that. Dyna-Q and sweeping do."""

    Parameters: ClassVar[type[PlannerParameters]] = PlannerParameters
    entries_per_pair = 8

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.require_equal_steps()
        if self.survey:
            raise BadInput(
                "a learned model needs plain states, and abstraction=auto is tile coding; declare "
                "bins in abstraction.axes, or use a controller such as q-lambda"
            )
        if self.abstraction.tilings > 1:
            raise BadInput("a learned model needs plain states, not tile coding; set tilings = 1")
        pairs, tables = self.rows * self.spec.actions, self.agent.tables
        self._fixed = (
            self.table("model_pairs", pairs, 4),
            self.table("model_arrivals", self.rows),
            self.table("model_tried", pairs),
            self.table("model_totals", 4),
            self.table("model_barred", pairs),
        )
        if "model_outcomes" not in tables:
            self.table("model_outcomes", 64, ALLOWED + self.spec.actions)

    def model_after(self, batch: Batch) -> LearnedModel:
        """Add a step to the model, with its mirror image, and return the model."""
        pairs, arrivals, tried, totals, barred = self._fixed
        outcomes = self.agent.tables["model_outcomes"]
        most_new = 2 * -(-self.spec.copies // self.agent.learners)
        while totals[:, OUTCOMES].max() + most_new >= outcomes.shape[1]:
            self.require_room(outcomes[0].size)
            outcomes = np.concatenate([outcomes, np.zeros_like(outcomes)], axis=1)
            self.agent.tables["model_outcomes"] = outcomes
        model = LearnedModel(pairs, outcomes, arrivals, tried, totals, barred)
        _remember(model, self.q, self.learner, batch, self.parameters.forgetting)
        return model

    def measures(self, learners: Ints) -> dict[str, Floats]:
        return {"updates": self.agent.tables["model_totals"][learners, UPDATES]}


@compiled(allocates=False)
def _remember(
    model: LearnedModel, q: Table, learners: Ints, batch: Batch, forgetting: float
) -> None:
    states, actions = model.arrivals.shape[1], batch.allowed.shape[1]
    for copy, learner in enumerate(learners):
        model.totals[learner, STEPS] += 1
        row, action, next_row = batch.state[copy, 0], batch.action[copy], batch.next_state[copy, 0]
        taken = row % states * actions + action
        for mirrored in range(2 if len(q.mirror_rows) else 1):
            if mirrored:
                row, next_row = q.mirror_rows[row], q.mirror_rows[next_row]
                action = q.mirror_actions[action]
            pair = row % states * actions + action
            next_state = END if batch.terminated[copy] else next_row % states
            outcome = _outcome(model, learner, pair, next_state)
            if not (mirrored and pair == taken):  # a pair that is its own image was tried once
                _count(model, learner, pair, batch.reward[copy], outcome, forgetting)
            for choice in range(actions):
                seen = q.mirror_actions[choice] if mirrored else choice
                model.outcomes[learner, outcome, ALLOWED + seen] = batch.next_allowed[copy, choice]
                model.barred[learner, pair - action + seen] = not batch.allowed[copy, choice]


@inlined
def _count(
    model: LearnedModel, learner: int, pair: int, reward: float, happened: int, forgetting: float
) -> None:
    """Move a pair's mean reward and its chances towards the outcome that happened."""
    facts, outcomes = model.pairs[learner, pair], model.outcomes[learner]
    totals = model.totals[learner]
    if facts[TRIES] == 0:
        model.tried[learner, int(totals[PAIRS])] = pair
        totals[PAIRS] += 1
    facts[TRIES] += 1
    facts[LAST_TRIED] = totals[STEPS]
    weight = max(1 / facts[TRIES], forgetting)
    facts[REWARD] += weight * (reward - facts[REWARD])

    outcome = int(facts[FIRST_OUTCOME])
    while outcome:
        outcomes[outcome, CHANCE] *= 1 - weight
        outcome = int(outcomes[outcome, NEXT_OUTCOME])
    outcomes[happened, CHANCE] += weight


@inlined
def _outcome(model: LearnedModel, learner: int, pair: int, next_state: int) -> int:
    """Return the outcome in which a pair leads to a state. A new one has no chance yet."""
    facts, outcomes = model.pairs[learner, pair], model.outcomes[learner]
    totals = model.totals[learner]
    found = int(facts[FIRST_OUTCOME])
    while found and outcomes[found, NEXT_STATE] != next_state:
        found = int(outcomes[found, NEXT_OUTCOME])
    if not found:
        totals[OUTCOMES] += 1
        found = int(totals[OUTCOMES])
        outcomes[found, PAIR], outcomes[found, NEXT_STATE] = pair, next_state
        outcomes[found, NEXT_OUTCOME], facts[FIRST_OUTCOME] = facts[FIRST_OUTCOME], found
        if next_state != END:
            outcomes[found, NEXT_ARRIVAL] = model.arrivals[learner, next_state]
            model.arrivals[learner, next_state] = found
    return found


@inlined
def next_value(model: LearnedModel, q: Table, learner: int, outcome: int) -> float:
    """Return max Q(s', ·) for the state that an outcome leads to, or 0 if it ends the task."""
    next_state = int(model.outcomes[learner, outcome, NEXT_STATE])
    if next_state == END:
        return 0.0
    row, best = learner * model.arrivals.shape[1] + next_state, -np.inf
    for action in range(q.values.shape[1]):
        if model.outcomes[learner, outcome, ALLOWED + action]:
            best = max(best, q.values[row, action])
    return best


@inlined
def entry(model: LearnedModel, q: Table, learner: int, pair: int) -> tuple[int, int]:
    """Return a pair's row and action in the table of values."""
    state, action = divmod(pair, q.values.shape[1])
    return learner * model.arrivals.shape[1] + state, action

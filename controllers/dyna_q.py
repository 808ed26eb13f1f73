"""Dyna-Q and Dyna-Q+ (Sutton, 1990; Sutton & Barto, sections 8.2 and 8.3).

After each real step and its Q-learning update, repeat `planning_steps` times: take any pair
(s, a) that has been tried, draw s' from those that have followed it, and with its mean reward r

Q(s, a) ← Q(s, a) + α [r + κ √τ + γ max Q(s', ·) − Q(s, a)]

where τ is the number of steps since the pair was last tried. Dyna-Q has κ = 0. Dyna-Q+ also
takes the allowed but untried actions of states that it has seen, and supposes that they stay put
for no reward.
"""

import numpy as np
from robosim_controllers import learned_model as column
from robosim_controllers import q_learning
from robosim_controllers.learned_model import (
    LearnedModel,
    Planner,
    PlannerParameters,
    entry,
    next_value,
)

from robosim.arrays import Floats, Ints
from robosim.checking import NonNegative
from robosim.compiling import compiled, inlined
from robosim.learning.controller import Step
from robosim.learning.table import (
    Table,
    copy_to_mirror,
    step_size,
)


class DynaQ(Planner):
    """Q-learning that also learns a model, and plans with steps drawn from it."""

    class Parameters(PlannerParameters, frozen=True, kw_only=True):  # type: ignore[call-arg]
        # κ, the bonus for what has long gone untried; above 0 it is Dyna-Q+.
        kappa: NonNegative = 0.0

    def learn(self, step: Step) -> None:
        settings, batch = self.parameters, self.batch(step)
        q_learning.update(self.q, batch, self.gamma, self.errors)
        each = 3 if settings.kappa else 2  # draws: a pair, its outcome, and for Dyna-Q+ an action
        draws = self.rng.random((self.spec.copies, settings.planning_steps, each))
        plan(self.q, self.model_after(batch), self.learner, draws, self.gamma, settings.kappa)


@inlined
def draw_outcome(model: LearnedModel, learner: int, pair: int, draw: float) -> int:
    """Return the outcome of a pair on which a uniform draw falls."""
    outcome = int(model.pairs[learner, pair, column.FIRST_OUTCOME])
    while model.outcomes[learner, outcome, column.NEXT_OUTCOME]:
        draw -= model.outcomes[learner, outcome, column.CHANCE]
        if draw < 0:
            break
        outcome = int(model.outcomes[learner, outcome, column.NEXT_OUTCOME])
    return outcome


@compiled
def any_action(barred: Floats, draw: float) -> int:
    """Return the allowed action on which a uniform draw falls."""
    action, skip = 0, int(draw * (len(barred) - barred.sum()))
    while barred[action] or skip:
        skip -= not barred[action]
        action += 1
    return action


@compiled
def plan(
    q: Table, model: LearnedModel, learners: Ints, draws: Floats, gamma: float, kappa: float
) -> None:
    actions = q.values.shape[1]
    for copy, learner in enumerate(learners):
        pairs, totals = model.pairs[learner], model.totals[learner]
        totals[column.UPDATES] += 1 + draws.shape[1]
        for number in range(draws.shape[1]):
            pair = int(model.tried[learner, int(draws[copy, number, 0] * totals[column.PAIRS])])
            first = pair - pair % actions
            barred = model.barred[learner, first : first + actions]
            if kappa > 0:
                pair = first + any_action(barred, draws[copy, number, 2])
            row, action = entry(model, q, learner, pair)
            if pairs[pair, column.TRIES]:
                outcome = draw_outcome(model, learner, pair, draws[copy, number, 1])
                future = next_value(model, q, learner, outcome)
            else:
                future = q.values[row][barred == 0].max()
            bonus = kappa * np.sqrt(totals[column.STEPS] - pairs[pair, column.LAST_TRIED])
            target = pairs[pair, column.REWARD] + bonus + gamma * future
            td_error = target - q.values[row, action]
            alpha = step_size(q, row, action)
            q.values[row, action] += alpha * td_error
            copy_to_mirror(q, row, action)

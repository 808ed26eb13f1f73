"""Prioritized sweeping (Moore & Atkeson, 1993; Sutton & Barto, section 8.4).

Pairs queue by how far their values are from the model's target. After each real step, repeat up
to `planning_steps` times: update the most urgent pair, and queue those that lead to its state.

Q(s, a) ← r(s, a) + γ Σ p(s' | s, a) max Q(s', ·)

The update is an expectation over all that has followed the pair, so α is 1: a value moves by
its whole error.
"""

from typing import Any

from robosim_controllers import learned_model as column
from robosim_controllers.learned_model import (
    LearnedModel,
    Planner,
    PlannerParameters,
    entry,
    next_value,
)

from robosim.arrays import Floats, Ints
from robosim.checking import NonNegative
from robosim.compiling import compiled
from robosim.learning.controller import Context, Step
from robosim.learning.table import (
    Batch,
    Table,
    copy_to_mirror,
    count_visit,
)


class PrioritizedSweeping(Planner):
    """Learns a model, and plans backwards from wherever its values have just changed."""

    entries_per_pair = Planner.entries_per_pair + 2

    class Parameters(PlannerParameters, frozen=True, kw_only=True):  # type: ignore[call-arg]
        threshold: NonNegative = 1e-4  # a smaller error is not worth queueing

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.queues = self.table("queue", 2 * self.rows * self.spec.actions)

    def learn(self, step: Step) -> None:
        batch = self.batch(step)
        model = self.model_after(batch)
        settings = self.gamma, self.parameters.planning_steps, self.parameters.threshold
        sweep(self.q, model, self.queues, self.learner, batch, *settings, self.errors)


@compiled(allocates=False)
def error_of(q: Table, model: LearnedModel, learner: int, pair: int, gamma: float) -> float:
    """Return how far a pair's value is below the model's target."""
    future, outcome = 0.0, int(model.pairs[learner, pair, column.FIRST_OUTCOME])
    while outcome:
        chance = model.outcomes[learner, outcome, column.CHANCE]
        future += chance * next_value(model, q, learner, outcome)
        outcome = int(model.outcomes[learner, outcome, column.NEXT_OUTCOME])
    target = model.pairs[learner, pair, column.REWARD] + gamma * future
    return target - q.values[entry(model, q, learner, pair)]


@compiled(allocates=False)
def sweep(
    q: Table,
    model: LearnedModel,
    queues: Floats,
    learners: Ints,
    batch: Batch,
    gamma: float,
    planning_steps: int,
    threshold: float,
    errors: Floats,
) -> None:
    states, actions = model.arrivals.shape[1], q.values.shape[1]
    for copy, learner in enumerate(learners):
        queue, outcomes = queues[learner], model.outcomes[learner]
        count_visit(q, batch.state[copy], batch.action[copy])
        pair = batch.state[copy, 0] % states * actions + batch.action[copy]
        errors[copy] = error_of(q, model, learner, pair, gamma)
        if abs(errors[copy]) > threshold:
            push(queue, pair, abs(errors[copy]))

        for _ in range(planning_steps):
            if is_empty(queue):
                break
            pair = pop(queue)
            row, action = entry(model, q, learner, pair)
            q.values[row, action] += error_of(q, model, learner, pair, gamma)  # α = 1
            copy_to_mirror(q, row, action)
            model.totals[learner, column.UPDATES] += 1
            arrival = int(model.arrivals[learner, pair // actions])
            while arrival:
                earlier = int(outcomes[arrival, column.PAIR])
                urgency = abs(error_of(q, model, learner, earlier, gamma))
                if urgency > threshold:
                    push(queue, earlier, urgency)
                arrival = int(outcomes[arrival, column.NEXT_ARRIVAL])


# The queue of the pairs 0 to n − 1 is a tournament, in an array of 2n floats. Entry n + i is pair
# i's priority, or 0 if it is not queued. Each entry k below n is the larger of entries 2k and
# 2k + 1, so entry 1 is the highest priority of all.


@compiled(allocates=False)
def is_empty(queue: Floats) -> bool:
    return queue[1] == 0


@compiled(allocates=False)
def push(queue: Floats, pair: int, priority: float) -> None:
    """Queue a pair, or raise its priority if it is queued with a lower one."""
    node = len(queue) // 2 + pair
    while node and queue[node] < priority:
        queue[node] = priority
        node //= 2


@compiled(allocates=False)
def pop(queue: Floats) -> int:
    """Remove and return the most urgent pair. The queue must not be empty."""
    node, leaves = 1, len(queue) // 2
    while node < leaves:
        node = 2 * node + (queue[2 * node + 1] > queue[2 * node])
    pair, queue[node] = node - leaves, 0.0
    while node > 1:
        node //= 2
        queue[node] = max(queue[2 * node], queue[2 * node + 1])
    return pair

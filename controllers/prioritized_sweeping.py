"""Prioritized sweeping (Moore & Atkeson, 1993; Sutton & Barto, section 8.4).

Pairs queue by how far their values are from the model's target. After each real step, repeat up
to `planning_steps` times: update the most urgent pair, and queue those that lead to its state.

Q(s, a) ← r(s, a) + γ Σ p(s' | s, a) max Q(s', ·)

The update is an expectation over all that has followed the pair, so α is 1: a value moves by
its whole error.
"""

from typing import Any

from robosim.abstraction.explanation import Line, Update, figure
from robosim.arrays import Floats, Ints
from robosim.checking import NonNegative
from robosim.learning.controller import Context, Step
from robosim.learning.explaining import Entry, Telling, counted, sentences
from robosim.learning.table import Batch, Table, add, compiled
from robosim.learning.tabular import model as column
from robosim.learning.tabular.model import LearnedModel, Planner, PlannerParameters, entry, worth
from robosim.learning.tabular.priorities import is_empty, pop, push


class PrioritizedSweeping(Planner):
    """Learns a model, and plans backwards from wherever its values have just changed."""

    entries_per_pair = Planner.entries_per_pair + 2

    class Parameters(PlannerParameters, frozen=True, kw_only=True):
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

    def explain_learn(self, step: Step) -> Telling:
        entry = Entry("Q(s, a)", self.q, self.states(step.before)[0], step.action[0])
        yield
        keys, formula = self.parameters, "target = r(s, a) + γ Σ p(s′|s, a) max Q(s′, ·)"
        target = Line(formula, "", float(entry.old + self.errors[0]))
        queued = abs(self.errors[0]) > keys.threshold
        remark = sentences(
            "The step joins the model, which gives r and p.",
            "The pair is queued by |δ|." if queued else "δ is too small for the pair to be queued.",
            f"Then at most {counted(keys.planning_steps, 'pair')}, the most urgent first, take",
            f"their targets as their values. That leaves Q(s, a) at {figure(entry.now)}.",
            self.sharing,
        )
        return [Update("Prioritized sweeping", (target, entry.error(target)), remark)]


@compiled
def error_of(q: Table, model: LearnedModel, learner: int, pair: int, gamma: float) -> float:
    future, outcome = 0.0, int(model.pairs[learner, pair, column.FIRST_OUTCOME])
    while outcome:
        chance = model.outcomes[learner, outcome, column.CHANCE]
        future += chance * worth(model, q, learner, outcome)
        outcome = int(model.outcomes[learner, outcome, column.NEXT_OUTCOME])
    target = model.pairs[learner, pair, column.REWARD] + gamma * future
    return target - q.values[entry(model, q, learner, pair)]


@compiled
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
        add(q, q.visits, batch.state[copy, 0], batch.action[copy], 1.0)
        pair = batch.state[copy, 0] % states * actions + batch.action[copy]
        errors[copy] = error_of(q, model, learner, pair, gamma)
        if abs(errors[copy]) > threshold:
            push(queue, pair, abs(errors[copy]))

        for _ in range(planning_steps):
            if is_empty(queue):
                break
            pair = pop(queue)
            error = error_of(q, model, learner, pair, gamma)
            row, action = entry(model, q, learner, pair)
            add(q, q.values, row, action, error)  # α = 1
            model.totals[learner, column.UPDATES] += 1
            arrival = int(model.arrivals[learner, pair // actions])
            while arrival:
                earlier = int(outcomes[arrival, column.PAIR])
                urgency = abs(error_of(q, model, learner, earlier, gamma))
                if urgency > threshold:
                    push(queue, earlier, urgency)
                arrival = int(outcomes[arrival, column.NEXT_ARRIVAL])

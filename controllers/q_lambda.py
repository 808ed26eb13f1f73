"""Q(λ), after Watkins (1989) or Peng & Williams (1996); Sutton & Barto, section 12.10.

The pair just taken moves by Q-learning's error, r + γ max Q(s', ·) − Q(s, a). Earlier pairs move
along their traces by r + γ max Q(s', ·) − max Q(s, ·), which is the same after a greedy action.
After an exploring one Watkins cuts the traces, and Peng keeps them.
"""

from typing import Literal

from robosim.arrays import Floats
from robosim.learning.controller import Step
from robosim.learning.explaining import Telling
from robosim.learning.parameters import TraceParameters
from robosim.learning.table import (
    Batch,
    Table,
    add,
    best_value,
    compiled,
    next_alpha,
    nudge,
    step_size,
    transition,
    value,
)
from robosim.learning.tabular import Traced
from robosim.learning.tabular.traces import Traces, fade, mark, traced


class QLambda(Traced):
    """Q-learning with eligibility traces."""

    class Parameters(TraceParameters, frozen=True, kw_only=True):
        # Watkins cuts the traces after an exploring action, and Peng keeps them.
        variant: Literal["watkins", "peng"] = "watkins"

    def learn(self, step: Step) -> None:
        cut = self.parameters.variant == "watkins"
        settings = self.gamma, self.parameters.lambda_, self.replacing, cut
        update(self.q, self.traces, self.batch(step), *settings, self.errors)

    def explain_learn(self, step: Step) -> Telling:
        values, variant = self.first_state(step.before).values, self.parameters.variant
        traces = self.along_traces(step, "α (target − max Q(s, ·)) z")
        if variant == "watkins" and values[step.action[0]] < values[step.before.allowed[0]].max():
            traces = "The action was not greedy, so the traces of earlier steps are cut."
        title = f"{variant.title()}'s Q(λ)"
        return (yield from self.td_update(step, title, "max Q(s′, ·)", traces))


@compiled
def update(
    q: Table,
    traces: Traces,
    batch: Batch,
    gamma: float,
    lambda_: float,
    replacing: bool,
    cut: bool,
    errors: Floats,
) -> None:
    for copy in range(len(errors)):
        step = transition(batch, copy)
        future = 0.0 if step.terminated else best_value(q, step.next_state, step.next_allowed)
        target = step.reward + gamma * future
        taken, best = value(q, step.state, step.action), best_value(q, step.state, step.allowed)
        error = errors[copy] = target - taken
        if cut and taken < best:
            fade(traces, copy, 0.0)
        if replacing:
            mark(traces, copy, step.state, step.action, 0.0, True)
        alpha = next_alpha(q, step.state, step.action)
        nudge(q, step.state, step.action, error, alpha)  # Q(s, a) += α × error
        for slot in range(traces.counts[copy]):
            row, action, z = traced(traces, copy, slot)
            alpha = step_size(q, row, action)
            add(q, q.values, row, action, alpha * (target - best) * z)
        mark(traces, copy, step.state, step.action, 1.0, replacing)
        fade(traces, copy, 0.0 if step.ended else gamma * lambda_)

"""Q(λ), after Watkins (1989) or Peng & Williams (1996); Sutton & Barto, section 12.10.

The pair just taken moves by Q-learning's error, r + γ max Q(s', ·) − Q(s, a). Earlier pairs move
along their traces by r + γ max Q(s', ·) − max Q(s, ·), which is the same after a greedy action.
After an exploring one Watkins cuts the traces, and Peng keeps them.
"""

from typing import Literal

from robosim.arrays import Floats
from robosim.compiling import compiled
from robosim.learning.controller import Step
from robosim.learning.parameters import TraceParameters
from robosim.learning.table import (
    Batch,
    Table,
    Traces,
    best_value,
    copy_to_mirror,
    count_visit,
    discount,
    prune_traces,
    set_trace,
    step_size,
    transition,
    value,
)
from robosim.learning.tabular import Traced


class QLambda(Traced):
    """Q-learning with eligibility traces."""

    class Parameters(TraceParameters, frozen=True, kw_only=True):
        # Watkins cuts the traces after an exploring action, and Peng keeps them.
        variant: Literal["watkins", "peng"] = "watkins"

    def learn(self, step: Step) -> None:
        watkins = self.parameters.variant == "watkins"
        settings = self.gamma, self.parameters.lambda_, self.accumulating, watkins
        update(self.q, self.traces, self.batch(step), *settings, self.errors)


@compiled(allocates=False)
def update(
    q: Table,
    traces: Traces,
    batch: Batch,
    gamma: float,
    lambda_: float,
    accumulating: bool,
    watkins: bool,
    td_errors: Floats,
) -> None:
    for copy in range(len(td_errors)):
        step, z = transition(batch, copy), traces.z[copy]
        future = 0.0 if step.terminated else best_value(q, step.next_state, step.next_allowed)
        target = step.reward + discount(gamma, step) * future
        taken, best = value(q, step.state, step.action), best_value(q, step.state, step.allowed)
        td_error = td_errors[copy] = target - taken

        # The pair just taken.
        count_visit(q, step.state, step.action)
        for row in step.state:
            alpha = step_size(q, row, step.action)
            q.values[row, step.action] += alpha * td_error
            copy_to_mirror(q, row, step.action)

        # Earlier pairs.
        if watkins and taken < best:
            prune_traces(traces, copy, clear=True)
        if not accumulating:
            set_trace(traces, copy, step.state, step.action, 0.0, False)
        for slot in range(traces.counts[copy]):
            row, action = traces.rows[copy, slot], traces.actions[copy, slot]
            alpha = step_size(q, row, action)
            q.values[row, action] += alpha * (target - best) * z[slot]
            copy_to_mirror(q, row, action)

        set_trace(traces, copy, step.state, step.action, 1.0, accumulating)
        for slot in range(traces.counts[copy]):
            z[slot] *= discount(gamma, step) * lambda_
        prune_traces(traces, copy, clear=step.ended)

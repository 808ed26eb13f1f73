"""The one update behind SMDP learning, intra-option learning and the skills' own Q-learning."""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.learning.table import Table, best_value, compiled, nudge, value


class Stretch(NamedTuple):
    """For each copy, one choice and what followed it over one step or many."""

    state: Ints
    choice: Ints
    reward: Floats  # r₁ + γ r₂ + … + γᵏ⁻¹ rₖ
    discount: Floats  # γᵏ, or 0 if nothing can follow
    next_state: Ints
    next_allowed: Flags
    stopped: Flags  # a new choice follows; otherwise this one goes on


def back_up(q: Table, stretch: Stretch, copies: Flags, errors: Floats) -> None:
    """Q(s, o) ← Q(s, o) + α [R + γᵏ U(s', o) − Q(s, o)], for some of the copies.

    U is the best value in s' if the option has stopped there, and its own value if not.
    """
    _back_up(q, stretch._replace(next_allowed=np.array(stretch.next_allowed)), copies, errors)


@compiled
def _back_up(q: Table, stretch: Stretch, copies: Flags, errors: Floats) -> None:
    for copy in np.flatnonzero(copies):
        state, choice, after = stretch.state[copy], stretch.choice[copy], stretch.next_state[copy]
        if stretch.stopped[copy] or not stretch.next_allowed[copy, choice]:
            future = best_value(q, after, stretch.next_allowed[copy])
        else:
            future = value(q, after, choice)
        target = stretch.reward[copy] + stretch.discount[copy] * future
        errors[copy] = target - value(q, state, choice)
        nudge(q, state, choice, errors[copy])

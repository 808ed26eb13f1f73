"""A controller's settings, and those that change as it learns."""

from typing import Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np
from msgspec import Meta

from robosim.checking import Count, NonNegative, Positive, PositiveCount, Real, Record, Share


class Ramp(Record, frozen=True):
    """A value that moves evenly from `start` to `end` over `steps` of a learner's own."""

    start: NonNegative  # the first value of a ramp
    end: NonNegative  # the value that it moves evenly to, and then keeps
    # How long that takes, over all copies; or a share of the run, as { share = 0.75 }.
    steps: PositiveCount
    after: Count = 0  # it stays at `start` for this many steps first


class Decay(Record, frozen=True):
    """A step size of start × (visits / (visits + n))^power, after n visits to a table entry.

    With every key 1 this is 1, 1/2, 1/3…: the sample average.
    """

    start: Share  # a step size that decays as start × (visits / (visits + n))^power
    visits: Positive  # the updates n of a table entry by which it has halved, at a power of 1
    power: Annotated[float, Meta(gt=0, le=1)] = 1.0  # below 1 it decays more slowly


def step_size(alpha: float | Decay, visits: Any) -> Any:
    """Return α for an entry, or an array of entries, updated this many times before."""
    if isinstance(alpha, Decay):
        return decayed(alpha.start, alpha.visits, alpha.power, visits)
    return alpha * np.ones_like(visits, float)


def decayed(start: float, scale: float, power: float, visits: Any) -> Any:
    """Return a Decay's step size. The update rules compile this, so it takes only numbers."""
    if scale == 0:  # how a table of values holds a constant step size
        return start
    share = scale / (scale + visits)
    return start * (share if power == 1 else share**power)


def value_at(setting: float | Ramp, steps: int) -> float:
    if isinstance(setting, Ramp):
        share = min(1.0, max(0, steps - setting.after) / setting.steps)
        return setting.start + (setting.end - setting.start) * share
    return setting


class Parameters(Record, frozen=True, kw_only=True):
    """What any controller may read. A controller with more settings subclasses this."""

    fixed: ClassVar[tuple[str, ...]] = ()  # keys that shape the tables, so a resumed run keeps them

    alpha: Share | Decay = 0.1  # the step size α: a number, or a decay
    gamma: Share = 0.99  # the discount γ; a scene that has a `discount` sets this default
    epsilon: Share | Ramp = 0.1  # the chance ε of a random allowed action: a number, or a ramp

    def __post_init__(self) -> None:
        if isinstance(self.epsilon, Ramp) and max(self.epsilon.start, self.epsilon.end) > 1:
            raise ValueError("epsilon is a chance, so its ramp must stay between 0 and 1")


class TableParameters(Parameters, frozen=True, kw_only=True):
    # Above 0, softmax in place of the greedy choice: a number, or a ramp.
    temperature: NonNegative | Ramp = 0.0
    # What the table starts at; a high value makes untried actions attractive. Under
    # abstraction=auto, "auto" takes the 90th percentile of the first rewards, or 0 if that is more,
    # over 1 − γ.
    initial_value: Real | Literal["auto"] = 0.0
    abstraction: str = ""  # "auto" or one of the scene's others, in place of its main one


class TraceParameters(TableParameters, frozen=True, kw_only=True):
    # How slowly eligibility traces fade, λ; at 0 only the latest step learns.
    lambda_: Share = msgspec.field(default=0.8, name="lambda")
    # Whether a visit sets its trace to 1, or adds 1.
    traces: Literal["replacing", "accumulating"] = "replacing"

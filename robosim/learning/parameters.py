"""A controller's settings, and those that change as it learns."""

from typing import Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np
from msgspec import Meta

from robosim.checking import Count, NonNegative, Positive, PositiveCount, Real, Record, Share


class Ramp(Record, frozen=True):
    """A value that moves evenly from `start` to `end` over `steps` of a learner's own."""

    start: NonNegative
    end: NonNegative
    steps: PositiveCount
    after: Count = 0  # it stays at `start` for this many steps first


class Decay(Record, frozen=True):
    """A step size of start × (visits / (visits + n))^power, after n visits to a table entry.

    With every key 1 this is 1, 1/2, 1/3…: the sample average.
    """

    start: Share
    visits: Positive
    power: Annotated[float, Meta(gt=0, le=1)] = 1.0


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

    # For a stored run that is older than one of these keys: the value that plays as it did then.
    formerly: ClassVar[dict[str, Any]] = {}

    alpha: Share | Decay = 0.1  # step size
    gamma: Share = 0.99  # discount; a scene that has a `discount` sets this default
    epsilon: Share | Ramp = 0.1  # the chance of a random action

    def __post_init__(self) -> None:
        if isinstance(self.epsilon, Ramp) and max(self.epsilon.start, self.epsilon.end) > 1:
            raise ValueError("epsilon is a chance, so its ramp must stay between 0 and 1")


class TableParameters(Parameters, frozen=True, kw_only=True):
    temperature: NonNegative | Ramp = 0.0  # above 0, softmax in place of the greedy choice
    initial_value: Real | Literal["auto"] = 0.0  # high for optimistic starts; `auto` can find one
    abstraction: str = ""  # "auto" or one of the scene's others, in place of its main one


class TraceParameters(TableParameters, frozen=True, kw_only=True):
    lambda_: Share = msgspec.field(default=0.8, name="lambda")
    traces: Literal["replacing", "accumulating"] = "replacing"

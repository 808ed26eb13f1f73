"""Three rules for lifts, after Bao et al. (1994). They observe what a learner does, and learn none.

Under each, a car sweeps down and collects until it is full enough. They differ in where a rising,
empty car turns to begin that sweep. `benchmarks/lifts.py tune` found their default settings.
"""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from robosim.arrays import Flags, Ints
from robosim.checking import NonNegative, Real
from robosim.learning import parameters
from robosim.learning.controller import Context, Controller

Load = Annotated[float, Meta(gt=0, le=1)]


class Dispatcher(Controller):
    """A rule that says whether a car stops for the call that it has met."""

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "gamma", "epsilon"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.require("near_waits")

    def act(self, view: Any) -> Ints:
        floor = view["floor"].argmax(axis=1)
        above = (view["calls"] > 0) & (np.arange(view["floor"].shape[1]) > floor[:, None])
        has_room = view["load"] < np.float32(self.parameters.full_at)
        collects = np.where(view["rising"], self.turns(view, above), has_room)
        return (collects & self.serves(view, floor[:, None])[:, 0]).astype(np.int64)

    @abstractmethod
    def turns(self, view: Any, above: Flags) -> Flags:
        """Tell whether each rising car turns here, given the floors above it that are calling."""

    def serves(self, view: Any, floors: Ints) -> Flags:
        """Tell whether each car takes the calls of a row of floors."""
        return np.ones(floors.shape, bool)


class Sectors(Dispatcher):
    """Gives each car a band of floors, in which it turns at the highest call."""

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        full_at: Load = 0.75  # the share of its capacity from which a car passes every call
        reach_down: NonNegative = 9.0  # floors below its band that a car also serves
        reach_up: NonNegative = 3.0  # and above it

    def turns(self, view: Any, above: Flags) -> Flags:
        return (above & self.serves(view, np.arange(above.shape[1])[None])).sum(axis=1) == 0

    def serves(self, view: Any, floors: Ints) -> Flags:
        band = (view.fields["floor"].size - 1) / view.fields["car_loads"].size
        past = floors - 0.5 - band * view["car"][:, None].astype(float)  # the foot of its band
        return (-self.parameters.reach_down <= past) & (past <= band + self.parameters.reach_up)


class HighestFirst(Dispatcher):
    """Turns at the highest call that is not left to a car ahead."""

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        full_at: Load = 1.0  # the share of its capacity from which a car passes every call
        calls_each: NonNegative = 3.0  # calls that are left to each empty car that rises ahead

    def turns(self, view: Any, above: Flags) -> Flags:
        return above.sum(axis=1) <= self.parameters.calls_each * view["empty_above"]


class LongestWait(Dispatcher):
    """Turns at the call that has waited longest, of those that are not left to a car ahead."""

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        full_at: Load = 1.0  # the share of its capacity from which a car passes every call
        calls_each: NonNegative = 4.0  # calls that are left to each empty car that rises ahead
        margin: Real = -30.0  # seconds by which a call above must be older, for the car to go on

    def turns(self, view: Any, above: Flags) -> Flags:
        older = 60 * (view["waits"] - view["wait"][:, None]) > self.parameters.margin
        return (above & older).sum(axis=1) <= self.parameters.calls_each * view["empty_above"]

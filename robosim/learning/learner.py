"""A first learner: `act` and `learn` for one transition, in plain Python."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any, ClassVar

import msgspec
import numpy as np

from robosim.arrays import Floats
from robosim.checking import Real, Share
from robosim.learning import parameters
from robosim.learning.controller import Controller


@dataclass
class Transition:
    """One step of one copy of the world."""

    state: int
    action: int
    reward: float
    next_state: int  # where the step ended, never a new episode's start
    next_allowed: list[int]
    terminated: bool  # the task ended, so nothing more can be earned
    ended: bool  # terminated, or out of time
    _choose: Callable[[], int] = field(repr=False)

    @cached_property
    def next_action(self) -> int:
        """What `act` chooses in the next state. The copy takes it, unless its episode has ended.

        It is chosen only if it is read, so Sarsa chooses before its update, and Q-learning after.
        """
        return self._choose()


@dataclass
class Link:
    """What ties a learner to its run."""

    controller: Controller
    number: int  # of its tables, where a study trains several seeds side by side
    random: Random
    q: Floats
    alpha: float = 0.0
    updating: bool = False  # True within `learn`
    used_a_table: bool = False


class Setting:
    """A number that belongs to the run. If a learner set it, `--set` would do nothing."""

    def __init__(self, read: Callable[[Link], float]) -> None:
        self._read = read

    def __set_name__(self, _: type, name: str) -> None:
        self.refusal = (
            f"self.{name} is given by the run, so do not set it in the file; "
            f"use --set {name.rstrip('_')}=…"
        )

    def __get__(self, learner: Any, _: type | None = None) -> Any:
        return self if learner is None else self._read(learner._link)

    def __set__(self, learner: Any, value: float) -> None:
        raise AttributeError(self.refusal)


class Learner(ABC):
    """Learns a table of action values, one step at a time.

    Each copy of the world has an instance of its own, which meets that copy's steps in order.
    Instances share their tables, and nothing else is saved.
    """

    class Parameters(parameters.Parameters, frozen=True, kw_only=True):
        lambda_: Share = msgspec.field(default=0.8, name="lambda")
        initial_value: Real = 0.0

    alpha = Setting(lambda link: link.alpha)
    gamma = Setting(lambda link: link.controller.gamma)
    epsilon = Setting(lambda link: link.controller.epsilon)
    lambda_ = Setting(lambda link: link.controller.parameters.lambda_)

    _link: Link
    _Q_IS_GIVEN: ClassVar[str] = "self.q is made for you, and saved with the run; do not replace it"

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            if isinstance(setting := vars(Learner).get(name), Setting):
                raise TypeError(setting.refusal)
        if "q" in vars(cls):
            raise TypeError(cls._Q_IS_GIVEN)

    @abstractmethod
    def act(self, state: int, allowed: list[int]) -> int:
        """Return one of the allowed actions."""

    @abstractmethod
    def learn(self, step: Transition) -> None:
        """Update the tables. This is not called in a test."""

    @property
    def q(self) -> Floats:
        """The action values, of shape (states, actions)."""
        self._link.used_a_table = True
        return self._link.q

    @q.setter
    def q(self, values: Floats) -> None:
        if not self._link.updating:  # in `__init__` it would wipe a trained table
            raise AttributeError(self._Q_IS_GIVEN)
        self._link.q[...] = values

    @cached_property
    def traces(self) -> Floats:
        """Zeros in the shape of `q`, for this copy's eligibility traces."""
        return np.zeros(self._link.q.shape)

    @property
    def random(self) -> Random:
        """Seeded by the run."""
        return self._link.random

    @property
    def parameters(self) -> Any:
        return self._link.controller.parameters

    def table(self, name: str, *shape: int, fill: float = 0.0) -> Floats:
        """Return another table that is shared and saved. It has the shape of `q` by default."""
        link = self._link
        link.used_a_table = True
        return link.controller.table(name, *(shape or link.q.shape), fill=fill)[link.number]

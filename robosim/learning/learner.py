"""A first learner: `act` and `learn` for one transition, in plain Python."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from numbers import Integral
from random import Random
from typing import Any, ClassVar

import msgspec
import numpy as np

from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Real, Share
from robosim.compiling import names_in
from robosim.errors import BadInput
from robosim.learning import parameters
from robosim.learning.controller import TUNABLE, Context, Controller, Step, View
from robosim.learning.parameters import step_size
from robosim.learning.table import (
    FAINT,
    MOST_TRACES,
)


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
class RunLink:
    """What ties a learner to its run."""

    controller: Controller
    number: int  # of its tables, where a study trains several seeds side by side
    random: Random
    q: Floats
    alpha: float = 0.0
    duration: float = 1.0  # of the step that it learns from, where steps take unequal times
    updating: bool = False  # True within `learn`
    used_a_table: bool = False


class RunSetting:
    """A number that belongs to the run. If a learner set it, `--set` would do nothing."""

    def __init__(self, read: Callable[[RunLink], float]) -> None:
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

    alpha = RunSetting(lambda link: link.alpha)
    gamma = RunSetting(lambda link: link.controller.gamma**link.duration)
    epsilon = RunSetting(lambda link: link.controller.epsilon)
    lambda_ = RunSetting(lambda link: link.controller.parameters.lambda_)

    _link: RunLink
    _Q_IS_GIVEN: ClassVar[str] = "self.q is made for you, and saved with the run; do not replace it"

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            if isinstance(setting := vars(Learner).get(name), RunSetting):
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


# The controller that runs a `Learner`: it takes each batch apart, copy by copy.

METHODS = {"__init__": ["self"], "act": ["self", "state", "allowed"], "learn": ["self", "step"]}


class OneAtATime(Controller):
    """Gives each copy of the world a `Learner` of its own. They share their tables."""

    kind: ClassVar[type[Learner]]
    independent_learners = True

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """Return only the keys that the learner's methods mention."""
        classes = [kind for kind in cls.kind.__mro__ if kind is not Learner]
        members = [member for kind in classes for member in vars(kind).values()]
        codes = [getattr(getattr(member, "fget", member), "__code__", None) for member in members]
        names = {name.rstrip("_") for code in codes if code for name in names_in(code)}
        return [key for key in TUNABLE if key in names]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        shape = self.spec.states, self.spec.actions
        self._q = self.table("q", *shape, fill=self.parameters.initial_value).view()
        self._q.flags.writeable = self.learning
        self._visits = self.table("visits", *shape)
        random = Random(int(self.rng.integers(2**63)))
        self.links = [
            RunLink(self, number, random, self._q[number]) for number in self.learner.tolist()
        ]
        self._learners = [self._new_learner(link) for link in self.links]
        self._promised: dict[int, tuple[int, int]] = {}  # a state and its action, by copy

    def act(self, view: View) -> Ints:
        actions = []
        for copy, state in enumerate(view.state.tolist()):
            where, action = self._promised.pop(copy, (None, 0))
            if where != state:
                action = self.choose(copy, state, _numbers(view.allowed[copy]))
            actions.append(action)
        return np.array(actions, np.int64)

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        kept = np.flatnonzero(~changed).tolist()
        self._promised = {copy: (int(view.state[copy]), int(action[copy])) for copy in kept}
        return self.act(view)

    def learn(self, step: Step) -> None:
        columns = step.before.state, step.action, step.reward, step.after.state
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for copy, (state, action, reward, next_state) in enumerate(rows):
            allowed = _numbers(step.after.allowed[copy])
            ends = bool(step.terminated[copy]), bool(step.ended[copy])
            if step.duration is not None:
                self.links[copy].duration = float(step.duration[copy])
            choose = partial(self._promise, copy, next_state, allowed)
            self.teach(copy, Transition(state, action, reward, next_state, allowed, *ends, choose))
            if step.ended[copy]:
                self._promised.pop(copy, None)

    def notes(self) -> Data:
        traces, shape = vars(self._learners[0]).get("traces"), self._q.shape[1:]
        if not (isinstance(traces, np.ndarray) and traces.shape == shape):
            return {}
        entries = np.nonzero(np.abs(traces) >= FAINT)
        return {"traces": np.column_stack([*entries, traces[entries]])[:MOST_TRACES]}

    def _new_learner(self, link: RunLink) -> Learner:
        """Make a learner. It is linked first, so that its own `__init__` can use `q`."""
        learner: Any = self.kind.__new__(self.kind)
        learner._link, link.alpha = link, float(step_size(self.parameters.alpha, 0))
        learner.__init__()
        return learner

    def choose(self, copy: int, state: int, allowed: list[int]) -> int:
        action: Any = self._learners[copy].act(state, allowed)
        if not (isinstance(action, Integral) and 0 <= int(action) < self.spec.actions):
            raise BadInput(
                f"{self.kind.__name__}.act returned {action!s:.60} in state {state}; it must "
                f"return an action, which is a whole number from 0 to {self.spec.actions - 1}"
            )
        return int(action)

    def _promise(self, copy: int, state: int, allowed: list[int]) -> int:
        self._promised[copy] = state, (action := self.choose(copy, state, allowed))
        return action

    def teach(self, copy: int, step: Transition) -> None:
        link, entry = self.links[copy], (step.state, step.action)
        visits, old = self._visits[link.number], link.q[entry]
        link.alpha, link.updating = float(step_size(self.parameters.alpha, visits[entry])), True
        self._learners[copy].learn(step)
        link.updating = False
        visits[entry] += 1
        self.errors[copy] = (link.q[entry] - old) / link.alpha if link.alpha else 0.0
        if not math.isfinite(link.q[entry]):
            raise BadInput(
                f"{self.kind.__name__}.learn set Q{entry} to {link.q[entry]}, and every value "
                "must be finite"
            )
        if step.terminated and not link.used_a_table:
            raise BadInput(
                f"{self.kind.__name__} went a whole episode without using self.q; keep the values "
                "there, since a table of your own making is neither saved nor tested"
            )


@cache
def controller_for(kind: type[Learner]) -> type[Controller]:
    """Return a controller that goes by the learner's name, and comes from its file."""
    for name, arguments in METHODS.items():
        method = getattr(kind, name)
        if name in kind.__abstractmethods__ or not _takes(method, arguments):
            raise BadInput(f"{kind.__name__} needs a method {name}({', '.join(arguments)})")
    if not issubclass(kind.Parameters, Learner.Parameters):
        raise BadInput(f"{kind.__name__}.Parameters must subclass robosim.Learner.Parameters")
    facts = {"kind": kind, "Parameters": kind.Parameters, "__module__": kind.__module__}
    return type(kind.__name__, (OneAtATime,), facts)


def _takes(method: Any, arguments: list[str]) -> bool:
    try:
        inspect.signature(method).bind(*arguments)
    except TypeError:
        return False
    return True


def _numbers(allowed: Flags) -> list[int]:
    """Return the allowed actions. A finished game has them all, as `max` of none would fail."""
    return allowed.nonzero()[0].tolist() or list(range(len(allowed)))

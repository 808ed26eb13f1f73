"""The controller that runs a `Learner`: it takes each batch apart, copy by copy."""

import inspect
import math
from functools import cache, partial
from numbers import Integral
from random import Random
from typing import Any, ClassVar

import numpy as np

from robosim.arrays import Array, Data, Flags, Ints
from robosim.compiling import names_in
from robosim.errors import BadInput
from robosim.learning.controller import TUNABLE, Context, Controller, Step, View
from robosim.learning.learner import Learner, Link, Transition
from robosim.learning.parameters import step_size
from robosim.learning.table import (
    FAINT,
    MOST_TRACES,
)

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
            Link(self, number, random, self._q[number]) for number in self.learner.tolist()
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

    def _new_learner(self, link: Link) -> Learner:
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

"""The controller that runs a `Learner`: it takes each batch apart, copy by copy."""

import inspect
import math
from functools import cache, partial
from numbers import Integral
from random import Random
from typing import Any, ClassVar

import numpy as np

from robosim.abstraction.explanation import Line, Update, filled, state_in_words
from robosim.arrays import Array, Data, Flags, Ints
from robosim.compiling import names_in
from robosim.errors import BadInput
from robosim.learning.controller import TUNABLE, Context, Controller, Step, View
from robosim.learning.explaining import State, Telling, chosen, counted, ending, sentences
from robosim.learning.learner import Learner, Link, Transition
from robosim.learning.parameters import step_size
from robosim.learning.tabular.traces import CAPACITY, FAINT

METHODS = {"__init__": ["self"], "act": ["self", "state", "allowed"], "learn": ["self", "step"]}


class OneAtATime(Controller):
    kind: ClassVar[type[Learner]]
    independent_learners = True

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """Only those that the learner's methods mention."""
        own = [it for kind in cls.kind.__mro__ if kind is not Learner for it in vars(kind).values()]
        codes = [getattr(getattr(it, "fget", it), "__code__", None) for it in own]
        names = {name.rstrip("_") for code in codes if code for name in names_in(code)}
        return [key for key in TUNABLE if key in names]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        shape = self.spec.states, self.spec.actions
        self._q = self.table("q", *shape, fill=self.parameters.initial_value).view()
        self._q.flags.writeable = self.learning
        self._visits = self.table("visits", *shape)
        random = Random(int(self.rng.integers(2**63)))
        self._links = [Link(self, it, random, self._q[it]) for it in self.learner.tolist()]
        self._learners = [self._new_learner(link) for link in self._links]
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
        rows = zip(*(it.tolist() for it in columns), strict=True)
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
        return {"traces": np.column_stack([*entries, traces[entries]])[:CAPACITY]}

    def explain_choose(self, copy: int, state: int, allowed: list[int]) -> Telling:
        """A learner that reads `next_action` chooses while it learns, and so a step early."""
        if copy == 0:
            words = state_in_words(self.spec.abstraction_named(), state)
            place = State(self._links[0].q, np.array([state]), words, state)
            offered = np.isin(range(self.spec.actions), allowed)
            choice = place.choice(self.spec.action_names, offered)
            self.memo["choice"] = chosen(choice, (yield))
        return []

    def explain_act(self, view: View) -> Telling:
        yield
        return [self.memo["choice"]] if "choice" in self.memo else []

    def explain_learn(self, step: Step) -> Telling:
        yield
        return []

    def explain_teach(self, copy: int, step: Transition) -> Telling:
        """The rule is the student's. Only what it did is known, and which known rule does that."""
        if copy:
            return []
        link, entry = self._links[0], (step.state, step.action)
        before = link.q.copy()
        yield
        old, new, ahead = float(before[entry]), float(link.q[entry]), before[step.next_state]
        futures = {"max Q(s′, ·)": ahead[step.next_allowed].max()}
        if "next_action" in vars(step):
            futures = {"Q(s′, a′)": ahead[step.next_action]} | futures
        targets = [Line("target = r", "", step.reward)] * step.terminated
        for name, future in futures.items():
            numbers = filled("{} + {} × {}", step.reward, self.gamma, future)
            value = float(step.reward + self.gamma * future)
            targets.append(Line(f"target = r + γ {name}", numbers, value))
        fitting = [it for it in targets if math.isclose(old + link.alpha * (it.value - old), new)]
        lines = [Line("Q(s, a)", "", new, old)]
        remark = "That is not α of the way to the target of Q-learning or of Sarsa."
        if fitting:
            numbers = filled("{} + {} × ({} − {})", old, link.alpha, fitting[0].value, old)
            lines = [fitting[0], Line("Q(s, a) ← Q(s, a) + α (target − Q(s, a))", numbers, new)]
            remark = ending(step.terminated, step.ended, self.gamma)
            if step.terminated and fitting[0].filled:
                remark = "The task ended here, and yet the next state's value was counted."
        others = np.count_nonzero(link.q != before) - (new != old)
        rest = f"It also changed {counted(int(others), 'other value')}." * bool(others)
        title = f"What {self.kind.__name__}.learn did"
        return [Update(title, tuple(lines), sentences(remark, rest, self.sharing))]

    def _new_learner(self, link: Link) -> Learner:
        """It is linked first, so that its own `__init__` can use `q`, and needs no arguments."""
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
        link, entry = self._links[copy], (step.state, step.action)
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
    """A finished game allows nothing, and `max` of nothing would fail. So that gives them all."""
    return allowed.nonzero()[0].tolist() or list(range(len(allowed)))

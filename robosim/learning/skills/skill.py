"""A skill is one learned table. Each of its options aims that table at something of its own."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from msgspec.structs import force_setattr, replace

from robosim.abstraction import Abstraction, Declaration, Field, Fields
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import Name, Positive, PositiveCount, Real, Record, Share
from robosim.compiling import compiled
from robosim.errors import BadInput, unknown
from robosim.learning.controller import Controller, Layout, Step, View
from robosim.learning.parameters import Decay, Ramp
from robosim.learning.policy import SkillPolicy
from robosim.learning.table import (
    Table,
    best_value,
    choose,
    copy_to_mirror,
    count_visit,
    make_table,
    step_size,
    value,
)


class Termination(Record, frozen=True):
    """What stops a skill's options, beside the skill's own rule."""

    steps: PositiveCount | None = None  # its options stop after this many in any case


class Settings(Record, frozen=True, kw_only=True, tag_field="kind"):
    """How a skill sees, and how it is pre-trained."""

    abstraction: Declaration = Declaration()  # its states; the discrete fields if absent
    actions: tuple[Name, ...] = ()  # the names of those that it may use; all, if none is named
    termination: Termination = Termination()  # what stops its options, beside its own rule
    practice: Positive = 0.25  # the length of its pre-training, beside the last phase's 1
    scene: dict[str, Any] = {}  # keys to lay over the scene in pre-training
    alpha: Share | Decay = Decay(0.2, 100.0)  # its step size
    gamma: Share = 0.9  # its discount
    # Its chance of exploring in pre-training; afterwards it is greedy, and still learns.
    epsilon: Share | Ramp = 0.1
    initial_value: Real = 0.0  # what its table starts at
    longest: PositiveCount | None = None  # how stored runs and scenes may spell termination.steps

    def __post_init__(self) -> None:
        self._move_to_termination("longest", "steps")

    def _move_to_termination(self, key: str, to: str) -> None:
        if (given := getattr(self, key)) is not None:
            force_setattr(self, "termination", replace(self.termination, **{to: given}))
            force_setattr(self, key, None)


class SkillSteps(NamedTuple):
    """Transitions as a skill's table sees them. Every field has a row for each."""

    state: Ints
    action: Ints
    reward: Floats  # the skill's own
    terminated: Flags  # its sub-task has no future
    next_state: Ints
    next_allowed: Flags


@compiled
def q_learning(q: Table, steps: SkillSteps, copies: Flags, gamma: float, td_errors: Floats) -> None:
    """Do Q(s, a) ← Q(s, a) + α [r + γ max Q(s', ·) − Q(s, a)], for some of the copies."""
    for copy in np.flatnonzero(copies):
        state, action, future = steps.state[copy], steps.action[copy], 0.0
        if not steps.terminated[copy]:
            future = best_value(q, steps.next_state[copy], steps.next_allowed[copy])
        td_error = td_errors[copy] = steps.reward[copy] + gamma * future - value(q, state, action)

        count_visit(q, state, action)
        for row in state:
            alpha = step_size(q, row, action)
            q.values[row, action] += alpha * td_error
            copy_to_mirror(q, row, action)


class Skill(SkillPolicy, ABC):
    """A table that learns from a reward of its own, and the options that act by it.

    `SkillPolicy` has the methods that say where they start, how they act and when they stop. All
    work on a whole batch, and `option` gives each copy's index into `names`.
    """

    abstraction: Abstraction
    Settings: ClassVar[type[Settings]] = Settings
    remembers: ClassVar[bool] = False  # stopping depends on more than the last step
    learns_by_watching: ClassVar[bool] = False  # from every step, whichever option took it
    baselines: ClassVar[tuple[str, ...]] = ("random",)  # what a test may swap its table for
    acted: tuple[Ints, Ints] | None = None  # the rows and columns of its latest choices

    def __init__(self, name: str, settings: Any, owner: Controller) -> None:
        self.name, self.settings, self.owner = name, settings, owner
        spec = self.spec = owner.spec
        self.fields = Fields(spec.observation)
        self.abstraction = Abstraction(settings.abstraction, spec.observation)
        require_plain(self.abstraction)
        self.names = self.prepare()
        if strays := set(settings.actions) - set(spec.action_names):
            raise unknown("action", min(strays), spec.action_names)
        self.usable = np.isin(spec.action_names, settings.actions or spec.action_names)
        mirror, images = owner.mirror_of(self.abstraction), list(spec.action_mirror or ())
        if mirror is not None and (self.usable[images] != self.usable).any():
            raise BadInput("mirror is true, so actions must name each one's mirror image too")
        self.first_rows = owner.learner * self.row_count()
        values = owner.table(name, self.row_count(), spec.actions, fill=settings.initial_value)
        visits = owner.table(f"{name} visits", self.row_count(), spec.actions)
        self.q = make_table(values, visits, settings.alpha, mirror, images)
        self.values, self.errors = self.q.values, np.zeros(spec.copies)

    def retune(self, settings: Any) -> None:
        """Take up settings that the live view has changed."""
        self.settings, self.q = settings, self.q.with_alpha(settings.alpha)

    @property
    def epsilon(self) -> float:
        """The chance of a random action now."""
        owner = self.owner
        if owner.learning and owner.agent.phase == self.name:
            return owner.now(self.settings.epsilon)
        return 1.0 if owner.agent.swapped.get(self.name) == "random" else 0.0

    @classmethod
    def is_one_option(cls, settings: Any) -> bool:
        """Tell whether it is sure to have a single option, whatever the world."""
        return False

    def prepare(self) -> list[str]:
        """Work out whatever the options need from the world, and return their names."""
        return [self.name]

    @abstractmethod
    def reward(self, step: Step, option: Ints) -> Floats:
        """Return the sub-reward, which is all that the table learns from."""

    def is_over(self, step: Step, option: Ints) -> Flags:
        """Return where the sub-task has no future. Merely stopping need not end it."""
        return self.collided(step)

    def subgoal(self, view: View, option: Ints) -> Floats | None:
        """Return the point that each copy is heading for, if the skill has such a thing."""
        return None

    def plan(self, q: Floats, own: slice) -> None:
        """Use a model of the options, if there is one, on their `own` columns of Q(s, o)."""

    def images(self) -> tuple[int, ...] | None:
        """Return the option that is each one's mirror image, if all have one."""
        return (0,) if self.abstraction.declaration.mirror and len(self.names) == 1 else None

    def context_fields(self) -> list[Field]:
        """Name the columns of `context`, which the policy over options may want in its states."""
        return []

    def row_count(self) -> int:
        return self.abstraction.states

    def pick(self, rows: Ints, allowed: Flags, draws: Floats) -> Ints:
        """Choose ε-greedily."""
        if self.owner.learning or self.epsilon:
            columns = choose(self.q, rows, allowed, self.epsilon, 0.0, draws)
        else:
            columns = super().pick(rows, allowed, draws)
        self.acted = rows, columns
        return columns

    def agrees(self, step: Step, option: Ints) -> Flags:
        """Return where the option, too, would have taken the step's action."""
        order = self.action_order(option)
        values = self.q.values[self.rows(step.before, option)[:, 0]]
        values[~self.allowed(step.before, order)] = -np.inf
        return _in_each_row(values, _in_each_row(order, step.action)) == values.max(axis=1)

    def learn(self, step: Step, option: Ints, copies: Flags) -> None:
        """Take one step of Q-learning on the sub-reward, in some of the copies."""
        self.update(self.q, self.transitions(step, option), copies, self.errors)

    def update(self, q: Table, steps: SkillSteps, copies: Flags, td_errors: Floats) -> None:
        q_learning(q, steps, copies, self.settings.gamma, td_errors)

    def transitions(self, step: Step, option: Ints) -> SkillSteps:
        """Return a step as the skill's table sees it, for `update`."""
        order = self.action_order(option)
        state, after = self.rows(step.before, option), self.rows(step.after, option)
        action, allowed = _in_each_row(order, step.action), self.allowed(step.after, order)
        reward, over = self.reward(step, option), self.is_over(step, option)
        return SkillSteps(state, action, reward, over, after, allowed)

    def collided(self, step: Step) -> Flags:
        return step.outcome == self.spec.outcomes.index("collision")

    def layouts(self) -> dict[str, Layout]:
        if self.row_count() != self.abstraction.states:
            return {}
        return {self.name: Layout(self.abstraction, self.spec.action_names)}


def require_plain(abstraction: Abstraction) -> None:
    if abstraction.tilings > 1:
        raise BadInput("options need plain states, not tile coding; set tilings = 1")


def _in_each_row(rows: Any, columns: Ints) -> Any:
    return rows[np.arange(len(columns)), columns]

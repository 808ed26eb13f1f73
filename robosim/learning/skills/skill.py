"""A skill is one learned table. Each of its options aims that table at something of its own."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from robosim.abstraction import Abstraction, Declaration, Field, Fields
from robosim.arrays import Array, Flags, Floats, Ints
from robosim.checking import Name, Positive, PositiveCount, Real, Record, Share
from robosim.errors import BadInput, unknown
from robosim.learning.controller import Controller, Exhibit, Step, View
from robosim.learning.parameters import Decay, Ramp
from robosim.learning.skills.backup import Stretch, back_up
from robosim.learning.tabular import make_table
from robosim.learning.tabular.exploration import choose


class Settings(Record, frozen=True, kw_only=True, tag_field="kind"):
    """How a skill sees, and how it is practised."""

    abstraction: Declaration = Declaration()
    actions: tuple[Name, ...] = ()  # those that it may use; all, if none is named
    longest: PositiveCount | None = None  # steps after which its options stop in any case
    practice: Positive = 0.25  # the length of its practice, beside the chooser's 1
    scene: dict[str, Any] = {}  # keys to lay over the scene while it practises
    alpha: Share | Decay = Decay(0.2, 100.0)
    gamma: Share = 0.9
    epsilon: Share | Ramp = 0.1  # while it practises; afterwards it is greedy, and still learns
    initial_value: Real = 0.0


class Skill(ABC):
    """Methods work on a whole batch. `option` gives each copy's index into `names`."""

    Settings: ClassVar[type[Settings]] = Settings
    remembers: ClassVar[bool] = False  # stopping depends on more than the last step
    learns_by_watching: ClassVar[bool] = False  # from every step, whichever option took it

    def __init__(self, name: str, settings: Any, owner: Controller) -> None:
        self.name, self.settings, self.owner = name, settings, owner
        spec = self.spec = owner.spec
        self.fields = Fields(spec.observation)
        self.abstraction = Abstraction(settings.abstraction, spec.observation)
        require_plain(self.abstraction)
        self.names = self.prepare()
        if strays := set(settings.actions) - set(spec.action_names):
            raise unknown("action", min(strays), spec.action_names)
        self._usable = np.isin(spec.action_names, settings.actions or spec.action_names)
        mirror = owner.mirror_of(self.abstraction)
        if (
            mirror is not None
            and (self._usable[list(spec.action_mirror or ())] != self._usable).any()
        ):
            raise BadInput("mirror is true, so actions must name each one's mirror image too")
        self._first_row = owner.learner * self.row_count()
        self.q = make_table(
            owner.table(name, self.row_count(), spec.actions, fill=settings.initial_value),
            owner.table(f"{name} visits", self.row_count(), spec.actions),
            settings.alpha,
            mirror,
            spec.action_mirror or (),
        )

    def prepare(self) -> list[str]:
        """Work out whatever the options need from the world, and return their names."""
        return [self.name]

    def can_start(self, view: View) -> Flags:
        """Return the initiation sets: for each copy, which options it may start."""
        return np.ones((self.spec.copies, len(self.names)), bool)

    def begin(self, copies: Flags, closest: Floats) -> None:  # noqa: B027
        """Note that some copies start an option, having been at best this close to the goal."""

    @abstractmethod
    def reward(self, step: Step, option: Ints) -> Floats:
        """Return the sub-reward, which is all that the table learns from."""

    @abstractmethod
    def stops(self, step: Step, option: Ints) -> Flags:
        """Return the termination rule's verdict after a step."""

    def is_over(self, step: Step, option: Ints) -> Flags:
        """Return where the sub-task has no future. Merely stopping need not end it."""
        return self.collided(step)

    def subgoal(self, view: View, option: Ints) -> Floats | None:
        """Return the point that each copy is heading for, if the skill has such a thing."""
        return None

    def plan(self, chooser: Floats, own: slice) -> None:  # noqa: B027
        """Use a model of the options, if there is one, on their `own` columns of the chooser."""

    def images(self) -> tuple[int, ...] | None:
        """Return the option that is each one's mirror image, if all have one."""
        return (0,) if self.abstraction.declaration.mirror and len(self.names) == 1 else None

    def context_fields(self) -> list[Field]:
        """Name what the skill knows that a chooser may want in its abstraction."""
        return []

    def context(self, view: View) -> list[Array]:
        """Return a column for each of those fields."""
        return []

    def row_count(self) -> int:
        return self.abstraction.states

    def states(self, view: View, option: Ints) -> Ints:
        """Return the table's row for each copy, as its option sees things."""
        return self.abstraction(view.observation)

    def action_order(self, option: Ints) -> Ints:
        """Return the world's action for each of the table's columns. It is its own inverse."""
        return np.broadcast_to(np.arange(self.spec.actions), (len(option), self.spec.actions))

    def act(self, view: View, option: Ints, epsilon: float) -> Ints:
        order, draws = self.action_order(option), self.owner.rng.random(len(option))
        rows, allowed = self._rows(view, option), self._allowed(view, order)
        return _pick(order, choose(self.q, rows, allowed, epsilon, 0.0, draws))

    def agrees(self, step: Step, option: Ints) -> Flags:
        """Return where the option, too, would have taken the step's action."""
        order = self.action_order(option)
        values = self.q.values[self._rows(step.before, option)[:, 0]]
        values[~self._allowed(step.before, order)] = -np.inf
        return _pick(values, _pick(order, step.action)) == values.max(axis=1)

    def learn(self, step: Step, option: Ints, copies: Flags) -> None:
        """Take one step of Q-learning on the sub-reward, in some of the copies."""
        back_up(self.q, self.stretch(step, option), copies, self.owner.errors)

    def stretch(self, step: Step, option: Ints) -> Stretch:
        """Return a step as the skill's table sees it."""
        order = self.action_order(option)
        return Stretch(
            state=self._rows(step.before, option),
            choice=_pick(order, step.action),
            reward=self.reward(step, option),
            discount=np.where(self.is_over(step, option), 0.0, self.settings.gamma),
            next_state=self._rows(step.after, option),
            next_allowed=self._allowed(step.after, order),
            stopped=np.ones(len(option), bool),
        )

    def collided(self, step: Step) -> Flags:
        return step.outcome == self.spec.outcomes.index("collision")

    def exhibits(self) -> list[Exhibit]:
        if (rows := self.row_count()) != self.abstraction.states:
            return []
        q = np.where(self._usable, self.q.values[:rows], -np.inf)
        title = f"The skill '{self.name}'"
        return [Exhibit(title, self.abstraction, q, self.q.visits[:rows], self.spec.action_names)]

    def _rows(self, view: View, option: Ints) -> Ints:
        return (self._first_row + self.states(view, option))[:, None]

    def _allowed(self, view: View, order: Ints) -> Flags:
        """Where the world bars all of the skill's own actions, the world's word stands."""
        allowed = np.take_along_axis(view.allowed, order, axis=1)
        own = allowed & self._usable
        return np.where(own.any(axis=1, keepdims=True), own, allowed)


def require_plain(abstraction: Abstraction) -> None:
    if abstraction.tilings > 1:
        raise BadInput("options need plain states, not tile coding; set tilings = 1")


def _pick(rows: Any, columns: Ints) -> Any:
    return rows[np.arange(len(columns)), columns]

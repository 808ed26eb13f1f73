"""A skill is one learned table. Each of its options aims that table at something of its own."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import force_setattr, replace

from robosim.abstraction import Abstraction, Declaration, Field, Fields
from robosim.abstraction.explanation import Choice, state_in_words
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Name, Positive, PositiveCount, Real, Record, Share
from robosim.errors import BadInput, unknown
from robosim.learning.controller import Controller, Exhibit, Step, View
from robosim.learning.explaining import Entry, State, Telling, chosen
from robosim.learning.parameters import Decay, Ramp
from robosim.learning.table import Table, best_value, compiled, nudge, value
from robosim.learning.tabular import make_table, step_sizes
from robosim.learning.tabular.exploration import choose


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


@compiled
def update(q: Table, transitions: tuple, copies: Flags, gamma: float, errors: Floats) -> None:
    """Q(s, a) ← Q(s, a) + α [r + γ max Q(s', ·) − Q(s, a)], for some of the copies."""
    state, action, reward, over, next_state, next_allowed = transitions
    for copy in np.flatnonzero(copies):
        future = 0.0 if over[copy] else best_value(q, next_state[copy], next_allowed[copy])
        errors[copy] = reward[copy] + gamma * future - value(q, state[copy], action[copy])
        nudge(q, state[copy], action[copy], errors[copy])


class Skill(ABC):
    """Methods work on a whole batch. `option` gives each copy's index into `names`."""

    Settings: ClassVar[type[Settings]] = Settings
    remembers: ClassVar[bool] = False  # stopping depends on more than the last step
    learns_by_watching: ClassVar[bool] = False  # from every step, whichever option took it
    baselines: ClassVar[tuple[str, ...]] = ("random",)  # what a test may swap its table for
    update = staticmethod(update)
    _acted: tuple[Ints, Ints] | None = None  # the rows and columns of its latest choices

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
        mirror, images = owner.mirror_of(self.abstraction), list(spec.action_mirror or ())
        if mirror is not None and (self._usable[images] != self._usable).any():
            raise BadInput("mirror is true, so actions must name each one's mirror image too")
        self._first_row = owner.learner * self.row_count()
        values = owner.table(name, self.row_count(), spec.actions, fill=settings.initial_value)
        visits = owner.table(f"{name} visits", self.row_count(), spec.actions)
        self.q = make_table(values, visits, settings.alpha, mirror, images)
        self.errors = np.zeros(spec.copies)

    def retune(self, settings: Any) -> None:
        """Take up settings that the live view has changed."""
        self.settings, self.q = settings, Table(*self.q[:4], *step_sizes(settings.alpha))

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
        """Return the termination condition's verdict after a step."""

    def is_over(self, step: Step, option: Ints) -> Flags:
        """Return where the sub-task has no future. Merely stopping need not end it."""
        return self.collided(step)

    def subgoal(self, view: View, option: Ints) -> Floats | None:
        """Return the point that each copy is heading for, if the skill has such a thing."""
        return None

    def plan(self, q: Floats, own: slice) -> None:  # noqa: B027
        """Use a model of the options, if there is one, on their `own` columns of Q(s, o)."""

    def images(self) -> tuple[int, ...] | None:
        """Return the option that is each one's mirror image, if all have one."""
        return (0,) if self.abstraction.declaration.mirror and len(self.names) == 1 else None

    def context_fields(self) -> list[Field]:
        """Name what the skill knows that the policy over options may want in its states."""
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
        columns = choose(self.q, rows, allowed, epsilon, 0.0, draws)
        self._acted = rows, columns
        return _pick(order, columns)

    def agrees(self, step: Step, option: Ints) -> Flags:
        """Return where the option, too, would have taken the step's action."""
        order = self.action_order(option)
        values = self.q.values[self._rows(step.before, option)[:, 0]]
        values[~self._allowed(step.before, order)] = -np.inf
        return _pick(values, _pick(order, step.action)) == values.max(axis=1)

    def learn(self, step: Step, option: Ints, copies: Flags) -> None:
        """Take one step of Q-learning on the sub-reward, in some of the copies."""
        transitions = self.transitions(step, option)
        self.update(self.q, transitions, copies, self.settings.gamma, self.errors)

    def transitions(self, step: Step, option: Ints) -> tuple:
        """Return a step as the skill's table sees it, for `update`."""
        order = self.action_order(option)
        state, after = self._rows(step.before, option), self._rows(step.after, option)
        action, allowed = _pick(order, step.action), self._allowed(step.after, order)
        return state, action, self.reward(step, option), self.is_over(step, option), after, allowed

    def collided(self, step: Step) -> Flags:
        return step.outcome == self.spec.outcomes.index("collision")

    def exhibits(self) -> list[Exhibit]:
        if (rows := self.row_count()) != self.abstraction.states:
            return []
        q = np.where(self._usable, self.q.values[:rows], -np.inf)
        title = f"The skill '{self.name}'"
        return [Exhibit(title, self.abstraction, q, self.q.visits[:rows], self.spec.action_names)]

    def on_show(self, option: int) -> Exhibit | None:
        """Return the table that an option acts by."""
        return next(iter(self.exhibits()), None)

    def notes(self, view: View, option: Ints) -> Data:
        """Return where in that table the first copy has just acted."""
        if not self._acted:
            return {}
        row, column = (it.item(0) for it in self._acted)
        values = self.q.values[row].copy()
        return {"state": row % self.abstraction.states, "values": values, "choice": column}

    def choices(self, view: View, option: Ints, action: int) -> list[Choice]:
        """Explain the action that the first copy has just chosen."""
        if not self._acted:
            return []
        order, (rows, columns) = self.action_order(option), self._acted
        row = rows.item(0) % self.abstraction.states
        state = State(self.q.values, rows[0], state_in_words(self.abstraction, row), row)
        names, title = self.spec.action_names, f"Action of the skill '{self.name}'"
        choice = state.choice(names, self._allowed(view, order)[0], title=title)
        choice = chosen(choice, columns.item(0), self.epsilon)
        if (np.diff(order[0]) < 0).any():
            why = f"{choice.why} This option sees in a mirror, so the robot does: {names[action]}."
            return [replace(choice, why=why)]
        return [choice]

    def title_of(self, q: Table, row: int) -> str:
        """Name what an update is of."""
        return f"The skill '{self.name}'"

    def explain_update(
        self, q: Table, transitions: tuple, copies: Flags, gamma: float, errors: Floats
    ) -> Telling:
        if not copies[0]:
            return []
        rows, action, reward, over, *_ = (it[0] for it in transitions)
        entry = Entry("Q(s, a)", q, rows, action)
        yield
        target = entry.target(errors[0], reward, gamma * ~over, "r + γ max Q(s′, ·)")
        remarks = "r is the skill's own reward.", "Its sub-task ended here." * bool(over)
        return [entry.update(self.title_of(q, rows[0]), target, *remarks, self.owner.sharing)]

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

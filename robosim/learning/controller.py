"""What a controller is given, and what it must do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from robosim.abstraction import Abstraction, Fields
from robosim.abstraction.explanation import Choice, Line, Update, readings, state_in_words
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.client.connection import RemoteWorld
from robosim.errors import BadInput
from robosim.learning.explaining import SHARED, State, Telling, chosen
from robosim.learning.parameters import Parameters, Ramp, step_size, value_at

Tables = dict[str, Array]

TUNABLE = ("alpha", "gamma", "lambda", "epsilon")
MAX_TABLE_BYTES = 10**9  # of all an agent's tables; a run also keeps its early and its best ones


class View(NamedTuple):
    """What every copy faces now. `view["speed"]` is a field of the observation, by its name."""

    observation: Floats
    state: Ints
    allowed: Flags  # (copies, actions)
    fields: Fields = Fields(())

    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, str):
            return self.fields.read(self.observation, name)
        return tuple.__getitem__(self, name)


class Step(NamedTuple):
    """One transition of every copy. `after` is where it ended, never a new episode's start."""

    before: View
    action: Array
    reward: Floats
    after: View
    terminated: Flags  # the task ended, so nothing more can be earned
    ended: Flags  # terminated, or out of time
    outcome: Ints


class Exhibit(NamedTuple):
    """A table to draw, with what its rows and columns mean."""

    title: str
    abstraction: Abstraction
    values: Floats  # (states, choices), of the first learner
    visits: Floats | None
    choices: tuple[str, ...]


@dataclass(frozen=True)
class Phase:
    """A part of a run, such as the training of one option."""

    name: str = "main"
    share: float = 1.0  # of the run's steps
    scene: Data = field(default_factory=dict)  # keys to lay over the training scene
    table: str = ""  # how its tables' names begin, if not with its own


@dataclass(frozen=True)
class Functions:
    """What a user has added to a run from Python. Each takes a batch."""

    reward: Callable[[Step], Floats] | None = None  # in place of the scene's, in training
    features: dict[str, Any] = field(default_factory=dict)  # functions of a View, or Features

    @property
    def names(self) -> list[str]:
        return ["reward"] * bool(self.reward) + [f"features.{name}" for name in self.features]


NO_FUNCTIONS = Functions()


@dataclass
class Agent:
    """All that a run's controllers share. Each batch of copies has a controller of its own."""

    parameters: Any
    tables: Tables = field(default_factory=dict)
    learners: int = 1  # independent tables, as for a study's seeds
    phase: str = Phase.name
    steps: int = 0  # learned from in this phase, by all learners together
    functions: Functions = NO_FUNCTIONS
    swapped: dict[str, str] = field(default_factory=dict)  # in a test: baselines, by learned part


class Context(NamedTuple):
    agent: Agent
    world: RemoteWorld
    learner: Ints  # which learner each copy belongs to
    rng: np.random.Generator
    learning: bool  # False in evaluation: no exploring, and no change to any table


class Controller(ABC):
    """Chooses actions for a batch of copies. Whatever must be saved goes in a `table`."""

    Parameters: ClassVar[type[Parameters]] = Parameters
    # True if each copy uses only its own learner's tables, so a study may batch its seeds.
    independent_learners: ClassVar[bool] = False
    own_reward: ClassVar[bool] = False  # True if a step's reward teaches it nothing
    reads_every_field: ClassVar[bool] = False  # True if a user's feature needs no axis to be used
    costly: ClassVar[bool] = False  # True if it learns so slowly that seeds should not share a core
    fixed_keys: ClassVar[tuple[str, ...]] = ()  # built into its tables, so a resumed run keeps them

    def __init__(self, context: Context) -> None:
        self.agent, self.world, self.learner, self.rng, self.learning = context
        self.spec = context.world.spec
        self.errors = np.zeros(self.spec.copies)  # the latest TD errors, for the live view
        self.memo: Data = {}  # what its explanations keep from one step for the next

    @classmethod
    def phases(cls, parameters: Any) -> list[Phase]:
        return [Phase()]

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        """Return the keys that have no effect beside these settings, and so may not be set."""
        return set()

    @classmethod
    def tunable(cls, parameters: Any, phase: str) -> list[str]:
        """Return the dotted keys of the α, γ, λ and ε that what learns in a phase obeys."""
        return [key for key in TUNABLE if key not in cls.unused(parameters)]

    @classmethod
    def baselines(cls, parameters: Any) -> dict[str, tuple[str, ...]]:
        """Return what a test may swap each learned part for. `agent.swapped` says what it has."""
        return {}

    @abstractmethod
    def act(self, view: View) -> Array:
        """Return an action number for each copy, or a row of command floats for each."""

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        """Choose anew: a person changed what some copies face, before `action` was taken."""
        return self.act(view)

    def learn(self, step: Step) -> None:  # noqa: B027
        """Update the tables. This is not called in evaluation."""

    def calibrate(self, step: Step) -> None:  # noqa: B027
        """Find the scales of what is observed. This follows `learn`, and likewise only trains."""

    def observe(self, step: Step) -> None:  # noqa: B027
        """Update what is remembered within an episode. This follows `learn`, and always runs."""

    def exhibits(self) -> list[Exhibit]:
        """Return the tables that views should draw, the main one first."""
        q, visits = self.agent.tables.get("q"), self.agent.tables.get("visits")
        if q is None or q.shape[1:] != (self.spec.states, self.spec.actions):
            return []
        counts = visits[0] if visits is not None and visits.shape == q.shape else None
        abstraction = self.spec.abstraction_named()
        return [Exhibit("Values and policy", abstraction, q[0], counts, self.spec.action_names)]

    def on_show(self) -> Exhibit | None:
        """Return the table that is learning now, if that is not "q" or else the main exhibit."""
        return None

    def explained_parts(self) -> list[object]:
        """Return the objects that have `explain_` methods. account.py says how those are run."""
        return [self]

    def first_state(self, view: View) -> State | None:
        """Return where the first copy is in the table of action values, if there is one."""
        q, row = self.agent.tables.get("q"), int(view.state[0])
        if q is None or q.shape[1:] != (self.spec.states, self.spec.actions):
            return None
        words = state_in_words(self.spec.abstraction_named(), row)
        return State(q[self.learner[0]], np.array([row]), words, row)

    def explain_act(self, view: View) -> Telling:
        action = np.asarray((yield))[0]
        if not action.ndim and (state := self.first_state(view)):
            return [chosen(state.choice(self.spec.action_names, view.allowed[0]), int(action))]
        seen = readings(self.spec.observation, view.observation[0])
        return [Choice(state=seen, action=self.in_words(action))]

    def explain_learn(self, step: Step) -> Telling:
        """Of a rule that does not explain itself, only the effect can be told."""
        state = self.first_state(step.before) if step.action.ndim == 1 else None
        if not state or type(self).learn is Controller.learn:
            return []
        old = state.values[step.action[0]]
        yield
        line = Line("Q(s, a)", "", float(state.values[step.action[0]]), float(old))
        return [Update("The controller's own rule", (line,), self.sharing)]

    @property
    def sharing(self) -> str:
        """A sentence for explanations, where the first copy does not have its tables to itself."""
        return SHARED * bool(np.count_nonzero(self.learner == self.learner[0]) > 1)

    def in_words(self, action: Array) -> str:
        """Name one copy's action or command."""
        if not action.ndim:
            return self.spec.action_names[int(action)]
        command = action.clip(*np.transpose([(it.low, it.high) for it in self.spec.command]))
        return ", ".join(map(" ".join, readings(self.spec.command, command)))

    def table_meaning(self) -> dict[str, list] | None:
        """Return the "states" and "actions" that it needs in any scene, if no exhibit shows them.

        Each of the states' entries is a name, and whatever else must stay the same.
        """
        return None

    def notes(self) -> Data:
        """Return what views should know about the first copy, such as its sub-goal."""
        return {}

    def measures(self, learners: Ints) -> dict[str, Floats]:
        """Return figures for a study to record, by name, each with a value for these learners."""
        return {}

    @property
    def parameters(self) -> Any:
        """Read these afresh at each step, since the live view can change them."""
        return self.agent.parameters

    @property
    def gamma(self) -> float:
        """The discount. It is negative in self-play, where the next state is the opponent's."""
        return self.parameters.gamma * (-1 if self.spec.details.get("self_play") else 1)

    @property
    def epsilon(self) -> float:
        """The chance of exploring now."""
        return self.now(self.parameters.epsilon) if self.learning else 0.0

    def step_size(self, visits: Floats) -> Floats:
        """Return α for table entries that have been updated this many times before."""
        return step_size(self.parameters.alpha, visits)

    def now(self, setting: float | Ramp) -> float:
        return value_at(setting, self.agent.steps // self.agent.learners)

    def table(self, name: str, *shape: int, fill: float = 0.0, dtype: type = float) -> Floats:
        """Return the saved table of this name, or a new one. Its first axis is the learner.

        Views draw a table called "q" as the values of the scene's states and actions.
        """
        shape = (self.agent.learners, *shape)
        if name not in self.agent.tables:
            if shape[1:] == (1, self.spec.actions):
                self.require_bins()
            self.require_room(math.prod(shape[1:]) * np.dtype(dtype).itemsize // 8)
            self.agent.tables[name] = np.full(shape, fill, dtype)
        table = self.agent.tables[name]
        if table.shape != shape:
            raise BadInput(
                f"the run's table '{name}' has the shape {table.shape[1:]}, but {self.spec.scene} "
                f"needs {shape[1:]}: their states or actions differ"
            )
        return table

    def require_room(self, entries: int) -> None:
        """Refuse to go on if so many more entries for each learner would pass the limit."""
        learners = self.agent.learners
        size = 8 * entries * learners + sum(it.nbytes for it in self.agent.tables.values())
        if size > MAX_TABLE_BYTES:
            cure = f", or a batch of fewer than {learners} seeds" * (learners > 1)
            raise BadInput(
                f"the tables would take {size / 1e6:,.0f} MB, and the limit is "
                f"{MAX_TABLE_BYTES / 1e6:,.0f} MB; use fewer states or actions{cure}"
            )

    def mirror_of(self, abstraction: Abstraction) -> Ints | None:
        """Return each state's mirror image, if the abstraction asks for them."""
        if abstraction.mirror is not None:
            self.require_mirrored_actions()
        return abstraction.mirror

    def require_mirrored_actions(self) -> None:
        if not self.spec.action_mirror:
            raise BadInput("mirror is true, but some action has no mirror image; set it to false")

    def require_bins(self) -> None:
        """Refuse a scene in which every observation would quietly be the same state."""
        if self.spec.lacks_bins and self.spec.states == 1:
            name = self.spec.observation[0].name
            raise BadInput(
                f"{self.spec.scene} observes real numbers, so this table needs bins. Declare them, "
                f'as abstraction.axes = [{{ feature = "{name}", bins = 8, span = [-1.0, 1.0] }}, '
                "…], or use a controller that takes abstraction=auto, such as q-lambda"
            )

    def require(self, *fields: str) -> None:
        """Refuse a scene that does not observe these fields."""
        if missing := set(fields) - {field.name for field in self.spec.observation}:
            raise BadInput(
                f"this controller needs the observation '{min(missing)}', which "
                f"{self.spec.scene} does not have"
            )

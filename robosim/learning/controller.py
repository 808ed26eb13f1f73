"""What a controller is given, and what it must do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from robosim.abstraction import Abstraction
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.client.connection import RemoteWorld
from robosim.errors import BadInput
from robosim.learning.parameters import Parameters, Ramp, step_size, value_at
from robosim.learning.policy import BatchPolicy, Step, View

Tables = dict[str, Array]

TUNABLE = ("alpha", "gamma", "lambda", "epsilon")
MAX_TABLE_BYTES = 10**9  # of all an agent's tables; a run also keeps its early and its best ones


class Layout(NamedTuple):
    """What a table's rows and columns stand for. A run plays only in scenes where that holds."""

    states: Abstraction | list[tuple[str, Any]]  # or each input's name, and what defines it
    actions: Sequence[str]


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
        features = [f"features.{name}" for name in self.features]
        return ["reward", *features] if self.reward else features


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
    """What a controller is made with."""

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
    reads_observations = True  # if not, training may ask the world for states alone
    reads_afterstates = (
        False  # if so, a game's views have `afterstates`, and `allowed` bars nothing
    )

    ticks = 1  # of a device's clock, that the latest step took; 0 if a fault left it unread

    def __init__(self, context: Context) -> None:
        self.agent, self.world, self.learner, self.rng, self.learning = context
        self.spec = context.world.spec
        self.errors = np.zeros(self.spec.copies)  # each copy's latest TD error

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

    def obey(self, view: View) -> Array:
        """Act for a person who drives by hand, whose wish is in the view in place of the task's."""
        return self.act(view)

    def learn(self, step: Step) -> None:  # noqa: B027
        """Update the tables. This is not called in evaluation."""

    def calibrate(self, step: Step) -> None:  # noqa: B027
        """Find the scales of what is observed. This follows `learn`, and likewise only trains."""

    def observe(self, step: Step) -> None:  # noqa: B027
        """Update what is remembered within an episode. This follows `learn`, and always runs."""

    def as_policy(self) -> BatchPolicy | None:
        """Return what `act` does in a test as plain data, for an export. It has one copy then."""
        return None

    def layouts(self) -> dict[str, Layout]:
        """Return the layout of each table, by name. With none, they are the scene's own."""
        return {}

    def notes(self) -> Data:
        """Return a record of the first copy's latest step as plain data, such as its sub-goal."""
        return {}

    def measures(self, learners: Ints) -> dict[str, Floats]:
        """Return figures for a study to record, by name, each with a value for these learners."""
        return {}

    @property
    def parameters(self) -> Any:
        """The run's settings. Read them afresh at each step: the live view can change them."""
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
        """Return a setting's value at this point of the phase."""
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
        size = 8 * entries * learners + sum(table.nbytes for table in self.agent.tables.values())
        if size > MAX_TABLE_BYTES:
            cure = f", or a batch of fewer than {learners} seeds" if learners > 1 else ""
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

    def require_equal_steps(self) -> None:
        """Refuse a scene whose steps have durations."""
        if self.spec.details.get("durations"):
            raise BadInput(
                f"the steps of {self.spec.scene} take unequal times, which this controller cannot "
                "discount by; use one that can, such as q-learning or ppo"
            )

    def require_bins(self) -> None:
        """Refuse a scene in which every observation would quietly be the same state."""
        if self.spec.lacks_bins and self.spec.states == 1:
            name = self.spec.observation[0].name
            raise BadInput(
                f"{self.spec.scene} observes real numbers, or too many whole ones, so this table "
                "needs bins. Declare them, "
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


class TrialLearner(Controller):
    """Learns on one body, in short trials. It ends each itself, and says when it has had enough.

    It trains in one copy of the scene as that is tested, and no other world is played meanwhile.
    """

    finished = False  # set it, as a trial ends, to stop training

    @abstractmethod
    def verdict(self, step: Step) -> bool | None:
        """Return whether the trial has succeeded, or None while it goes on. This follows `learn`.

        A trial is over at the latest when its episode ends.
        """

    @abstractmethod
    def between_trials(self) -> None:
        """Think, while the body rests. This follows every trial, even one that was cut short."""

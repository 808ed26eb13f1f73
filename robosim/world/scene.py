"""The keys that every kind of scene has."""

import math
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta

from robosim.abstraction import Declaration
from robosim.abstraction.states import MAX_STATES
from robosim.arrays import Data
from robosim.checking import Name, Record
from robosim.errors import BadInput

Seconds = Annotated[float, Meta(gt=0, le=1e6)]
Delay = Annotated[int, Meta(ge=0, le=100)]

BULLET_MEGABYTES = 30  # what one PyBullet client takes
NUMBER_MEGABYTES = 5e-5  # a number in an array, and its copies on the way into a JSON reply


class Scene(Record, frozen=True, kw_only=True):
    """What is in a world, what is rewarded, and how observations become table states."""

    max_copies: ClassVar[int] = 4096
    # The keys that give a table its meaning. Training cannot overlay them, and a policy takes
    # them along when it is tested in another scene.
    policy_keys: ClassVar[tuple[str, ...]] = ("abstraction", "abstractions")
    automatic_keys: ClassVar[Data] = {}  # defaults that differ under `abstraction=auto`

    kind: Name  # the kind of world, which decides the other keys; `extends` inherits it
    name: Name = "scene"  # for runs and figures; the file's name by default
    # One line for `list`, `show` and the page. It may quote a key or a formula, as in {time_limit}.
    description: Annotated[str, Meta(max_length=2000)] = ""
    controller: Name = "q-learning"  # the one that `train` uses without -c
    abstraction: Declaration = Declaration()  # how observations become table states
    # Others by name, with the same keys; `--set abstraction=NAME` has a controller use one.
    abstractions: Annotated[dict[Name, Declaration], Meta(max_length=16)] = {}
    # What differs in training: scene keys, the keys of `robosim explain train`, and parameters that
    # controllers share. [train.CONTROLLER] does the same for one controller, with any of its
    # parameters, and [train.auto] for abstraction=auto.
    train: dict[str, Any] = {}

    @property
    def tabular(self) -> bool:
        """Whether its exact model has a state for each row of a plain table."""
        return False

    @property
    def copies_together(self) -> int:
        """How many consecutive copies share an arena, and so can affect each other."""
        return 1

    def whole_arenas(self, copies: int) -> int:
        """Return a number of copies, rounded up so that it fills every arena."""
        return math.ceil(copies / self.copies_together) * self.copies_together

    @property
    def one_body(self) -> bool:
        """Whether it is something real, which has one copy and moves only when a person asks."""
        return False

    def safeguards(self) -> str:
        """Return words on what keeps a real body within bounds, for whoever stands beside it."""
        return ""

    def on_device(self) -> Self:
        """Return the same task, with a real rig for its engine."""
        raise BadInput(f"--device: {self.name} is no cart-pole or rotary pendulum")

    def simulated(self) -> Self:
        """Return a scene with the same observations and actions that moves nothing, if it can."""
        return self

    def paying_for_falls(self) -> Data:
        """Return the keys under which a tabular scene pays 1 for a fall, and nothing else."""
        raise NotImplementedError

    def brisk(self, copies: int) -> bool:
        """Tell whether a step of this many copies costs about as little as its messages do."""
        return False

    @property
    def copies_worth_a_core(self) -> int | None:
        """How many copies take a few milliseconds to step, if a world may be spread over cores."""
        return None

    def megabytes(self, copies: int) -> float:
        """Estimate a world's most memory, so that the service can refuse it before building it.

        That is while it gives its largest reply. Finding the estimate must itself take little.
        """
        axes = self.abstraction.axes if self.abstraction.mirror else ()
        mirrored = math.prod(axis.bins or len(axis.edges) + 1 for axis in axes) if axes else 0
        return 1 + copies / 500 + min(mirrored, MAX_STATES) * 2 * NUMBER_MEGABYTES

"""What a world tells a controller about itself when it opens, and the moves that a game offers."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from robosim.abstraction import Abstraction, Declaration, Field
from robosim.abstraction.automatic import AUTO, Automatic
from robosim.abstraction.states import countable
from robosim.arrays import Array, Ints
from robosim.errors import BadInput, unknown


class Symmetry(msgspec.Struct, frozen=True):
    """The mirror image of each state and of each action."""

    states: Any  # an array of whole numbers
    actions: tuple[int, ...]


class Afterstates(NamedTuple):
    """A game's legal moves, as the positions that they lead to: a row for each, copy by copy."""

    counts: Array  # how many rows each copy has; at least one
    actions: Array  # that make the moves
    positions: Array  # as the mover sees them: the observation's first columns, in bytes
    rewards: Array  # the points won, where a move wins the game, and otherwise 0

    @property
    def starts(self) -> Ints:
        """Each copy's first row."""
        return self.counts.cumsum() - self.counts

    def best(self, values: Array) -> Ints:
        """Return the row with the highest value for each copy, or the first of several."""
        starts = self.starts
        highest = np.maximum.reduceat(values, starts).repeat(self.counts)
        rows = np.flatnonzero(~(values < highest))
        return rows[rows.searchsorted(starts)]


class Spec(msgspec.Struct, frozen=True):
    """Everything that a controller may know before its first step."""

    scene: str
    kind: str
    copies: int
    states: int
    actions: int
    action_names: tuple[str, ...]
    action_mirror: tuple[int, ...] | None  # each action's mirror image, if all have one
    dt: float  # simulated seconds in a step; 0 where there is no clock
    step_limit: int  # the most steps that an episode can have
    observation: tuple[Field, ...]
    command: tuple[Field, ...]  # empty if the world takes only numbered actions
    outcomes: tuple[str, ...]  # the names of the numbers in `outcome`
    successes: tuple[str, ...]  # the outcomes that count as success
    abstraction: Declaration  # the one that gives `state`
    abstractions: dict[str, Declaration]  # others, for controllers to apply
    symmetry: Symmetry | None
    details: dict[str, Any]  # what is particular to the kind of scene
    figures: dict[str, str] = {}  # the figures that it can give of an episode, and their units
    one_body: bool = False  # it is something real, and each episode begins only at a reset

    @property
    def lacks_bins(self) -> bool:
        """Whether it declares no bins, and observes real numbers or too many whole ones."""
        whole = all(field.discrete for field in self.observation)
        return not (self.abstraction.axes or (whole and countable(self.observation)))

    def outcome_in_words(self, outcome: str) -> str:
        """Name an ending for a person. Where the task is to last, time running out is no fault."""
        if outcome != "time-out" or (self.successes and outcome not in self.successes):
            return outcome
        return "lasted to the end" if self.successes else "ran its full length"

    def tiles_named(self, name: str, inputs: int | None = None) -> Abstraction:
        """As `abstraction_named`, for a learner that can also take `auto`, with so many inputs."""
        if name == AUTO and AUTO not in self.abstractions:
            return Automatic(self.observation, inputs)
        return self.abstraction_named(name)

    def abstraction_named(self, name: str = "") -> Abstraction:
        """Return one of the scene's abstractions; the main one has no name."""
        if name and name not in self.abstractions:
            if name == AUTO:
                raise BadInput("abstraction=auto needs a controller that is built on Tabular")
            raise unknown("abstraction", name, [*self.abstractions, AUTO])
        return Abstraction(self.abstractions[name] if name else self.abstraction, self.observation)

"""What a world tells a controller about itself when it opens."""

from typing import Any

import msgspec

from robosim.abstraction import Abstraction, Declaration, Field
from robosim.errors import unknown


class Symmetry(msgspec.Struct, frozen=True):
    """The mirror image of each state and of each action."""

    states: Any  # an array of whole numbers
    actions: tuple[int, ...]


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

    def outcome_in_words(self, outcome: str) -> str:
        """Name an ending for a person. Where the task is to last, time running out is no fault."""
        if outcome != "time-out" or (self.successes and outcome not in self.successes):
            return outcome
        return "lasted to the end" if self.successes else "ran its full length"

    def abstraction_named(self, name: str = "") -> Abstraction:
        """Return one of the scene's abstractions; the main one has no name."""
        if name and name not in self.abstractions:
            raise unknown("abstraction", name, self.abstractions)
        return Abstraction(self.abstractions[name] if name else self.abstraction, self.observation)

"""Policies: what a controller has learned, as plain data that can act.

A test and an exported file both act by this code. Exports hold a copy of it, so it needs only
numpy. Exploring is no part of it: rules that learn choose by the compiled ε-greedy in table.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robosim.abstraction.coding import FuzzySets, HashedTiles, States
from robosim.abstraction.fields import Fields
from robosim.arrays import Array, Flags, Floats, Ints

Uniform = Callable[[int], Floats]  # draws so many numbers between 0 and 1


class View(NamedTuple):
    """What every copy faces now. `view["speed"]` is a field of the observation, by its name."""

    observation: Floats
    state: Ints
    allowed: Flags  # (copies, actions)
    fields: Fields = Fields(())
    afterstates: Any = None  # a game's legal moves, for a controller that reads those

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
    duration: Floats | None = None  # in seconds, where steps take unequal times

    def discount(self, gamma: float) -> Any:
        """Return γ, or where steps have durations, γ to the power of each copy's."""
        return gamma if self.duration is None else gamma**self.duration


class BatchPolicy:
    """Chooses for a batch of copies, and learns nothing. Each subclass is a dataclass."""

    continuous = False  # it gives commands of real numbers, and not an action's number
    masked = True  # it keeps to the actions that are allowed
    tracks_progress = False  # it must see the goal come nearer, however far off that is

    def choose(self, view: View, uniform: Uniform) -> Array:
        """Return an action number for each copy, or a row of command floats for each."""
        raise NotImplementedError

    def observe(self, step: Step) -> None:
        """Update what is remembered within an episode."""

    def afresh(self) -> "BatchPolicy":
        """Return the same policy, with nothing remembered."""
        return self

    def features(self, observation: Floats) -> Floats:
        """Return a row for each observation, of all the numbers that a choice depends on."""
        return observation


def greedy(values: Floats, rows: Ints, allowed: Flags, draws: Floats) -> Ints:
    """Return each copy's best allowed action. Its uniform draw breaks a tie.

    A copy's state is some `rows` of the table, one in each tiling, and its values are their mean.
    """
    q = np.where(allowed, values.take(rows, axis=0).sum(axis=1) / rows.shape[1], -np.inf)
    best_so_far = (allowed & ~(q < q.max(axis=1, keepdims=True))).cumsum(axis=1)
    return (best_so_far > draws[:, None] * best_so_far[:, -1:]).argmax(axis=1)


@dataclass(eq=False)
class TablePolicy(BatchPolicy):
    """Takes the action with the highest value."""

    abstraction: States | HashedTiles
    values: Floats  # a row for each state or tile, and a column for each action

    def choose(self, view: View, uniform: Uniform) -> Ints:
        rows = self.abstraction.tiles(view.observation)
        return greedy(self.values, rows, view.allowed, uniform(len(rows)))

    def features(self, observation: Floats) -> Floats:
        return self.abstraction.features(observation)


@dataclass(eq=False)
class FuzzyPolicy(BatchPolicy):
    """Blends the commands that its rules conclude, by how strongly each rule fires."""

    rules: FuzzySets
    conclusions: Ints  # each rule's candidate
    candidates: Floats  # a command in each row

    continuous = True

    def choose(self, view: View, uniform: Uniform) -> Floats:
        return blend(self.rules.strengths(view.observation), self.candidates[self.conclusions])

    def features(self, observation: Floats) -> Floats:
        return self.rules.features(observation)


def blend(strengths: Floats, commands: Floats) -> Floats:
    """Return Σ φ[i] c[i] for each copy, given each rule's strength φ and its command c."""
    return (strengths[:, :, None] * commands).sum(axis=1)


@dataclass(eq=False)
class LinearPolicy(BatchPolicy):
    """Feeds the observation s back as the command u = −K s, within its limits."""

    gains: Floats  # K
    limits: Floats
    bang_bang: bool = False  # it always goes to the limit

    continuous = True

    def choose(self, view: View, uniform: Uniform) -> Floats:
        command = -(view.observation[:, None] * self.gains).sum(axis=2)
        if self.bang_bang:
            return np.copysign(self.limits, command)
        return command.clip(-self.limits, self.limits)


@dataclass(eq=False)
class SkillPolicy:
    """A skill's options: where each may start, how it acts by the skill's table, and when it stops.

    Methods work on a whole batch. `option` gives each copy's index into `names`.
    """

    names: list[str]
    fields: Fields
    abstraction: States
    values: Floats
    first_rows: Ints  # where each copy's learner has its part of `values`
    usable: Flags  # the actions that it keeps to

    def can_start(self, view: View) -> Flags:
        """Return the initiation sets: for each copy, which options it may start."""
        return np.ones((len(view.observation), len(self.names)), bool)

    def begin(self, copies: Flags, closest: Floats) -> None:
        """Note that some copies start an option, having been at best this close to the goal."""

    def stops(self, step: Step, option: Ints) -> Flags:
        """Return the termination condition's verdict after a step."""
        return np.zeros(len(option), bool)

    def states(self, view: View, option: Ints) -> Ints:
        """Return the table's row for each copy, as its option sees things."""
        return self.abstraction(view.observation)

    def action_order(self, option: Ints) -> Ints:
        """Return the world's action for each of the table's columns. It is its own inverse."""
        return np.arange(len(self.usable))[None].repeat(len(option), axis=0)

    def context(self, view: View) -> list[Array]:
        """Return a column for each thing that it knows, for the policy over options to see."""
        return []

    def act(self, view: View, option: Ints, uniform: Uniform) -> Ints:
        order, draws = self.action_order(option), uniform(len(option))
        columns = self.pick(self.rows(view, option), self.allowed(view, order), draws)
        return order[np.arange(len(order)), columns]

    def pick(self, rows: Ints, allowed: Flags, draws: Floats) -> Ints:
        """Return the table's column for each copy."""
        return greedy(self.values, rows, allowed, draws)

    def rows(self, view: View, option: Ints) -> Ints:
        return (self.first_rows + self.states(view, option))[:, None]

    def allowed(self, view: View, order: Ints) -> Flags:
        """Return the skill's own allowed columns, or where the world bars them all, the rest."""
        allowed = view.allowed[np.arange(len(order))[:, None], order]
        own = allowed & self.usable
        return np.where(own.any(axis=1, keepdims=True), own, allowed)

    def features(self, observation: Floats) -> Floats:
        return self.abstraction.features(observation)

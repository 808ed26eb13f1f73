"""A grid world's options: one for each doorway, which heads for it from the rooms beside it."""

import zlib

import numpy as np

from robosim.abstraction import Declaration
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import PositiveCount
from robosim.errors import BadInput
from robosim.learning.controller import Step, View
from robosim.learning.skills import skill
from robosim.learning.table import Table, make_table
from robosim.planning.rooms import find_rooms

from .policy import DoorwayPolicy

MAX_ROWS = 5_000_000  # doorways × cells


class Doorways(skill.Skill, DoorwayPolicy):
    """An option for each doorway. Each has rows of its own, and is paid 1 for arriving."""

    learns_by_watching = True

    class Settings(skill.Settings, frozen=True, kw_only=True, tag="doorways"):
        """On a grid, head for a doorway from the rooms beside it, and stop on leaving them."""

        door_width: PositiveCount = 1  # for doorways: an opening of more cells is no doorway

    def prepare(self) -> list[str]:
        self.owner.require("row", "column")
        if self.settings.abstraction != Declaration():
            raise BadInput("abstraction: doorways have a row for each cell; leave it out")
        blocked = self.owner.world.map()["blocked"]
        walls = zlib.crc32(blocked.tobytes())
        learned_on = self.owner.table(f"{self.name} walls", fill=walls)
        if self.owner.learning and (learned_on != walls).any():
            raise BadInput("it was learned on a grid with other walls; train a new run for these")
        rooms = find_rooms(blocked, min(self.settings.door_width, *blocked.shape))
        doorways, self.cells = range(len(rooms.joins)), blocked.size
        if len(doorways) * blocked.size > MAX_ROWS:
            raise BadInput(
                f"{len(doorways):,} doorways × {blocked.size:,} cells is past the limit of "
                f"{MAX_ROWS:,}; use a smaller map"
            )
        shape = (len(doorways), blocked.size)
        self._doorway, self.columns = rooms.doorway.ravel(), self.spec.details["columns"]
        self.inside = np.array([rooms.around(door) for door in doorways], bool).reshape(shape)
        self.starts = np.array([rooms.approaches(door) for door in doorways], bool).reshape(shape).T
        self._pairs = self.starts.nonzero()
        self._centres = np.array([rooms.centre(door)[::-1] for door in doorways])
        return [f"to the doorway at [{x:.0f}, {y:.0f}]" for x, y in self._centres]

    def row_count(self) -> int:
        return len(self.names) * self.cells

    def reward(self, step: Step, option: Ints) -> Floats:
        return np.where(self._doorway[self.cell(step.after)] == option, 1.0, 0.0)

    def is_over(self, step: Step, option: Ints) -> Flags:
        """Slipping about in the doorway where it began is no failure; leaving its rooms is."""
        return ~self.starts[self.cell(step.after), option]

    def learn(self, step: Step, option: Ints, copies: Flags) -> None:
        """No step is ever taken from the task's goal, so its rows are no guide to what follows."""
        copies = copies & (self.is_over(step, option) | ~step.terminated)
        super().learn(step, option, copies)
        if self.owner.parameters.planning and (model := self._model()) is not self.q:
            steps = self.transitions(step, option)
            values = np.where(steps.next_allowed, self.q.values[steps.next_state[:, 0]], -np.inf)
            greedy = steps._replace(next_allowed=values == values.max(axis=1, keepdims=True))
            skill.q_learning(model, greedy, copies, self.owner.gamma, np.zeros(len(copies)))

    def _model(self) -> Table:
        """Return the table of E[γᵏ⁻¹] for arriving after k steps, with the controller's γ.

        Being paid 1 for arriving, the skill's own table is that, if it has the same γ and began
        at 0. Otherwise a second one follows its greedy policy, and starts afresh if γ changes.
        """
        owner, shape = self.owner, (self.row_count(), self.spec.actions)
        if self.settings.gamma == owner.gamma and not self.settings.initial_value:
            return self.q
        values, visits = (owner.table(f"{self.name} {name}", *shape) for name in ("model", "tries"))
        if ((gamma := owner.table(f"{self.name} gamma")) != owner.gamma).any():
            values[:], visits[:], gamma[:] = 0, 0, owner.gamma
        return make_table(values, visits, self.settings.alpha)

    def plan(self, q: Floats, own: slice) -> None:
        """Pass on each change in a doorway's value to every cell from which it can be reached.

        An option is worth Q(s, o) = r(s, o) + E[γᵏ] V(doorway), and E[γᵏ] holds for any goal.
        """
        learners, states, _ = q.shape
        if states != self.cells:
            raise BadInput("planning needs a state for each cell; set it to false")
        sills = np.flatnonzero(self._doorway >= 0)
        there = q[:, sills]
        there[:, :, own][:, ~self.starts[sills]] = -np.inf
        values = np.zeros((learners, len(self.names)))
        np.add.at(values.T, self._doorway[sills], there.max(axis=2).T)
        values /= np.bincount(self._doorway[sills])

        first = self.owner.parameters.initial_value
        known = self.owner.table("chooser doorways", len(self.names), fill=first)
        cell, option = self._pairs
        rows = np.arange(learners)[:, None] * self.row_count() + option * states + cell
        greedy = np.where(self.usable, self.q.values[rows], -np.inf).argmax(axis=2)
        discount = self.owner.gamma * self._model().values[rows, greedy]
        q[:, cell, own.start + option] += discount * (values - known)[:, option]
        known[:] = values

    def subgoal(self, view: View, option: Ints) -> Floats:
        return self._centres[option]

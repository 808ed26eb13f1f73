"""A grid world: four moves, walls, marked cells, and perhaps a slippery floor."""

from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Floats, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.kinds.grid.layout import GridPlan, plan_of, text_of
from robosim.kinds.grid.scene import MAX_LOST_CELLS, GridScene
from robosim.planning.navigation import MOVE_NAMES, neighbours
from robosim.world.world import FALL, GOAL, RUNNING, Advance, Traits, World

if TYPE_CHECKING:
    from robosim.planning.pomdp import Pomdp


def slip_chances(scene: GridScene) -> Floats:
    """Return the chance that each action becomes each move."""
    aside = [0, 1 / 2, 0, 1 / 2] if scene.slip_to == "sides" else [0, 1 / 3, 1 / 3, 1 / 3]
    chances = scene.slip * np.array(aside) + [1 - scene.slip, 0, 0, 0]
    return np.array([np.roll(chances, action) for action in range(4)])


def entry_rewards(scene: GridScene, plan: GridPlan) -> Floats:
    """Return what a step that ends in each cell pays."""
    rewards = scene.reward.step + scene.reward.goal * plan.goals
    for letter, mark in scene.marks.items():
        rewards += mark.reward * (plan.letters == letter)
    return rewards.ravel()


@compiled
def _transitions(next_states: Ints, chances: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """List a model's transitions, given where each move leads from each state, or -1 for an end."""
    most = len(next_states) * np.count_nonzero(chances)
    entries, sums, count = np.empty((3, most), np.int64), np.empty(most), 0
    for state in range(len(next_states)):
        for action in range(4):
            first = count
            for move in range(4):
                next_state = next_states[state, move]
                if next_state >= 0 and chances[action, move] > 0:
                    n = first  # several moves may lead to one state, and their chances add up
                    while n < count and entries[2, n] != next_state:
                        n += 1
                    if n == count:
                        entries[0, n], entries[1, n], entries[2, n] = state, action, next_state
                        sums[n], count = 0.0, count + 1
                    sums[n] += chances[action, move]
    return entries[0, :count], entries[1, :count], entries[2, :count], sums[:count]


class GridWorld(World):
    """A robot in a grid, whose cells are numbered along the rows, walls included."""

    def __init__(self, scene: GridScene, test: GridScene, copies: int) -> None:
        self.scene, self.plan = scene, plan_of(scene)
        rows, self.columns = self.plan.letters.shape
        super().__init__(scene, copies, self.traits(rows, self.columns))
        self.cells = np.zeros(copies, np.int64)
        self.starts = np.flatnonzero(self.plan.starts)
        self.entered = neighbours(self.plan.walls)  # by cell and move
        self.chances = slip_chances(scene)
        self._thresholds = self.chances.cumsum(axis=1)[:, :3]

        # What entering each cell does: its pay, its outcome, and the cell where the robot lands.
        self.rewards = entry_rewards(scene, self.plan)
        self._test_rewards = entry_rewards(test, self.plan)
        self.outcomes = GOAL * self.plan.goals.ravel()
        self.landing = np.arange(self.plan.letters.size)
        for letter, mark in scene.marks.items():
            marked = (self.plan.letters == letter).ravel()
            if mark.then == "end":
                self.outcomes[marked] = FALL
            elif mark.then == "restart":
                self.landing[marked] = self.starts[0]
        self._coordinates = np.indices(self.plan.letters.shape, float).reshape(2, -1).T.copy()

    def traits(self, rows: int, columns: int) -> Traits:
        return Traits(
            observation=(
                Field("row", "", 0, rows - 1, discrete=True),
                Field("column", "", 0, columns - 1, discrete=True),
            ),
            action_names=MOVE_NAMES,
            step_limit=self.scene.step_limit,
            details={"rows": rows, "columns": columns, "discount": self.scene.discount},
        )

    def observe(self, copies: Ints | slice) -> Floats:
        return self._coordinates[self.cells[copies]]

    def begin(self, copies: Ints) -> Floats:
        choice = self.streams.uniform(1, copies)[:, 0] * len(self.starts)
        self.cells[copies] = self.starts[choice.astype(np.int64)]
        return self.observe(copies)

    def advance(self, control: Array) -> Advance:
        move = control
        if self.scene.slip:
            move = (self.streams.uniform(1) >= self._thresholds[control]).sum(axis=1)
        entered = self.entered[self.cells, move]
        self.cells = self.landing[entered]
        rewards = self.rewards[entered], self._test_rewards[entered]
        return Advance(self.observe(slice(None)), *rewards, self.outcomes[entered])

    def model(self) -> Data:
        """Walls and endings keep their numbers, as states in which nothing more happens."""
        live = ~self.plan.walls.ravel() & (self.outcomes == RUNNING)
        goes_on = live[:, None] & live[self.entered]
        next_states = np.where(goes_on, self.landing[self.entered], -1)
        state, action, next_state, chance = _transitions(next_states, self.chances)
        return {
            "state": state,
            "action": action,
            "next_state": next_state,
            "chance": chance,
            "rewards": live[:, None] * (self.rewards[self.entered] @ self.chances.T),
            "start": self.plan.starts.ravel() / len(self.starts),
            "discount": self.scene.discount,
        }

    def map(self) -> Data:
        return {"blocked": self.plan.walls}

    def scenery(self) -> Data:
        pits = (self.outcomes == FALL) | (self.landing != np.arange(len(self.landing)))
        return {
            "layout": text_of(self.plan.letters),
            "walls": self.plan.walls,
            "starts": self.plan.starts,
            "goals": self.plan.goals,
            "pits": pits.reshape(self.plan.letters.shape),
        }

    def look(self, copy: int) -> Data:
        return {"cell": divmod(int(self.cells[copy]), self.columns)}


READINGS = np.indices((2,) * 4).reshape(4, -1).T  # in the order of their table states


class LostWorld(GridWorld):
    """A grid in which the robot senses only which of its four sides are blocked.

    It starts in any cell from which the goal can be reached, unless `start` names one.
    """

    def __init__(self, scene: GridScene, test: GridScene, copies: int) -> None:
        super().__init__(scene, test, copies)
        if scene.start is None:
            anywhere = plan_of(msgspec.structs.replace(scene, start="random")).starts
            self.plan = replace(self.plan, starts=(anywhere | self.plan.starts) & ~self.plan.goals)
            self.starts = np.flatnonzero(self.plan.starts)
        self._blocked = self.entered == np.arange(len(self.entered))[:, None]
        self._sensed = np.zeros((copies, 4), bool)

    def traits(self, rows: int, columns: int) -> Traits:
        sides = tuple(
            Field(f"wall_{side}", "", 0, 1, discrete=True, words=("no", "yes"))
            for side in MOVE_NAMES
        )
        traits = super().traits(rows, columns)
        return replace(traits, observation=sides, details={**traits.details, "hidden": True})

    def observe(self, copies: Ints | slice) -> Floats:
        wrong = self.streams.uniform(4, copies) < self.scene.sensor_noise
        self._sensed[copies] = self._blocked[self.cells[copies]] ^ wrong
        return self._sensed[copies].astype(float)

    def look(self, copy: int) -> Data:
        return super().look(copy) | {"sensed": self._sensed[copy].tolist()}

    @property
    def open_cells(self) -> Ints:
        """The cell that each hidden state stands for."""
        return np.flatnonzero(~self.plan.walls)

    @property
    def pomdp(self) -> "Pomdp":
        from robosim.planning.pomdp import Pomdp  # scipy, which only a lost robot needs

        cells, noise = self.open_cells, self.scene.sensor_noise
        if len(cells) > MAX_LOST_CELLS:
            raise BadInput(
                f"lost: beliefs over {len(cells):,} open cells are past the limit of "
                f"{MAX_LOST_CELLS:,}; use a smaller grid"
            )
        possible = np.broadcast_to(self.chances > 0, (len(cells), 4, 4))
        state, action, move = np.nonzero(possible)
        over = self.outcomes[cells[state]] != RUNNING  # no step is ever taken from such a cell
        entered = np.where(over, cells[state], self.entered[cells[state], move])
        sights = np.where(self._blocked[cells, None] == READINGS, 1 - noise, noise).prod(axis=2)
        return Pomdp(
            state=state,
            action=action,
            next_state=cells.searchsorted(self.landing[entered]),
            chance=self.chances[action, move],
            ends=self.outcomes[entered] != RUNNING,
            reward=np.where(over, 0.0, self.rewards[entered])[:, None],
            sights=np.stack([sights] * 4),
            starts=sights.T * self.plan.starts.flat[cells] / len(self.starts),
            discount=self.scene.discount,
        )

    def model(self) -> Data:
        return {"pomdp": self.pomdp.to_message(), "cells": self.open_cells, **super().model()}

    def facts(self) -> Data:
        return {"hidden_states": len(self.open_cells), "observations": len(READINGS)}


def grid_world(scene: GridScene, test: GridScene, copies: int) -> GridWorld:
    return (LostWorld if scene.lost else GridWorld)(scene, test, copies)

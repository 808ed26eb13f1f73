"""A grid in which the robot is lost. It senses only which of its four sides are blocked."""

from dataclasses import replace

import msgspec
import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Data, Floats, Ints
from robosim.errors import BadInput
from robosim.kinds.grid.layout import plan_of
from robosim.kinds.grid.scene import MAX_LOST_CELLS, GridScene
from robosim.kinds.grid.world import GridWorld
from robosim.planning.moves import MOVE_NAMES
from robosim.planning.pomdp import Pomdp
from robosim.world.world import RUNNING, Traits

READINGS = np.indices((2,) * 4).reshape(4, -1).T  # in the order of their table states


class LostWorld(GridWorld):
    """It starts in any cell from which the goal can be reached, unless `start` names one."""

    def __init__(self, scene: GridScene, test: GridScene, copies: int) -> None:
        super().__init__(scene, test, copies)
        if scene.start is None:
            anywhere = plan_of(msgspec.structs.replace(scene, start="random")).starts
            self.plan = replace(self.plan, starts=(anywhere | self.plan.starts) & ~self.plan.goals)
            self.starts = np.flatnonzero(self.plan.starts)
        self._blocked = self.entered == np.arange(len(self.entered))[:, None]

    def traits(self, rows: int, columns: int) -> Traits:
        sides = tuple(Field(f"wall_{side}", "", 0, 1, discrete=True) for side in MOVE_NAMES)
        traits = super().traits(rows, columns)
        return replace(traits, observation=sides, details={**traits.details, "hidden": True})

    def observe(self, copies: Ints | slice) -> Floats:
        wrong = self.streams.uniform(4, copies) < self.scene.sensor_noise
        return (self._blocked[self.cells[copies]] ^ wrong).astype(float)

    @property
    def open_cells(self) -> Ints:
        """The cell that each hidden state stands for."""
        return np.flatnonzero(~self.plan.walls)

    @property
    def pomdp(self) -> Pomdp:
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

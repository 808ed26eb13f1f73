"""How a planned table acts: it estimates the state, looks past the delay, and interpolates.

Trials, tests and exports all act by this code. Exports hold a copy of it, so it needs only numpy.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from robosim_controllers.model_based.grid import Grid
from robosim_controllers.model_based.model import (
    CREEP,
    FAINT_DRIVE,
    HARMONICS,
    MOST_SPEED,
    Model,
    within_a_turn,
)

from robosim.arrays import Floats, Ints
from robosim.learning.policy import BatchPolicy, Step, Uniform, View

TABLE_UNIT = 1 / 8192  # of the full drive, in a table's whole numbers
COMMAND_LEVELS = 4096  # each way, as a motor driver has; so every export sends the very same
OBSERVER_RATE = 50.0  # 1/s, at which an estimate's error dies away


def drive_at(grid: Grid, table: Ints, state: Floats) -> Floats:
    """Read a table. It may hold more than the full drive, so that a steep slope stays straight."""
    return (TABLE_UNIT * grid.interpolate(table, state)).clip(-1, 1)


@dataclass(eq=False)
class GridPolicy(BatchPolicy):
    """A table of drives over a grid of states, and the model that keeps track of the state."""

    grid: Grid
    table: Ints  # the drive at the first half of the nodes
    model: Model
    columns: list[int]  # of the observation: x and θ, and then v and ω if they are measured
    dt: float
    full_command: float

    continuous = True

    def __post_init__(self) -> None:
        decay = math.exp(-OBSERVER_RATE * self.dt)
        self.alpha, self.beta = 1 - decay**2, (1 - decay) ** 2  # the observer's gains
        whole, self.late = divmod(self.model.delay / self.dt, 1)
        self.waiting = int(whole)  # the delay is so many steps, and the share `late` of another
        self.state = np.zeros((4, 0))  # the estimate, with a column for each copy
        self.drives = np.zeros((0, 0))  # those that may still be on their way, the latest first
        self.starting = np.ones(0, bool)  # the copies that have no estimate yet

    def afresh(self) -> "GridPolicy":
        return replace(self)

    def choose(self, view: View, uniform: Uniform) -> Floats:
        self._start(view.observation)
        command = self.model.command_for(drive_at(self.grid, self.table, self._after_the_delay()))
        return (np.round(command * COMMAND_LEVELS) / COMMAND_LEVELS * self.full_command)[:, None]

    def observe(self, step: Step) -> None:
        self.track(step.action[:, 0] / self.full_command, self.readings(step.after.observation))
        self.starting = step.ended.copy()

    def readings(self, observation: Floats) -> Floats:
        return observation[:, self.columns].T

    def track(self, command: Floats, readings: Floats) -> None:
        """Move the estimate on by a step. Speeds that are not measured come from an observer.

        It predicts with the model, and corrects by the error in each position (an α-β filter).
        """
        self.drives = np.vstack([self.model.drive_of(command), self.drives[:-1]])
        if len(readings) == 4:
            self.state = self._as_read(readings)
            return
        drive = (1 - self.late) * self.drives[-2] + self.late * self.drives[-1]
        self.state = self.model.step(self.state, drive, self.dt)
        error = self._as_read(readings)[::2] - self.state[::2]
        error[1] = within_a_turn(error[1])
        self.state[::2] += self.alpha * error
        self.state[1::2] += self.beta * error / self.dt
        self.state[2] = within_a_turn(self.state[2])

    def constants(self) -> dict[str, float]:
        """Return the numbers that its twin in C needs, by the names that they have there."""
        model = self.model
        return {
            "typical_v": model.typical_speeds[0],
            "typical_w": model.typical_speeds[1],
            "dead_zone": model.dead_zone,
            "zero": model.zero,
            "harmonics": len(HARMONICS),
            "creep": CREEP,
            "most_speed": MOST_SPEED,
            "faint_drive": FAINT_DRIVE,
            "nodes": self.grid.size,
            "table_unit": TABLE_UNIT,
            "drives": self.waiting + 2,
            "late": self.late,
            "alpha": self.alpha,
            "beta": self.beta,
            "command_levels": COMMAND_LEVELS,
            "full_command": self.full_command,
        }

    def _start(self, observation: Floats) -> None:
        if len(self.starting) != len(observation):
            self.starting = np.ones(len(observation), bool)
            self.state = np.zeros((4, len(observation)))
            self.drives = np.zeros((self.waiting + 2, len(observation)))
        if (starting := self.starting).any():
            self.state[:, starting] = self._as_read(self.readings(observation[starting]))
            self.drives[:, starting] = 0
            self.starting = np.zeros_like(starting)

    def _as_read(self, readings: Floats) -> Floats:
        state = np.zeros((4, readings.shape[1]))
        state[[0, 2, 1, 3][: len(readings)]] = readings
        state[2] = within_a_turn(state[2] - self.model.zero)
        return state

    def _after_the_delay(self) -> Floats:
        """Return the state that a command will meet, once those before it have had their effect."""
        state = self.model.step(self.state, self.drives[self.waiting], self.late * self.dt)
        for drive in self.drives[: self.waiting][::-1]:
            state = self.model.step(state, drive, self.dt)
        return state

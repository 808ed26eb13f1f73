"""All that the learner remembers, as a run's tables: every transition, each trial, and its plans.

experience   a row for each tick: the trial's number, x, v, θ, ω, the command that followed,
             and the x, v, θ and ω that the model of the time had foreseen
trials       a row for each trial that is over, with the columns of `Entry`
drives, …    the table in use, with its grid and its model
proven …     the same for the latest table that succeeded, until it fails
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from robosim_controllers.model_based.fitting import Trial
from robosim_controllers.model_based.grid import Grid
from robosim_controllers.model_based.model import Model

from robosim.arrays import Floats, Ints
from robosim.learning.controller import Tables

AXES = ("x nodes", "v nodes", "angle nodes", "turning nodes")
PARTS = (*AXES, "drives", "weights", "constants")  # the tables of one plan
PROVEN = "proven "


class Ending(IntEnum):
    EXPLORED = 0  # its commands were random
    FAILED = 1
    SUCCEEDED = 2
    CUT_SHORT = 3  # training stopped first


class Entry(NamedTuple):
    """One trial, in the log."""

    seconds: float
    ending: int
    error: float = 0.0  # of the accelerations that were predicted for it, as a share of their size
    changed: bool = False  # it showed that the body had changed, so earlier trials no longer count
    studied: bool = False  # the learner has thought it over


class Plan(NamedTuple):
    """A table of drives, its grid, and the model that it runs with."""

    grid: Grid
    drives: Ints
    model: Model


class Memory:
    """Reads and writes an agent's tables. It keeps nothing else."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._room = np.zeros((1, 0, 10))  # of which the table of experience is the start

    @property
    def experience(self) -> Floats:
        return self.tables.get("experience", self._room[:, :0])[0]

    @property
    def log(self) -> list[Entry]:
        rows = self.tables["trials"][0].tolist() if "trials" in self.tables else []
        return [Entry(*row) for row in rows]

    @log.setter
    def log(self, entries: list[Entry]) -> None:
        self.tables["trials"] = np.array(entries, float).reshape(
            1, len(entries), len(Entry._fields)
        )

    def amend(self, number: int = -1, **columns: float) -> None:
        """Change a trial's entry in the log, by default the latest's."""
        for name, value in columns.items():
            self.tables["trials"][0, number, Entry._fields.index(name)] = value

    def add(self, trial: int, state: Floats, command: float | None) -> None:
        """Add the state that a command led to, or with no command the first of a trial."""
        rows = self.experience
        if self._room.shape[1] <= len(rows):
            self._room = np.concatenate([rows, np.zeros((len(rows) + 1000, 10))])[None]
        if command is not None:
            self._room[0, len(rows) - 1, 5] = command
        self._room[0, len(rows)] = trial, *state, 0.0, *state
        self.tables["experience"] = self._room[:, : len(rows) + 1]

    def trial(self, number: int) -> Trial:
        rows = self._rows_of(number)
        return Trial(rows[:, 1:5].T, rows[:-1, 5])

    def forecast(self, number: int) -> Floats:
        """Return what was foreseen for a trial, like its `states`. It may be written to."""
        return self._rows_of(number)[:, 6:].T

    def _rows_of(self, number: int) -> Floats:
        rows = self.experience
        return rows[slice(*rows[:, 0].searchsorted([number, number + 1]))]

    def plan(self, prefix: str = "") -> Plan | None:
        if f"{prefix}drives" not in self.tables:
            return None
        *axes, drives, weights, constants = (self.tables[prefix + name][0] for name in PARTS)
        return Plan(Grid(axes), drives, Model(weights, constants[:2], *constants[2:].tolist()))

    def keep(self, plan: Plan | None, prefix: str = "") -> None:
        for name in PARTS:
            self.tables.pop(prefix + name, None)
        if plan:
            model = plan.model
            constants = np.array([*model.typical_speeds, model.delay, model.dead_zone, model.zero])
            parts = zip(
                PARTS, (*plan.grid.axes, plan.drives, model.weights, constants), strict=True
            )
            self.tables.update({prefix + name: part[None] for name, part in parts})

    def keep_only_the_plan(self) -> None:
        for name in self.tables.keys() - PARTS:
            del self.tables[name]
        self.log = []

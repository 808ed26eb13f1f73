"""What a learner without a model has to go on: its actions, and the signals that followed."""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Flags, Ints
from robosim.errors import BadInput
from robosim.learning.controller import Step, Tables
from robosim.planning.pomdp import Signals

MAX_SYMBOLS = 1024  # pairs of an action and a signal


class StepRecord(NamedTuple):
    """Unbroken trajectories of steps, one after another.

    One runs on through an episode that terminates, since the restart is one more thing that
    happens. It breaks where time runs out, which nothing in the state foretells.
    """

    action: Ints
    signal: Ints
    first: Flags  # the step begins a trajectory
    actions: int
    signals: Signals

    @property
    def steps(self) -> int:
        return len(self.action)

    @property
    def symbol(self) -> Ints:
        return self.action * len(self.signals) + self.signal

    def part(self, steps: slice) -> "StepRecord":
        first = self.first[steps].copy()
        first[:1] = True
        return self._replace(action=self.action[steps], signal=self.signal[steps], first=first)

    def split(self, share: float = 0.8) -> tuple["StepRecord", "StepRecord"]:
        """Return steps to learn from, and others to hold out. Cut where a trajectory begins."""
        later = np.flatnonzero(self.first[round(share * self.steps) :])
        cut = round(share * self.steps) + (int(later[0]) if len(later) else 0)
        return self.part(slice(cut)), self.part(slice(cut, None))


class Recorder:
    """Writes one batch's steps into a table that all of a run's batches share."""

    def __init__(self, tables: Tables, copies: int) -> None:
        self._tables = tables
        self._trajectories = np.full(copies, -1)  # each is named by the row of its first step

    @property
    def steps(self) -> int:
        return int(self._tables.get("recorded", 0))

    def add(self, step: Step) -> None:
        rows = self.steps + np.arange(len(self._trajectories))
        trajectories = np.where(self._trajectories < 0, rows, self._trajectories)
        table = self._tables.get("record", np.zeros((0, 5)))
        if rows[-1] >= len(table):
            table = self._tables["record"] = np.pad(table, ((0, rows[-1] + 1), (0, 0)))
        columns = trajectories, step.action, step.after.state, step.reward, step.terminated
        table[rows] = np.column_stack(columns)
        self._tables["recorded"] = np.array(rows[-1] + 1)
        self._trajectories = np.where(step.ended & ~step.terminated, -1, trajectories)


def recorded(tables: Tables, actions: int) -> StepRecord:
    """Return what recorders have written, trajectory by trajectory."""
    table = tables["record"][: int(tables["recorded"])]
    trajectory, action, *seen = table[table[:, 0].argsort(kind="stable")].T
    signals, signal = Signals.among(*seen)
    if actions * len(signals) > MAX_SYMBOLS:
        raise BadInput(
            f"psr met {len(signals):,} different pairs of an observation and a reward, and with "
            f"{actions} actions its limit is {MAX_SYMBOLS // actions}; use a scene with fewer"
        )
    first = np.diff(trajectory, prepend=-1) != 0
    return StepRecord(action.astype(np.int64), signal, first, actions, signals)

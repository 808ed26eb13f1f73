"""How learning by trials stands: each trial, the model's latest forecast, and a slice of the table.

It is read from the tables that controllers/model_based/memory.py describes. It is small, plain and
checked data, so a controller can publish it to a viewer.
"""

import math
from enum import IntEnum
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from robosim import palette
from robosim.arrays import Array, Floats, Image
from robosim.checking import Count, Record
from robosim.learning.controller import Tables

MOST_TRIALS = 8  # the latest, that are listed
MOST_POINTS = 200  # in one curve
TABLE_UNIT = 1 / 8192  # of the full drive
NODES = ("angle nodes", "turning nodes")
NUMBER, POSITION, ANGLE, TURNING, COMMAND, FORESEEN = 0, 1, 3, 4, 5, 5  # columns of the experience
BACKWARD, IDLE, FORWARD = (96, 150, 235), (246, 246, 244), (250, 160, 70)  # colours of the drive

LARGEST = 1e6
Number = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Numbers = Annotated[tuple[Number, ...], Meta(min_length=1, max_length=MOST_POINTS)]


class Ending(IntEnum):
    """How a trial ended, by its number in the learner's log."""

    EXPLORED, FAILED, SUCCEEDED, CUT_SHORT = range(4)

    @property
    def words(self) -> str:
        return ("random commands", "failed", "succeeded", "cut short")[self]

    @property
    def colour(self) -> palette.Colour:
        return (palette.EARLY, palette.OBSTACLE, palette.SUCCESS, palette.TRAIL)[self]


class PastTrial(Record, frozen=True):
    """A trial that is over."""

    number: Count  # from 1
    seconds: Number
    ending: Ending
    error: Number  # of the accelerations that were predicted for it, as a share of their size
    changed: bool  # it showed that the body had changed
    tilts: Numbers  # degrees from upright, at even intervals


class Forecast(Record, frozen=True):
    """What happened in a trial, and what the model of that time foresaw from a moment before."""

    number: Count
    seconds: Number
    tilts: tuple[Numbers, Numbers]  # degrees from upright: as they were, and as foreseen
    positions: tuple[Numbers, Numbers]  # of the base, likewise


class TableSlice(Record, frozen=True):
    """The table's drives, from −1 to 1, while the base is at rest in the middle."""

    angles: Numbers  # rad from upright
    speeds: Numbers  # rad/s
    drives: tuple[Numbers, ...]  # a row for each angle

    def __post_init__(self) -> None:
        if np.shape(self.drives) != (len(self.angles), len(self.speeds)):
            raise ValueError("there must be a drive for each angle and speed")
        if min(self.angles[-1], self.speeds[-1]) <= 0:
            raise ValueError("each axis must end above 0")

    @classmethod
    def of(cls, tables: Tables) -> Self | None:
        """A table holds only the first half of its nodes, so it ends halfway through this slice."""
        if "drives" not in tables:
            return None
        angles, speeds = (tables[name][0] for name in NODES)
        half = TABLE_UNIT * tables["drives"][0, -(angles.size * speeds.size // 2 + 1) :]
        drives = np.concatenate([half, -half[-2::-1]]).clip(-1, 1).reshape(angles.size, -1)
        return cls(_plain(angles), _plain(speeds), tuple(map(tuple, drives.round(2).tolist())))

    def picture(self, width: int, height: int) -> Image:
        """Paint the drives, with the angle rising to the right and the speed upwards."""
        angles = self.angles[-1] * np.linspace(-1, 1, width)
        speeds = self.speeds[-1] * np.linspace(1, -1, height)
        columns = np.array([np.interp(speeds, self.speeds, row) for row in self.drives])
        drives = np.array([np.interp(angles, self.angles, row) for row in columns.T])
        return drive_colours(drives / max(np.abs(drives).max(), 1e-9))

    def path(self, angles: Floats, speeds: Floats) -> list[Floats]:
        """Return places in the picture, from 0 to 1. A path breaks where it passes the bottom."""
        shares = np.column_stack([angles / self.angles[-1], -speeds / self.speeds[-1]])
        breaks = np.flatnonzero(np.abs(np.diff(angles)) > math.pi) + 1
        return np.split((shares.clip(-1, 1) + 1) / 2, breaks)


class TrialLog(Record, frozen=True):
    """All that the live view shows of a learner on one body."""

    over: Count = 0  # trials
    successes: Count = 0
    experience: Number = 0.0  # seconds, with those of any trial that is under way
    moving: bool = False  # one is
    standing: Number = 0.0  # seconds for which the pole has been up in it
    planning: bool = False
    trials: Annotated[tuple[PastTrial, ...], Meta(max_length=MOST_TRIALS)] = ()
    forecast: Forecast | None = None
    table: TableSlice | None = None

    @classmethod
    def of(cls, tables: Tables, dt: float, standing: float = 0.0) -> Self:
        log, trials, forecast = tables["trials"][0], [], None
        for index in range(len(log))[-MOST_TRIALS:]:
            seconds, ending, error, changed, studied = log[index].tolist()
            rows, number = rows_of(tables, index), index + 1
            tilts = _plain(tilts_of(rows[:, ANGLE]))
            trials.append(
                PastTrial(number, seconds, Ending(ending), min(error, LARGEST), changed > 0, tilts)
            )
            if studied and error:
                foreseen = _plain(tilts_of(rows[:, FORESEEN + ANGLE]))
                positions = _plain(rows[:, POSITION]), _plain(rows[:, FORESEEN + POSITION])
                forecast = Forecast(number, seconds, (tilts, foreseen), positions)
        steps = max(0, len(rows_of(tables, len(log))) - 1)
        return cls(
            over=len(log),
            successes=int(np.sum(log[:, 1] == Ending.SUCCEEDED)),
            experience=float(log[:, 0].sum() + steps * dt),
            moving=steps > 0,
            standing=standing if steps else 0.0,
            planning=bool(len(log) and not log[-1, 4]),
            trials=tuple(trials),
            forecast=forecast,
            table=TableSlice.of(tables),
        )


def has_trials(tables: Tables) -> bool:
    return {"experience", "trials"} <= tables.keys()


def rows_of(tables: Tables, index: int) -> Floats:
    """Return the experience of one trial, with a row for each tick."""
    rows = tables["experience"][0] if "experience" in tables else np.zeros((0, 10))
    return rows[slice(*rows[:, NUMBER].searchsorted([index, index + 1]))]


def tilts_of(angles: Floats) -> Floats:
    return np.degrees(np.abs(angles))


def drive_colours(drives: Floats) -> Image:
    ramps = np.transpose([BACKWARD, IDLE, FORWARD])
    return np.stack([np.interp(drives, (-1, 0, 1), ramp) for ramp in ramps], -1).astype(np.uint8)


def _plain(values: Array) -> tuple[float, ...]:
    """Return at most so many of some values, evenly spread."""
    kept = np.linspace(0, len(values) - 1, min(len(values), MOST_POINTS)).round().astype(int)
    return tuple(np.nan_to_num(values[kept]).clip(-LARGEST, LARGEST).round(4).tolist())

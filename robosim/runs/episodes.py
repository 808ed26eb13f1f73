"""episodes.csv. It only grows; policy.npz says how many of its rows a checkpoint includes."""

import os
import warnings
from pathlib import Path

import numpy as np

from robosim.arrays import Array
from robosim.errors import BadInput
from robosim.learning.history import EPISODE
from robosim.runs.atomic import cannot_write, replacing

COLUMNS = ("episode", *(EPISODE.names or ()))
_ROW = "%d,%d,%.3f,%d,%d,%d,%r,%d,%.0f\n"


def write(path: Path, episodes: Array) -> None:
    with replacing(path) as draft:
        draft.write_bytes(f"{','.join(COLUMNS)}\n".encode() + _rows(episodes, 0))


def append(path: Path, episodes: Array, written: int) -> None:
    """Add the episodes after the first `written`. If that fails, the file is as it was."""
    size = None
    try:
        size = path.stat().st_size
        with path.open("ab") as file:
            file.write(_rows(episodes[written:], written))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if size is not None:
            os.truncate(path, size)
        raise cannot_write(path, error) from None


def read(path: Path, count: int) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"):  # numpy warns of a file with no rows
            episodes = np.loadtxt(
                path,
                EPISODE,
                delimiter=",",
                skiprows=1,
                usecols=range(1, len(COLUMNS)),
                max_rows=count,
                ndmin=1,
                encoding="utf-8-sig",
            )
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: missing or damaged: {error}") from None
    if len(episodes) < count:
        raise BadInput(f"{path}: damaged: it has {len(episodes)} episodes of the run's {count}")
    return episodes


def _rows(episodes: Array, before: int) -> bytes:
    numbered = enumerate(episodes.tolist(), before + 1)
    return "".join([_ROW % (number, *row) for number, row in numbered]).encode()

"""The three files of a checkpoint: run.json, policy.npz and episodes.csv.

Writing policy.npz commits a checkpoint. episodes.csv only grows, and policy.npz says how many of
its rows count. run.json is written last.
"""

import os
import platform
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.lib.npyio import NpzFile

from robosim.arrays import Array
from robosim.checking import Count, NonNegative, PositiveCount, Seed, checked
from robosim.errors import BadInput, about
from robosim.learning.controller import Agent, Tables
from robosim.runs.writing import cannot_write, replacing, when_free
from robosim.training.bundle import COPY, HELPERS, Bundle
from robosim.training.progress import EPISODE, Progress, RoundTest, Score
from robosim.world.stored import read_run

MAX_BYTES = 4_000_000_000  # of policy.npz, unpacked
COLUMNS = ("episode", *(EPISODE.names or ()))  # of episodes.csv
_ROW = "%d,%d,%.3f,%d,%d,%d,%r,%d,%.0f\n"


class Manifest(msgspec.Struct, omit_defaults=True):
    """run.json: what a run is, and how far it has come."""

    format: PositiveCount
    controller: str
    seed: Seed
    parameters: dict[str, Any]  # as the run began; `changes` has each one made by hand since
    budget: dict[str, Any]
    steps: Count
    seconds: NonNegative
    simulated_seconds: float
    changes: list[dict[str, Any]]
    versions: dict[str, str]
    scene: dict[str, Any]
    finished: bool  # training came to its end, which may be short of the budget
    latest_parameters: dict[str, Any] | None = None  # as they are now, if that differs
    code: str = ""  # the digest of a user's controller
    checks: list[RoundTest] = []  # of the rounds after which training went on
    tests: list[Score] = []  # periodic, and those that ended training
    best_steps: Count | None = None  # after which the policy was learned, if it was chosen
    # What Python gave it: "controller", "reward" or "features.NAME", with a function's samples.
    needs: dict[str, list[float]] = {}

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        data = read_run(folder)
        with about(folder / "run.json"), about("damaged"):
            return checked(data, cls)

    @property
    def features(self) -> list[str]:
        """The names of the features that Python gave the run."""
        return [need.partition(".")[2] for need in self.needs if need.startswith("features.")]

    def write(self, folder: Path) -> None:
        with replacing(folder / "run.json") as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


@cache
def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries on which a run's numbers depend."""
    found = {"python": platform.python_version()}
    for package in ("robosim", "pybullet", "numpy", "numba", "pyzmq"):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = "absent"
    return found


def write(path: Path, progress: Progress, code: Bundle | None = None) -> None:
    """Write policy.npz: the tables, the counts that belong with them, and a user's code.

    The policy's tables have plain names. The first stage's start with early/, and each later
    stage's with stages/STEPS/. Other entries start with latest/, progress/ or code/.
    """
    agent = progress.agent
    counts = (progress.steps, len(progress.history), progress.phase, agent.steps)
    early_steps = min(progress.stages, default=0)
    entries = {
        **progress.policy,
        **{
            f"early/{name}" if steps == early_steps else f"stages/{steps}/{name}": table
            for steps, tables in progress.stages.items()
            for name, table in tables.items()
        },
        **{f"latest/{name}": table for name, table in agent.tables.items() if progress.best},
        "progress/counts": np.array([*counts, early_steps]),
    }
    for name, source in code.copies().items() if code else ():
        entries[f"code/{name}"] = np.frombuffer(source, np.uint8)
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in entries.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)


def read(path: Path, agent: Agent) -> tuple[Progress, int]:
    """Fill an agent's tables. Return the progress, without its history, and the episode count."""
    with _opened(path) as archive:
        entries = dict(archive)
        steps, episodes, phase, agent.steps, early_steps = entries["progress/counts"].tolist()
        later = sorted({int(name.split("/")[1]) for name in entries if name.startswith("stages/")})

    def group(prefix: str) -> Tables:
        parts = ((name.rpartition("/"), table) for name, table in entries.items())
        return {name: table for (head, _, name), table in parts if head == prefix}

    policy, latest = group(""), group("latest")
    agent.tables = latest or policy
    stages = {early_steps: group("early")} | {at: group(f"stages/{at}") for at in later}
    progress = Progress(agent, steps, phase=phase)
    progress.stages = {at: tables for at, tables in stages.items() if tables}
    progress.best = policy if latest else {}
    return progress, episodes


def read_code(path: Path, file: Path) -> Bundle | None:
    """Return the user's controller that a checkpoint holds, under the name of `file`."""
    main, prefix = f"code/{COPY}", f"code/{HELPERS}/"
    with _opened(path) as archive:
        if main not in archive.files:
            return None
        names = [name for name in archive.files if name.startswith(prefix)]
        helpers = {name.removeprefix(prefix): archive[name].tobytes() for name in names}
        return Bundle(archive[main].tobytes(), helpers, file)


@contextmanager
def _opened(path: Path) -> Iterator[NpzFile]:
    damage = OSError, ValueError, KeyError, EOFError, TypeError, AttributeError
    try:
        with np.load(path, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
            yield archive
    except (*damage, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path}: missing or damaged: {error}") from None


def write_episodes(path: Path, episodes: Array) -> None:
    with replacing(path) as draft:
        draft.write_bytes(f"{','.join(COLUMNS)}\n".encode() + _rows(episodes, 0))


def append_episodes(path: Path, episodes: Array, written: int) -> None:
    """Add the episodes after the first `written`. If that fails, the file is as it was."""
    size = None
    try:
        with when_free(path, lambda: path.open("rb+")) as file:
            size = file.seek(0, os.SEEK_END)
            file.write(_rows(episodes[written:], written))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if size is not None:
            os.truncate(path, size)
        raise cannot_write(path, error) from None


def read_episodes(path: Path, count: int) -> Array:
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

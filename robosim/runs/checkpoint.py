"""policy.npz: the tables, and the counts that belong with them. Writing it commits a checkpoint.

The policy's tables have plain names. The first stage's start with early/, and each later stage's
with stages/STEPS/. Other entries start with latest/, progress/ or code/.
"""

import platform
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.lib.npyio import NpzFile

from robosim.checking import Count, NonNegative, PositiveCount, Seed, checked
from robosim.errors import BadInput, about
from robosim.learning.controller import Agent, Tables
from robosim.runs.writing import replacing
from robosim.training.bundle import COPY, HELPERS, Bundle
from robosim.training.progress import Progress, RoundTest, Score
from robosim.world.stored import FORMAT as FORMAT
from robosim.world.stored import is_run as is_run
from robosim.world.stored import read_run

MAX_BYTES = 4_000_000_000


def write(path: Path, progress: Progress, code: Bundle | None = None) -> None:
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


# JOINED: run.json: what a run is, and how far it has come.


class Manifest(msgspec.Struct, omit_defaults=True):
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
    latest_parameters: dict[str, Any] | None = None  # as they are now, if that differs
    code: str = ""  # the digest of a user's controller
    finished: bool | None = None  # training came to its end, which may be short of the budget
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

    def write(self, folder: Path) -> None:
        with replacing(folder / "run.json") as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"


VERSIONS = {"python": platform.python_version()} | {
    package: _version(package) for package in ("robosim", "pybullet", "numpy", "numba", "pyzmq")
}

"""run.json: what a run is, and how far it has come."""

import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec

from robosim.checking import Count, NonNegative, PositiveCount, Seed, checked
from robosim.errors import about
from robosim.runs.atomic import replacing
from robosim.training.progress import Check, Score
from robosim.world.stored import FORMAT as FORMAT
from robosim.world.stored import is_run as is_run
from robosim.world.stored import read_run


class Description(msgspec.Struct, omit_defaults=True):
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
    checks: list[Check] = []  # of the rounds after which training went on
    tests: list[Score] = []  # periodic, and those that ended training
    best_steps: Count | None = None  # after which the policy was learned, if it was chosen
    # What Python gave it: "controller", "reward" or "features.NAME", with a function's samples.
    needs: dict[str, list[float]] = {}

    @classmethod
    def read(cls, folder: Path) -> "Description":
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

"""run.json: what a run is, and how far it has come."""

import json
import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec

from robosim.checking import Count, NonNegative, PositiveCount, Seed, checked
from robosim.errors import BadInput, about
from robosim.learning.rounds import Check
from robosim.runs.atomic import replacing
from robosim.world.kind import kind_named

FORMAT = 3


class Description(msgspec.Struct, omit_defaults=True):
    format: PositiveCount
    controller: str
    seed: Seed
    parameters: dict[str, Any]  # as they are now; `changes` has those made by hand
    budget: dict[str, Any]
    steps: Count
    seconds: NonNegative
    simulated_seconds: float
    changes: list[dict[str, Any]]
    versions: dict[str, str]
    scene: dict[str, Any]
    code: str = ""  # the digest of a user's controller
    finished: bool | None = None  # training came to its end, which may be short of the budget
    checks: list[Check] = []  # of the rounds after which training went on
    # What Python gave it: "controller", "reward" or "features.NAME", with a function's samples.
    needs: dict[str, list[float]] = {}

    @classmethod
    def read(cls, folder: Path) -> "Description":
        if not is_run(folder):
            raise BadInput(f"{folder}: this is not a run folder: it has no run.json")
        with about(folder / "run.json"):
            try:
                data = json.loads((folder / "run.json").read_bytes())
            except (OSError, ValueError, RecursionError) as error:
                raise BadInput(f"damaged: {error}") from None
            number = data.get("format") if isinstance(data, dict) else None
            if isinstance(number, int) and number > FORMAT:
                raise BadInput(
                    f"it has format {number}, newer than this robosim's {FORMAT}; upgrade robosim"
                )
            with about("damaged"):
                said = checked(data, cls)
            said._migrate()
        return said

    def _migrate(self) -> None:
        """Bring the scene up to date. The folder changes only if the run is trained again."""
        migrations = kind_named(self.scene.get("kind")).migrations
        try:
            for old in range(self.format, FORMAT):
                self.scene = migrations.get(old, dict)(self.scene)
        except (KeyError, TypeError, ZeroDivisionError):
            raise BadInput(f"its scene is not one of format {self.format}") from None

    def write(self, folder: Path) -> None:
        with replacing(folder / "run.json") as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def is_run(folder: Path) -> bool:
    return (folder / "run.json").is_file()


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"


VERSIONS = {"python": platform.python_version()} | {
    package: _version(package) for package in ("robosim", "pybullet", "numpy", "numba", "pyzmq")
}

"""Brings the run.json of an earlier release up to date, as it is read. The file stays as it is.

A change to what a run stores takes a new `FORMAT`, and a function here for the one before it.
"""

import zipfile
from contextlib import suppress
from pathlib import Path

from robosim.arrays import Data
from robosim.errors import BadInput

FORMAT = 4


def migrated(run: Data, folder: Path) -> Data:
    """Return what a folder's run.json would hold in today's format."""
    try:
        if run["format"] <= 1:
            run = run | {"scene": _rover_as_a_disc(run["scene"])}
        if run["format"] <= 2:
            run = run | {"parameters": _navigator_by_odometry(run["parameters"])}
            if "finished" not in run:
                run["finished"] = _has_validated(folder)
    except (KeyError, TypeError, ZeroDivisionError):
        raise BadInput(f"its scene is not one of format {run['format']}") from None
    return run


def _rover_as_a_disc(scene: Data) -> Data:
    """In format 1, a robot was a level disc whose only limit was its grip, at a friction of 2.

    The equations engine moves alike, given that substep, and that grip on the driven wheels.
    """
    if "robot" not in scene:  # no other kind had one then
        return scene
    robot = scene["robot"]
    return scene | {
        "engine": "equations",
        "substep": min(0.1, min(0.07, robot["radius"]) / robot["speed"]),
        "friction": 2 / 0.76,
        "robot": robot | {"acceleration": 2 * 9.8, "turn_acceleration": 400.0},
    }


def _navigator_by_odometry(parameters: Data) -> Data:
    """The first navigator had no particle filter, forgot no obstacle, and trusted every action.

    It is known by its parameters, since a user's subclass has them under another name.
    """
    if not parameters.keys() >= {"lookahead", "near_gap", "follower"}:
        return parameters
    return {"localisation": "odometry", "forgets": False, "trusted_visits": 0} | parameters


def _has_validated(folder: Path) -> bool:
    """The first runs did not say whether they had finished. One that had chosen a table had."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(folder / "policy.npz") as archive:
        return any(name.startswith("latest/") for name in archive.namelist())
    return False  # reading the tables will report the damage

"""Reads run.json, and the scene in it. A run's folder serves wherever a scene does."""

import json
from pathlib import Path
from typing import Any

import msgspec

from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.checking import PositiveCount, checked
from robosim.errors import BadInput, about
from robosim.world.kind import kind_named
from robosim.world.overlay import check_depth
from robosim.world.schemas import TRAINING_KEYS, names_controller, schema_of

FORMAT = 4


class _Settings(msgspec.Struct):
    """The part of run.json that a scene file could have said."""

    format: PositiveCount
    controller: str
    parameters: dict[str, Any]
    budget: dict[str, Any]
    scene: dict[str, Any]


def is_run(folder: Path) -> bool:
    return (folder / "run.json").is_file()


def read_run(folder: Path) -> Data:
    """Return what run.json holds, with its scene brought up to date. The file stays as it is."""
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
            said = checked(data, _Settings)
        return data | {"scene": _migrated(said.scene, said.format)}


def scene_of_run(folder: Path) -> Data:
    """Return a run's scene, with the run's controller, budget and parameters as its defaults."""
    said = read_run(folder)
    scene, parameters = said["scene"], said["parameters"]
    settings = (parameters | said["budget"]).items()
    # Another controller takes these too. It might not use the abstraction that "auto" needs.
    general = {key: it for key, it in settings if key in TRAINING_KEYS and it not in (None, AUTO)}
    with about(folder / "run.json"), about("damaged"):
        train = checked(scene.get("train", {}), dict[str, Any]) | general
        if "discount" in scene and train.get("gamma") == scene["discount"]:
            del train["gamma"]  # so that it goes on following the discount
        if names_controller(schema_of(scene), table := Path(said["controller"]).stem):
            train[table] = {key: it for key, it in parameters.items() if key not in general}
        check_depth(scene := scene | {"controller": said["controller"], "train": train})
    return scene


def _migrated(scene: Data, since: int) -> Data:
    migrations = kind_named(scene.get("kind")).migrations
    try:
        for old in range(since, FORMAT):
            scene = migrations.get(old, dict)(scene)
    except (KeyError, TypeError, ZeroDivisionError):
        raise BadInput(f"its scene is not one of format {since}") from None
    return scene

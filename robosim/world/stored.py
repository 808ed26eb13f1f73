"""Reads run.json, and the scene in it. A run's folder serves wherever a scene does."""

import json
from pathlib import Path
from typing import Any

import msgspec

from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.checking import PositiveCount, checked
from robosim.errors import BadInput, about
from robosim.world.migrations import FORMAT, migrated
from robosim.world.overlay import check_depth
from robosim.world.schemas import TRAINING_KEYS, names_controller, schema_of


class _Settings(msgspec.Struct):
    """The part of run.json that a scene file could have run."""

    format: PositiveCount
    controller: str
    parameters: dict[str, Any]
    budget: dict[str, Any]
    scene: dict[str, Any]


def is_run(folder: Path) -> bool:
    return (folder / "run.json").is_file()


def read_run(folder: Path) -> Data:
    """Return what run.json holds, in today's format."""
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
            checked(data, _Settings)
        return migrated(data, folder)


def scene_of_run(folder: Path) -> Data:
    """Return a run's scene, with the run's controller, budget and parameters as its defaults."""
    run = read_run(folder)
    scene, parameters = run["scene"], run["parameters"]
    settings = (parameters | run["budget"]).items()
    # Another controller takes these too. It might not use the abstraction that "auto" needs.
    general = {
        key: value for key, value in settings if key in TRAINING_KEYS and value not in (None, AUTO)
    }
    with about(folder / "run.json"), about("damaged"):
        train = checked(scene.get("train", {}), dict[str, Any]) | general
        if "discount" in scene and train.get("gamma") == scene["discount"]:
            del train["gamma"]  # so that it goes on following the discount
        if names_controller(schema_of(scene), table := Path(run["controller"]).stem):
            train[table] = {key: value for key, value in parameters.items() if key not in general}
        check_depth(scene := scene | {"controller": run["controller"], "train": train})
    return scene

"""Checks a scene's data against the schema of its kind."""

from difflib import get_close_matches

import msgspec

from robosim import plugins
from robosim.abstraction.automatic import AUTO
from robosim.abstraction.declaration import Axis
from robosim.arrays import Data
from robosim.checking import Record, checked, keys_of
from robosim.errors import BadInput, about, unknown
from robosim.world.formulas import FIT, VARIABLES, evaluated, has_formula
from robosim.world.kind import kind_named
from robosim.world.overlay import check_depth, merged
from robosim.world.scene import Scene

# What `[train]` may hold beside scene keys. A controller's other parameters go in its own table.
TRAINING_KEYS = (
    "steps",
    "episodes",
    "copies",
    "validation",
    "alpha",
    "gamma",
    "lambda",
    "epsilon",
    "temperature",
    "initial_value",
    "traces",
)


def schema_of(data: Data) -> type[Scene]:
    return kind_named(data.get("kind")).Scene


def scene_from(data: Data) -> Scene:
    """Check a resolved scene: one that names no other scene and no file."""
    check_depth(data)
    schema = schema_of(data)
    try:
        scene = checked(evaluated(data), schema)
    except BadInput:  # where a wrong key has spoiled a formula, name that key
        keys = [key for key in data if key not in (VARIABLES, FIT) and not has_formula(data[key])]
        checked({key: data[key] for key in keys}, schema)
        raise
    for declaration in (scene.abstraction, *scene.abstractions.values()):
        for axis in declaration.axes:
            _check_feature_keys(axis)
    with about("[train]"):
        for key, value in scene.train.items():
            _check_training_key(scene, key, value)
        if for_training(scene).one_body != scene.one_body:
            raise BadInput("a scene is a real body both in training and in the test, or in neither")
    return scene


def data_of(scene: Scene) -> Data:
    """Write a scene out with every default filled in, so that it always means the same."""
    return msgspec.to_builtins(scene)


def changed(scene: Scene, keys: Data) -> Scene:
    """Return a scene with some keys set."""
    return scene_from(merged(data_of(scene), keys)) if keys else scene


def for_training(scene: Scene) -> Scene:
    """Return a scene with the scene keys of its `[train]` table laid over it."""
    overlay = {key: value for key, value in scene.train.items() if key in keys_of(type(scene))}
    return checked(merged(data_of(scene), overlay), type(scene)) if overlay else scene


def names_controller(schema: type[Scene], key: str) -> bool:
    """Tell whether a table in `[train]` could be a controller's, and is no misspelt key."""
    installed = key in plugins.names("controller")
    return installed or not get_close_matches(key[:80], _training_keys(schema), cutoff=0.85)


def _training_keys(schema: type[Scene]) -> list[str]:
    return [*keys_of(schema), *TRAINING_KEYS, *plugins.names("controller")]


def _check_feature_keys(axis: Axis) -> None:
    """Check an axis's `keys` against its plug-in feature's `Keys`. Other features take none."""
    if axis.keys:
        installed = axis.feature in plugins.names("feature")
        feature = plugins.load("feature", axis.feature) if installed else None
        with about(f"the keys of the feature {axis.feature!r}"):
            checked(axis.keys, getattr(feature, "Keys", Record))


def _check_training_key(scene: Scene, key: str, value: object) -> None:
    if key in (*scene.policy_keys, "kind", "train"):
        raise BadInput(f"'{key}' must be the same in training and in the test; move it up")
    if key == AUTO and isinstance(value, dict):  # more of the same, for `abstraction=auto`
        with about(AUTO):
            for inner, setting in value.items():
                _check_training_key(scene, inner, setting)
        return
    known = _training_keys(type(scene))
    if key not in known and not (isinstance(value, dict) and names_controller(type(scene), key)):
        raise unknown("key", key, known)
    if key in plugins.names("controller") and not isinstance(value, dict):
        raise BadInput(f"'{key}' is a controller, so it takes a table: [train.{key}]")

"""The contract tests, for a plug-in's author to call from any test runner, or from none.

Each plays a few short episodes in this process, and raises AssertionError for a broken promise.
"""

from contextlib import ExitStack, closing

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.features import feature_of
from robosim.api.arguments import Place, Settings, keys_from, typed
from robosim.arrays import Data
from robosim.checking import checked
from robosim.kinds.rover.contract import watch_parts
from robosim.world import contract
from robosim.world.contract import ROUNDING, check_looks, require, require_array, watch_world
from robosim.world.loader import load_scene, with_keys
from robosim.world.overlay import merged
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from
from robosim.world.world import World, build_world

__all__ = ["check_feature", "check_robot", "check_scene", "check_sensor", "check_task"]

Source = Place | Data | Scene  # a name, a file, or keys that include `kind`


def check_scene(scene: Source, settings: Settings = None) -> None:
    """Check a scene's world, its parts, its looks, and its model if it is `tabular`."""
    loaded = _loaded(scene, settings)
    with ExitStack() as worlds:

        def build(copies: int, train: bool = False) -> World:
            world = worlds.enter_context(closing(build_world(loaded, copies, train)))
            watch_world(world)
            watch_parts(world)
            return world

        training = build(2, train=True)
        contract.check_episodes(build, neighbour=training)
        contract.check_commands(training)
        check_looks(training, loaded)
        if loaded.tabular:
            contract.check_model(build(contract.MODEL_COPIES))


def check_robot(name: str, scene: Source = "arena", settings: Settings = None) -> None:
    """Check a scene with this robot in it."""
    check_scene(_loaded(scene, settings, robot={"drive": name}))


def check_sensor(
    name: str, keys: Data | None = None, scene: Source = "arena", settings: Settings = None
) -> None:
    """Check a scene with this sensor fitted."""
    check_scene(_loaded(scene, settings, sensors={name: keys or True}))


def check_task(
    name: str, keys: Data | None = None, scene: Source = "arena", settings: Settings = None
) -> None:
    """Check a scene with this task set."""
    check_scene(_loaded(scene, settings, task={"name": name, **(keys or {})}))


def check_feature(
    name: str, axis: Data | None = None, scene: Source = "arena", settings: Settings = None
) -> None:
    """Check a feature on what a scene observes. `axis` holds its axis's other keys."""
    declared = {"feature": name, **(axis or {})}
    _loaded(scene, settings, abstractions={name: {"axes": [declared]}})  # as a scene checks it
    with closing(build_world(_loaded(scene, settings), contract.COPIES)) as world:
        fields, played = world.abstraction.fields, contract.play(world).values()
    feature = feature_of(checked(declared, Axis), fields)
    seen = fields.mended(np.array([row[: fields.width] for rows in played for row in rows]))
    given = seen.copy()
    values = feature.measure(given)

    require(np.array_equal(given, seen), f"'{name}' changed the observations that it was given")
    require_array(f"what '{name}' measures", values, (len(seen),), "fiub")
    require(
        feature.low - ROUNDING <= values.min() and values.max() <= feature.high + ROUNDING,
        f"'{name}' is declared from {feature.low:g} to {feature.high:g}, but went from "
        f"{values.min():g} to {values.max():g}",
    )
    require(not (feature.discrete and (values % 1).any()), f"'{name}' is discrete, but not whole")
    alone = [feature.measure(row[None])[0] for row in seen[::-1]]
    require(
        np.allclose(alone[::-1], values),
        f"'{name}' must depend on one observation alone: not on others, on the past or on chance",
    )


def _loaded(source: Source, settings: Settings, **part: Data) -> Scene:
    keys = merged(keys_from(settings), part)
    source = scene_from(source) if isinstance(source, dict) else typed(source)
    return with_keys(source, keys) if isinstance(source, Scene) else load_scene(source, keys)

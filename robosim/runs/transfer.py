"""The scene in which to test a run's policy: its own, another, or its grid built for a robot."""

import msgspec

from robosim.arrays import Data
from robosim.checking import keys_of
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.runs.folder import Run
from robosim.runs.meaning import check_same, meanings
from robosim.world.kind import kind_named
from robosim.world.loader import CONVERT, conversions, load_scene, with_keys
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, scene_from

Other = str | Scene | None  # a scene in place of the run's
FOR_TRAINING = ("train", "controller", "discount")  # scene keys that a test does not read


def scene_for(run: Run, other: Other, keys: Data) -> Scene:
    """Another scene supplies the world. What the tables' rows and columns mean stays the run's."""
    trained = run.plan.scene
    scene = scene_to_play(trained, other, keys)
    for kind in (trained.kind, scene.kind):
        if adapted := kind_named(kind).adapted(trained, scene):
            return adapted
    if scene.kind != trained.kind:
        name = other if isinstance(other, str) else scene.name
        raise BadInput(f"{name} is a {scene.kind} scene, but the run learned a {trained.kind}")
    kept = [key for key in trained.policy_keys if key not in keys]
    own = {key: msgspec.to_builtins(getattr(trained, key)) for key in kept}
    return scene_from(data_of(scene) | own)


def checked_scene_for(client: Client, run: Run, other: Other, keys: Data) -> Scene:
    """As `scene_for`, but refuse a scene in which the run's tables would mean something else."""
    plan, scene = run.plan, scene_for(run, other, keys)
    if scene != plan.scene and run.progress.policy:
        was, now = (
            meanings(client, plan.controller, run.agent(), it) for it in (plan.scene, scene)
        )
        check_same(was, now, scene)
    return scene


def scene_to_play(trained: Scene, other: Other, keys: Data) -> Scene:
    if strays := keys.keys() & FOR_TRAINING:
        raise BadInput(f"--set {min(strays)}: this is for training, and the run is only played")
    return with_keys(_loaded(other, trained), keys)


def physical_keys(trained: Scene, other: Other, keys: Data) -> Data:
    """Return the keys that build a scene, such as a grid, for a robot."""
    scene = _loaded(other, trained)
    built = {old: new for old, new in conversions() if kind_named(new).physical}
    if scene.kind not in built:
        kinds = " or ".join(built)
        raise BadInput(f"--physical builds a {kinds} in Bullet, and {scene.name} is a {scene.kind}")
    if keys.get(CONVERT, built[scene.kind]) != built[scene.kind]:
        raise BadInput(f"--physical means as={built[scene.kind]}; leave one of them out")
    return keys | {CONVERT: built[scene.kind]}


def scene_behind(run: Run, other: Other, keys: Data) -> Scene:
    """Return the scene that a robot's world was built from, or else the run's own."""
    if _loaded(other, run.plan.scene).kind != run.plan.scene.kind:
        return run.plan.scene
    of_layout = set(keys_of(type(run.plan.scene))) - {*keys_of(Scene), "reward"}
    return scene_for(run, other, {key: it for key, it in keys.items() if key in of_layout})


def _loaded(other: Other, trained: Scene) -> Scene:
    return load_scene(other) if isinstance(other, str) else other or trained

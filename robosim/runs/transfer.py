"""The scene in which to test a run's policy: its own, another, or its grid built for a robot."""

import msgspec

from robosim.arrays import Data
from robosim.checking import keys_of
from robosim.errors import BadInput
from robosim.runs.folder import Run
from robosim.runs.meaning import check_same, meanings
from robosim.scene.grid import GridScene
from robosim.scene.kinds import data_of, scene_from
from robosim.scene.load import load_scene, with_keys
from robosim.scene.rover import RoverScene
from robosim.scene.schema import Scene
from robosim.service.client import Client

FOR_TRAINING = ("train", "controller", "discount")  # scene keys that a test does not read


def scene_for(run: Run, other: str | None, keys: Data) -> Scene:
    """Another scene supplies the world. What the tables' rows and columns mean stays the run's."""
    trained = run.plan.scene
    scene = scene_to_play(trained, other, keys)
    if isinstance(trained, GridScene) and isinstance(scene, RoverScene):
        cells = {"axes": [{"name": "robot", "feature": "floor_cell", "cell": scene.cell}]}
        return scene_from(data_of(scene) | {"abstraction": cells, "cell_moves": True})
    if scene.kind != trained.kind:
        if getattr(trained, "cell_moves", False) and isinstance(scene, GridScene):
            return scene
        raise BadInput(
            f"{other or scene.name} is a {scene.kind} scene, but the run learned a {trained.kind}"
        )
    if getattr(scene, "environment", None) != getattr(trained, "environment", None):
        raise BadInput(f"{other or scene.name} is not the environment that the run learned")
    kept = [key for key in trained.policy_keys if key not in keys]
    own = {key: msgspec.to_builtins(getattr(trained, key)) for key in kept}
    return scene_from(data_of(scene) | own)


def checked_scene_for(client: Client, run: Run, other: str | None, keys: Data) -> Scene:
    """As `scene_for`, but refuse a scene in which the run's tables would mean something else."""
    plan, scene = run.plan, scene_for(run, other, keys)
    if scene != plan.scene and run.progress.policy:
        was, now = (meanings(client, plan.controller, run.mind(), it) for it in (plan.scene, scene))
        check_same(was, now, scene)
    return scene


def scene_to_play(trained: Scene, other: str | None, keys: Data) -> Scene:
    if strays := keys.keys() & FOR_TRAINING:
        raise BadInput(f"--set {min(strays)}: this is for training, and the run is only played")
    return with_keys(load_scene(other) if other else trained, keys)


def physical_keys(trained: Scene, other: str | None, keys: Data) -> Data:
    """Return the keys that build a grid for a robot."""
    scene = load_scene(other) if other else trained
    if scene.kind != "grid":
        raise BadInput(f"--physical builds a grid in Bullet, and {scene.name} is a {scene.kind}")
    if keys.get("as", "rover") != "rover":
        raise BadInput("--physical means as=rover; leave one of them out")
    return keys | {"as": "rover"}


def grid_behind(run: Run, other: str | None, keys: Data) -> Scene:
    """Return the grid that a robot's world was built from, or else the run's own."""
    if other and load_scene(other).kind != "grid":
        return run.plan.scene
    of_layout = set(keys_of(GridScene)) - {*keys_of(Scene), "reward"}
    return scene_for(run, other, {key: it for key, it in keys.items() if key in of_layout})

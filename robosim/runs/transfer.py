"""The scene in which to test a run's policy: its own, another, or its grid built for a robot."""

import msgspec

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.runs.folder import Run
from robosim.scene.grid import GridScene
from robosim.scene.kinds import data_of, scene_from
from robosim.scene.load import load_scene, with_keys
from robosim.scene.rover import RoverScene
from robosim.scene.schema import Scene


def scene_for(run: Run, other: str | None, keys: Data) -> Scene:
    """Another scene supplies the world. What the tables' rows and columns mean stays the run's."""
    trained = run.plan.scene
    scene = with_keys(load_scene(other) if other else trained, keys)
    if isinstance(trained, GridScene) and isinstance(scene, RoverScene):
        cells = {"axes": [{"name": "robot", "feature": "floor_cell", "cell": scene.cell}]}
        return scene_from(data_of(scene) | {"abstraction": cells, "cell_moves": True})
    if scene.kind != trained.kind:
        if getattr(trained, "cell_moves", False) and isinstance(scene, GridScene):
            return scene
        raise BadInput(
            f"--scene {other}: this is a {scene.kind} scene, but the run learned a {trained.kind}"
        )
    kept = [key for key in trained.policy_keys if key not in keys]
    meanings = {key: msgspec.to_builtins(getattr(trained, key)) for key in kept}
    return scene_from(data_of(scene) | meanings)

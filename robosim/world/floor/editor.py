"""A floor that a person has rearranged, as the keys of a scene."""

import math

import numpy as np

from robosim.arrays import Data
from robosim.geometry import shapes
from robosim.world.editor import Editor
from robosim.world.floor.scene import FloorScene
from robosim.world.schemas import scene_from


class FloorEditor(Editor):
    @staticmethod
    def rearranges(change: Data) -> bool:
        return "move" in change

    @staticmethod
    def moved(scene: Data, change: Data) -> Data:
        obstacles, bounds = list(scene["obstacles"]), scene["bounds"]
        if change["move"] != "obstacle" or change["index"] >= len(obstacles):
            return {}
        at = np.clip(change["to"], bounds[:2], bounds[2:]).tolist()
        obstacles[change["index"]] = obstacles[change["index"]] | {"at": at}
        return {"obstacles": obstacles}

    @staticmethod
    def fixed(scene: Data, look: Data) -> Data:
        """The robot starts where it now is, if something has been put on its start."""
        floor, pieces = scene_from(scene), np.reshape(look["pieces"], (-1, 6))
        assert isinstance(floor, FloorScene)
        standing = np.concatenate([floor.walls(), floor.fixed_obstacles(), pieces])
        clear = shapes.clearance(np.array(look["start"][:2]), standing) > floor.radius
        x, y, heading = map(float, look["start" if clear else "pose"][:3])
        return {
            "start": [x, y, math.remainder(heading, math.tau)],
            "goal": "none" if look["goal"] is None else [*map(float, look["goal"])],
            "obstacles": [*scene["obstacles"], *(_obstacle(*it) for it in pieces.tolist())],
            "scatter": 0,
            "trap": False,
        }


def _obstacle(x: float, y: float, yaw: float, half_x: float, half_y: float, radius: float) -> Data:
    if radius:
        return {"shape": "cylinder", "at": [x, y], "radius": radius}
    size, yaw = [2 * half_x, 2 * half_y], math.remainder(yaw, math.tau)
    return {"shape": "box", "at": [x, y], "size": size, "yaw": yaw}

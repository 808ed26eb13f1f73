"""A floor that a person rearranges while the robot drives, and the scene keys that keep the
changes.
"""

import math
from typing import Literal, Protocol

import numpy as np
from msgspec.structs import replace

from robosim.arrays import Data, Floats
from robosim.checking import Count, Record, checked
from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.geometry.obstacles import Obstacles
from robosim.world.floor.layouts import Layout, Layouts
from robosim.world.floor.scene import FloorScene, Place
from robosim.world.looks import Editor
from robosim.world.schemas import scene_from

# JOINED: Lets a person rearrange a floor while the robot drives.

MOST_ADDED = 12  # in one episode
ADDED_RADIUS = 1.8  # in robot radii


class Move(Record, frozen=True):
    """A fixed obstacle stays where it is put. The rest are laid out anew in the next episode."""

    move: Literal["goal", "piece", "obstacle", "new"]
    to: tuple[Place, Place]
    index: Count = 0


class OnFloor(Protocol):
    """A world whose looks have a `pose` and a `goal`."""

    layouts: Layouts
    laid: dict[int, Layout]  # for each copy

    def look(self, copy: int) -> Data: ...


def edit_floor(
    world: OnFloor, obstacles: Obstacles, goals: Floats, copy: int, change: Data
) -> None:
    move, look, scene = checked(change, Move), world.look(copy), world.layouts.scene
    bounds = np.array(scene.bounds)
    point = np.clip(move.to, bounds[:2], bounds[2:])
    layout = world.laid[copy]
    robot = np.array(look["pose"][:2])

    def moved(shape: Floats) -> Floats:
        shape = np.concatenate([point, shape[2:]])
        if shapes.clearance(robot, shape[None]) <= scene.radius:
            raise BadInput("the robot is in the way")
        return shape

    match move.move:
        case "goal":
            if look["goal"] is None:
                raise BadInput("this scene has no goal")
            goals[copy] = layout.goal = point
        case "piece":
            if move.index >= len(layout.shapes):
                raise BadInput("that obstacle cannot be moved by hand")
            layout.shapes[move.index] = moved(layout.shapes[move.index])
        case "obstacle":
            if move.index >= len(world.layouts.obstacles):
                raise BadInput("there is no such obstacle")
            _move_fixed(world, move.index, moved(world.layouts.obstacles[move.index]))
            obstacles.fixed = world.layouts.fixed
        case "new":
            shape = moved(shapes.cylinder(0, 0, ADDED_RADIUS * scene.radius))
            if layout.added >= MOST_ADDED:
                raise BadInput(f"an episode takes at most {MOST_ADDED} added obstacles")
            layout.shapes, layout.added = np.vstack([layout.shapes, shape]), layout.added + 1
    obstacles.lay_out(copy, layout.shapes)


def _move_fixed(world: OnFloor, index: int, shape: Floats) -> None:
    """Move it for every copy, unless that would leave the scene with no way through."""
    layouts = world.layouts
    obstacles = list(layouts.scene.obstacles)
    obstacles[index] = replace(obstacles[index], at=tuple(shape[:2].tolist()))
    world.layouts = Layouts(replace(layouts.scene, obstacles=tuple(obstacles)))


# JOINED: A floor that a person has rearranged, as the keys of a scene.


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

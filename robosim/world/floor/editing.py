"""Lets a person rearrange a floor while the robot drives."""

from typing import Literal, Protocol

import numpy as np
from msgspec.structs import replace

from robosim.arrays import Data, Floats
from robosim.checking import Count, Record, checked
from robosim.errors import BadInput
from robosim.geometry import shapes
from robosim.geometry.obstacles import Obstacles
from robosim.world.floor.layouts import Layout, Layouts
from robosim.world.floor.scene import Place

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

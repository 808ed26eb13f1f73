"""How physical worlds look: from a world's scenery and a look at one copy, to solids and lines."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.geometry.solids import Solid, Viewpoint, rotation
from robosim.kinds.rover.robots.planar import half_track, wheel_radius
from robosim.palette import Colour

WALL_HEIGHT, OBSTACLE_HEIGHT = 0.22, 0.3
WIDEST_VIEW = 12.0  # metres of floor in one picture; on a larger floor the camera moves
TRACK_HEIGHT = 0.3


class Line(NamedTuple):
    points: Floats  # (n, 3)
    colour: Colour
    width: float  # in pixels of a picture 360 high


class Stage(NamedTuple):
    still: dict[str, Solid]  # changes only between episodes
    moving: dict[str, Solid]
    lines: list[Line]
    viewpoint: Viewpoint


def upright(shape: Floats, height: float, colour: Colour) -> Solid:
    """Return the solid that stands on a shape."""
    x, y, yaw, half_x, half_y, radius = shape.tolist()
    size = (2 * (half_x + radius), 2 * (half_y + radius), height)
    return Solid("cylinder" if radius else "box", size, colour, (x, y, height / 2), rotation(yaw))


def disc(point: list[float], radius: float, colour: Colour) -> Solid:
    return Solid("cylinder", (2 * radius, 2 * radius, 0.01), colour, (point[0], point[1], 0.005))


def robot_solids(radius: float, pose: list[float], wheels: list[float]) -> dict[str, Solid]:
    x, y, heading = pose
    wheel, cos, sin = wheel_radius(radius), math.cos(heading), math.sin(heading)

    def at(ahead: float, left: float, up: float) -> tuple[float, float, float]:
        return x + ahead * cos - left * sin, y + ahead * sin + left * cos, up

    deck, nose = (2 * radius, 2 * radius, radius / 3), (0.7 * radius, radius / 4, radius / 12)
    solids = {
        "deck": Solid("cylinder", deck, palette.ROBOT, at(0, 0, 2.6 * wheel)),
        "lidar": Solid(
            "cylinder", (0.7 * radius, 0.7 * radius, wheel), palette.DARK, at(0, 0, 3.6 * wheel)
        ),
        "nose": Solid(
            "box", nose, palette.LIGHT, at(0.6 * radius, 0, 3.15 * wheel), rotation(heading)
        ),
    }
    for side, sign, angle in zip(("left", "right"), (1, -1), wheels, strict=True):
        place, turn = at(0, sign * half_track(radius), wheel), rotation(heading, angle, math.pi / 2)
        tyre, spoke = (2 * wheel, 2 * wheel, wheel), (1.7 * wheel, 0.35 * wheel, 1.1 * wheel)
        solids[f"{side} wheel"] = Solid("cylinder", tyre, palette.DARK, place, turn)
        solids[f"{side} spoke"] = Solid("box", spoke, palette.LIGHT, place, turn)
    return solids


def rover_stage(scenery: Data, looks: list[Data]) -> Stage:
    look, radius = looks[-1], scenery["radius"]
    left, bottom, right, top = scenery["bounds"]
    floor = ((right - left, top - bottom, 0.02), palette.FLOOR)
    still = {
        "floor": Solid("box", *floor, ((left + right) / 2, (bottom + top) / 2, -0.01)),
        "start": disc(look["start"], 1.5 * radius, palette.START),
    }
    if look["goal"] is not None:
        still["goal"] = disc(look["goal"], scenery["goal_radius"], palette.GOAL)
    for name, shapes, height, colour in (
        ("wall", scenery["walls"], WALL_HEIGHT, palette.WALL),
        ("obstacle", scenery["obstacles"], OBSTACLE_HEIGHT, palette.OBSTACLE),
        ("piece", look["pieces"], OBSTACLE_HEIGHT, palette.OBSTACLE),
    ):
        still |= {f"{name} {n}": upright(shape, height, colour) for n, shape in enumerate(shapes)}

    (x, y, heading), height = look["pose"], wheel_radius(radius)
    ends = np.exp(1j * (heading + scenery["angles"])) * look["ranges"] + complex(x, y)
    lines = [
        Line(np.array([(x, y, height), (end.real, end.imag, height)]), palette.RAY, 0.6)
        for end in ends
    ]
    trail = np.array([(*it["pose"][:2], 0.01) for it in looks])
    for step in range(1, len(looks)):
        colour = palette.of_notes(looks[step].get("notes", {}))
        lines.append(Line(trail[step - 1 : step + 1], colour, 2.5))
    if "subgoal" in (notes := look.get("notes", {})):
        ring = complex(*notes["subgoal"]) + 1.2 * radius * np.exp(1j * np.linspace(0, 6.3, 24))
        lines.append(
            Line(np.column_stack([ring.real, ring.imag, 0 * ring.real]), palette.of_notes(notes), 2)
        )
    moving = robot_solids(radius, look["pose"], look["wheels"])
    for number in range(len(look["pieces"]) - scenery["movers"], len(look["pieces"])):
        moving[f"piece {number}"] = still.pop(f"piece {number}")
    return Stage(still, moving, lines, _over_the_floor(scenery["bounds"], x, y))


def _over_the_floor(bounds: list[float], x: float, y: float) -> Viewpoint:
    """Look at the whole floor, or at the part of a large one that the robot is in."""
    low, high = np.array(bounds[:2]), np.array(bounds[2:])
    size = np.minimum(high - low, WIDEST_VIEW)
    stride = WIDEST_VIEW / 2
    x, y = np.clip(np.round(np.array([x, y]) / stride) * stride, low + size / 2, high - size / 2)
    span = max(size[0] / 1.08, size[1]) + 0.3
    return Viewpoint((x, y - 0.93 * span, 1.36 * span), (x, y - 0.06 * span, 0.0))


def cartpole_stage(scenery: Data, looks: list[Data]) -> Stage:
    look, limit, length = looks[-1], scenery["track_limit"], scenery["pole_length"]
    x, angle, level = look["position"], look["angle"], TRACK_HEIGHT
    if scenery["swings"]:
        level += length
    still = {
        "floor": Solid("box", (2 * limit + 1.2, 1.6, 0.02), palette.FLOOR, (0.0, 0.0, -0.01)),
        "track": Solid("box", (2 * limit + 0.6, 0.04, 0.04), palette.WALL, (0.0, 0.0, level)),
    }
    for side, end in (("left", -limit - 0.28), ("right", limit + 0.28)):
        size = (0.08, 0.2, level + 0.15)
        still[f"{side} stop"] = Solid("box", size, palette.OBSTACLE, (end, 0.0, size[2] / 2))
    middle = (x + math.sin(angle) * length / 2, -0.16, level + math.cos(angle) * length / 2)
    moving = {
        "cart": Solid("box", (0.48, 0.26, 0.2), palette.ROBOT, (x, 0.0, level)),
        "pole": Solid(
            "cylinder", (0.06, 0.06, length), palette.GOAL, middle, rotation(pitch=angle)
        ),
        "hinge": Solid("sphere", (0.11, 0.11, 0.11), palette.DARK, (x, -0.16, level)),
    }
    lines = []
    if push := look["force"] / scenery["force"]:
        way = math.copysign(1, push)
        tip = np.array([x - 0.26 * way, -0.1, level])
        barbs = tip + np.array([(-0.1 * way, 0, 0.07), (0, 0, 0), (-0.1 * way, 0, -0.07)])
        shaft = np.array([tip - (0.4 * push, 0, 0), tip])
        lines = [Line(shaft, palette.START, 3), Line(barbs, palette.START, 3)]
    distance = max(2.55 * (limit + 0.5), 3.6 * length + 2 * level - 0.6)
    height = level if scenery["swings"] else level + length / 3
    viewpoint = Viewpoint((0.0, -distance, height + 0.2 * distance), (0.0, 0.0, height))
    return Stage(still, moving, lines, viewpoint)


STAGES: dict[str, Callable[[Data, list[Data]], Stage]] = {
    "rover": rover_stage,
    "cartpole": cartpole_stage,
}

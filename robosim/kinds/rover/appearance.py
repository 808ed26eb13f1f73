"""A rover's own body: its URDF's meshes, a simple shell over its footprint, or a disc."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from robosim import palette
from robosim.arrays import Data
from robosim.geometry.meshes import Mesh, loft
from robosim.geometry.solids import Drawing, Group, Solid, Vector, arc, rotation
from robosim.urdf.description import Part, RobotDescription
from robosim.world.floor_looks import round_robot, wheel


class Wheel(NamedTuple):
    solids: list[Solid]  # about its centre
    centre: Vector
    steers: bool


class Appearance:
    def __init__(self, scenery: Data) -> None:
        robot, self._radius = scenery["robot"], scenery["radius"]
        self.shell: list[Solid] = []
        self.wheels: list[Wheel] = []
        self.description: RobotDescription | None = None
        self.lidar_height = 2 * self._radius / 3
        if robot["urdf"]:
            self._take_meshes(robot["urdf"])
        elif len(robot["footprint"]) or robot["drive"] in ("skid", "car"):
            self._make_shell(robot, scenery["mount"])

    def draw(self, look: Data) -> Drawing:
        parts: Drawing = {"shell": self.shell}
        for number, (solids, centre, steers) in enumerate(self.wheels):
            turn = rotation(steers * look["steering"], look["wheels"][int(centre[1] < 0)])
            parts[f"wheel {number}"] = Group({"solids": solids}, centre, turn)
        if not (self.shell or self.wheels):
            parts = round_robot(self._radius, look["wheels"])
        return {"body": Group(parts, rotation=rotation(pitch=look["pitch"]))}

    def _take_meshes(self, data: Data) -> None:
        self.description = robot = msgspec.convert(data, RobotDescription)
        self.shell = [_solid(part) for part in robot.parts]
        self.wheels = [
            Wheel([_solid(part, it.centre) for part in it.parts], it.centre, it.steers)
            for it in robot.wheels
        ]
        self.lidar_height = robot.lidar.height if robot.lidar else robot.height

    def _make_shell(self, robot: Data, mount: Any) -> None:
        """A waisted chassis between the wheels, a deck over them, and a lidar on top."""
        radius, track, base = robot["wheel_radius"], robot["track"], robot["wheelbase"]
        outline = np.array(robot["footprint"] or arc(self._radius)[1:, :2])
        middle, deck = outline.mean(axis=0), 2.1 * radius
        top = max(0.8 * robot["height"], deck + 0.6 * radius)
        waist = min(0.8 * track / np.ptp(outline[:, 1]), 1)

        def layer(colour: palette.Colour, *rings: tuple[float, float, float]) -> Solid:
            """Each ring is the outline's scale along and across, and its height."""
            closed = [(0, 0, rings[0][2]), *rings, (0, 0, rings[-1][2])]
            loops = [np.insert(middle + (outline - middle) * it[:2], 2, it[2], 1) for it in closed]
            return Solid(loft(np.array(loops)), (1, 1, 1), colour)

        roof, cap, puck = (deck + top) / 2, top + radius / 2, 0.25 * track
        cabin = (1, 0.85, deck), (0.97, 0.8, roof), (0.6, 0.7, roof), (0.45, 0.55, top)
        nose = (0.8 * outline[:, 0].max() + 0.2 * middle[0], middle[1], roof)
        self.lidar_height = top + radius / 4
        self.shell = [
            layer(palette.WALL, (0.94, waist, 0.6 * radius), (1, waist, deck)),
            layer(palette.ROBOT, *cabin),
            Solid("box", (0.1 * track, 0.55 * track, 0.15 * radius), palette.LIGHT, nose),
            Solid("cylinder", (puck, puck, cap - roof), palette.DARK, (*mount, (cap + roof) / 2)),
        ]
        apart = np.ptp(outline[:, 0]) / 4 * (robot["drive"] == "skid")
        axles = {0.0, base} if base else {-apart, apart}
        self.wheels = [
            Wheel(wheel(radius, 0.18 * track), (x, y, radius), 0 < x == base)
            for x in sorted(axles)
            for y in (track / 2, -track / 2)
        ]


def _solid(part: Part, origin: Vector = (0.0, 0.0, 0.0)) -> Solid:
    vertices, faces = part.triangles()
    red, green, blue = (round(30 + 225 * it) for it in part.colour)  # black would hide its form
    return Solid(Mesh(vertices - origin, faces), (1, 1, 1), (red, green, blue))

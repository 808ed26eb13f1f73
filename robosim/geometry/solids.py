"""What a drawing is made of. Lengths are in metres, z is up, and the floor is at z = 0."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from robosim.arrays import Array, Floats, Image, Ints
from robosim.geometry.shapes import Bounds
from robosim.palette import Colour


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle mesh. Make it once and keep it, as a view sends each new one to the page."""

    vertices: Floats
    faces: Ints  # three vertices each, anticlockwise as seen from outside
    smooth: bool = False  # faces that share a vertex are shaded as one curved surface

    @cached_property
    def normals(self) -> Floats:
        """One for each corner of each face, of any length."""
        a, b, c = self.vertices[self.faces.T]
        flat, shared = np.cross(b - a, c - a)[:, None].repeat(3, 1), np.zeros(self.vertices.shape)
        np.add.at(shared, self.faces, flat)
        return shared[self.faces] if self.smooth else flat


def loft(rings: Floats, smooth: bool = False) -> Mesh:
    """Return the skin over (rings, points, 3) loops. A repeated loop makes a sharp edge."""
    count, sides, _ = rings.shape
    here = np.arange((count - 1) * sides).reshape(-1, sides)
    there = np.roll(here, -1, axis=1)
    faces = np.stack([here, there, there + sides, here, there + sides, here + sides], axis=-1)
    return Mesh(rings.reshape(-1, 3), faces.reshape(-1, 3), smooth)


def _lathe(profile: list[tuple[float, float]], sides: int) -> Mesh:
    """Turn a line of radii and heights about the z axis."""
    radii, heights = np.array(profile).T[:, :, None]
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    points = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    return loft(np.stack(points, axis=-1), smooth=sides > 4)


_MERIDIAN = np.linspace(0, np.pi, 13)
_RIM = [(0.5, -0.5)] * 2 + [(0.5, 0.46)] * 2 + [(0.47, 0.5)] * 2
PRIMITIVES = {  # each fills a cube of side 1
    "box": _lathe([(0, -0.5), (0.5**0.5, -0.5), (0.5**0.5, 0.5), (0, 0.5)], 4),
    "cylinder": _lathe([(0, -0.5), *_RIM, (0, 0.5)], 40),
    "sphere": _lathe(list(zip(np.sin(_MERIDIAN) / 2, -np.cos(_MERIDIAN) / 2, strict=True)), 24),
}


Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w
ORIGIN, UNTURNED = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)
FIELD_OF_VIEW = math.radians(32)  # of every camera, from top to bottom


class Solid(NamedTuple):
    """A coloured body."""

    shape: Literal["box", "cylinder", "sphere"] | Mesh  # a cylinder's axis is its own z
    size: Vector  # the sides of the box around it, or a mesh's scale
    colour: Colour
    position: Vector = ORIGIN  # of its centre, or of a mesh's origin
    rotation: Quaternion = UNTURNED
    opacity: float = 1.0

    @property
    def mesh(self) -> Mesh:
        return self.shape if isinstance(self.shape, Mesh) else PRIMITIVES[self.shape]

    def vertices(self) -> Floats:
        return turned(self.mesh.vertices * self.size, self.rotation) + self.position


class Lines(NamedTuple):
    """Straight segments."""

    points: Floats  # (n, 2, 3): the ends of each segment
    colour: Colour | Array  # or one for each segment
    width: float = 0.0  # 0 is a hairline


class Patch(NamedTuple):
    """A see-through strip, such as a sector."""

    points: Floats  # (2, n, 3): its two edges
    colour: Colour
    opacity: float = 0.8


class FloorImage(NamedTuple):
    """Square cells that lie on the floor. Row 0 is at the top."""

    colours: Image  # one for each cell
    bounds: Bounds
    height: float = 0.0
    values: Floats | None = None  # for the live view to paint over them: one a cell, or four moves'


class Label(NamedTuple):
    """Text that faces the camera."""

    text: str
    position: Vector  # of the middle of its lower edge
    scale: float = 1.0


class Group(NamedTuple):
    """Parts that move as one, so that none can lag behind another."""

    parts: "Drawing"
    position: Vector = ORIGIN
    rotation: Quaternion = UNTURNED


Part = Solid | Lines | Patch | FloorImage | Label
# By names that are the same from frame to frame. None is a part that is not there now.
Drawing = dict[str, Part | list[Solid] | Group | None]


class Viewpoint(NamedTuple):
    """Where a camera is, and the point that it looks at."""

    eye: Vector
    target: Vector


def rotation(yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> Quaternion:
    """Return the turn about x by `roll`, then about y by `pitch`, then about z by `yaw`."""
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(a / 2), math.sin(a / 2)) for a in (yaw, pitch, roll))
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def turned(points: Any, turn: Any) -> Floats:
    """Turn points by a quaternion, or each of a stack of lists of points by its own."""
    x, y, z, w = turn.T if isinstance(turn, np.ndarray) else turn
    matrix = [
        (0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        (x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        (x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    ]
    return points @ (2 * np.array(matrix).T)


def batches(solids: list[Solid]) -> dict[tuple[Mesh, float], list[int]]:
    """Return the places in a list of the solids that share each mesh and opacity."""
    places: dict[tuple[Mesh, float], list[int]] = {}
    for place, solid in enumerate(solids):
        places.setdefault((solid.mesh, solid.opacity), []).append(place)
    return places


def arc(radius: float, start: float = 0.0, end: float = 2 * np.pi, count: int = 33) -> Floats:
    """Return points on the floor, about the origin."""
    angles = np.linspace(start, end, count)
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def segments(*paths: Any) -> Floats:
    """Return the ends of each stretch of some lines of points."""
    return np.concatenate([np.stack([path[:-1], path[1:]], axis=1) for path in paths])


def parts_of(drawing: Drawing) -> Iterator[Part]:
    """Yield every part, posed in the drawing's own frame. Floor images never move."""
    for part in drawing.values():
        if isinstance(part, Group):
            yield from (_carried(inner, part) for inner in parts_of(part.parts))
        elif part is not None:
            yield from part if isinstance(part, list) else [part]


def _carried(part: Any, group: Group) -> Part:
    if isinstance(part, Lines | Patch):
        return part._replace(points=turned(part.points, group.rotation) + group.position)
    if isinstance(part, Solid):
        (x, y, z, w), inner = group.rotation, part.rotation
        product = np.dot([(w, -z, y, x), (z, w, -x, y), (-y, x, w, z), (-x, -y, -z, w)], inner)
        part = part._replace(rotation=tuple(product.tolist()))
    position = turned(part.position, group.rotation) + group.position
    return part._replace(position=tuple(position.tolist()))

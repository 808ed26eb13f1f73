"""Triangle meshes, which the film and the live view share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robosim.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Mesh:
    """Make one once and keep it: a view sends each new mesh to the page anew."""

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

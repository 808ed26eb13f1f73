"""Loads STL, OBJ and COLLADA files, within bounds."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import collada
import numpy as np
import trimesh

from robosim.arrays import Floats, Ints
from robosim.errors import BadInput
from robosim.kinds.rover.urdf.description import Colour
from robosim.kinds.rover.urdf.packages import Packages
from robosim.kinds.rover.urdf.reading import Reading
from robosim.kinds.rover.urdf.tree import moved
from robosim.world.files import read_text

MAX_BYTES = 60_000_000  # of an STL file; text is slower to parse, and may be half as long
MAX_TOTAL_BYTES = 200_000_000
MAX_TRIANGLES = 3_000_000  # of the whole robot, before it is simplified
_MAX_NODES = 20_000  # of a COLLADA scene


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Floats
    faces: Ints
    colour: Colour | None = None
    around: Floats | None = None  # points that enclose the curved shape for which it stands

    def moved(self, transform: Floats) -> "Mesh":
        mirrored = np.linalg.det(transform) < 0
        faces = self.faces[:, ::-1] if mirrored else self.faces
        around = None if self.around is None else moved(transform, self.around)
        return Mesh(moved(transform, self.vertices), faces, self.colour, around)


class MeshFiles:
    """The mesh files of one robot, each loaded once."""

    def __init__(self, robot: Path, packages: Packages, reading: Reading) -> None:
        self._robot, self._packages, self._reading = robot, packages, reading
        self._loaded: dict[Path, list[Mesh]] = {}
        self._bytes = self._triangles = 0

    def load(self, reference: str) -> list[Mesh]:
        """Return a file's meshes, or none if it is missing, unreadable or too large."""
        self._reading.check_time()
        if not (path := self._packages.locate(reference, self._robot)):
            return []
        if path not in self._loaded:
            try:
                self._loaded[path] = [_tidied(m) for m in self._parse(path) if len(m.faces)]
            except Exception:  # the libraries raise errors of every kind on a damaged file
                self._loaded[path] = []
        triangles = self._triangles + sum(len(mesh.faces) for mesh in self._loaded[path])
        if triangles > MAX_TRIANGLES:
            return []
        self._triangles = triangles
        return self._loaded[path]

    def _parse(self, path: Path) -> Iterator[Mesh]:
        size = path.stat().st_size
        largest = MAX_BYTES if path.suffix.lower() == ".stl" else MAX_BYTES // 2
        if size > min(largest, MAX_TOTAL_BYTES - self._bytes):
            return
        self._bytes += size
        match path.suffix.lower():
            case ".stl":
                stl: Any = trimesh.load_mesh(io.BytesIO(path.read_bytes()), "stl", process=False)
                yield Mesh(np.asarray(stl.vertices), np.asarray(stl.faces))
            case ".obj":
                yield from self._wavefront(path)
            case ".dae":
                yield from _collada(path.read_bytes())

    def _wavefront(self, path: Path) -> Iterator[Mesh]:
        text = path.read_text("utf-8", "replace")
        # The library may open only the files in this table.
        names = [name.strip() for name in re.findall(r"mtllib(.*)", text)[:1]]
        found = {name: self._packages.locate(name, path) for name in names}
        materials = {name: read_text(file) for name, file in found.items() if file}
        loaded = trimesh.exchange.obj.load_obj(io.StringIO(text), resolver=materials)
        for piece in loaded.get("geometry", {"": loaded}).values():
            material = getattr(piece.get("visual"), "material", None)
            colour = _colour(material.diffuse / 255) if materials and material else None
            faces = trimesh.geometry.triangulate_quads(piece["faces"])
            yield Mesh(np.asarray(piece["vertices"], dtype=float), faces, colour)


def _collada(data: bytes) -> Iterator[Mesh]:
    """Yield a scene's meshes in metres. As in RViz and Gazebo, its up axis turns nothing."""
    if b"<!ENTITY" in data or b"\0" in data:
        raise BadInput("entities and archives are not allowed")
    document = collada.Collada(io.BytesIO(data), ignore=[collada.DaeError])
    unit = document.assetInfo.unitmeter or 1.0
    waiting = [(node, np.diag([unit, unit, unit, 1.0])) for node in document.scene.nodes]
    nodes = triangles = 0
    while waiting:
        node, transform = waiting.pop()
        if isinstance(node, collada.scene.GeometryNode):
            for mesh in _collada_geometry(node):
                if (triangles := triangles + len(mesh.faces)) > MAX_TRIANGLES:
                    raise BadInput("too many triangles")
                yield _tidied(mesh).moved(transform)
        elif isinstance(node, collada.scene.Node):
            waiting.extend((child, transform @ node.matrix) for child in node.children)
        if (nodes := nodes + 1) + len(waiting) > _MAX_NODES:
            raise BadInput("too many nodes")


def _collada_geometry(node: Any) -> Iterator[Mesh]:
    effects = {binding.symbol: binding.target.effect for binding in node.materials}
    for primitive in node.geometry.primitives:
        if isinstance(primitive, collada.polylist.Polylist):
            primitive = primitive.triangleset()
        if isinstance(primitive, collada.triangleset.TriangleSet) and len(primitive):
            diffuse = getattr(effects.get(primitive.material), "diffuse", None)
            colour = _colour(diffuse) if isinstance(diffuse, tuple) else None  # or a texture
            yield Mesh(primitive.vertex, primitive.vertex_index, colour)


def _colour(channels: Any) -> Colour:
    red, green, blue = np.nan_to_num(np.array(channels[:3], dtype=float)).clip(0, 1).tolist()
    return red, green, blue


def _tidied(mesh: Mesh) -> Mesh:
    """Drop the vertices that no face uses, and refuse any that are not real positions."""
    used, faces = np.unique(mesh.faces, return_inverse=True)
    vertices = mesh.vertices[used, :3].astype(float)
    if not (np.abs(vertices) < 1e9).all():
        raise BadInput("a vertex is not finite")
    return Mesh(vertices, faces.reshape(-1, 3), mesh.colour)

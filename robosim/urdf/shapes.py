"""The shapes of each link as triangles: primitives, mesh files, and their simplification."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import collada
import numpy as np
import trimesh
from PIL import ImageColor

from robosim.arrays import Floats, Ints
from robosim.errors import BadInput, about
from robosim.text import read_text
from robosim.urdf.description import Colour
from robosim.urdf.files import Inspection, Packages, file_name, number, numbers, printable
from robosim.urdf.links import RobotLink, moved, origin

MAX_BYTES = 60_000_000  # of an STL file; text is slower to parse, and may be half as long
MAX_TOTAL_BYTES = 200_000_000
MAX_LOADED = 3_000_000  # of the whole robot, before it is simplified
_MAX_NODES = 20_000  # of a COLLADA scene


@dataclass(frozen=True, eq=False)
class Surface:
    """A triangle mesh of one colour."""

    vertices: Floats
    faces: Ints
    colour: Colour | None = None
    around: Floats | None = None  # points that enclose the curved shape for which it stands

    def moved(self, transform: Floats) -> "Surface":
        mirrored = np.linalg.det(transform) < 0
        faces = self.faces[:, ::-1] if mirrored else self.faces
        around = None if self.around is None else moved(transform, self.around)
        return Surface(moved(transform, self.vertices), faces, self.colour, around)


class MeshFiles:
    """The mesh files of one robot, each loaded once."""

    def __init__(self, robot: Path, packages: Packages, inspection: Inspection) -> None:
        self._robot, self._packages, self._reading = robot, packages, inspection
        self._loaded: dict[Path, list[Surface]] = {}
        self._bytes = self._triangles = 0

    def load(self, reference: str) -> list[Surface]:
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
        if triangles > MAX_LOADED:
            return []
        self._triangles = triangles
        return self._loaded[path]

    def _parse(self, path: Path) -> Iterator[Surface]:
        size = path.stat().st_size
        largest = MAX_BYTES if path.suffix.lower() == ".stl" else MAX_BYTES // 2
        if size > min(largest, MAX_TOTAL_BYTES - self._bytes):
            return
        self._bytes += size
        match path.suffix.lower():
            case ".stl":
                stl: Any = trimesh.load_mesh(io.BytesIO(path.read_bytes()), "stl", process=False)
                yield Surface(np.asarray(stl.vertices), np.asarray(stl.faces))
            case ".obj":
                yield from self._wavefront(path)
            case ".dae":
                yield from _collada(path.read_bytes())

    def _wavefront(self, path: Path) -> Iterator[Surface]:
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
            yield Surface(np.asarray(piece["vertices"], dtype=float), faces, colour)


def _collada(data: bytes) -> Iterator[Surface]:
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
                if (triangles := triangles + len(mesh.faces)) > MAX_LOADED:
                    raise BadInput("too many triangles")
                yield _tidied(mesh).moved(transform)
        elif isinstance(node, collada.scene.Node):
            waiting.extend((child, transform @ node.matrix) for child in node.children)
        if (nodes := nodes + 1) + len(waiting) > _MAX_NODES:
            raise BadInput("too many nodes")


def _collada_geometry(node: Any) -> Iterator[Surface]:
    effects = {binding.symbol: binding.target.effect for binding in node.materials}
    for primitive in node.geometry.primitives:
        if isinstance(primitive, collada.polylist.Polylist):
            primitive = primitive.triangleset()
        if isinstance(primitive, collada.triangleset.TriangleSet) and len(primitive):
            diffuse = getattr(effects.get(primitive.material), "diffuse", None)
            colour = _colour(diffuse) if isinstance(diffuse, tuple) else None  # or a texture
            yield Surface(primitive.vertex, primitive.vertex_index, colour)


def _colour(channels: Any) -> Colour:
    red, green, blue = np.nan_to_num(np.array(channels[:3], dtype=float)).clip(0, 1).tolist()
    return red, green, blue


def _tidied(mesh: Surface) -> Surface:
    """Drop the vertices that no face uses, and refuse any that are not real positions."""
    used, faces = np.unique(mesh.faces, return_inverse=True)
    vertices = mesh.vertices[used, :3].astype(float)
    if not (np.abs(vertices) < 1e9).all():
        raise BadInput("a vertex is not finite")
    return Surface(vertices, faces.reshape(-1, 3), mesh.colour)


# The shapes of links

MAX_SHAPES = 3000


def _mesh(shape: trimesh.Trimesh, bulge: tuple[float, float, float]) -> Surface:
    return Surface(
        np.array(shape.vertices), np.array(shape.faces), around=np.array(shape.vertices) * bulge
    )


# Each fills the cube of side 1 about the origin.
BOX = _mesh(trimesh.creation.box(), (1, 1, 1))
CYLINDER = _mesh(trimesh.creation.cylinder(radius=0.5, height=1, sections=32), (1.005, 1.005, 1))
SPHERE = _mesh(trimesh.creation.icosphere(subdivisions=2, radius=0.5), (1.02, 1.02, 1.02))


@dataclass
class Shapes:
    """The shapes of one link."""

    visual: list[Surface] = field(default_factory=list)
    collision: list[Surface] = field(default_factory=list)
    colour: Colour | None = None
    missing: bool = False  # whether it has only meshes that could not be loaded

    @property
    def solid(self) -> list[Surface]:
        """The best account of the space that the link takes."""
        return self.collision or self.visual


Geometry = dict[RobotLink, Shapes]


def read_geometry(
    robot: Element, links: list[RobotLink], files: MeshFiles, inspection: Inspection
) -> Geometry:
    """Return each link's shapes. Visual and collision shapes stand in for each other."""
    if len(robot.findall("link/*/geometry")) > MAX_SHAPES:
        raise BadInput(f"it has more than the limit of {MAX_SHAPES} shapes")
    palette = _palette(robot)
    gazebo = {tag.get("reference"): tag for tag in robot.findall("gazebo[material]")}

    def shape(link: RobotLink, element: Element, colour: Colour | None) -> list[Surface]:
        inspection.check_time()
        tag = element.find("geometry/*")
        if tag is None:
            return []
        meshes, scale = _unit_shape(tag, files)
        if not meshes and tag.tag == "mesh":
            name = file_name(tag.get("filename", ""))
            inspection.note(
                "Simple shapes stand in for meshes that are missing, too large or unreadable", name
            )
        transform = link.pose @ origin(element) @ np.diag([*scale, 1.0])
        own_first = tag.get("filename", "").lower().endswith(".dae")  # as in RViz
        return [
            replace(mesh, colour=(own_first and mesh.colour) or colour or mesh.colour).moved(
                transform
            )
            for mesh in meshes
        ]

    geometry = {}
    for link in links:
        visuals, collisions = link.element.findall("visual"), link.element.findall("collision")
        fallback = _gazebo_colour(gazebo.get(link.name))
        colours = [_material(tag.find("material"), palette) or fallback for tag in visuals]
        colour = next(iter(colours), fallback)
        with about(f"link {printable(link.name)!r}"):
            seen = [shape(link, *pair) for pair in zip(visuals, colours, strict=True)]
            felt = [shape(link, tag, colour) for tag in collisions]
        visual, collision = _joined(seen), _joined(felt)
        geometry[link] = Shapes(
            visual=visual if all(seen) else visual + collision,
            collision=collision or (visual if felt else []),
            colour=colour,
            missing=bool(seen or felt) and not (visual or collision),
        )
    return geometry


def primitive(unit: Surface, pose: Floats, size: Floats, colour: Colour | None) -> Surface:
    return replace(unit, colour=colour).moved(pose @ np.diag([*size, 1.0]))


def points_of(meshes: list[Surface]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *(mesh.vertices for mesh in meshes)])


def _joined(groups: list[list[Surface]]) -> list[Surface]:
    return [mesh for group in groups for mesh in group]


def _unit_shape(tag: Element, files: MeshFiles) -> tuple[list[Surface], Floats]:
    """Return the meshes that a child of <geometry> names, and their scale along each axis."""
    [radius], [length] = numbers(tag, "radius", (0,)), numbers(tag, "length", (0,))
    match tag.tag:
        case "box":
            return [BOX], numbers(tag, "size", (0, 0, 0))
        case "sphere":
            return [SPHERE], np.full(3, 2 * radius)
        case "cylinder":
            return [CYLINDER], np.array([2 * radius, 2 * radius, length])
        case "capsule":
            return [CYLINDER], np.array([2 * radius, 2 * radius, length + 2 * radius])
        case "mesh":
            uniform = number(tag.get("scale"))
            scale = np.full(3, uniform) if uniform else numbers(tag, "scale", (1, 1, 1))
            return files.load(tag.get("filename", "")), scale
    return [], np.ones(3)


def _palette(robot: Element) -> dict[str | None, Colour]:
    """Return the named colours, which may be defined at the top or inside any link."""
    colours = {
        tag.get("name"): _material(tag, {})
        for tag in robot.iter("material")
        if tag.find("color") is not None
    }
    return {name: colour for name, colour in colours.items() if name and colour}


def _material(material: Element | None, palette: dict[str | None, Colour]) -> Colour | None:
    if material is None:
        return None
    tag = material.find("color")
    channels = [] if tag is None else [number(word) or 0.0 for word in tag.get("rgba", "").split()]
    if len(channels) < 3:
        return palette.get(material.get("name")) or _named_colour(material.get("name", ""))
    red, green, blue = np.clip(channels[:3], 0, 1).tolist()
    return red, green, blue


def _gazebo_colour(gazebo: Element | None) -> Colour | None:
    name = "" if gazebo is None else gazebo.findtext("material", "")
    return _named_colour(name.removeprefix("Gazebo/").removeprefix("Flat"))


def _named_colour(name: str) -> Colour | None:
    with suppress(ValueError):
        if name.isalpha():
            red, green, blue = ImageColor.getrgb(name)[:3]
            return red / 255, green / 255, blue / 255
    return None


# Simplifying, by clustering vertices on a grid (Lindstrom, 2000)

_FINEST = 1000  # cells across the robot
_FEW = 130  # triangles; a box or a cylinder is left as it is


def simplified(
    meshes: list[Surface], size: float, triangles: int, inspection: Inspection
) -> list[Surface]:
    """Return the meshes on the finest grid that leaves at most so many triangles in all."""
    few = [mesh for mesh in meshes if len(mesh.faces) <= _FEW]
    spared = set(few if sum(len(mesh.faces) for mesh in few) < triangles / 3 else [])
    cell = size / _FINEST
    if sum(len(mesh.faces) for mesh in meshes) > 4 * triangles:
        cell *= 4
    while True:
        inspection.check_time()
        grids = {mesh: _clusters(mesh, cell) for mesh in meshes if mesh not in spared}
        count = sum(len(faces) for _, faces in grids.values())
        count += sum(len(mesh.faces) for mesh in spared)
        if count <= triangles:
            break
        cell *= max(1.08, (count / triangles) ** 0.5)
    return [mesh if mesh in spared else _collapsed(mesh, *grids[mesh], cell) for mesh in meshes]


def _clusters(mesh: Surface, cell: float) -> tuple[Ints, Ints]:
    """Return the cluster of each vertex, and the faces that still join three clusters.

    Vertices on the two sides of a thin plate share cells, so faces of both windings are kept.
    """
    cells = np.floor((mesh.vertices - mesh.vertices.min(axis=0)) / cell).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    clusters = np.unique(keys, return_inverse=True)[1]
    faces = clusters[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    faces = faces[np.lexsort(faces.T[::-1])]
    return clusters, faces[np.diff(faces, axis=0, prepend=-1).any(axis=1)]


def _collapsed(mesh: Surface, clusters: Ints, faces: Ints, cell: float) -> Surface:
    """Put each cluster where it is nearest the planes of its faces, which keeps edges sharp."""

    def sums(groups: Ints, values: Floats) -> Floats:
        columns = values.reshape(len(values), -1).T
        return np.stack([np.bincount(groups, c, clusters.max() + 1) for c in columns], axis=1)

    means = sums(clusters, mesh.vertices) / np.bincount(clusters)[:, None]
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    normals /= np.sqrt(np.linalg.norm(normals, axis=1, keepdims=True)) + 1e-12  # weigh by area
    quadrics, pulls = np.zeros((len(means), 3, 3)), np.zeros((len(means), 3))
    for corner in clusters[mesh.faces].T:
        quadrics += sums(corner, normals[:, :, None] * normals[:, None, :]).reshape(-1, 3, 3)
        pulls += sums(corner, normals * ((a - means[corner]) * normals).sum(axis=1)[:, None])
    damping = 1e-3 * np.trace(quadrics, axis1=1, axis2=2) + 1e-18
    shifts = np.linalg.solve(quadrics + damping[:, None, None] * np.eye(3), pulls[..., None])
    vertices = means + shifts[..., 0].clip(-cell / 2, cell / 2)
    vertices = vertices.clip(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0))
    used, faces = np.unique(faces, return_inverse=True)
    return Surface(vertices[used], faces.reshape(-1, 3), mesh.colour)

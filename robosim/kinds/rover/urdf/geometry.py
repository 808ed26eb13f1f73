"""The visual and collision shapes of each link, as meshes in the frame of the root."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

import numpy as np
import trimesh
from PIL import ImageColor

from robosim.arrays import Floats
from robosim.errors import BadInput, about
from robosim.kinds.rover.urdf.description import Colour
from robosim.kinds.rover.urdf.documents import number, numbers
from robosim.kinds.rover.urdf.meshes import Mesh, MeshFiles
from robosim.kinds.rover.urdf.packages import file_name
from robosim.kinds.rover.urdf.reading import Reading, printable
from robosim.kinds.rover.urdf.tree import Link, origin

MAX_SHAPES = 3000


def _mesh(shape: trimesh.Trimesh, bulge: tuple[float, float, float]) -> Mesh:
    return Mesh(
        np.array(shape.vertices), np.array(shape.faces), around=np.array(shape.vertices) * bulge
    )


# Each fills the cube of side 1 about the origin.
BOX = _mesh(trimesh.creation.box(), (1, 1, 1))
CYLINDER = _mesh(trimesh.creation.cylinder(radius=0.5, height=1, sections=32), (1.005, 1.005, 1))
SPHERE = _mesh(trimesh.creation.icosphere(subdivisions=2, radius=0.5), (1.02, 1.02, 1.02))


@dataclass
class Shapes:
    """The shapes of one link."""

    visual: list[Mesh] = field(default_factory=list)
    collision: list[Mesh] = field(default_factory=list)
    colour: Colour | None = None
    missing: bool = False  # whether it has only meshes that could not be loaded

    @property
    def solid(self) -> list[Mesh]:
        """The best account of the space that the link takes."""
        return self.collision or self.visual


Geometry = dict[Link, Shapes]


def read_geometry(
    robot: Element, links: list[Link], files: MeshFiles, reading: Reading
) -> Geometry:
    """Return each link's shapes. Visual and collision shapes stand in for each other."""
    if len(robot.findall("link/*/geometry")) > MAX_SHAPES:
        raise BadInput(f"it has more than the limit of {MAX_SHAPES} shapes")
    palette = _palette(robot)
    gazebo = {tag.get("reference"): tag for tag in robot.findall("gazebo[material]")}

    def shape(link: Link, element: Element, colour: Colour | None) -> list[Mesh]:
        reading.check_time()
        tag = element.find("geometry/*")
        if tag is None:
            return []
        meshes, scale = _unit_shape(tag, files)
        if not meshes and tag.tag == "mesh":
            name = file_name(tag.get("filename", ""))
            reading.note(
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


def primitive(unit: Mesh, pose: Floats, size: Floats, colour: Colour | None) -> Mesh:
    return replace(unit, colour=colour).moved(pose @ np.diag([*size, 1.0]))


def points_of(meshes: list[Mesh]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *(mesh.vertices for mesh in meshes)])


def _joined(groups: list[list[Mesh]]) -> list[Mesh]:
    return [mesh for group in groups for mesh in group]


def _unit_shape(tag: Element, files: MeshFiles) -> tuple[list[Mesh], Floats]:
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

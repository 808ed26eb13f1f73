"""The robot as one rigid body: its outline, its supports, its mass and the meshes to draw."""

import math
import re
from collections import defaultdict

import numpy as np
from scipy.spatial import ConvexHull

from robosim.arrays import Floats
from robosim.urdf.description import MAX_CORNERS, MAX_PARTS, MAX_TRIANGLES, Colour, DrawnWheel, Part
from robosim.urdf.drive import CASTER, Drive, WheelLink
from robosim.urdf.files import Inspection
from robosim.urdf.links import Inertial, RobotLink, moved, pose_from, read_inertial
from robosim.urdf.shapes import (
    BOX,
    CYLINDER,
    SPHERE,
    Geometry,
    Shapes,
    Surface,
    points_of,
    primitive,
    simplified,
)

# Outline and supports

_MAX_TILT = math.radians(5)  # a robot that must tip further to touch a thing does not rest on it
_DIRECTIONS = 360


def colliding(geometry: Geometry, drive: Drive) -> list[Surface]:
    """Return the collision shapes, and the visual ones where the chassis or a wheel has none."""
    chassis = [link for link in drive.fixed[0].link.ancestors() if link in geometry]
    bare = not any(geometry[link].collision for link in chassis)
    return [
        mesh
        for link, shapes in geometry.items()
        for mesh in (shapes.solid if bare or link in drive.wheel_links else shapes.collision)
    ]


def outline(meshes: list[Surface]) -> Floats:
    """Return a convex polygon of few corners, anticlockwise, that encloses the shapes."""
    points = np.concatenate([m.vertices if m.around is None else m.around for m in meshes])
    corners = points[ConvexHull(points[:, :2], qhull_options="QJ").vertices, :2]
    if len(corners) > _DIRECTIONS:
        corners = _between_tangents(corners)
    corners = corners[ConvexHull(corners.round(7)).vertices]
    while len(corners) > MAX_CORNERS:
        corners = _without_one_edge(corners)
    return corners


def _between_tangents(corners: Floats) -> Floats:
    """Return the polygon whose edges touch the hull at evenly spaced angles."""
    angles = np.linspace(0, math.tau, _DIRECTIONS, endpoint=False)
    normals = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    offsets = np.array([(corners @ normal).max() for normal in normals])
    lines = np.stack([normals, np.roll(normals, -1, axis=0)], axis=1)
    sides = np.stack([offsets, np.roll(offsets, -1)], axis=1)
    return np.linalg.solve(lines, sides[..., None])[..., 0]


def _without_one_edge(corners: Floats) -> Floats:
    """Extend the neighbours of one edge until they meet, where that adds the least area."""
    edges = np.roll(corners, -1, axis=0) - corners
    before, after = np.roll(edges, 1, axis=0), np.roll(edges, -1, axis=0)
    meet = _cross(before, after) > 1e-18
    extension = _cross(edges, after) / np.where(meet, _cross(before, after), 1)
    cheapest = int(np.where(meet, extension * _cross(before, edges), np.inf).argmin())
    corners = corners.copy()
    corners[cheapest] += extension[cheapest] * before[cheapest]
    return np.delete(corners, (cheapest + 1) % len(corners), axis=0)


def _cross(a: Floats, b: Floats) -> Floats:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def supports(geometry: Geometry, drive: Drive) -> tuple[float | None, float | None]:
    """Return x of the rearmost and foremost points on which the robot rests."""
    if drive.kind == "car":
        return 0.0, drive.wheelbase
    if drive.kind == "skid":
        return -drive.wheelbase / 2, drive.wheelbase / 2
    body = {link: shapes for link, shapes in geometry.items() if link not in drive.wheel_links}
    casters = [shapes for link, shapes in body.items() if CASTER.search(link.label)]
    meshes = colliding(body, drive) + [mesh for shapes in casters for mesh in shapes.solid]
    return _support(meshes, -1, drive.radius), _support(meshes, 1, drive.radius)


def _support(meshes: list[Surface], side: int, radius: float) -> float | None:
    """Return x of what touches the floor first as the robot tips to one side."""
    contacts = []
    for mesh in meshes:
        points = mesh.vertices[side * mesh.vertices[:, 0] > radius / 2]
        if len(points):
            x, _, z = points[points[:, 2] < points[:, 2].min() + 1e-5].mean(axis=0)
            contacts.append((max(math.atan2(z, abs(x)), 0), float(x)))
    first = min((tilt for tilt, _ in contacts), default=math.inf)
    touching = [x for tilt, x in contacts if tilt < min(first + 0.005, _MAX_TILT)]
    return max(touching, key=abs, default=None)


# Mass

# In kg for each cubic metre of the boxes around the links. A TurtleBot3 Burger has about 300.
_USUAL_DENSITY = 300
_BELIEVABLE_DENSITY = (2, 25_000)


def whole_inertial(geometry: Geometry, drive: Drive, inspection: Inspection) -> Inertial:
    """Return the robot's inertial, in the driving frame."""
    shapes = {link: points_of(shapes.solid) for link, shapes in geometry.items()}
    boxes = {link: _box(points) for link, points in shapes.items() if len(points)}
    whole = _box(np.concatenate(list(shapes.values())))
    stated = {link: i.moved(drive.frame) for link in geometry if (i := read_inertial(link))}

    wheels = drive.wheel_links
    body_mass = sum(inertial.mass for link, inertial in stated.items() if link not in wheels)
    volume = sum(size.prod() for _, size in boxes.values())
    lightest, heaviest = (density * volume for density in _BELIEVABLE_DENSITY)
    if body_mass < lightest or sum(inertial.mass for inertial in stated.values()) > heaviest:
        inspection.note(
            "Assumed a mass and inertia from its size; the file's are absent or absurd (robot.mass)"
        )
        return Inertial.of_all(
            [Inertial.of_box(_USUAL_DENSITY * box[1].prod(), *box) for box in boxes.values()]
        )

    def mended(link: RobotLink, inertial: Inertial) -> Inertial:
        # A link with no shape of its own often carries the inertial of the whole body.
        heavy = inertial.mass > body_mass / 4
        centre, size = boxes.get(link, whole if heavy else (inertial.centre, whole[1] / 10))
        if (np.abs(inertial.centre - whole[0]) < 0.55 * whole[1]).all():
            centre = inertial.centre
            if _fits(inertial, size, whole[1] if heavy else size):
                return inertial
        return Inertial.of_box(inertial.mass, centre, size)

    given = Inertial.of_all(list(stated.values()))
    result = Inertial.of_all([mended(link, inertial) for link, inertial in stated.items()])
    if not np.allclose(given.tensor.diagonal(), result.tensor.diagonal(), rtol=0.05, atol=0):
        inspection.note(
            "Assumed an inertia from its shapes; the file's is absent or absurd (robot.inertia)"
        )
    return result


def _box(points: Floats) -> tuple[Floats, Floats]:
    """Return the centre and size of the box around some points."""
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).clip(1e-3)


def _fits(inertial: Inertial, size: Floats, room: Floats) -> bool:
    """Say whether the radius of gyration suits a body of this size, with this much room."""
    least, _, most = np.linalg.eigvalsh(inertial.tensor / inertial.mass)
    return bool(least > 0 and (size @ size) / 400 < most < (room @ room) / 4)


# Simple shapes for links whose meshes are missing

_TYRE = (0.15, 0.15, 0.15)
_ON_ITS_SIDE = np.array([np.pi / 2, 0, 0])


def with_stand_ins(geometry: Geometry, drive: Drive, inspection: Inspection) -> Geometry:
    """Return the geometry in the driving frame, with a shape for every link that lost its own."""
    placed = {
        link: Shapes(
            [mesh.moved(drive.frame) for mesh in shapes.visual],
            [mesh.moved(drive.frame) for mesh in shapes.collision],
        )
        for link, shapes in geometry.items()
        if link.name != "world"
    }

    def stand_in(link: RobotLink, mesh: Surface) -> None:
        collides = link.element.find("collision") is not None
        placed[link] = Shapes([mesh], [mesh] if collides else [])

    for wheel in drive.wheels:
        if not wheel.measured:
            inspection.note(
                "The wheels have no shape, so their radius is an estimate (robot.wheel_radius)"
            )
            pose = pose_from(moved(drive.frame, wheel.centre), _ON_ITS_SIDE)
            size = wheel.radius * np.array([2, 2, 0.6])
            stand_in(wheel.link, primitive(CYLINDER, pose, size, _TYRE))

    lost = [link for link in placed if geometry[link].missing and link not in drive.wheel_links]
    chassis = next((a for a in drive.fixed[0].link.ancestors() if a in lost), None)
    for link in lost:
        place = moved(drive.frame, link.pose[:3, 3])
        if link is chassis:
            inspection.note(
                "The body's meshes are missing, so its outline is an estimate (robot.footprint)"
            )
            shape, (centre, size) = BOX, _chassis(link, list(placed), drive)
        elif CASTER.search(link.label) and not link.children:
            size = np.full(3, drive.radius * 0.8)
            shape, centre = SPHERE, np.array([*place[:2], size[2] / 2])
        else:
            shape = CYLINDER if re.search("laser|lidar|scan", link.label) else BOX
            centre, size = _accessory(link, place, drive)
        stand_in(
            link, primitive(shape, pose_from(centre, np.zeros(3)), size, geometry[link].colour)
        )
    return placed


def _chassis(chassis: RobotLink, links: list[RobotLink], drive: Drive) -> tuple[Floats, Floats]:
    """Return the centre and size of a box that spans the wheels and what is mounted near them."""
    places = moved(drive.frame, np.array([link.pose[:3, 3] for link in links]))
    places = places[np.abs(places).max(axis=1) < 1.5 * max(drive.track, drive.wheelbase)]
    axles = [moved(drive.frame, wheel.centre)[0] for wheel in drive.wheels]
    overhang = drive.radius if drive.wheelbase else max(drive.radius, drive.track / 3)
    rear = min([min(axles) - overhang, *places[:, 0]])
    front = max([max(axles) + overhang, *places[:, 0]])
    size = np.array([front - rear, 0.85 * drive.track, max(1.5 * drive.radius, drive.track / 4)])
    if inertial := read_inertial(chassis):  # the box that has this inertia may be larger
        implied = inertial.moved(drive.frame).box_size()
        if (
            implied.max() < 2.2 * max(drive.track, drive.wheelbase)
            and implied[1] < 1.4 * drive.track
        ):
            size = np.maximum(size, implied)
    return np.array([(rear + front) / 2, 0, (drive.radius + size[2]) / 2]), size


def _accessory(link: RobotLink, place: Floats, drive: Drive) -> tuple[Floats, Floats]:
    """Return the box that has a link's inertia if that is believable, or else a small one."""
    centre, size = place, np.full(3, drive.track / 8)
    if inertial := read_inertial(link):
        inertial = inertial.moved(drive.frame)
        if inertial.box_size().min() > 1e-3 and inertial.box_size().max() < drive.track:
            centre, size = inertial.centre, inertial.box_size()
    return np.array([*centre[:2], max(centre[2], (size[2] + drive.radius) / 2)]), size


# Meshes to draw

_BODY_COLOUR = (0.7, 0.7, 0.7)
_WHEEL_COLOUR = (0.2, 0.2, 0.2)


def drawn_parts(
    geometry: Geometry, drive: Drive, inspection: Inspection
) -> tuple[tuple[Part, ...], tuple[DrawnWheel, ...]]:
    """Return the parts of the body, and the wheels with theirs."""
    centres = {wheel: moved(drive.frame, wheel.centre) for wheel in drive.wheels}
    owners = defaultdict(list)
    for wheel in drive.wheels:
        for link in wheel.link.rigid_body():
            owners[link].append(wheel)

    def owner_of(link: RobotLink, mesh: Surface) -> WheelLink | None:
        """Two wheels on one shaft share a link, and the shaft itself is drawn with the body."""
        wheels = owners.get(link, [])
        if len(wheels) > 1:
            middle = mesh.vertices[:, 1].mean()
            wheels = [w for w in wheels if abs(centres[w][1] - middle) < drive.track / 4]
        return wheels[0] if wheels else None

    unseen = not any(shapes.visual for link, shapes in geometry.items() if link not in owners)
    owned = [
        (owner_of(link, mesh), mesh)
        for link, shapes in geometry.items()
        for mesh in shapes.visual or (shapes.collision if unseen or link in owners else [])
    ]
    meshes = [mesh for _, mesh in owned]
    size = float(np.ptp(points_of(meshes), axis=0).max())
    groups = defaultdict(list)
    for (owner, _), mesh in zip(
        owned, simplified(meshes, size, MAX_TRIANGLES, inspection), strict=True
    ):
        groups[owner].append(mesh)
    wheels = tuple(
        DrawnWheel(
            centre=tuple(centre.round(6).tolist()),
            radius=round(wheel.radius, 6),
            side="left" if centre[1] > 0 else "right",
            steers=wheel in drive.steered,
            parts=_by_colour(groups[wheel], _WHEEL_COLOUR),
        )
        for wheel, centre in centres.items()
    )
    return _by_colour(groups[None], _BODY_COLOUR), wheels


def _by_colour(meshes: list[Surface], default: Colour) -> tuple[Part, ...]:
    groups: dict[Colour, list[Surface]] = defaultdict(list)
    for mesh in meshes:
        if len(mesh.faces):
            red, green, blue = (round(channel, 2) for channel in mesh.colour or default)
            known = (red, green, blue) in groups or len(groups) < MAX_PARTS // 4
            groups[(red, green, blue) if known else default].append(mesh)
    return tuple(_merged(group, colour) for colour, group in groups.items())


def _merged(meshes: list[Surface], colour: Colour) -> Part:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = np.concatenate(
        [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    )
    return Part.pack(points_of(meshes), faces, colour)

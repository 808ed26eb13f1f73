"""A robot's outline seen from above, and the points on which it rests."""

import math

import numpy as np
from scipy.spatial import ConvexHull

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.description import MAX_CORNERS
from robosim.kinds.rover.urdf.drive import Drive
from robosim.kinds.rover.urdf.geometry import Geometry
from robosim.kinds.rover.urdf.meshes import Mesh
from robosim.kinds.rover.urdf.wheels import CASTER

_MAX_TILT = math.radians(5)  # a robot that must tip further to touch a thing does not rest on it
_DIRECTIONS = 360


def colliding(geometry: Geometry, drive: Drive) -> list[Mesh]:
    """Return the collision shapes, and the visual ones where the chassis or a wheel has none."""
    wheels = {link for wheel in drive.wheels for link in wheel.link.rigid_body()}
    chassis = [link for link in drive.fixed[0].link.ancestors() if link in geometry]
    bare = not any(geometry[link].collision for link in chassis)
    return [
        mesh
        for link, shapes in geometry.items()
        for mesh in (shapes.solid if bare or link in wheels else shapes.collision)
    ]


def outline(meshes: list[Mesh]) -> Floats:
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
    wheels = {link for wheel in drive.wheels for link in wheel.link.rigid_body()}
    body = {link: shapes for link, shapes in geometry.items() if link not in wheels}
    casters = [shapes for link, shapes in body.items() if CASTER.search(link.label)]
    meshes = colliding(body, drive) + [mesh for shapes in casters for mesh in shapes.solid]
    return _support(meshes, -1, drive.radius), _support(meshes, 1, drive.radius)


def _support(meshes: list[Mesh], side: int, radius: float) -> float | None:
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

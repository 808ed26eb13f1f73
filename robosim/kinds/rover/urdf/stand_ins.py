"""Simple shapes for links whose meshes are all missing."""

import re

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.drive import Drive
from robosim.kinds.rover.urdf.geometry import BOX, CYLINDER, SPHERE, Geometry, Shapes, primitive
from robosim.kinds.rover.urdf.inertials import read_inertial
from robosim.kinds.rover.urdf.meshes import Mesh
from robosim.kinds.rover.urdf.reading import Reading
from robosim.kinds.rover.urdf.tree import Link, moved, pose_from
from robosim.kinds.rover.urdf.wheels import CASTER

_TYRE = (0.15, 0.15, 0.15)
_ON_ITS_SIDE = np.array([np.pi / 2, 0, 0])


def with_stand_ins(geometry: Geometry, drive: Drive, reading: Reading) -> Geometry:
    """Return the geometry in the driving frame, with a shape for every link that lost its own."""
    placed = {
        link: Shapes(
            [mesh.moved(drive.frame) for mesh in shapes.visual],
            [mesh.moved(drive.frame) for mesh in shapes.collision],
        )
        for link, shapes in geometry.items()
        if link.name != "world"
    }

    def stand_in(link: Link, mesh: Mesh) -> None:
        collides = link.element.find("collision") is not None
        placed[link] = Shapes([mesh], [mesh] if collides else [])

    for wheel in drive.wheels:
        if not wheel.measured:
            reading.note("The wheels have no shape, so their radius is an estimate")
            pose = pose_from(moved(drive.frame, wheel.centre), _ON_ITS_SIDE)
            size = wheel.radius * np.array([2, 2, 0.6])
            stand_in(wheel.link, primitive(CYLINDER, pose, size, _TYRE))

    in_wheels = {link for wheel in drive.wheels for link in wheel.link.rigid_body()}
    lost = [link for link in placed if geometry[link].missing and link not in in_wheels]
    chassis = next((a for a in drive.fixed[0].link.ancestors() if a in lost), None)
    for link in lost:
        place = moved(drive.frame, link.pose[:3, 3])
        if link is chassis:
            reading.note("The body's meshes are missing, so its outline is an estimate")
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


def _chassis(chassis: Link, links: list[Link], drive: Drive) -> tuple[Floats, Floats]:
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


def _accessory(link: Link, place: Floats, drive: Drive) -> tuple[Floats, Floats]:
    """Return the box that has a link's inertia if that is believable, or else a small one."""
    centre, size = place, np.full(3, drive.track / 8)
    if inertial := read_inertial(link):
        inertial = inertial.moved(drive.frame)
        if inertial.box_size().min() > 1e-3 and inertial.box_size().max() < drive.track:
            centre, size = inertial.centre, inertial.box_size()
    return np.array([*centre[:2], max(centre[2], (size[2] + drive.radius) / 2)]), size

"""The meshes to draw: one for each colour of the body, and of each wheel."""

from collections import defaultdict

import numpy as np

from robosim.kinds.rover.urdf.description import MAX_PARTS, MAX_TRIANGLES, Colour, Part, Wheel
from robosim.kinds.rover.urdf.drive import Drive
from robosim.kinds.rover.urdf.geometry import Geometry, points_of
from robosim.kinds.rover.urdf.meshes import Mesh
from robosim.kinds.rover.urdf.reading import Reading
from robosim.kinds.rover.urdf.simplifying import simplified
from robosim.kinds.rover.urdf.tree import moved

_BODY_COLOUR = (0.7, 0.7, 0.7)
_WHEEL_COLOUR = (0.2, 0.2, 0.2)


def drawn_parts(
    geometry: Geometry, drive: Drive, reading: Reading
) -> tuple[tuple[Part, ...], tuple[Wheel, ...]]:
    """Return the parts of the body, and the wheels with theirs."""
    owners = {link: wheel for wheel in drive.wheels for link in wheel.link.rigid_body()}
    unseen = not any(shapes.visual for link, shapes in geometry.items() if link not in owners)
    owned = [
        (owners.get(link), mesh)
        for link, shapes in geometry.items()
        for mesh in shapes.visual or (shapes.collision if unseen or link in owners else [])
    ]
    meshes = [mesh for _, mesh in owned]
    size = float(np.ptp(points_of(meshes), axis=0).max())
    groups = defaultdict(list)
    for (owner, _), mesh in zip(
        owned, simplified(meshes, size, MAX_TRIANGLES, reading), strict=True
    ):
        groups[owner].append(mesh)
    centres = {wheel: moved(drive.frame, wheel.centre) for wheel in drive.wheels}
    wheels = tuple(
        Wheel(
            centre=tuple(centre.round(6).tolist()),
            radius=round(wheel.radius, 6),
            side="left" if centre[1] > 0 else "right",
            steers=wheel in drive.steered,
            parts=_by_colour(groups[wheel], _WHEEL_COLOUR),
        )
        for wheel, centre in centres.items()
    )
    return _by_colour(groups[None], _BODY_COLOUR), wheels


def _by_colour(meshes: list[Mesh], default: Colour) -> tuple[Part, ...]:
    groups: dict[Colour, list[Mesh]] = defaultdict(list)
    for mesh in meshes:
        if len(mesh.faces):
            red, green, blue = (round(channel, 2) for channel in mesh.colour or default)
            known = (red, green, blue) in groups or len(groups) < MAX_PARTS // 4
            groups[(red, green, blue) if known else default].append(mesh)
    return tuple(_merged(group, colour) for colour, group in groups.items())


def _merged(meshes: list[Mesh], colour: Colour) -> Part:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = np.concatenate(
        [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    )
    return Part.pack(points_of(meshes), faces, colour)

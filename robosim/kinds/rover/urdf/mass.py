"""The mass and inertia of the whole robot, with estimates for what is absent or absurd."""

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.drive import Drive
from robosim.kinds.rover.urdf.geometry import Geometry, points_of
from robosim.kinds.rover.urdf.inertials import Inertial, read_inertial
from robosim.kinds.rover.urdf.reading import Reading
from robosim.kinds.rover.urdf.tree import Link

# In kg for each cubic metre of the boxes around the links. A TurtleBot3 Burger has about 300.
_USUAL_DENSITY = 300
_BELIEVABLE_DENSITY = (2, 25_000)


def whole_inertial(geometry: Geometry, drive: Drive, reading: Reading) -> Inertial:
    """Return the robot's inertial, in the driving frame."""
    shapes = {link: points_of(shapes.solid) for link, shapes in geometry.items()}
    boxes = {link: _box(points) for link, points in shapes.items() if len(points)}
    whole = _box(np.concatenate(list(shapes.values())))
    stated = {link: i.moved(drive.frame) for link in geometry if (i := read_inertial(link))}

    wheels = {link for wheel in drive.wheels for link in wheel.link.rigid_body()}
    body_mass = sum(inertial.mass for link, inertial in stated.items() if link not in wheels)
    volume = sum(size.prod() for _, size in boxes.values())
    lightest, heaviest = (density * volume for density in _BELIEVABLE_DENSITY)
    if body_mass < lightest or sum(inertial.mass for inertial in stated.values()) > heaviest:
        reading.note("Assumed a mass and inertia from its size; the file's are absent or absurd")
        return Inertial.of_all(
            [Inertial.of_box(_USUAL_DENSITY * box[1].prod(), *box) for box in boxes.values()]
        )

    def mended(link: Link, inertial: Inertial) -> Inertial:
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
        reading.note("Assumed an inertia from its shapes; the file's is absent or absurd")
    return result


def _box(points: Floats) -> tuple[Floats, Floats]:
    """Return the centre and size of the box around some points."""
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).clip(1e-3)


def _fits(inertial: Inertial, size: Floats, room: Floats) -> bool:
    """Say whether the radius of gyration suits a body of this size, with this much room."""
    least, _, most = np.linalg.eigvalsh(inertial.tensor / inertial.mass)
    return bool(least > 0 and (size @ size) / 400 < most < (room @ room) / 4)

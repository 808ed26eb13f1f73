"""Things to draw in three dimensions. Using them needs no PyBullet."""

import math
from typing import Literal, NamedTuple

from robosim.palette import Colour

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w


class Solid(NamedTuple):
    shape: Literal["box", "cylinder", "sphere"]  # a cylinder's axis is its own z
    size: Vector  # the sides of the box around it
    colour: Colour
    position: Vector  # of its centre
    rotation: Quaternion = (0.0, 0.0, 0.0, 1.0)


class Viewpoint(NamedTuple):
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

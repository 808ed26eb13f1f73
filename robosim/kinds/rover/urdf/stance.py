"""Works out which way is up, and which wheels stand on the floor."""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats
from robosim.errors import BadInput
from robosim.kinds.rover.urdf.description import MAX_WHEELS
from robosim.kinds.rover.urdf.geometry import Geometry, points_of
from robosim.kinds.rover.urdf.plugins import Plugins
from robosim.kinds.rover.urdf.wheels import CASTER, WheelLink, find_fixed_wheels, find_wheels

_MAX_CANDIDATES = 100  # with gears and pulleys
_Y, _Z = np.eye(3)[1:]


class Stance(NamedTuple):
    up: Floats
    wheels: list[WheelLink]  # on the floor
    remark: str  # for the user, if this is not how ROS models a robot


def stances(geometry: Geometry, plugins: Plugins) -> list[Stance]:
    """Return the ways in which the robot might stand, the likeliest first."""

    def stance(up: Floats, wheels: list[WheelLink], remark: str) -> Stance:
        return Stance(up, _on_the_floor(wheels, geometry, up), remark)

    usual = stance(_Z, find_wheels(geometry, plugins, _Z), "")
    rigid = stance(_Z, find_fixed_wheels(geometry, _Z), "Its fixed wheels are taken to turn")
    y_up = stance(_Y, find_wheels(geometry, plugins, _Y), "It is modelled with y up")
    if _contacts(y_up, geometry) > _contacts(usual, geometry) > 0:
        return [y_up, usual, rigid]
    return [usual, rigid, y_up]


def _on_the_floor(wheels: list[WheelLink], geometry: Geometry, up: Floats) -> list[WheelLink]:
    """Return the lowest wheels, unless the body that carries them reaches far below them."""
    if len(wheels) > _MAX_CANDIDATES:
        raise BadInput(f"it has more than the limit of {MAX_WHEELS} wheels")
    main = [wheel for wheel in wheels if not CASTER.search(wheel.link.label)] or wheels
    if not main:
        return []
    largest = max(wheel.radius for wheel in main)
    floor = min(w.centre @ up - w.radius for w in main if w.radius > largest / 3)
    low = [wheel for wheel in main if wheel.centre @ up - wheel.radius < floor + 0.3 * wheel.radius]
    carriers = {link for wheel in low for link in wheel.link.ancestors() if link.name != "world"}
    body = points_of([mesh for link in carriers for mesh in geometry[link].solid])
    sunk = len(body) and (body @ up).min() < floor - 1.5 * largest
    return [] if sunk else low


def _contacts(stance: Stance, geometry: Geometry) -> int:
    """Count the wheels and casters that touch the floor."""
    if not stance.wheels:
        return 0
    wheel = stance.wheels[0]
    floor = wheel.centre @ stance.up - wheel.radius
    casters = (shapes.solid for link, shapes in geometry.items() if CASTER.search(link.label))
    gaps = [(points_of(solid) @ stance.up).min() - floor for solid in casters if solid]
    return len(stance.wheels) + sum(abs(gap) < 0.3 * wheel.radius for gap in gaps)

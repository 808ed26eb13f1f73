"""Finds the links that could be wheels: round things that spin about a level axis."""

import math
import re
from dataclasses import dataclass

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.geometry import Geometry, points_of
from robosim.kinds.rover.urdf.inertials import read_inertial
from robosim.kinds.rover.urdf.plugins import Plugins
from robosim.kinds.rover.urdf.tree import Link

CASTER = re.compile("cast[eo]r|swivel|passive|idler|(?<![a-z])ball(?![a-z])")
OMNI = re.compile("mecanum|omni|swedish")
_WHEEL = re.compile("wheel|t[iy]re")
_MIN_ROLLERS = 6  # fewer joints on a link are not rollers, and make it a limb or a bogie
_LEVEL = 0.3  # the largest sine of a wheel's camber


@dataclass(frozen=True, eq=False)
class WheelLink:
    """A wheel, in the frame of the root."""

    link: Link
    centre: Floats
    axis: Floats
    radius: float
    measured: bool  # False if its shape is missing, so that its radius is a guess


def find_wheels(geometry: Geometry, plugins: Plugins, up: Floats) -> list[WheelLink]:
    """Return the wheels on joints that turn."""
    links = [link for link in geometry if _spins(link) and abs(link.axis @ up) < _LEVEL]
    on_rims = {roller for link in links for roller in rollers(link)}
    links = [link for link in links if link not in on_rims]
    wheels = (
        _measured(link, link.axis, geometry, up)
        if len(_points(link, geometry))
        else _guessed(link, links, geometry, plugins, up)
        for link in links
    )
    return [wheel for wheel in wheels if wheel]


def find_fixed_wheels(geometry: Geometry, up: Floats) -> list[WheelLink]:
    """Return the wheels of a model made only to be looked at, in which they cannot turn."""
    named = [link for link in geometry if not link.moves and _WHEEL.search(link.name.lower())]
    level = [axis for axis in np.eye(3) if not axis @ up]
    wheels = []
    for link in named:
        if len(points := _points(link, geometry)) and link.parent not in named:
            thinnest = np.argmin([np.ptp(points @ axis) for axis in level])
            wheels.append(_measured(link, level[thinnest], geometry, up))
    return [wheel for wheel in wheels if wheel]


def parallel(a: WheelLink, b: WheelLink) -> bool:
    return bool(abs(a.axis @ b.axis) > 0.9)


def rollers(link: Link) -> list[Link]:
    """Return the links that move on a link's rigid body."""
    return [child for part in link.rigid_body() for child in part.children if child.moves]


def _spins(link: Link) -> bool:
    free = link.reach >= math.pi - 0.01 or bool(_WHEEL.search(link.label))
    return link.turns and free and not 0 < len(rollers(link)) < _MIN_ROLLERS


def _points(link: Link, geometry: Geometry) -> Floats:
    body = [geometry[part] for part in link.rigid_body()]
    collision = [mesh for shapes in body for mesh in shapes.collision]
    return points_of(collision or [mesh for shapes in body for mesh in shapes.visual])


def _measured(link: Link, axis: Floats, geometry: Geometry, up: Floats) -> WheelLink | None:
    ahead = np.cross(axis, up)
    if not ahead.any():
        return None
    ahead /= np.linalg.norm(ahead)
    basis = np.array([ahead, np.cross(ahead, axis), axis])
    points = (_points(link, geometry) - link.pose[:3, 3]) @ basis.T
    middle, half = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2
    distances = np.linalg.norm(points[:, :2] - middle[:2], axis=1)
    round_ = distances.max() < 1.1 * half[:2].min()
    centred = np.linalg.norm(middle[:2]) < 0.2 * half[1]
    if half[1] < 1e-3 or not ((round_ and centred) or _WHEEL.search(link.label)):
        return None
    tread = points[distances > 0.9 * distances.max(), 2]  # a hub may stick out to one side
    middle[2] = (tread.min() + tread.max()) / 2
    radius = distances.max() if round_ else half[1]
    return WheelLink(link, link.pose[:3, 3] + middle @ basis, axis, float(radius), True)


def _guessed(
    link: Link, others: list[Link], geometry: Geometry, plugins: Plugins, up: Floats
) -> WheelLink | None:
    """Size a wheel that has no shape by a plug-in, its height or its inertia, in that order."""
    if not (_WHEEL.search(link.label) or plugins.kinds):
        return None
    centre, inertial = link.pose[:3, 3], read_inertial(link)
    span = max(float(np.linalg.norm(other.pose[:3, 3] - centre)) for other in others)
    guesses = [] if CASTER.search(link.label) else plugins.wheel_radii()
    guesses += [float((centre - f.pose[:3, 3]) @ up) for f in geometry if "footprint" in f.name]
    if inertial:
        disc = math.sqrt(abs(2 * link.axis @ inertial.tensor @ link.axis) / inertial.mass)
        height = float(centre @ up)  # exporters often put the root on the floor
        guesses.append(height if 0.7 * disc < height < 2.5 * disc else disc)
        offset = (inertial.centre - centre) @ link.axis
        centre = centre + link.axis * (offset if abs(offset) < span / 4 else 0)
    radius = next((guess for guess in guesses if span / 25 < guess < span * 0.6), span / 6)
    return WheelLink(link, centre, link.axis, float(radius), False) if radius > 1e-3 else None

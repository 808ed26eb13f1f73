"""Tells from the wheels how a robot drives, and where its driving frame lies."""

import math
import re
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.geometry import Geometry
from robosim.kinds.rover.urdf.heading import heading
from robosim.kinds.rover.urdf.plugins import Plugins
from robosim.kinds.rover.urdf.reading import Reading
from robosim.kinds.rover.urdf.stance import stances
from robosim.kinds.rover.urdf.tree import Link, moved
from robosim.kinds.rover.urdf.unsupported import (
    refuse_other_wheels,
    refuse_without_axle,
    unsupported,
    without_wheels,
)
from robosim.kinds.rover.urdf.wheels import CASTER, OMNI, WheelLink, parallel

_USUAL_STEERING = 0.5


@dataclass(frozen=True)
class Drive:
    kind: Literal["differential", "skid", "car"]
    frame: Floats  # 4×4, from the frame of the root to the driving frame
    fixed: list[WheelLink]  # the wheels that always point ahead
    steered: list[WheelLink]
    radius: float
    track: float
    wheelbase: float
    steering: float

    @property
    def wheels(self) -> list[WheelLink]:
        return self.fixed + self.steered


def find_drive(robot: Element, geometry: Geometry, plugins: Plugins, reading: Reading) -> Drive:
    """Return the drive, or say what kind of machine this is instead."""
    for up, wheels, remark in stances(geometry, plugins):
        swivels = {wheel: _swivel(wheel, wheels, up) for wheel in wheels}
        unswivelled = [wheel for wheel in wheels if not swivels[wheel]]
        fixed = _main_wheels(unswivelled)
        if len(fixed) < 2:
            refuse_without_axle(wheels, unswivelled)
            continue
        refuse_other_wheels(robot, fixed, unswivelled, plugins)
        steering = {
            wheel: swivel
            for wheel, swivel in swivels.items()
            if swivel and _is_steered(wheel, swivel, fixed[0].radius, plugins, up)
        }
        if remark:
            reading.note(remark)
        return _measure(fixed, steering, up, list(geometry), plugins, reading)
    raise unsupported(without_wheels(list(geometry), plugins))


def _swivel(wheel: WheelLink, wheels: list[WheelLink], up: Floats) -> Link | None:
    """Return the link that turns a wheel about the vertical. One that turns them all is no such."""
    for link in wheel.link.ancestors():
        upright = link.turns and abs(link.axis @ up) > 0.8
        locked = not link.moves and re.search("steer|front.*hinge|cast[eo]r", link.label)
        if (upright or locked) and not all(link in other.link.ancestors() for other in wheels):
            return link
    return None


def _main_wheels(wheels: list[WheelLink]) -> list[WheelLink]:
    """Return the largest wheels that stand side by side, on one axle or on parallel ones."""
    ordinary = [wheel for wheel in wheels if not OMNI.search(wheel.link.label)]
    wheels = ordinary if len(ordinary) >= 2 else wheels
    paired = [a for a in wheels if any(_share_axle(a, b) for b in wheels)]
    if not paired:
        return []
    first = max(paired, key=lambda wheel: wheel.radius)
    return [w for w in paired if w.radius > 0.75 * first.radius and parallel(w, first)]


def _share_axle(a: WheelLink, b: WheelLink) -> bool:
    between = b.centre - a.centre
    apart = float(np.linalg.norm(between))
    in_line = abs(between @ a.axis) > 0.95 * apart > 0.5 * a.radius
    return parallel(a, b) and bool(in_line) and math.isclose(a.radius, b.radius, rel_tol=0.2)


def _is_steered(
    wheel: WheelLink, swivel: Link, radius: float, plugins: Plugins, up: Floats
) -> bool:
    """Tell a steered wheel from a caster, which is small, trails its swivel and turns freely."""
    if "steer" in swivel.label or plugins.kinds & {"ackermann", "tricycle"}:
        return True
    if CASTER.search(swivel.label) or "diff" in plugins.kinds or wheel.radius < 0.7 * radius:
        return False
    trail = abs((wheel.centre - swivel.pose[:3, 3]) @ np.cross(wheel.axis, up))
    return bool(swivel.reach < math.pi / 2 or trail < 0.1 * wheel.radius)


def _measure(
    fixed: list[WheelLink],
    steering: dict[WheelLink, Link],
    up: Floats,
    links: list[Link],
    plugins: Plugins,
    reading: Reading,
) -> Drive:
    steered = list(steering)
    if len(steered) == 1:
        raise unsupported("this is a tricycle drive, with one steered wheel")
    ahead = heading(fixed, steered, links, up, reading)
    frame = np.eye(4)
    frame[:3, :3] = ahead, np.cross(up, ahead), up
    centres = moved(frame, np.array([wheel.centre for wheel in fixed]))
    middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
    radius = float(np.mean([wheel.radius for wheel in fixed]))
    frame[:3, 3] = -middle[0], -middle[1], radius - centres[:, 2].min()

    on_left = centres[:, 1] > middle[1]
    track = float(centres[on_left, 1].mean() - centres[~on_left, 1].mean())
    if steered:
        reaches = [float(moved(frame, wheel.centre)[0]) for wheel in steered]
        if min(reaches) < radius / 2:
            raise unsupported("it steers both front and rear wheels")
        angle = _steering_angle(list(steering.values()), plugins, reading)
        return Drive("car", frame, fixed, steered, radius, track, max(reaches), angle)
    if (wheelbase := float(np.ptp(centres[:, 0]))) > radius and len(fixed) > 2:
        return Drive("skid", frame, fixed, [], radius, track, wheelbase, 0.0)
    return Drive("differential", frame, fixed, [], radius, track, 0.0, 0.0)


def _steering_angle(swivels: list[Link], plugins: Plugins, reading: Reading) -> float:
    angles = [swivel.reach for swivel in swivels] + plugins.figures("max_steer", "steering_limit")
    if believable := [angle for angle in angles if 0.05 < angle < 1.4]:
        return min(believable)
    reading.note(f"Assumed that it steers by up to {_USUAL_STEERING} rad")
    return _USUAL_STEERING

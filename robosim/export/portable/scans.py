"""Scans: from whatever lidar a robot has to the beams that the policy learned with."""

import numpy as np

from robosim.abstraction.fields import NEIGHBOURLY, TOUCHING, Field
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Flags, Floats

COARSEST = 0.27  # radians between readings, unless the policy learned with beams as far apart
HIDDEN = 0.9  # of the way to the line between two beams' hits; anything nearer hides between them


class Unfit(Exception):
    """There is no safe way to drive by what was given."""


def resampled(
    ranges: Floats, angles: Floats, mount: complex, lidar: Field, watched: Flags, limits: tuple
) -> tuple[Floats, Floats]:
    """Return what `lidar` would have read, and the directions in which something is too close.

    `angles` are from the robot's heading, and `mount` is ahead + i × left of its centre. `watched`
    are the beams that the policy cannot do without, and `limits` the scan's least and most range.
    """
    beams = np.array(lidar.angles)
    spacing, step = beams[1] - beams[0], abs(angles[1] - angles[0])
    if not 0 < step <= max(COARSEST, 1.5 * spacing):
        raise Unfit("the scan has too few readings")
    middle, half = (angles[0] + angles[-1]) / 2, abs(angles[-1] - angles[0]) / 2
    covered = np.abs(wrapped(beams - middle)) <= half + max(NEIGHBOURLY, step)
    if (watched & ~covered).any():
        raise Unfit(f"the scan does not cover {np.degrees(beams[watched & ~covered][0]):.0f}°")

    close = ranges < 0
    known = close | (ranges >= max(limits[0], TOUCHING))
    ranges = np.where(ranges >= limits[1], 1e3, np.minimum(ranges, 1e3))
    ranges = np.where(close, touching(angles, mount, lidar.radius), ranges)
    hits = (ranges * np.exp(1j * angles))[known] + mount - complex(*lidar.mount)
    seen = along(beams, np.angle(hits), np.abs(hits).clip(TOUCHING, lidar.high))

    # A lidar loses what is too near. Any other stretch of lost readings could hide anything.
    stretch = max(int(2 * NEIGHBOURLY / step), 1) + 1
    blind = np.convolve(known, np.ones(stretch))[stretch // 2 :][: len(known)] == 0
    places = positions(beams, angles[blind])
    places = places[(places >= 0) & (places <= len(beams) - 1)]
    lost = np.isin(np.arange(len(beams)), np.floor(places + 0.5))
    near = seen < 1.5 * max(lidar.radius, limits[0])
    if (unknown := lost & watched & ~near).any():
        raise Unfit(f"the scan has lost its readings at {np.degrees(beams[unknown][0]):.0f}°")
    seen[lost] = np.minimum(seen, touching(beams, complex(*lidar.mount), lidar.radius))[lost]
    return seen, np.append(angles[close], beams[lost & near])


def along(beams: Floats, directions: Floats, distances: Floats) -> Floats:
    """Return a range for each beam: that of the reading nearest to it, unless one hides beside it.

    The shortest reading around each beam would bring every slanting wall nearer than it is.
    """
    places = positions(beams, directions)
    inside = (places >= -0.5) & (places < len(beams) - 0.5)
    if not inside.any():
        raise Unfit("the scan has too few readings")
    places, distances = places[inside], distances[inside]
    owner = np.floor(places + 0.5).astype(int)
    order = np.lexsort((np.abs(places - owner).round(6), owner))
    filled, firsts = np.unique(owner[order], return_index=True)
    seen = distances[order[firsts]]
    numbers = np.arange(len(beams))  # a beam with no reading takes the shorter of those beside it
    before, after = filled.searchsorted(numbers, "right") - 1, filled.searchsorted(numbers)
    seen = np.minimum(seen.take(before, mode="clip"), seen.take(after, mode="clip"))

    line = 1 / np.interp(places, numbers, 1 / seen)  # where a flat wall would be
    hidden = distances < HIDDEN * line
    np.minimum.at(seen, owner[hidden], distances[hidden])
    return seen


def positions(beams: Floats, directions: Floats) -> Floats:
    """Return each direction's place among the beams, which are at the whole numbers."""
    offsets = wrapped(directions - (beams[0] + beams[-1]) / 2) / (beams[1] - beams[0])
    return offsets + (len(beams) - 1) / 2


def touching(angles: Floats, mount: complex, radius: float) -> Floats:
    """Return the range at which each beam leaves the circle around the body."""
    start = mount * np.exp(-1j * angles)
    return np.maximum(np.sqrt(np.maximum(radius**2 - start.imag**2, 0)) - start.real, TOUCHING)

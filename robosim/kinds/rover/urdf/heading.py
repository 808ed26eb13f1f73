"""Decides which way is forwards. ROS says along x, but exports from CAD often differ."""

import re

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.reading import Reading
from robosim.kinds.rover.urdf.tree import Link
from robosim.kinds.rover.urdf.wheels import WheelLink


def heading(
    fixed: list[WheelLink],
    steered: list[WheelLink],
    links: list[Link],
    up: Floats,
    reading: Reading,
) -> Floats:
    """Return the unit vector that points forwards, in the frame of the root."""
    axle = np.sum([wheel.axis * np.sign(wheel.axis @ fixed[0].axis) for wheel in fixed], axis=0)
    ahead = np.cross(axle, up)
    ahead /= np.linalg.norm(ahead)
    nearest = np.abs(ahead).argmax()
    ahead *= np.sign(ahead[nearest])
    if ahead[nearest] > 0.99999:  # the rest comes of writing 1.57 for π/2
        ahead = np.eye(3)[nearest]
    if _evidence(ahead, fixed, steered, links, up) < 0:
        ahead = -ahead
    if ahead[0] < 0.9:
        direction = f"{'-' if ahead[nearest] < 0 else '+'}{'xyz'[nearest]}"
        reading.note(f"Its front is taken to be towards {direction} in the file")
    return ahead


def _evidence(
    ahead: Floats, fixed: list[WheelLink], steered: list[WheelLink], links: list[Link], up: Floats
) -> float:
    """Weigh the signs that `ahead` is forwards, and not backwards. No one of them is sure."""
    middle = np.mean([wheel.centre for wheel in fixed], axis=0)
    if steered:
        return float((steered[0].centre - middle) @ ahead)
    left, margin = np.cross(up, ahead), fixed[0].radius / 4
    wheels = [(wheel.link.label, wheel.centre) for wheel in fixed]
    places = [(link.label, link.pose[:3, 3]) for link in links]

    def vote(named: list[tuple[str, Floats]], word: str, direction: Floats) -> float:
        offsets = [(place - middle) @ direction for label, place in named if re.search(word, label)]
        return float(np.sign(sum(np.sign(offset) for offset in offsets if abs(offset) > margin)))

    sides = np.sign(vote(wheels, "left", left) + vote(wheels, "right", -left))
    ends = np.sign(vote(places, "front", ahead) + vote(places, "(?<![a-z])(rear|back)", -ahead))
    rolls_ahead = np.sign(sum(round(float(wheel.axis @ left)) for wheel in fixed))
    convention = 0.5 if ahead[0] > 0.9 else 0.01
    camera = vote(places, "camera", ahead)
    return float(2 * ends + sides + 0.7 * camera + 0.4 * rolls_ahead + convention)

"""How far a body that cannot turn on the spot can drive along an arc."""

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.features import Feature
from robosim.abstraction.fields import Field, Fields
from robosim.abstraction.foresight import Outlook, braking, groups_in, hits_in
from robosim.arrays import Array, Floats, Ints
from robosim.errors import BadInput

STRAIGHT = 1e-5  # a steering angle that stands for none
LANES = 48  # across the ground that the body sweeps
POINTS = 1024  # around its outline


def arc(axis: Axis, fields: Fields) -> Feature:
    """How far the footprint and a margin can follow a circle, beyond what it takes to stop.

    The front wheels roll `towards`, so it drives backwards if that points behind. Every point of
    the body keeps its distance from the circle's centre, so each hit lies in one lane, and meets
    that lane's foremost point.
    """
    lidar, seen = fields["ranges"], hits_in(groups_in(axis, fields), fields)
    if not lidar.wheelbase:
        raise BadInput(f"'{axis.label}': arc is for a robot that steers; use travel or room")
    sense, side = np.copysign(1, [np.cos(axis.towards), np.sin(axis.towards)])
    radius = lidar.wheelbase / max(abs(np.tan(axis.towards)), STRAIGHT)

    def unrolled(points: Array) -> tuple[Floats, Floats]:
        """Return distances from the circle's centre, and along the circle."""
        ahead, outwards = sense * points.real, radius - side * points.imag
        return np.sqrt(ahead**2 + outwards**2), radius * np.arctan2(ahead, outwards)

    across, along = unrolled(_outline(lidar, axis.margin))
    inmost, width = across.min(), (np.ptp(across) + 1e-9) / LANES

    def lane_of(across: Floats) -> Ints:
        """The first and the last are all that lies beside the body's way."""
        return ((across - inmost) / width + 1).clip(0, LANES + 1).astype(np.int64)

    front, rear = np.full(LANES + 2, -np.inf), np.full(LANES + 2, np.inf)
    np.maximum.at(front, lane_of(across), along)
    np.minimum.at(rear, lane_of(across), along)
    middle = np.where(front < rear, np.inf, (front.clip(-1e9) + rear.clip(None, 1e9)) / 2)

    def measure(observation: Floats) -> Floats:
        then = Outlook.of(observation, fields)
        hits = seen(observation) - then.place[:, None]
        across, along = unrolled(hits * np.exp(-1j * then.heading)[:, None])
        lane = lane_of(across)
        free = np.where(along > middle[lane], along - front[lane], lidar.high).min(axis=1)
        return free - braking(np.maximum(sense * then.speed, 0), fields["speed"])

    return Feature(measure, "m", 0.0, lidar.high)


def _outline(lidar: Field, margin: float) -> Array:
    """Return points around the body, a margin away from it, as ahead + i × left."""
    outwards = np.exp(2j * np.pi * (np.arange(64) + 0.5) / 64)
    corners = np.array(lidar.footprint) @ (1, 1j) if lidar.footprint else lidar.radius * outwards
    grown = corners[(corners * outwards[:, None].conj()).real.argmax(axis=1)] + margin * outwards
    grown = np.append(grown, grown[0])
    lengths = np.append(0, np.abs(np.diff(grown)).cumsum())
    return np.interp(np.linspace(0, lengths[-1], POINTS), lengths, grown)

"""Features that look ahead with a model of the rover, whose commands take time to take effect.

Each is measured from where the commands that are on their way will leave the robot, so a state
means the same at any speed and delay. Exports hold a copy of this module, so it needs only numpy.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robosim.abstraction.declaration import Axis, Field
from robosim.abstraction.features import beams_in
from robosim.abstraction.fields import Feature, Fields
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Array, Floats, Ints
from robosim.errors import BadInput

FINEST = 0.06  # radians, within which only the nearest of a dense lidar's hits counts
SWERVE = 0.1  # of the way to a stop, for each radian that the turn rate's bound gives meanwhile


class Outlook(NamedTuple):
    """The robot when the next command reaches it, in its present frame."""

    place: Array  # ahead + i × left
    heading: Floats
    speed: Floats
    turn_rate: Floats

    @classmethod
    def of(cls, observation: Floats, fields: Fields) -> "Outlook":
        speed, turn_rate = fields.read(observation, "speed"), fields.read(observation, "turn_rate")
        place, heading = np.zeros(len(speed), complex), np.zeros(len(speed))
        if "pending_speed" in fields:
            speeds, turn_rates = (
                fields.read(observation, name).reshape(len(speed), -1).T[::-1]
                for name in ("pending_speed", "pending_turn_rate")
            )
            for wanted_speed, wanted_turn_rate in zip(speeds, turn_rates, strict=True):
                speed, distance = followed(speed, wanted_speed, fields["speed"])
                turn_rate, turn = followed(turn_rate, wanted_turn_rate, fields["turn_rate"])
                place += distance * np.exp(1j * (heading + turn / 2))
                heading += turn
        return cls(place, heading, speed, turn_rate)


def groups_in(axis: Axis, fields: Fields) -> Ints:
    """Return the beams of an axis's sector, with a row for each hit that they give."""
    angles, beams = fields["ranges"].angles, beams_in(axis, fields)
    size = max(1, int(min(len(angles), FINEST / (angles[1] - angles[0]))))
    firsts = np.linspace(0, max(0, len(beams) - size), -(-len(beams) // size)).round()
    return beams.take(firsts.astype(np.int64)[:, None] + np.arange(size), mode="clip")


def hits_in(groups: Ints, fields: Fields) -> Callable[[Floats], Array]:
    """Return what finds each group's nearest hit, as ahead + i × left of the body's centre."""
    lidar, beams = fields["ranges"], groups.ravel()
    columns = np.arange(fields.width)[fields.column("ranges")][beams]
    directions, mount = np.exp(1j * np.array(lidar.angles))[beams], complex(*lidar.mount)
    if groups.shape[1] == 1:
        return lambda observation: observation.take(columns, axis=1) * directions + mount
    firsts = np.arange(0, groups.size, groups.shape[1])

    def hits(observation: Floats) -> Array:
        nearest = firsts + observation.take(columns.reshape(groups.shape), axis=1).argmin(axis=2)
        rows = np.arange(len(observation))[:, None] * observation.shape[1]
        return observation.take(rows + columns.take(nearest)) * directions.take(nearest) + mount

    return hits


def followed(now: Floats, wanted: Floats | float, field: Field) -> tuple[Floats, Floats]:
    """Return a speed after one step of following a command, and the distance that it covers."""
    return ramped(now, wanted, field.dt, field)


def ramped(
    now: Floats, wanted: Floats | float, seconds: Floats | float, field: Field
) -> tuple[Floats, Floats]:
    """Return a speed after following a command for some time, and the distance that it covers."""
    braked: Floats | float = 0.0
    if field.braking:  # first it slows down, as far as a standstill, and then it speeds up
        slowest = np.clip(wanted, np.minimum(now, 0), np.maximum(now, 0))
        change = np.clip(slowest - now, -field.braking * seconds, field.braking * seconds)
        taken = np.abs(change) / field.braking
        now, seconds, braked = now + change, seconds - taken, (now + change / 2) * taken
    most = field.acceleration * seconds
    change = np.minimum(np.maximum(wanted - now, -most), most)
    shortfall = change * np.abs(change) / (2 * field.acceleration)
    return now + change, (now + change) * seconds - shortfall + braked


def braking(speed: Floats, field: Field) -> Floats:
    """Return the distance, or the angle, that it takes to come to rest."""
    return speed * np.abs(speed) / (2 * (field.braking or field.acceleration))


def coming_speed(axis: Axis, fields: Fields) -> Feature:
    """The speed, once the commands on their way have arrived."""
    speed = fields["speed"]
    return Feature(
        lambda observation: Outlook.of(observation, fields).speed, "m/s", speed.low, speed.high
    )


def coming_bearing(axis: Axis, fields: Fields) -> Feature:
    """The goal's bearing then, and once the robot has stopped turning."""
    distance, bearing = fields.column("goal_distance"), fields.column("goal_bearing")

    def measure(observation: Floats) -> Floats:
        then = Outlook.of(observation, fields)
        goal = observation[:, distance] * np.exp(1j * observation[:, bearing]) - then.place
        return wrapped(np.angle(goal) - then.heading - braking(then.turn_rate, fields["turn_rate"]))

    return Feature(measure, "rad", -np.pi, np.pi, odd=True)


def room(axis: Axis, fields: Fields) -> Feature:
    """What `travel` would be left, if the robot drove one more step at `speed` and then braked.

    It brakes by choosing a spin, which makes it swerve, so the faster it is the wider its way.
    """
    measure = rooms([axis], fields)
    return Feature(
        lambda observation: measure(observation)[:, 0],
        "m",
        0.0,
        fields["ranges"].high,
        constants={"swerve": _swerve(fields)},
    )


def _swerve(fields: Fields) -> float:
    """Return the share of its way to a stop by which the robot may swerve, for each m/s."""
    ahead = fields["speed"]
    return SWERVE * fields["turn_rate"].high / (ahead.braking or ahead.acceleration)


def rooms(axes: list[Axis], fields: Fields) -> Callable[[Floats], Floats]:
    """Return what measures `room` for several axes at once, with a column for each."""
    lidar, ahead, around = fields["ranges"], fields["speed"], fields["turn_rate"]
    towards, wanted, margins = np.array(
        [(axis.towards, axis.speed, axis.margin) for axis in axes]
    ).T
    widths, swerve = lidar.radius + margins, _swerve(fields)
    # The axes' hits lie side by side. One that several share is found once.
    groups = [groups_in(axis, fields) for axis in axes]
    counts = np.array([len(group) for group in groups])
    distinct, which = np.unique(np.concatenate(groups), axis=0, return_inverse=True)
    seen, which, firsts = hits_in(distinct, fields), which.ravel(), counts.cumsum() - counts

    def measure(observation: Floats) -> Floats:
        then = Outlook.of(observation, fields)
        way = towards + then.heading[:, None] + braking(then.turn_rate, around)[:, None]
        hits = (seen(observation) - then.place[:, None]).take(which, axis=1)
        hits *= np.exp(-1j * way).repeat(counts, axis=1)
        speed, distance = followed(then.speed[:, None], wanted, ahead)
        stopping = braking(speed, ahead)
        radius = widths + stopping * np.minimum(swerve * speed, 0.5)
        spare = (radius**2).repeat(counts, axis=1) - hits.imag**2
        in_the_way = (spare > 0) & (hits.real > 1e-9)
        free = np.where(in_the_way, hits.real - np.sqrt(np.abs(spare)), lidar.high)
        return np.minimum.reduceat(free, firsts, axis=1) - distance - stopping

    return measure


# How a mover will pass a rover that takes time to change its speed.

MOMENTS = np.linspace(0.1, 1, 13)  # the shares of the horizon at which to look


def passing(axis: Axis, fields: Fields) -> Feature:
    """How near a mover's centre will come, if the robot stops turning and changes to `speed`."""
    movers = fields["movers"]
    return Feature(
        lambda observation: np.abs(nearest_pass(observation, fields, axis)), "m", 0.0, movers.high
    )


def passing_side(axis: Axis, fields: Fields) -> Feature:
    """Where that mover will be then: to the left if positive."""
    movers = fields["movers"]
    return Feature(
        lambda observation: nearest_pass(observation, fields, axis).imag,
        "m",
        movers.low,
        movers.high,
        odd=True,
    )


def nearest_pass(observation: Floats, fields: Fields, axis: Axis) -> Array:
    """Return the place, ahead + i × left, of the mover that comes nearest within the horizon."""
    times, speed = axis.horizon * MOMENTS, fields.read(observation, "speed")[:, None]
    _, driven = ramped(speed, axis.speed, times, fields["speed"])

    turn = braking(fields.read(observation, "turn_rate"), fields["turn_rate"])
    tracks = fields.read(observation, "movers").reshape(len(observation), -1, 2, 2) @ (1, 1j)
    tracks *= np.exp(-1j * turn)[:, None, None]
    places = (tracks[..., :1] + tracks[..., 1:] * times - driven[:, None]).reshape(len(tracks), -1)
    return places[np.arange(len(places)), np.abs(places).argmin(axis=1)]


# How far a body that cannot turn on the spot can drive along an arc.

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

    circle = {"sense": sense, "side": side, "radius": radius}
    lanes = {"inmost": inmost - radius, "width": width, "lanes": np.column_stack([front, middle])}
    return Feature(measure, "m", 0.0, lidar.high, constants=circle | lanes)


def _outline(lidar: Field, margin: float) -> Array:
    """Return points around the body, a margin away from it, as ahead + i × left."""
    outwards = np.exp(2j * np.pi * (np.arange(64) + 0.5) / 64)
    corners = np.array(lidar.footprint) @ (1, 1j) if lidar.footprint else lidar.radius * outwards
    grown = corners[(corners * outwards[:, None].conj()).real.argmax(axis=1)] + margin * outwards
    grown = np.append(grown, grown[0])
    lengths = np.append(0, np.abs(np.diff(grown)).cumsum())
    return np.interp(np.linspace(0, lengths[-1], POINTS), lengths, grown)

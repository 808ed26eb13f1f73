"""Features of a rover whose commands take time to arrive, and to take effect.

Each is measured from where the commands that are on their way will leave the robot. So a state
means the same at any speed and delay.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.features import Feature, _beams_in
from robosim.abstraction.fields import Field, Fields
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Array, Floats, Ints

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
    angles, beams = fields["ranges"].angles, _beams_in(axis, fields)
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
    return Feature(lambda it: Outlook.of(it, fields).speed, "m/s", speed.low, speed.high)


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
    return Feature(lambda observation: measure(observation)[:, 0], "m", 0.0, fields["ranges"].high)


def rooms(axes: list[Axis], fields: Fields) -> Callable[[Floats], Floats]:
    """Return what measures `room` for several axes at once, with a column for each."""
    lidar, ahead, around = fields["ranges"], fields["speed"], fields["turn_rate"]
    towards, wanted, margins = np.array([(it.towards, it.speed, it.margin) for it in axes]).T
    widths = lidar.radius + margins
    swerve = SWERVE * around.high / (ahead.braking or ahead.acceleration)
    # The axes' hits lie side by side. One that several share is found once.
    groups = [groups_in(axis, fields) for axis in axes]
    counts = np.array([len(it) for it in groups])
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

"""Features of a rover whose commands take time to arrive, and to take effect.

Each is measured from where the commands that are on their way will leave the robot. So a state
means the same at any speed and delay.
"""

from typing import NamedTuple

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.features import Feature, _beams_in
from robosim.abstraction.fields import Field, Fields
from robosim.abstraction.lidar import hits_of, wrapped
from robosim.arrays import Array, Floats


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


def followed(now: Floats, wanted: Floats | float, field: Field) -> tuple[Floats, Floats]:
    """Return a speed after one step of following a command, and the distance that it covers."""
    most = field.acceleration * field.dt
    change = np.minimum(np.maximum(wanted - now, -most), most)
    return now + change, (now + change) * field.dt - braking(change, field)


def braking(speed: Floats, field: Field) -> Floats:
    """Return the distance, or the angle, that it takes to come to rest."""
    return speed * np.abs(speed) / (2 * field.acceleration)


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
    """What `travel` would be left, if the robot drove one more step at `speed` and then braked."""
    lidar, ranges, beams = fields["ranges"], fields.column("ranges"), _beams_in(axis, fields)
    radius = lidar.radius + axis.margin

    def measure(observation: Floats) -> Floats:
        then = Outlook.of(observation, fields)
        way = axis.towards + then.heading + braking(then.turn_rate, fields["turn_rate"])
        hits = hits_of(observation[:, ranges][:, beams], lidar, beams) - then.place[:, None]
        hits *= np.exp(-1j * way)[:, None]
        spare = radius**2 - hits.imag**2
        in_the_way = (spare > 0) & (hits.real > 1e-9)
        free = np.where(in_the_way, hits.real - np.sqrt(np.abs(spare)), lidar.high).min(axis=1)
        speed, distance = followed(then.speed, axis.speed, fields["speed"])
        return free - distance - braking(speed, fields["speed"])

    return Feature(measure, "m", 0.0, lidar.high)

"""How a mover will pass a rover that takes time to change its speed."""

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.features import Feature
from robosim.abstraction.fields import Fields
from robosim.abstraction.foresight import braking, ramped
from robosim.arrays import Array, Floats

MOMENTS = np.linspace(0.1, 1, 13)  # the shares of the horizon at which to look


def passing(axis: Axis, fields: Fields) -> Feature:
    """How near a mover's centre will come, if the robot stops turning and changes to `speed`."""
    movers = fields["movers"]
    return Feature(lambda it: np.abs(nearest_pass(it, fields, axis)), "m", 0.0, movers.high)


def passing_side(axis: Axis, fields: Fields) -> Feature:
    """Where that mover will be then: to the left if positive."""
    movers = fields["movers"]
    return Feature(
        lambda it: nearest_pass(it, fields, axis).imag, "m", movers.low, movers.high, odd=True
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

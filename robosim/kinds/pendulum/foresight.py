"""Features of a cart-pole whose pushes take time to arrive.

Each is what a field will read when the next push does, so a state means the same under any delay.
Over so few steps the pushes outweigh gravity, which is left out. Exports hold a copy of this
module, so it needs only numpy.
"""

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.fields import Feature, Fields, as_it_is
from robosim.arrays import Floats

RATES = {"position": "velocity", "angle": "angular_velocity"}
PREFIX = "coming_"


def coming(axis: Axis, fields: Fields) -> Feature:
    """That reading of a cart-pole, as it will be once any delayed pushes have acted."""
    field = fields[axis.feature.removeprefix(PREFIX)]
    rate, column = fields[RATES.get(field.name, field.name)], fields.column(field.name)
    pending = fields.by_name.get("pending_force") or fields.by_name.get("pending_voltage")
    if pending is None:
        return as_it_is(field, fields)
    way = 1 if rate.name == "velocity" else -1  # a push to the right tips the pole to the left
    kick = way * rate.acceleration * rate.dt / pending.high  # for each newton or volt
    weights = np.zeros(fields.width)
    weights[column] = 1
    if field is rate:
        weights[fields.column(pending.name)] = kick
    else:  # the latest push will have acted for one step, the one before for two, and so on
        weights[fields.column(rate.name)] = pending.size * rate.dt
        pushes = np.atleast_1d(np.arange(fields.width)[fields.column(pending.name)])
        weights[pushes] = kick * rate.dt * np.arange(1, pending.size + 1)

    def measure(observation: Floats) -> Floats:
        return (observation * weights).sum(axis=1)

    return Feature(measure, field.unit, field.low, field.high, odd=True)

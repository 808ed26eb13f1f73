"""What stands between a controller and a pendulum's mechanism: the motor, and the sensors."""

import math

import numpy as np

from robosim.abstraction.lidar import wrapped
from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.kinds.pendulum.equations import upright_accelerations
from robosim.kinds.pendulum.scene import ARM, RigScene
from robosim.world.randomisation import Randomised
from robosim.world.streams import Copies, Streams


class DcMotors:
    """Each copy's motor, whose current follows L i' = V − R i − k ω.

    In shares of the full voltage, and of the current that it drives through a stalled motor, that
    is lag × i' = V − i − speed / free_speed. The force is in proportion to the current.
    """

    def __init__(self, scene: RigScene, stall_forces: Floats) -> None:
        assert scene.motor
        motor, dt = scene.motor, scene.substep
        braking = upright_accelerations(scene)[0][4] * stall_forces.max() / motor.free_speed
        if braking * dt > 1:
            raise BadInput(
                f"motor: its back-EMF stops the {scene.base.name} in {1 / braking:.2g} s, which is "
                f"less than a substep of {dt:.2g} s; raise substeps or motor.free_speed"
            )
        # The share of a gap in the current that is left after a substep, and on average during it.
        left = math.exp(-dt / motor.lag) if motor.lag else 0.0
        lagging = left, (1 - left) * motor.lag / dt
        self._constants = motor.voltage, motor.dead_zone, motor.free_speed, *lagging
        self._stall_forces, self._currents = stall_forces, np.zeros(len(stall_forces))

    def reset(self, copies: Ints) -> None:
        self._currents[copies] = 0

    def forces(self, volts: Floats, states: Floats) -> Floats:
        """Apply voltages for one substep, and return the mean forces in it."""
        return _energise(self._currents, volts, states, self._stall_forces, self._constants)


@compiled
def _energise(
    currents: Floats, volts: Floats, states: Floats, stall: Floats, constants: tuple[float, ...]
) -> Floats:
    voltage, dead_zone, free_speed, left, mean_left = constants
    forces = np.empty(len(volts))
    for copy, asked in enumerate(volts):
        applied = asked - min(max(asked, -dead_zone), dead_zone)
        settled = applied / voltage - states[copy, 1] / free_speed
        gap = currents[copy] - settled
        currents[copy], forces[copy] = (
            settled + left * gap,
            stall[copy] * (settled + mean_left * gap),
        )
    return forces


def resolution_of(scene: RigScene) -> list[float] | None:
    """Return the metres or radians in a count of each encoder, if there are any."""
    if not scene.encoders:
        return None
    base, pole = scene.encoders.counts
    return [(math.tau if scene.base is ARM else 1) / base, math.tau / pole]


class Sensors:
    """Readings of the state, with noise, through encoders, or both."""

    def __init__(self, scene: RigScene, copies: int, wraps: bool) -> None:
        self._noise, self._wraps, self._count = scene.noise, wraps, resolution_of(scene)
        self._zero_error = Randomised(scene.encoders.zero_error if scene.encoders else 0.0, copies)

    def reset(self, streams: Streams, copies: Ints) -> None:
        self._zero_error.draw(streams, copies)

    def read(self, states: Floats, streams: Streams, copies: Copies) -> Floats:
        """Return the four readings of each state, or the two of encoders, in metres and radians."""
        readings, angle = states.copy(), 2
        if any(self._noise):
            readings += streams.normal(4, copies) * self._noise
        if count := self._count:
            readings[:, 2] += self._zero_error.values[copies]
            readings, angle = np.rint(readings[:, ::2] / count) * count, 1
        if self._wraps:
            readings[:, angle] = wrapped(readings[:, angle])
        return readings

"""A wheeled body's dimensions, with all that a scene leaves out filled in."""

import math
from typing import NamedTuple

import numpy as np

from robosim.kinds.rover.robots.keys import RobotKeys
from robosim.world.randomisation import highest

# A geared motor resists spinning up as this share of the robot's mass would, on each side.
ROTOR = 0.25
PRELOAD = 0.12  # the share of the weight that a sprung caster bears at rest, beside its due
HEADROOM = 1.3  # of the default torque, over what the limits on acceleration ask


class Chassis(NamedTuple):
    radius: float
    height: float
    wheel_radius: float
    track: float
    wheelbase: float  # 0 unless its front wheels steer
    supports: tuple[float, float]
    centre_of_mass: tuple[float, float]
    gyration: tuple[float, float, float]  # inertia over mass, about x, y and z
    mass: float  # the usual one, which the default torque suits

    @classmethod
    def of(cls, keys: RobotKeys, steers: bool = False) -> "Chassis":
        radius, urdf = keys.radius, keys.urdf
        height = keys.height or 1.25 * radius
        wheelbase = (keys.wheelbase or 0.75 * radius) * steers
        rear, front = keys.supports or (-radius * 5 / 6, radius * 5 / 6)
        x, z = keys.centre_of_mass or (wheelbase / 2, height / 3)
        # The driven wheels must bear enough of the weight to drive by.
        x = min(max(x, 0.2 * wheelbase), 0.7 * wheelbase) if steers else _within(x, rear, front)
        gyration = np.array([0.3, 0.3, 0.4]) * (radius - x * steers) ** 2
        if urdf:
            gyration = np.array(urdf.inertia) / urdf.mass
        mass = urdf.mass if urdf else 2 * (radius / 0.12) ** 3
        wheel_radius, track = keys.sizes
        xx, yy, zz = gyration.tolist()
        return cls(
            radius,
            height,
            wheel_radius,
            track,
            wheelbase,
            (rear, front),
            (x, z),
            (xx, yy, zz),
            mass,
        )

    @property
    def caster_loads(self) -> tuple[float, float]:
        """The shares of the weight on the rear and the front caster, which keep it level."""
        (rear, front), x = self.supports, self.centre_of_mass[0]
        moment = PRELOAD * min(-rear, front)
        return (moment + max(0, -x)) / -rear, (moment + max(0, x)) / front

    @property
    def traction(self) -> float:
        """The share of the weight on the driven wheels, at rest."""
        if self.wheelbase:
            return 1 - self.centre_of_mass[0] / self.wheelbase
        return 1 - sum(self.caster_loads)

    @property
    def turning(self) -> float:
        """Inertia over mass, about the upright through the middle of the driven axle."""
        return self.gyration[2] + self.centre_of_mass[0] ** 2

    def torque_for(self, acceleration: float, turn_acceleration: float) -> float:
        """Return what each motor needs for both at once."""
        turning = self.turning / self.track + ROTOR * self.track / 2
        force = self.mass * ((0.5 + ROTOR) * acceleration + turning * turn_acceleration)
        return force * self.wheel_radius

    def default_torque(self, keys: RobotKeys) -> float:
        steepest = max(highest(keys.acceleration), highest(keys.braking or 0.0))
        return HEADROOM * self.torque_for(steepest, highest(keys.turn_acceleration))

    def tightest_curvature(self, steering: float) -> float:
        return math.tan(steering) / self.wheelbase


def _within(x: float, rear: float, front: float) -> float:
    return min(max(x, 0.4 * rear), 0.4 * front)

"""A wheeled robot's keys, and its dimensions with all that a scene leaves out filled in.

The robot's frame has x ahead, from under the middle of the driven axle.
"""

import math
from contextlib import suppress
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Name, Record, Share
from robosim.urdf.description import MAX_CORNERS, Coordinate, Corner, RobotDescription
from robosim.world.randomisation import Uniform, highest

FASTEST_WHEEL = 1000.0  # rad/s
# A geared motor resists spinning up as this share of the robot's mass would, on each side.
ROTOR = 0.25
PRELOAD = 0.12  # the share of the weight that a sprung caster bears at rest, beside its due
HEADROOM = 1.3  # of the default torque, over what the limits on acceleration ask

Size = Annotated[float, Meta(ge=0.002, le=10)]
Speed = Annotated[float, Meta(gt=0, le=3)]
TurnRate = Annotated[float, Meta(gt=0, le=8)]
Amount = Annotated[float, Meta(ge=1e-6, le=1e5)]


class RobotKeys(Record, frozen=True, kw_only=True):
    """The `[robot]` table. What is absent follows the radius."""

    fallbacks: ClassVar[dict[str, str]] = {"braking": "acceleration"}  # for formulas

    # "differential", "skid", "car", or a plug-in's name under the entry points `robosim.robots`.
    drive: Name = "differential"
    # Metres, of the circle that it turns in, for which layouts leave room. Given alone, it scales
    # the footprint.
    radius: Annotated[float, Meta(ge=0.02, le=5)] = 0.12
    # The [x, y] corners of the convex outline that collides, anticlockwise; a disc if empty. Given
    # alone, it sets the radius.
    footprint: Annotated[tuple[Corner, ...], Meta(max_length=MAX_CORNERS)] = ()
    height: Size | None = None  # metres; 5/4 of the radius if absent
    wheel_radius: Size | None = None  # metres; a third of the radius if absent
    track: Size | None = None  # metres between the wheels; 4/3 of the radius if absent
    wheelbase: Size | None = None  # a car's, in metres; 3/4 of the radius if absent
    steering: Annotated[float, Meta(ge=0.05, le=1.5)] = 0.6  # a car's largest angle, in radians
    # x of the rear and the front caster, in metres; 5/6 of the radius each way if absent.
    supports: tuple[Coordinate, Coordinate] | None = None
    # x and height in metres; over the axle at a third of the height if absent. It is kept within
    # 40% of the way to a caster.
    centre_of_mass: tuple[Coordinate, Size] | None = None
    # Kilograms; if absent, 2 at a radius of 0.12 m, growing as the cube of the radius.
    mass: Amount | Uniform[Amount] | None = None
    # kg·m² about x, y and z through the centre of mass; if absent, it follows the mass and size.
    inertia: tuple[Amount, Amount, Amount] | None = None
    speed: Speed | Uniform[Speed] = 0.5  # the most m/s that a command can ask
    turn_rate: TurnRate | Uniform[TurnRate] = 2.0  # the most rad/s that a command can ask
    acceleration: Amount | Uniform[Amount] = 2.0  # the motor controller's ramp, in m/s²
    braking: Amount | Uniform[Amount] | None = None  # its ramp in slowing; `acceleration` if absent
    turn_acceleration: Amount | Uniform[Amount] = 10.0  # its ramp for turning, in rad/s²
    # N·m of each side's motor; if absent, 1.3 times what both ramps need at the default mass.
    torque: Amount | Uniform[Amount] | None = None
    wheel_noise: Share | Uniform[Share] = 0.0  # s.d. of each wheel's speed in each step, as a share
    # The path of a URDF or xacro file, or a table of its `file` and how to read it: `arguments`,
    # `front`, `up`, `joints`, `leave_out`, `wheels` and `lidar`. The file sets the keys above,
    # unless they are given too. Once loaded, this holds what the file said.
    urdf: RobotDescription | None = None

    def __post_init__(self) -> None:
        if self.footprint:
            _check_footprint(np.array(self.footprint) @ (1, 1j), self.radius)
        if self.supports and not self.supports[0] < 0 < self.supports[1]:
            raise ValueError("supports are [behind, ahead] of the axle, so the first is negative")
        rim = highest(self.speed) + highest(self.turn_rate) * self.sizes[1] / 2
        if rim > FASTEST_WHEEL * self.sizes[0]:
            raise ValueError("the wheels cannot turn that fast: lower speed, or raise wheel_radius")

    @property
    def sizes(self) -> tuple[float, float]:
        """The wheels' radius, and the distance between them."""
        return self.wheel_radius or self.radius / 3, self.track or self.radius * 4 / 3


def _check_footprint(corners: np.ndarray, radius: float) -> None:
    sides = np.roll(corners, -1) - corners
    turns = np.angle(np.roll(sides, -1) * sides.conj())
    convex = sides.all() and turns.min() > -1e-3 and math.isclose(turns.sum(), math.tau)
    if len(corners) < 3 or not convex:
        raise ValueError("footprint takes the corners of a convex outline, anticlockwise")
    if (reach := np.abs(corners).max()) > radius + 1e-6:
        raise ValueError(f"footprint reaches {reach:.6g} m, which is past radius")


def with_outline_matched(base: Data, over: Data) -> Data:
    """A footprint that is given alone sets the radius, and a radius alone scales the footprint."""
    with suppress(TypeError, ValueError, KeyError):  # what is wrong with them, the schema says
        if over.get("footprint") and "radius" not in over:
            return over | {"radius": float(np.hypot(*np.array(over["footprint"], float).T).max())}
        if base.get("footprint") and "footprint" not in over:
            corners = np.array(base["footprint"]) * over["radius"] / base["radius"]
            return over | {"footprint": corners.tolist()}
    return over


class Chassis(NamedTuple):
    """The dimensions of a wheeled body, in metres and kilograms."""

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
        wheelbase = (keys.wheelbase or 0.75 * radius) if steers else 0.0
        rear, front = keys.supports or (-radius * 5 / 6, radius * 5 / 6)
        x, z = keys.centre_of_mass or (wheelbase / 2, height / 3)
        # The driven wheels must bear enough of the weight to drive by.
        least, most = (0.2 * wheelbase, 0.7 * wheelbase) if steers else (0.4 * rear, 0.4 * front)
        x = min(max(x, least), most)
        gyration = np.array([0.3, 0.3, 0.4]) * (radius - x if steers else radius) ** 2
        if urdf:
            gyration = np.array(urdf.inertia) / urdf.mass
        mass = urdf.mass if urdf else 2 * (radius / 0.12) ** 3
        if keys.inertia:
            gyration = np.array(keys.inertia) / highest(keys.mass or mass)
        xx, yy, zz = gyration.tolist()
        sizes = radius, height, *keys.sizes, wheelbase
        return cls(*sizes, (rear, front), (x, z), (xx, yy, zz), mass)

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

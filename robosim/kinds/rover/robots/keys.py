"""The `[robot]` table. Its frame has x ahead, from under the middle of the driven axle."""

import math
from contextlib import suppress
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Name, Record, Share
from robosim.kinds.rover.urdf.description import MAX_CORNERS, Coordinate, Corner, Description
from robosim.world.randomisation import Uniform, highest

FASTEST_WHEEL = 1000.0  # rad/s

Size = Annotated[float, Meta(ge=0.002, le=10)]
Speed = Annotated[float, Meta(gt=0, le=3)]
TurnRate = Annotated[float, Meta(gt=0, le=8)]
Amount = Annotated[float, Meta(ge=1e-6, le=1e5)]


class RobotKeys(Record, frozen=True, kw_only=True):
    """What is absent follows the radius."""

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
    speed: Speed | Uniform[Speed] = 0.5  # the most m/s that a command can ask
    turn_rate: TurnRate | Uniform[TurnRate] = 2.0  # the most rad/s that a command can ask
    acceleration: Amount | Uniform[Amount] = 2.0  # the motor controller's ramp, in m/s²
    braking: Amount | Uniform[Amount] | None = None  # its ramp in slowing; `acceleration` if absent
    turn_acceleration: Amount | Uniform[Amount] = 10.0  # its ramp for turning, in rad/s²
    # N·m of each side's motor; if absent, 1.3 times what both ramps need at the default mass.
    torque: Amount | Uniform[Amount] | None = None
    wheel_noise: Share | Uniform[Share] = 0.0  # s.d. of each wheel's speed in each step, as a share
    # The path of a URDF or xacro file, or a table of its `file` and xacro's `arguments`. The file
    # sets the keys above, unless they are given too. Once loaded, this holds what the file said.
    urdf: Description | None = None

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

"""The `[robot]` table. Its frame has x ahead, from under the middle of the driven axle."""

import math
from contextlib import suppress
from typing import Annotated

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

    drive: Name = "differential"  # a name under the entry points `robosim.robots`
    radius: Annotated[float, Meta(ge=0.02, le=5)] = 0.12  # of the circle that it turns in
    footprint: Annotated[tuple[Corner, ...], Meta(max_length=MAX_CORNERS)] = ()  # or else a disc
    height: Size | None = None
    wheel_radius: Size | None = None
    track: Size | None = None
    wheelbase: Size | None = None  # a car's
    steering: Annotated[float, Meta(ge=0.05, le=1.5)] = 0.6  # a car's largest angle
    supports: tuple[Coordinate, Coordinate] | None = None  # x of the rear and the front caster
    centre_of_mass: tuple[Coordinate, Size] | None = None  # x and height
    mass: Amount | Uniform[Amount] | None = None
    speed: Speed | Uniform[Speed] = 0.5
    turn_rate: TurnRate | Uniform[TurnRate] = 2.0
    acceleration: Amount | Uniform[Amount] = 2.0
    turn_acceleration: Amount | Uniform[Amount] = 10.0
    torque: Amount | Uniform[Amount] | None = None  # of each side's motor
    wheel_noise: Share | Uniform[Share] = 0.0  # s.d. of each wheel's speed, as a share
    urdf: Description | None = None  # what its file said; the keys above are what counts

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

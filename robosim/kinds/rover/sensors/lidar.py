"""A planar scanner."""

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from robosim import plugins
from robosim.abstraction import Field
from robosim.arrays import Floats, Ints
from robosim.checking import Record, Share
from robosim.kinds.rover.robots.chassis import Chassis
from robosim.kinds.rover.sensors.sensor import GroundTruth, Sensor
from robosim.kinds.rover.urdf.description import MAX_BEAMS, Coordinate
from robosim.world.randomisation import Randomised, Uniform, highest

LOST = 0.0  # as many real lidars report it; JSON has no NaN

Radians = Annotated[float, Meta(ge=-6.3, le=6.3)]


class LidarKeys(Record, frozen=True):
    beams: Annotated[int, Meta(ge=2, le=MAX_BEAMS)] = 16  # how many ranges it reads
    # Radians; a full circle starts behind the robot.
    field_of_view: Annotated[float, Meta(gt=0, le=6.3)] = math.pi
    range: Annotated[float, Meta(ge=0.1, le=100)] = 3.0  # metres; a miss reads this
    noise: Share | Uniform[Share] = 0.0  # s.d. of each range that hits, in metres
    # Metres; a nearer hit is lost, and reads 0.
    min_range: Annotated[float, Meta(ge=0, le=100)] = 0.0
    dropout: Share | Uniform[Share] = 0.0  # the chance that any reading is lost
    # x and y in metres, and yaw in radians, on the robot.
    mount: tuple[Coordinate, Coordinate, Radians] = (0.0, 0.0, 0.0)
    upside_down: bool = False  # if so, the angles of its own scans run clockwise
    view_centre: Radians = 0.0  # the middle of its view, among the angles of its own scans

    def __post_init__(self) -> None:
        if self.min_range >= self.range:
            raise ValueError("min_range must be below range")

    def angles(self) -> Floats:
        """Return the beams' directions from the robot's heading, from right to left.

        A full circle starts behind the robot however the lidar is turned, and doubles no beam.
        """
        widest = math.pi * (1 - 1 / self.beams)
        if self.field_of_view / 2 >= widest - 1e-3:
            return np.linspace(-widest, widest, self.beams)
        half = self.field_of_view / 2
        return np.linspace(self.facing() - half, self.facing() + half, self.beams)

    def facing(self) -> float:
        """Return the direction of the middle of its view, from the robot's heading."""
        offset = -self.view_centre if self.upside_down else self.view_centre
        return math.remainder(self.mount[2] + offset, math.tau)


class Lidar(Sensor):
    """Ranges along level beams, from its mount. A miss reads its full range."""

    Keys = LidarKeys

    def __init__(self, keys: LidarKeys, truth: GroundTruth) -> None:
        super().__init__(keys, truth)
        self._angles = keys.angles()
        self._noise = Randomised(keys.noise, len(truth.goals))
        self._dropout = Randomised(keys.dropout, len(truth.goals))

    @classmethod
    def fields(cls, keys: LidarKeys, scene: Any) -> list[Field]:
        steers = not plugins.load("robot", scene.robot.drive).spins
        ranges = Field(
            "ranges",
            "m",
            0,
            keys.range,
            keys.beams,
            angles=tuple(keys.angles().tolist()),
            radius=scene.robot.radius,
            mount=keys.mount[:2],
            drops=highest(keys.dropout) > 0,
            footprint=scene.robot.footprint,
            wheelbase=Chassis.of(scene.robot, steers).wheelbase,
        )
        return [ranges]

    def reset(self, copies: Ints) -> None:
        self._noise.draw(self.truth.streams, copies)
        self._dropout.draw(self.truth.streams, copies)

    def read(self, copies: Ints) -> Floats:
        keys, truth = self.keys, self.truth
        truth.ranges[copies] = ranges = truth.cast(copies, self._angles, keys.range, keys.mount)
        if self._noise.highest:
            noise = self._noise.values[copies, None] * truth.streams.normal(keys.beams, copies)
            ranges = np.where(ranges < keys.range, (ranges + noise).clip(0, keys.range), ranges)
        if keys.min_range:
            ranges[ranges < keys.min_range] = LOST
        if self._dropout.highest:
            chances = truth.streams.uniform(keys.beams, copies)
            ranges[chances < self._dropout.values[copies, None]] = LOST
        return ranges

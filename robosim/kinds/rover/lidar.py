"""A planar scanner."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from robosim import plugins
from robosim.abstraction import Field
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import Record, Share
from robosim.kinds.rover.robots.chassis import Chassis
from robosim.kinds.rover.sensors import GroundTruth, Sensor
from robosim.urdf.description import MAX_BEAMS, Coordinate
from robosim.world.randomisation import Randomised, Uniform, highest

LOST = 0.0  # as many real lidars report it; JSON has no NaN

Radians = Annotated[float, Meta(ge=-6.3, le=6.3)]
Post = tuple[Coordinate, Coordinate, Annotated[float, Meta(gt=0, le=1)]]

# What each driver puts in a ROS scan for a miss, for a failed reading, and for a hit too near.
DRIVERS = {
    "plain": (math.inf, math.nan, math.nan),
    "rep117": (math.inf, math.nan, -math.inf),
    "rplidar": (math.inf, math.inf, math.inf),
    "turtlebot3": (0.0, 0.0, 0.0),
}


class LidarKeys(Record, frozen=True):
    beams: Annotated[int, Meta(ge=2, le=MAX_BEAMS)] = 16  # how many ranges it reads
    # Radians; a full circle starts behind the robot.
    field_of_view: Annotated[float, Meta(gt=0, le=6.3)] = math.pi
    range: Annotated[float, Meta(ge=0.1, le=100)] = 3.0  # metres; a miss reads this
    noise: Share | Uniform[Share] = 0.0  # s.d. of each range that hits, in metres
    # Metres; a nearer hit is lost, and reads 0.
    min_range: Annotated[float, Meta(ge=0, le=100)] = 0.0
    dropout: Share | Uniform[Share] = 0.0  # the chance that any reading is lost
    blackout: Share = 0.0  # the chance that a whole scan is lost
    # Whose scans it imitates. With rplidar and turtlebot3, what is lost reads as a miss.
    driver: Literal["plain", "rep117", "rplidar", "turtlebot3"] = "plain"
    # Sectors that a filter removes, each from one direction anticlockwise to another, from ahead.
    masked: Annotated[tuple[tuple[Radians, Radians], ...], Meta(max_length=32)] = ()
    # The robot's own parts that it sees: the x, y and radius of each, in metres.
    posts: Annotated[tuple[Post, ...], Meta(max_length=32)] = ()
    # x and y in metres, and yaw in radians, on the robot.
    mount: tuple[Coordinate, Coordinate, Radians] = (0.0, 0.0, 0.0)
    upside_down: bool = False  # if so, the angles of its own scans run clockwise
    view_centre: Radians = 0.0  # the middle of its view, among the angles of its own scans

    def __post_init__(self) -> None:
        if self.min_range >= self.range:
            raise ValueError("min_range must be below range")
        if any(math.dist(post[:2], self.mount[:2]) <= post[2] for post in self.posts):
            raise ValueError("posts must stand clear of the lidar's mount")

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

    def masked_beams(self) -> Flags:
        masked = np.zeros(self.beams, bool)
        for first, last in self.masked:
            width = last - first if last >= first else (last - first) % math.tau
            masked |= np.abs(wrapped(self.angles() - first - width / 2)) <= width / 2
        return masked

    def ranges_to_posts(self) -> Floats:
        """Return how far each beam goes before it meets one of `posts`, or else inf."""
        ranges = np.full(self.beams, np.inf)
        for x, y, radius in self.posts:
            centre = complex(x - self.mount[0], y - self.mount[1]) * np.exp(-1j * self.angles())
            hit = (np.abs(centre.imag) < radius) & (centre.real > 0)
            surface = centre.real[hit] - np.sqrt(radius**2 - centre.imag[hit] ** 2)
            ranges[hit] = np.minimum(ranges[hit], surface)
        return ranges

    def as_reported(self, ranges: Floats, true_ranges: Floats) -> Floats:
        """Return observed ranges as its driver, and any filter, would put them in a ROS scan."""
        miss, failed, too_near = DRIVERS[self.driver]
        near = np.minimum(true_ranges, self.ranges_to_posts()) < self.min_range
        return np.select(
            [self.masked_beams(), ranges >= self.range, ranges > LOST, near],
            [self.range + 1, miss, ranges, too_near],
            failed,
        )


class Lidar(Sensor):
    """Ranges along level beams, from its mount. A miss reads its full range."""

    Keys = LidarKeys

    def __init__(self, keys: LidarKeys, truth: GroundTruth) -> None:
        super().__init__(keys, truth)
        self._angles = keys.angles()
        self._posts, self._masked = keys.ranges_to_posts(), keys.masked_beams()
        miss, failed, _ = DRIVERS[keys.driver]
        self._lost = keys.range if failed == miss else LOST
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
        if keys.posts:
            ranges = np.minimum(ranges, self._posts)
        if self._noise.highest:
            noise = self._noise.values[copies, None] * truth.streams.normal(keys.beams, copies)
            ranges = np.where(ranges < keys.range, (ranges + noise).clip(0, keys.range), ranges)
        if keys.min_range:
            ranges[ranges < keys.min_range] = self._lost
        if self._dropout.highest:
            chances = truth.streams.uniform(keys.beams, copies)
            ranges[chances < self._dropout.values[copies, None]] = self._lost
        if keys.blackout:
            ranges[truth.streams.uniform(1, copies)[:, 0] < keys.blackout] = self._lost
        if keys.masked:
            ranges[:, self._masked] = LOST
        return ranges

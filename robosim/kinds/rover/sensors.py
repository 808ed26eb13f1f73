"""What a rover observes. Each sensor adds its fields to the observation, in turn.

To add one, subclass `Sensor` here, as `Bumper` does, and name it under `robosim.sensors` in
pyproject.toml. A scene then fits it with `sensors.NAME = true`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from robosim import plugins
from robosim.abstraction import Field
from robosim.abstraction.lidar import point_at, sighting, wrapped
from robosim.arrays import Array, Flags, Floats, Ints
from robosim.checking import NonNegative, Record, Share
from robosim.kinds.rover.chassis import Chassis
from robosim.urdf.description import MAX_BEAMS, Coordinate
from robosim.world.randomisation import Randomised, Uniform, highest
from robosim.world.streams import Streams

if TYPE_CHECKING:
    from robosim.geometry.obstacles import Obstacles
    from robosim.kinds.rover.robot import Robot
    from robosim.kinds.rover.scene import RoverScene


@dataclass
class GroundTruth:
    """The true state of every copy. Arrays have a row for each."""

    scene: "RoverScene"
    streams: Streams  # draw noise from these alone, and runs repeat
    robot: "Robot"
    obstacles: "Obstacles"
    goals: Floats
    mover_velocities: Floats
    ranges: Floats  # along the lidar's beams, with no noise
    touched: Flags  # at any moment of the last step

    def cast(
        self, copies: Ints, angles: Floats, reach: float, mount: tuple[float, ...] = (0.0, 0.0)
    ) -> Floats:
        """Return the ranges from a point on each robot, along rising angles from its heading."""
        origins = self.robot.motion.take(copies, axis=0)
        if mount[0] or mount[1]:
            x, y = mount[:2]
            origins[:, :2] = point_at(origins, np.hypot(x, y), np.arctan2(y, x))
        return self.obstacles.cast(copies, origins, np.asarray(angles, float), float(reach))


class Sensor(ABC):
    """One sensor, on every copy's robot. Name a subclass under `robosim.sensors`."""

    Keys: ClassVar[type[Record]] = Record  # those of `[sensors.NAME]`

    def __init__(self, keys: Any, truth: GroundTruth) -> None:
        self.keys, self.truth = keys, truth

    @classmethod
    @abstractmethod
    def fields(cls, keys: Any, scene: "RoverScene") -> list[Field]:
        """Name the columns that it adds."""

    @abstractmethod
    def read(self, copies: Ints) -> Floats:
        """Return those columns, with a row for each of some copies."""

    def reset(self, copies: Ints) -> None:  # noqa: B027
        """Begin an episode in some copies."""

    def advance(self) -> None:  # noqa: B027
        """Note that `scene.dt` has passed in every copy."""

    def lines(self, copy: int) -> Floats:
        """Return the (n, 2, 2) ends of lines for views to draw, in the robot's frame."""
        return np.zeros((0, 2, 2))


class Bumper(Sensor):
    """A switch all round the body, which reads 1 after a touch. Obstacles then push back."""

    @classmethod
    def fields(cls, keys: Any, scene: Any) -> list[Field]:
        return [Field("bumper", "", 0, 1, discrete=True)]

    def read(self, copies: Ints) -> Floats:
        return self.truth.touched[copies, None].astype(float)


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
    """A planar scanner, which reads ranges along level beams. A miss reads its full range."""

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


# Standard deviations for a drift of 1. An episode keeps its errors of calibration: the share of
# each metre and of each radian, and the radians in a metre from wheels of unequal size
# (Borenstein and Feng, 1996). The floor adds radians in proportion to the root of the distance.
CALIBRATION = np.array([0.4, 0.4, 0.2])
ROUGHNESS = 0.2


class OdometryKeys(Record, frozen=True):
    # 0 is exact. Otherwise the pose comes from the wheels alone, with errors of calibration in each
    # episode, and is off by about this share of a straight 10 m. The task still judges the true
    # pose.
    drift: Share | Uniform[Share] = 0.0
    start_known: bool = True  # if not, it reckons from the middle of the bounds, facing along x

    @property
    def exact(self) -> bool:
        return self.start_known and not highest(self.drift)


class Odometry(Sensor):
    """Dead reckoning from the wheels alone, or the true motion if the keys say that it is exact."""

    Keys = OdometryKeys

    def __init__(self, keys: OdometryKeys, truth: GroundTruth) -> None:
        super().__init__(keys, truth)
        copies = len(truth.goals)
        self._drift = Randomised(keys.drift, copies)
        self._reckoned = np.zeros((copies, 5))
        self._rolled, self._errors = np.zeros((copies, 2)), np.zeros((copies, 3))

    @classmethod
    def fields(cls, keys: OdometryKeys, scene: Any) -> list[Field]:
        left, bottom, right, top = scene.bounds
        speed, turn_rate = 2 * highest(scene.robot.speed), 2 * highest(scene.robot.turn_rate)
        (ahead, around), dt = scene.accelerations.tolist(), scene.dt
        braking = highest(scene.robot.braking or 0.0)
        motion = [
            Field("x", "m", left, right),
            Field("y", "m", bottom, top),
            Field("heading", "rad", -np.pi, np.pi),
            Field("speed", "m/s", -speed, speed, acceleration=ahead, braking=braking, dt=dt),
            Field(
                "turn_rate", "rad/s", -turn_rate, turn_rate, odd=True, acceleration=around, dt=dt
            ),
        ]
        goal = [
            Field("goal_distance", "m", 0, float(np.hypot(right - left, top - bottom))),
            Field("goal_bearing", "rad", -np.pi, np.pi, odd=True),
        ]
        return motion if scene.goal == "none" else motion + goal

    def reset(self, copies: Ints) -> None:
        if self.keys.exact:
            return
        truth = self.truth
        self._drift.draw(truth.streams, copies)
        sizes = self._drift.values[copies, None] * CALIBRATION
        self._errors[copies] = sizes * truth.streams.normal(3, copies)
        self._reckoned[copies], self._rolled[copies] = truth.robot.motion[copies, :5], 0
        if not self.keys.start_known:
            left, bottom, right, top = truth.scene.bounds
            self._reckoned[copies, :3] = (left + right) / 2, (bottom + top) / 2, 0

    def advance(self) -> None:
        if self.keys.exact:
            return
        truth, reckoned = self.truth, self._reckoned
        earlier, self._rolled = self._rolled, truth.robot.rolled(np.arange(len(reckoned)))
        (left, right), (too_far, too_round, veer) = (self._rolled - earlier).T, self._errors.T
        distance = (left + right) / 2 * (1 + too_far)
        jolt = ROUGHNESS * self._drift.values * truth.streams.normal(1)[:, 0]
        turn = (right - left) / truth.scene.robot.sizes[1] * (1 + too_round)
        turn += veer * distance + jolt * np.sqrt(np.abs(distance))

        course = reckoned[:, 2] + turn / 2
        reckoned[:, 0] += distance * np.cos(course)
        reckoned[:, 1] += distance * np.sin(course)
        reckoned[:, 2] = wrapped(reckoned[:, 2] + turn)
        reckoned[:, 3], reckoned[:, 4] = distance / truth.scene.dt, turn / truth.scene.dt

    def read(self, copies: Ints) -> Floats:
        truth = self.truth
        motion = (truth.robot.motion if self.keys.exact else self._reckoned).take(copies, axis=0)
        if truth.scene.goal == "none":
            return motion[:, :5]
        columns = np.empty((len(copies), 7))
        columns[:, :5] = motion[:, :5]
        columns[:, 5], columns[:, 6] = sighting(motion, truth.goals.take(copies, axis=0))
        return columns


Sizes = tuple[NonNegative, NonNegative, NonNegative, NonNegative]  # one for each field


class ImuKeys(Record, frozen=True):
    # s.d. of imu_ahead and imu_left (m/s²), imu_turn_rate (rad/s) and imu_pitch (rad, nose down).
    noise: Sizes = (0.02, 0.02, 0.002, 0.001)
    bias: Sizes = (0.05, 0.05, 0.005, 0.002)  # s.d. of an offset to each, which lasts an episode


class Imu(Sensor):
    """An inertial measurement unit at the middle of the axle.

    It reads specific force ahead and to the left, as a mean over `dt`; the turn rate; and pitch.
    """

    Keys = ImuKeys

    def __init__(self, keys: ImuKeys, truth: GroundTruth) -> None:
        super().__init__(keys, truth)
        self._speed, self._gain = np.zeros((2, len(truth.goals)))
        self._bias = np.zeros((len(truth.goals), 4))

    @classmethod
    def fields(cls, keys: ImuKeys, scene: Any) -> list[Field]:
        return [
            Field("imu_ahead", "m/s²", -160, 160),
            Field("imu_left", "m/s²", -160, 160, odd=True),
            Field("imu_turn_rate", "rad/s", -35, 35, odd=True),
            Field("imu_pitch", "rad", -np.pi / 2, np.pi / 2),
        ]

    def reset(self, copies: Ints) -> None:
        self._speed[copies] = self._gain[copies] = 0
        self._bias[copies] = self.keys.bias * self.truth.streams.normal(4, copies)

    def advance(self) -> None:
        speed = self.truth.robot.motion[:, 3].copy()
        self._gain, self._speed = (speed - self._speed) / self.truth.scene.dt, speed

    def read(self, copies: Ints) -> Floats:
        truth = self.truth
        speed, turn_rate, pitch = truth.robot.motion[copies, 3:].T
        ahead = self._gain[copies] * np.cos(pitch) - truth.scene.gravity * np.sin(pitch)
        true = np.column_stack([ahead, speed * turn_rate, turn_rate, pitch])
        return true + self._bias[copies] + self.keys.noise * truth.streams.normal(4, copies)


TRACKED_ROBOTS = 8


class MoverTracker(Sensor):
    """A perfect tracker, which is told each mover's place and velocity in the robot's frame.

    With no movers it follows the nearest eight of the other robots that the lidar can see. What the
    lidar cannot see reads as standing still, at the lidar's range behind the robot.
    """

    def __init__(self, keys: Any, truth: GroundTruth) -> None:
        super().__init__(keys, truth)
        self._angles = truth.scene.lidar.angles()

    @classmethod
    def fields(cls, keys: Any, scene: Any) -> list[Field]:
        count, radius, speed = scene.movers.count, scene.movers.radius, scene.movers.speed[1]
        if not count:
            count, radius, speed = TRACKED_ROBOTS, scene.robot.radius, 2 * scene.limits[0].item()
        most = max(scene.lidar.range, speed)
        return [Field("movers", "m and m/s", -most, most, size=4 * count, radius=radius)]

    def read(self, copies: Ints) -> Floats:
        truth, scene = self.truth, self.truth.scene
        poses = truth.robot.motion[copies]
        turn = np.exp(-1j * poses[:, 2:3])
        if scene.movers.count:
            place = ((truth.obstacles.movers[copies, :, :2] - poses[:, None, :2]) @ (1, 1j)) * turn
            velocity = (truth.mover_velocities[copies] @ (1, 1j)) * turn
            seen = self._sees(copies, place, scene.movers.radius)
        else:
            place, velocity, seen = self._nearest_robots(copies, turn)
        tracks = np.stack([np.where(seen, place, -scene.lidar.range), velocity * seen], axis=2)
        return tracks.view(float).reshape(len(copies), -1)

    def _nearest_robots(self, copies: Ints, turn: Array) -> tuple[Array, Array, Flags]:
        """Return their places and velocities, with those that are seen first, nearest first."""
        motion, scene, own = self.truth.robot.motion, self.truth.scene, copies[:, None]
        numbers = np.arange(max(scene.robots, TRACKED_ROBOTS))
        others = own - own % scene.robots + numbers
        there = (numbers < scene.robots) & (others < len(motion)) & (others != own)
        others = np.where(there, others, own)
        places = motion[:, 0] + 1j * motion[:, 1]
        velocities = motion[:, 3] * np.exp(1j * motion[:, 2])
        place = (places[others] - places[own]) * turn
        seen = there & self._sees(copies, place, scene.robot.radius)
        order = np.where(seen, np.abs(place), np.inf).argsort(axis=1, kind="stable")
        nearest = np.arange(len(copies))[:, None], order[:, :TRACKED_ROBOTS]
        return place[nearest], velocities[others[nearest]] * turn, seen[nearest]

    def _sees(self, copies: Ints, place: Array, radius: float) -> Flags:
        """Tell which discs of a radius, at places in the robot's frame, the lidar can see."""
        truth, lidar, angles = self.truth, self.truth.scene.lidar, self._angles
        sighted, spacing = place - complex(*lidar.mount[:2]), angles[1] - angles[0]
        middle = (angles[0] + angles[-1]) / 2
        beam = (np.angle(sighted * np.exp(-1j * middle)) + middle - angles[0]) / spacing
        nearest = beam.round().clip(0, len(angles) - 1).astype(np.int64)
        clear = np.take_along_axis(truth.ranges[copies], nearest, axis=1)
        clear = np.minimum(clear + 1.1 * radius, lidar.range)
        return (np.abs(sighted) < clear) & (np.abs(beam - nearest) <= 1)

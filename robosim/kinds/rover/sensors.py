"""What a rover observes. Each sensor adds its fields to the observation, in turn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import point_at, sighting, wrapped
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import NonNegative, Record, Share
from robosim.world.randomisation import Randomised, Uniform, highest
from robosim.world.streams import Streams

# JOINED: What a rover's world asks of a sensor, and what it lets one measure.

if TYPE_CHECKING:
    from robosim.geometry.obstacles import Obstacles
    from robosim.kinds.rover.robots.robot import Robot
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
    """Name a subclass under the entry points `robosim.sensors`. `[sensors.NAME]` then fits it."""

    Keys: ClassVar[type[Record]] = Record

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


# JOINED: Where the robot takes itself to be, and so where it takes its goal to lie.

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
        return motion + goal * (scene.goal != "none")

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


# JOINED: An inertial measurement unit at the middle of the axle.

Sizes = tuple[NonNegative, NonNegative, NonNegative, NonNegative]  # one for each field


class ImuKeys(Record, frozen=True):
    # s.d. of imu_ahead and imu_left (m/s²), imu_turn_rate (rad/s) and imu_pitch (rad, nose down).
    noise: Sizes = (0.02, 0.02, 0.002, 0.001)
    bias: Sizes = (0.05, 0.05, 0.005, 0.002)  # s.d. of an offset to each, which lasts an episode


class Imu(Sensor):
    """Specific force ahead and to the left, as a mean over `dt`; the turn rate; and the pitch."""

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


# JOINED: A switch all round the footprint. With one fitted, obstacles push back and episodes go on.


class Bumper(Sensor):
    """1 if the robot touched anything in the last step."""

    @classmethod
    def fields(cls, keys: Any, scene: Any) -> list[Field]:
        return [Field("bumper", "", 0, 1, discrete=True)]

    def read(self, copies: Ints) -> Floats:
        return self.truth.touched[copies, None].astype(float)


# JOINED: Follows the movers that the lidar can see. It is told their true places and velocities.


class Tracker(Sensor):
    """Each mover's place and velocity in the robot's frame.

    One that the lidar cannot see reads as standing still, at the lidar's range behind the robot.
    """

    @classmethod
    def fields(cls, keys: Any, scene: Any) -> list[Field]:
        most = max(scene.lidar.range, scene.movers.speed[1])
        count, radius = scene.movers.count, scene.movers.radius
        return [Field("movers", "m and m/s", -most, most, size=4 * count, radius=radius)]

    def read(self, copies: Ints) -> Floats:
        truth, lidar = self.truth, self.truth.scene.lidar
        poses, angles = truth.robot.motion[copies], lidar.angles()
        turn = np.exp(-1j * poses[:, 2:3])
        place = ((truth.obstacles.movers[copies, :, :2] - poses[:, None, :2]) @ (1, 1j)) * turn
        velocity = (truth.mover_velocities[copies] @ (1, 1j)) * turn

        sighted, spacing = place - complex(*lidar.mount[:2]), angles[1] - angles[0]
        middle = (angles[0] + angles[-1]) / 2
        beam = (np.angle(sighted * np.exp(-1j * middle)) + middle - angles[0]) / spacing
        nearest = beam.round().clip(0, len(angles) - 1).astype(np.int64)
        clear = np.take_along_axis(truth.ranges[copies], nearest, axis=1)
        clear = np.minimum(clear + 1.1 * truth.scene.movers.radius, lidar.range)
        seen = (np.abs(sighted) < clear) & (np.abs(beam - nearest) <= 1)
        tracks = np.stack([np.where(seen, place, -lidar.range), velocity * seen], axis=2)
        return tracks.view(float).reshape(len(copies), -1)

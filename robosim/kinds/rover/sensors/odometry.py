"""Where the robot takes itself to be, and so where it takes its goal to lie."""

from typing import Any

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import sighting, wrapped
from robosim.arrays import Floats, Ints
from robosim.checking import Record, Share
from robosim.kinds.rover.sensors.sensor import GroundTruth, Sensor
from robosim.world.randomisation import Randomised, Uniform, highest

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

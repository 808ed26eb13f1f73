"""An inertial measurement unit at the middle of the axle."""

from typing import Any

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Floats, Ints
from robosim.checking import NonNegative, Record
from robosim.kinds.rover.sensors.sensor import GroundTruth, Sensor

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

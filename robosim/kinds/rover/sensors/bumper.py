"""A switch all round the footprint. With one fitted, obstacles push back and episodes go on."""

from typing import Any

from robosim.abstraction import Field
from robosim.arrays import Floats, Ints
from robosim.kinds.rover.sensors.sensor import Sensor


class Bumper(Sensor):
    """1 if the robot touched anything in the last step."""

    @classmethod
    def fields(cls, keys: Any, scene: Any) -> list[Field]:
        return [Field("bumper", "", 0, 1, discrete=True)]

    def read(self, copies: Ints) -> Floats:
        return self.truth.touched[copies, None].astype(float)

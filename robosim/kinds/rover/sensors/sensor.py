"""What a rover's world asks of a sensor, and what it lets one measure."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import point_at
from robosim.arrays import Flags, Floats, Ints
from robosim.checking import Record
from robosim.world.streams import Streams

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

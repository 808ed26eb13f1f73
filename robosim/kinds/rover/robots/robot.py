"""What a rover's world asks of its robot."""

from abc import ABC, abstractmethod

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.geometry.obstacles import Footprint, Obstacles
from robosim.kinds.rover.scene import RoverScene
from robosim.world.streams import Streams


class Robot(ABC):
    """A body in each copy of a world. Name a subclass under the entry points `robosim.robots`.

    The world tests the footprint along each path. Only in a `solid` scene need the body heed
    the obstacles itself, since otherwise a touch ends the episode.
    """

    spins = True  # it can turn on the spot

    def __init__(
        self, scene: RoverScene, copies: int, obstacles: Obstacles, streams: Streams
    ) -> None:
        self.scene, self.copies, self.obstacles, self.streams = scene, copies, obstacles, streams
        corners = np.array(scene.robot.footprint).reshape(-1, 2)
        self.footprint = Footprint(corners, scene.robot.radius)
        # Keep this true: x, y, heading, speed, turn rate, and pitch with the nose down.
        self.motion = np.zeros((copies, 6))

    def reset(self, copies: Ints, poses: Floats) -> None:
        """Set some copies down at rest, each at an x, y and heading."""
        self.motion[copies] = 0
        self.motion[copies, :3] = poses

    @abstractmethod
    def drive(self, command: Floats) -> Floats:
        """Follow a speed and a turn rate for `scene.dt`, and return the path.

        That is (copies, poses, 3) at even times, both ends included, with unwrapped headings.
        """

    @abstractmethod
    def rolled(self, copies: Ints) -> Floats:
        """Return the metres that the left and right wheels have rolled in this episode."""

    def look(self, copy: int) -> Data:
        wheels = self.rolled(np.array([copy]))[0] / self.scene.robot.sizes[0]
        return {"wheels": wheels.tolist(), "pitch": float(self.motion[copy, 5]), "steering": 0.0}

    def forget(self) -> None:  # noqa: B027
        """Lose every trace of earlier episodes."""

    def close(self) -> None:  # noqa: B027
        """Free what garbage collection would not."""

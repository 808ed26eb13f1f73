"""Follows the movers that the lidar can see. It is told their true places and velocities."""

from typing import Any

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Floats, Ints
from robosim.kinds.rover.sensors.sensor import Sensor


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

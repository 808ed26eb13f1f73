"""What a balancer observes. Only the lidar can be noisy."""

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import sighting
from robosim.arrays import Floats, Ints
from robosim.geometry.obstacles import Obstacles
from robosim.kinds.balancer.bullet import Motion
from robosim.kinds.balancer.scene import BalancerScene
from robosim.world.streams import Streams

FULL_SCALE = 100.0  # of any speed or rate


class Senses:
    def __init__(self, scene: BalancerScene) -> None:
        self._lidar = lidar = scene.lidar
        self.angles = np.linspace(-lidar.field_of_view / 2, lidar.field_of_view / 2, lidar.beams)
        (left, bottom, right, top), most = scene.bounds, FULL_SCALE
        angles = tuple(self.angles.tolist())
        self.fields: tuple[Field, ...] = (
            Field("speed_error", "m/s", -most, most),  # the speed, less the wanted one
            Field("pitch", "rad", -np.pi, np.pi),
            Field("pitch_rate", "rad/s", -most, most),
            Field("turn_error", "rad/s", -most, most, odd=True),
            Field("speed", "m/s", -most, most),
            Field("turn_rate", "rad/s", -most, most, odd=True),
            Field("x", "m", left, right),
            Field("y", "m", bottom, top),
            Field("heading", "rad", -np.pi, np.pi, odd=True),
            Field("goal_distance", "m", 0, float(np.hypot(right - left, top - bottom))),
            Field("goal_bearing", "rad", -np.pi, np.pi, odd=True),
            Field("ranges", "m", 0, lidar.range, lidar.beams, angles=angles, radius=scene.radius),
        )
        self._has_goal = scene.goal != "none"

    def scan(self, copies: Ints, motion: Motion, obstacles: Obstacles) -> Floats:
        """Return the true ranges."""
        return obstacles.cast(copies, motion.pose, self.angles, self._lidar.range)

    def blurred(self, copies: Ints, ranges: Floats, streams: Streams) -> Floats:
        lidar = self._lidar
        if not lidar.noise:
            return ranges
        noisy = ranges + lidar.noise * streams.normal(lidar.beams, copies)
        return np.where(ranges < lidar.range, noisy.clip(0.001, lidar.range), ranges)

    def read(self, motion: Motion, wanted: Floats, goals: Floats, ranges: Floats) -> Floats:
        speed_error, turn_error = (motion.speed, motion.turn_rate) - wanted.T
        rates = [speed_error, motion.pitch, motion.pitch_rate, turn_error]
        rates = np.clip([*rates, motion.speed, motion.turn_rate], -FULL_SCALE, FULL_SCALE)
        goal = np.where(self._has_goal, sighting(motion.pose, goals), 0.0)
        return np.column_stack([*rates, motion.pose, *goal, ranges])

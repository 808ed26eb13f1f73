"""Robots on two driven wheels: their motor controllers, over the dynamics of either engine."""

import math
from abc import ABC, abstractmethod
from pkgutil import resolve_name

import numpy as np

from robosim.abstraction.lidar import wrapped
from robosim.arrays import Data, Floats, Ints
from robosim.geometry.obstacles import Obstacles
from robosim.kinds.rover.robots.chassis import Chassis
from robosim.kinds.rover.robots.robot import Robot
from robosim.kinds.rover.scene import RoverScene
from robosim.world.randomisation import Randomised
from robosim.world.streams import Streams

ENGINES = {
    "bullet": "robosim.kinds.rover.robots.bullet:Bullet",
    "equations": "robosim.kinds.rover.robots.equations:Equations",
}


class Dynamics(ABC):
    """Turns the speeds that are asked of the wheels into the motion of the bodies."""

    def __init__(self, robot: "Differential") -> None:
        self.robot, self.scene, self.chassis = robot, robot.scene, robot.chassis

    @abstractmethod
    def reset(self, copies: Ints) -> None:
        """Give some bodies the poses of `robot.motion`, and the numbers just drawn for them."""

    @abstractmethod
    def run(self, rims: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        """Take one step. Return the paths, and each body's last pitch.

        `rims` is (substeps, copies, 2) in m/s, left then right. `curvature` is what a car steers.
        """

    @abstractmethod
    def rolled(self, copies: Ints) -> Floats: ...

    def forget(self) -> None:  # noqa: B027
        """Lose every trace of earlier episodes."""

    def close(self) -> None:  # noqa: B027
        """Free what garbage collection would not."""


class Differential(Robot):
    """Two driven wheels on one axle, and a caster before and behind."""

    def __init__(
        self, scene: RoverScene, copies: int, obstacles: Obstacles, streams: Streams
    ) -> None:
        super().__init__(scene, copies, obstacles, streams)
        keys = scene.robot
        self.chassis = chassis = Chassis.of(keys, steers=not self.spins)
        settings = [keys.mass or chassis.mass, keys.torque or chassis.default_torque(keys)]
        settings += [scene.friction, keys.wheel_noise]
        settings += [keys.speed, keys.turn_rate, keys.acceleration, keys.turn_acceleration]
        self._numbers = [Randomised(it, copies) for it in settings]
        self.mass, self.torque, self.friction, self._noise, *self._limits = self._numbers
        self._times = np.arange(1, scene.substeps + 1)[:, None] * scene.dt / scene.substeps
        self._speed, self._turn = np.zeros((2, copies))  # the set-points
        self._dynamics: Dynamics = resolve_name(ENGINES[scene.engine])(self)

    def reset(self, copies: Ints, poses: Floats) -> None:
        super().reset(copies, poses)
        for number in self._numbers:
            number.draw(self.streams, copies)
        self._speed[copies] = self._turn[copies] = 0
        self._dynamics.reset(copies)

    def drive(self, command: Floats) -> Floats:
        speed, turn_rate, curvature = self.set_points(command)
        aside = turn_rate * self.chassis.track / 2
        rims = np.stack([speed - aside, speed + aside], axis=2)
        if self._noise.highest:
            rims *= 1 + self._noise.values[:, None] * self.streams.normal(2)
        path, self.motion[:, 5] = self._dynamics.run(rims, curvature)

        # Both engines find a substep's velocity first, and only then turn the body.
        (east, north, turn), course = (
            ((path[:, -1] - path[:, -2]) / self._times[0]).T,
            path[:, -2, 2],
        )
        self.motion[:, :2], self.motion[:, 2] = path[:, -1, :2], wrapped(path[:, -1, 2])
        self.motion[:, 3], self.motion[:, 4] = east * np.cos(course) + north * np.sin(course), turn
        return path

    def set_points(self, command: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the speed, turn rate and steered curvature to hold in each substep."""
        speed, turn_rate, acceleration, turn_acceleration = (it.values for it in self._limits)
        speeds = self._ramp(self._speed, command[:, 0], speed, acceleration)
        turns = self._ramp(self._turn, command[:, 1], turn_rate, turn_acceleration)
        return speeds, turns, np.zeros_like(turns)

    def _ramp(self, now: Floats, wanted: Floats, most: Floats | float, rate: Floats) -> Floats:
        """Move set-points towards what is wanted, and return their values on the way."""
        wanted, change = np.minimum(np.maximum(wanted, -most), most), rate * self._times
        values = np.minimum(np.maximum(wanted, now - change), now + change)
        now[:] = values[-1]
        return values

    def rolled(self, copies: Ints) -> Floats:
        return self._dynamics.rolled(copies)

    def forget(self) -> None:
        self._dynamics.forget()

    def close(self) -> None:
        self._dynamics.close()


class Skid(Differential):
    """Four or more fixed wheels, as two on the middle axle. Its outer axles slide like casters."""


class Car(Differential):
    """Driven rear wheels and steered front ones, so it cannot turn on the spot."""

    spins = False

    def set_points(self, command: Floats) -> tuple[Floats, Floats, Floats]:
        """Its second set-point is the curvature, which stays as it is while it is told to stop."""
        speed, turn_rate, acceleration, turn_acceleration = (it.values for it in self._limits)
        asked, turn = command[:, 0].clip(-speed, speed), command[:, 1].clip(-turn_rate, turn_rate)
        curvature = np.divide(turn, asked, out=self._turn.copy(), where=asked != 0)
        tightest = self.chassis.tightest_curvature(self.scene.robot.steering)
        speeds = self._ramp(self._speed, asked, speed, acceleration)
        curvatures = self._ramp(self._turn, curvature, tightest, turn_acceleration / speed)
        return speeds, speeds * curvatures, curvatures

    def look(self, copy: int) -> Data:
        steering = math.atan(self._turn[copy] * self.chassis.wheelbase)
        return super().look(copy) | {"steering": steering}

"""Robots on two driven wheels: their motor controllers, over the dynamics of either engine."""

import math
from abc import ABC, abstractmethod
from pkgutil import resolve_name

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.compiling import compiled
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
        self._numbers = [Randomised(setting, copies) for setting in settings]
        self.mass, self.torque, self.friction, self._noise = self._numbers[:4]
        self._top_speed, self._top_turn_rate = self._numbers[4:6]
        self._acceleration, self._turn_acceleration = self._numbers[6:]
        self._braking = self._acceleration
        if keys.braking:
            self._braking = Randomised(keys.braking, copies)
            self._numbers.append(self._braking)
        self._times = np.arange(1, scene.substeps + 1) * scene.dt / scene.substeps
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
        rims = np.empty((*speed.shape, 2))
        rims[..., 0], rims[..., 1] = speed - aside, speed + aside
        if self._noise.highest:
            rims *= 1 + self._noise.values[:, None] * self.streams.normal(2)
        path, self.motion[:, 5] = self._dynamics.run(rims, curvature)
        _finish(self.motion, path, self._times[0])
        return path

    def set_points(self, command: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the speed, turn rate and steered curvature to hold in each substep."""
        fastest, rate = self._top_turn_rate.values, self._turn_acceleration.values
        turns = _ramp(self._turn, command[:, 1].copy(), fastest, rate, rate, self._times)
        return self._speeds_towards(command[:, 0].copy()), turns, np.zeros(turns.shape)

    def _speeds_towards(self, wanted: Floats) -> Floats:
        limits = self._top_speed.values, self._acceleration.values, self._braking.values
        return _ramp(self._speed, wanted, *limits, self._times)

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
        speed, turn_rate = self._top_speed.values, self._top_turn_rate.values
        asked, turn = command[:, 0].clip(-speed, speed), command[:, 1].clip(-turn_rate, turn_rate)
        curvature = np.divide(turn, asked, out=self._turn.copy(), where=asked != 0)
        tightest = np.full(self.copies, self.chassis.tightest_curvature(self.scene.robot.steering))
        speeds, rate = self._speeds_towards(asked), self._turn_acceleration.values / speed
        curvatures = _ramp(self._turn, curvature, tightest, rate, rate, self._times)
        return speeds, speeds * curvatures, curvatures

    def look(self, copy: int) -> Data:
        steering = math.atan(self._turn[copy] * self.chassis.wheelbase)
        return super().look(copy) | {"steering": steering}


@compiled
def _ramp(
    now: Floats, wanted: Floats, most: Floats, rising: Floats, falling: Floats, times: Floats
) -> Floats:
    """Move set-points towards what is wanted, and return their values at each time on the way.

    A set-point moves away from zero at the rate `rising`, and towards it at `falling`.
    """
    values = np.empty((len(times), len(now)))
    for copy in range(len(now)):
        start, target = now[copy], min(max(wanted[copy], -most[copy]), most[copy])
        sign = -1.0 if start < 0 else 1.0
        for n in range(len(times)):
            highest = abs(start) + rising[copy] * times[n]
            lowest = abs(start) - falling[copy] * times[n]
            if lowest < 0:  # it has stopped, and speeds up the other way
                lowest *= rising[copy] / falling[copy]
            values[n, copy] = now[copy] = sign * min(max(sign * target, lowest), highest)
    return values


@compiled(allocates=False)
def _finish(motion: Floats, paths: Floats, substep: float) -> None:
    """Set each copy's pose, speed and turn rate from the last substep of its path."""
    for copy in range(len(motion)):
        x, y, heading = paths[copy, -1, 0], paths[copy, -1, 1], paths[copy, -1, 2]
        east, north = (x - paths[copy, -2, 0]) / substep, (y - paths[copy, -2, 1]) / substep
        course = paths[copy, -2, 2]  # both engines find the velocity first, and then turn the body
        motion[copy, 0], motion[copy, 1] = x, y
        motion[copy, 2] = (heading + math.pi) % math.tau - math.pi
        motion[copy, 3] = east * math.cos(course) + north * math.sin(course)
        motion[copy, 4] = (heading - course) / substep

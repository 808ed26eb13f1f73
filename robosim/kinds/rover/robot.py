"""A rover's body: what the world asks of any robot, and the motors of those on wheels."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.compiling import compiled
from robosim.geometry.obstacles import Footprint, Obstacles
from robosim.kinds.rover.chassis import ROTOR, Chassis
from robosim.kinds.rover.scene import RoverScene
from robosim.plugins import lazy
from robosim.world.randomisation import Randomised
from robosim.world.streams import Streams

Bullet = lazy("robosim.kinds.rover.bullet:Bullet")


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


class Differential(Robot):
    """Two driven wheels on one axle, and a caster before and behind."""

    def __init__(
        self, scene: RoverScene, copies: int, obstacles: Obstacles, streams: Streams
    ) -> None:
        super().__init__(scene, copies, obstacles, streams)
        keys = scene.robot
        self.chassis = chassis = Chassis.of(keys, steers=not self.spins)
        self._numbers: list[Randomised] = []

        def drawn(setting: Any) -> Randomised:
            self._numbers.append(Randomised(setting, copies))
            return self._numbers[-1]

        self.mass = drawn(keys.mass or chassis.mass)
        self.torque = drawn(keys.torque or chassis.default_torque(keys))
        self.friction, self._noise = drawn(scene.friction), drawn(keys.wheel_noise)
        self._top_speed, self._top_turn_rate = drawn(keys.speed), drawn(keys.turn_rate)
        self._acceleration = drawn(keys.acceleration)
        self._turn_acceleration = drawn(keys.turn_acceleration)
        self._braking = drawn(keys.braking) if keys.braking else self._acceleration
        self._times = np.arange(1, scene.substeps + 1) * scene.dt / scene.substeps
        self._speed, self._turn = np.zeros((2, copies))  # the set-points
        self._dynamics: Dynamics = (Bullet if scene.engine == "bullet" else Equations)(self)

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


class Dynamics(ABC):
    """Turns the speeds that are asked of the wheels into the motion of the bodies."""

    def __init__(self, robot: Differential) -> None:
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


class Equations(Dynamics):
    """Dynamics from the force that each motor and each tyre can give.

    The body stays level, and its wheels slip along but never sideways.
    """

    def __init__(self, robot: Differential) -> None:
        super().__init__(robot)
        self._rolled = np.zeros((robot.copies, 2))

    def reset(self, copies: Ints) -> None:
        self._rolled[copies] = 0

    def run(self, rims: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        robot, chassis, scene = self.robot, self.chassis, self.scene
        paths = integrate(
            robot.motion,
            self._rolled,
            rims,
            robot.torque.values / (chassis.wheel_radius * robot.mass.values),
            robot.friction.values * scene.gravity * chassis.traction / 2,
            chassis.track,
            chassis.turning,
            scene.dt / len(rims),
            robot.spins,
            curvature,
        )
        if scene.solid:
            self._stop_at_touches(paths)
        return paths, np.zeros(robot.copies)

    def _stop_at_touches(self, paths: Floats) -> None:
        """Stop each body dead where it meets another robot, or something that stands.

        In a crowd it may then be in the way of one behind. Both then stay where they began.
        """
        robot, later = self.robot, np.arange(paths.shape[1])
        times = robot.obstacles.first_touches(paths, robot.footprint, 0.0, None)
        for copy in np.flatnonzero(times < np.inf):
            for column in paths[copy].T:
                column[:] = np.interp(np.minimum(later, times[copy]), later, column)
        for _ in range(self.scene.robots - 1):
            touching = robot.obstacles.first_touches(paths, robot.footprint, 0.0, None) < np.inf
            if not touching.any():
                break
            paths[touching] = paths[touching, :1]

    def rolled(self, copies: Ints) -> Floats:
        return self._rolled[copies]


@compiled
def integrate(
    motion: Floats,
    rolled: Floats,
    rims: Floats,
    motor: Floats,
    grip: Floats,
    track: float,
    turning: float,
    substep: float,
    spins: bool,
    curvature: Floats,
) -> Floats:
    """Return the paths. `motor` and `grip` are the most force at one wheel, over the mass."""
    paths = np.empty((len(motion), len(rims) + 1, 3))
    for copy in range(len(motion)):
        x, y, heading = motion[copy, 0], motion[copy, 1], motion[copy, 2]
        speed, turn_rate = motion[copy, 3], motion[copy, 4]
        paths[copy, 0, 0], paths[copy, 0, 1], paths[copy, 0, 2] = x, y, heading
        for n in range(len(rims)):
            # What each tyre and each motor must give, for the wheels to be up to speed by the end.
            left, right = rims[n, copy, 0], rims[n, copy, 1]
            ahead = ((left + right) / 2 - speed) / substep
            around = ((right - left) / track - turn_rate) / substep if spins else 0.0
            push, twist = ahead / 2, around * turning / track
            needed = abs(push + ROTOR * ahead) + abs(twist + ROTOR * around * track / 2)
            given = min(1.0, motor[copy] / needed)
            on_left = min(max(given * (push - twist), -grip[copy]), grip[copy])
            on_right = min(max(given * (push + twist), -grip[copy]), grip[copy])

            speed += (on_left + on_right) * substep
            turn_rate += (on_right - on_left) * track / 2 / turning * substep
            if not spins:
                turn_rate = speed * curvature[n, copy]
            # A motor that falls behind turns with the floor, unless its tyre has lost its grip.
            if given < 1 and abs(on_left) < grip[copy]:
                left = speed - turn_rate * track / 2
            if given < 1 and abs(on_right) < grip[copy]:
                right = speed + turn_rate * track / 2
            rolled[copy, 0] += left * substep
            rolled[copy, 1] += right * substep
            x += speed * math.cos(heading) * substep
            y += speed * math.sin(heading) * substep
            heading += turn_rate * substep
            paths[copy, n + 1, 0], paths[copy, n + 1, 1], paths[copy, n + 1, 2] = x, y, heading
    return paths

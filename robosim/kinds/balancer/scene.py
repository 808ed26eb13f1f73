"""The keys of a balancer's scene."""

import math
from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from robosim.arrays import Floats
from robosim.checking import NonNegative, Real, Record, Share
from robosim.world.floor.scene import FloorScene
from robosim.world.pushes import Push
from robosim.world.randomisation import Uniform
from robosim.world.scene import BULLET_MEGABYTES, NUMBER_MEGABYTES, Scene
from robosim.world.timing import steps_in

SHARD = 64  # copies in one Bullet client
WHEEL_SHARE = 0.1  # of the robot's mass, in each wheel
# The body's depth and width, and a wheel's width, as shares of the track.
DEPTH, WIDTH, TYRE = 0.4, 0.8, 0.15

Mass = Annotated[float, Meta(ge=0.1, le=200)]
Size = Annotated[float, Meta(ge=0.02, le=2)]
Friction = Annotated[float, Meta(ge=0, le=10)]
Rate = Annotated[float, Meta(ge=-10, le=10)]
Levels = Annotated[tuple[Annotated[float, Meta(gt=0, le=1)], ...], Meta(min_length=1, max_length=4)]


class BalancerBody(Record, frozen=True):
    """A uniform box that stands on the axle of two solid wheels."""

    mass: Mass | Uniform[Mass] = 2.5  # kg, of which a tenth is in each wheel
    height: Annotated[float, Meta(ge=0.1, le=3)] = 0.5  # metres from axle to top
    wheel_radius: Size = 0.07  # metres
    track: Size = 0.2  # metres between the wheels
    # The most of each motor, in N·m; 0 turns them off.
    torque: Annotated[float, Meta(ge=0, le=1000)] = 0.4

    @property
    def body_gyration(self) -> Floats:
        """The box's inertias about its centre, for each kilogram of it."""
        squares = np.square([DEPTH * self.track, WIDTH * self.track, self.height])
        return (squares.sum() - squares) / 12

    @property
    def wheel_gyration(self) -> Floats:
        return self.wheel_radius**2 * np.array([1 / 4, 1 / 2, 1 / 4])

    @property
    def head_radius(self) -> float:
        """That of the circle around the top of the box."""
        return self.track * math.hypot(DEPTH, WIDTH) / 2


class Torques(Record, frozen=True):
    """An action is one `drive` and one `steer`: a share of `robot.torque`, its opposite, or 0.

    The right motor gets their sum, and the left their difference.
    """

    drive: Levels = (0.2, 0.8)  # levels that turn both wheels the same way
    steer: Levels = (0.03, 0.15)  # levels that turn them opposite ways

    def __post_init__(self) -> None:
        if any(
            low >= high for levels in (self.drive, self.steer) for low, high in pairwise(levels)
        ):
            raise ValueError("drive and steer must each rise")
        if self.drive[-1] + self.steer[-1] > 1 + 1e-9:
            raise ValueError("the largest drive and the largest steer may add up to 1 at most")

    def levels(self) -> tuple[list[float], ...]:
        """Return all the drives, and all the steers."""
        return tuple(
            [*(-n for n in levels[::-1]), 0.0, *levels] for levels in (self.drive, self.steer)
        )


class Wanted(Record, frozen=True):
    """The motion to follow. It acts on the observation and the reward, and not on the motors."""

    speed: Rate | Uniform[Rate] = 0.0  # m/s
    turn_rate: Rate | Uniform[Rate] = 0.0  # rad/s, to the left


class BalancerLidar(Record, frozen=True):
    """A scanner at the middle of the axle. It stays level however the body leans."""

    beams: Annotated[int, Meta(ge=2, le=1440)] = 16  # how many ranges it reads
    field_of_view: Annotated[float, Meta(gt=0, le=6.2)] = math.pi  # radians
    range: Annotated[float, Meta(ge=0.1, le=100)] = 3.0  # metres; a miss reads this
    noise: Share = 0.0  # s.d. of each range that hits, in metres


class BalancerReward(Record, frozen=True):
    step: Real = 0.0  # for every step
    speed_error: Real = 0.0  # for each m/s off the wanted speed
    turn_error: Real = 0.0  # for each rad/s off the wanted turn rate
    wobble: Real = 0.0  # times the square of the pitch rate
    progress: Real = 0.0  # for each metre nearer the goal
    near: Real = 0.0  # for a step that ends with a lidar hit within `near_gap` of the wheels
    near_gap: NonNegative = 0.1  # metres
    fall: Real = -20.0  # for a fall
    collision: Real = -20.0  # for a touch by the circle around its wheels or its head
    goal: Real = 5.0  # for arriving


class BalancerScene(FloorScene, frozen=True, kw_only=True):
    """A balancer on a floor. A command is the two wheels' torques.

    A positive pitch leans forwards, and the speed is that of the body's centre.

    `speed_error` and `turn_error` are the speed and the turn rate, less those that are wanted.
    """

    max_copies: ClassVar[int] = 1024
    policy_keys: ClassVar[tuple[str, ...]] = (*Scene.policy_keys, "torques")

    dt: Annotated[float, Meta(ge=0.002, le=0.2)] = 0.04  # seconds in a step
    # The most seconds that Bullet takes at once.
    substep: Annotated[float, Meta(ge=0.0005, le=0.025)] = 0.02
    gravity: Annotated[float, Meta(ge=0.1, le=100)] = 9.8  # m/s²
    friction: Friction | Uniform[Friction] = 1.0  # the coefficient between tyre and floor
    # Radians of lean, beyond which it has fallen.
    pitch_limit: Annotated[float, Meta(ge=0.01, le=1.5)] = 0.7
    start_pitch: NonNegative = 0.05  # it starts at rest, leaning by up to this many radians
    robot: BalancerBody = BalancerBody()  # a uniform box on the axle of two solid wheels
    # An action is one drive and one steer. Each is one of these shares of robot.torque, its
    # opposite, or 0.
    torques: Torques = Torques()
    lidar: BalancerLidar = BalancerLidar()  # a scanner at the middle of the axle, which stays level
    push: Push = Push()  # on the body's centre, from in front or from behind
    wanted: Wanted = Wanted()  # the motion to follow, where there is no goal
    reward: BalancerReward = BalancerReward()  # what a step pays; skills have rewards of their own

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start_pitch >= self.pitch_limit:
            raise ValueError("start_pitch must be below pitch_limit, or it would start fallen")
        if self.goal != "none" and self.wanted != Wanted():
            raise ValueError('wanted needs goal = "none": with a goal, the robot picks its motion')

    @property
    def radius(self) -> float:
        return math.hypot(self.robot.track * (1 + TYRE) / 2, self.robot.wheel_radius)

    @property
    def substeps(self) -> int:
        return steps_in(self.dt, self.substep)

    @property
    def copies_worth_a_core(self) -> int | None:
        return 64

    def megabytes(self, copies: int) -> float:
        each = 0.1 + 2 * self.lidar.beams * NUMBER_MEGABYTES
        shards = math.ceil(copies / SHARD) * BULLET_MEGABYTES
        return super().megabytes(copies) + shards + copies * each

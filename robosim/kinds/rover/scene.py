"""The keys of a rover scene."""

import math
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from robosim import plugins
from robosim.arrays import Data, Floats
from robosim.checking import Name, NonNegative, Real, Record, checked
from robosim.errors import about
from robosim.kinds.rover.chassis import RobotKeys
from robosim.kinds.rover.occupancy import OccupancyMap
from robosim.kinds.rover.sensors import LidarKeys, OdometryKeys, Sensor
from robosim.kinds.rover.task import Task
from robosim.world.bullet import EngineName
from robosim.world.floor.scene import FloorScene
from robosim.world.randomisation import Uniform, highest
from robosim.world.scene import BULLET_MEGABYTES, NUMBER_MEGABYTES, Scene
from robosim.world.timing import Steps, steps_in

MAX_ROBOTS = 32
SHARD = 16  # copies in one Bullet client, or as many more as fill its last arena
SHARED_MEGABYTES = 20  # of a worker's first client, which it shares with the other workers
SOLID_STRIDE = 0.05  # radii in a substep, where obstacles push back
BULLET_SUBSTEP = 0.05  # seconds; with longer ones a free body hops
MAX_SUBSTEPS = 2000
MAX_MOVE_STEPS = 1000  # of `dt`, in one move from cell to cell

Speed = Annotated[float, Meta(ge=0.01, le=3)]
Friction = Annotated[float, Meta(ge=0, le=10)]
Signed = Annotated[float, Meta(ge=-1, le=1)]


class Action(Record, frozen=True):
    """A motion, in shares of the robot's top speed and turn rate. Positive turns are left."""

    name: Name  # what the live view and records call it
    speed: Signed = 0.0  # a share of robot.speed; backwards if negative
    turn: Signed = 0.0  # a share of robot.turn_rate; to the left if positive


class Movers(Record, frozen=True):
    """Cylinders that glide along random paths."""

    count: Annotated[int, Meta(ge=0, le=32)] = 0  # how many there are
    radius: Annotated[float, Meta(ge=0.02, le=1)] = 0.15  # metres
    speed: tuple[Speed, Speed] = (0.2, 0.4)  # the slowest and the fastest, in m/s

    def __post_init__(self) -> None:
        if self.speed[0] > self.speed[1]:
            raise ValueError("speed is [slowest, fastest]")


class RoverReward(Record, frozen=True):
    """What a step pays under the task `navigate`: the sum of these."""

    step: Real = 0.0  # for every step
    progress: Real = 10.0  # for each metre nearer the goal
    travel: Real = 0.0  # for each metre driven forwards
    backing: Real = 0.0  # for each metre driven backwards, beside what `travel` takes away
    stopped: Real = 0.0  # for a step that ends under a tenth of top speed
    swerve: Real = 0.0  # for each rad/s by which a step changes the turn rate
    near: Real = -1.0  # for a step that ends with something within `near_gap` of the body
    near_gap: NonNegative = 0.13  # metres, as the lidar sees them
    nearer: Real = 0.0  # for each metre by which that thing is within `near_gap`
    # The share of its braking distance that counts as body, for `near`.
    near_braking: NonNegative = 0.0
    collision: Real = -20.0  # for a step in which it touches anything
    goal: Real = 5.0  # for arriving


class RoverScene(FloorScene, frozen=True, kw_only=True):
    """A rover observes what its sensors read. A command is a speed and a turn rate.

    Under a `delay` it also observes `pending_speed` and `pending_turn_rate`: the commands that are
    still on their way, the latest first.
    """

    max_copies: ClassVar[int] = 512
    policy_keys: ClassVar[tuple[str, ...]] = (*Scene.policy_keys, "actions", "cell_moves")
    automatic_keys: ClassVar[Data] = {"spin_mask": False}  # its tiles see the turn rate

    # What moves the robot: PyBullet's dynamics, or equations that need no PyBullet.
    engine: EngineName = "bullet"
    dt: Annotated[float, Meta(ge=0.005, le=1)] = 0.2  # seconds in a step
    # The most seconds that physics takes at once; Bullet never takes more than 0.05.
    substep: Annotated[float, Meta(ge=0.001, le=0.1)] = BULLET_SUBSTEP
    gravity: Annotated[float, Meta(ge=0.1, le=100)] = 9.8  # m/s²
    friction: Friction | Uniform[Friction] = 1.0  # the coefficient between tyre and floor
    delay: Steps | Uniform[Steps] = 0  # steps between an action and its effect
    # Walls that the robot may know about. Give the path of a ROS map's YAML file, or a table with a
    # `layout` of # and . as text, its `resolution` in metres, and perhaps an `origin` [x, y, yaw].
    map: OccupancyMap | None = None
    movers: Movers = Movers()  # cylinders that glide between random points, heedless of the robot
    # How many robots share an arena, each with its own goal. Each is one copy of the world.
    robots: Annotated[int, Meta(ge=1, le=MAX_ROBOTS)] = 1
    # Its body, with x ahead and y left from under the middle of the driven axle.
    robot: RobotKeys = RobotKeys()
    # The planar scanner, whose field `ranges` runs from right to left.
    lidar: LidarKeys = LidarKeys()
    # Gives x, y, heading, speed and turn_rate, and with a goal goal_distance and goal_bearing.
    odometry: OdometryKeys = OdometryKeys()
    # More sensors by name, each true or a table of its keys, as in sensors.imu = true.
    sensors: Annotated[dict[Name, Data | bool], Meta(max_length=16)] = {}
    # What is paid for: "navigate", which reads `reward`; or a plug-in's name; or a table of its
    # `name` and its keys.
    task: Name | Data = "navigate"
    # The numbered actions.
    actions: Annotated[tuple[Action, ...], Meta(min_length=1, max_length=64)] = (
        Action("forward", speed=1.0),
        Action("spin left", turn=1.0),
        Action("spin right", turn=-1.0),
    )
    # Whether `allowed` advises against undoing a spin, or a car's turn in reverse. Without it, a
    # table with no memory can dither for ever.
    spin_mask: bool = True
    cell: Annotated[float, Meta(ge=0.02, le=10)] = 0.5  # metres along a cell of the floor grid
    cell_moves: bool = False  # in place of `actions`, a grid world's four moves
    reward: RoverReward = RoverReward()  # what a step pays; a cost is negative

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cell_moves and self.move_seconds > MAX_MOVE_STEPS * self.dt:
            raise ValueError(
                f"cell_moves: a move would take {self.move_seconds:.3g} s, which is past the limit "
                f"of {MAX_MOVE_STEPS:,} steps of dt; raise robot.speed, robot.turn_rate or dt"
            )
        if self.substeps > MAX_SUBSTEPS:
            raise ValueError(f"dt needs more than the limit of {MAX_SUBSTEPS:,} substeps; lower it")
        if own := self.sensors.keys() & {"lidar", "odometry"}:
            raise ValueError(f"sensors: {min(own)} is fitted already, and has no keys here")
        if self.robots > 1:
            self._check_crowd()
        with about("robot.drive"):
            plugins.load("robot", self.robot.drive)
        self.fitted(), self.chosen_task()

    def _check_crowd(self) -> None:
        only_alone = {
            "a fixed start": self.start != "random",
            "a trap": self.trap,
            "movers": self.movers.count,
            "cell_moves": self.cell_moves,
        }
        for what, given in only_alone.items():
            if given:
                raise ValueError(f"robots: a crowd cannot have {what}, which needs robots = 1")

    def fitted(self) -> list[tuple[type[Sensor], Record]]:
        """Return each sensor and its keys, in the order of their columns."""
        given: Data = {"lidar": self.lidar, "odometry": self.odometry}
        given |= {"tracker": self.movers.count > 0, **self.sensors}
        sensors = []
        for name, keys in given.items():
            with about(f"sensors.{name}"):
                sensor = plugins.load("sensor", name, Sensor)
                if keys is not False:
                    sensors.append((sensor, checked({} if keys is True else keys, sensor.Keys)))
        return sensors

    def chosen_task(self) -> tuple[type[Task], Record]:
        keys = {"name": self.task} if isinstance(self.task, str) else dict(self.task)
        with about("task"):
            task = plugins.load("task", str(keys.pop("name", "navigate")), Task)
            return task, checked(keys, task.Keys)

    @property
    def solid(self) -> bool:
        """Whether obstacles push back, and a touch is not the end."""
        return self.sensors.get("bumper", False) is not False

    @property
    def limits(self) -> Floats:
        """The robot's top speed and turn rate."""
        return np.array([highest(self.robot.speed), highest(self.robot.turn_rate)])

    @property
    def accelerations(self) -> Floats:
        return np.array([highest(self.robot.acceleration), highest(self.robot.turn_acceleration)])

    @property
    def braking(self) -> float:
        """The robot's deceleration, in m/s²."""
        return highest(self.robot.braking or self.robot.acceleration)

    @property
    def gentlest_ramps(self) -> Floats:
        """The accelerations that it can keep to both in speeding up and in slowing down."""
        return np.minimum(self.accelerations, (self.braking, math.inf))

    @property
    def substeps(self) -> int:
        stride = SOLID_STRIDE * self.robot.radius if self.solid else math.inf
        stable = BULLET_SUBSTEP if self.engine == "bullet" else math.inf
        return steps_in(self.dt, min(self.substep, stable, stride / highest(self.robot.speed)))

    @property
    def move_seconds(self) -> float:
        """The time to turn about and drive to the next cell."""
        cruising = (1.25 * self.cell, math.pi) / self.limits
        return float((cruising + 1.5 * self.limits / self.gentlest_ramps).sum())

    @property
    def radius(self) -> float:
        return self.robot.radius

    @property
    def mover_radius(self) -> float:
        return self.movers.radius

    @property
    def start_cell(self) -> float:
        return self.cell if self.cell_moves else 0.0

    def walls(self) -> Floats:
        """Return the shapes of the bounds and the map."""
        around = super().walls()
        return np.concatenate([around, self.map.walls(self.bounds)]) if self.map else around

    @property
    def copies_together(self) -> int:
        return self.robots

    @property
    def shard(self) -> int:
        """The copies in one Bullet client."""
        return self.whole_arenas(SHARD)

    @property
    def copies_worth_a_core(self) -> int:
        return 2 * self.shard if self.engine == "bullet" else self.whole_arenas(256)

    def megabytes(self, copies: int) -> float:
        shards = 0
        if self.engine == "bullet":
            shards = math.ceil(copies / self.shard) * BULLET_MEGABYTES - SHARED_MEGABYTES
        walls = 20 if self.map else 0
        each = 2 * self.lidar.beams * NUMBER_MEGABYTES + self.substeps * 3e-4
        return super().megabytes(copies) + shards + walls + copies * each

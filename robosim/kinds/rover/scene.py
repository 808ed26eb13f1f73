"""The keys of a rover scene."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from robosim import plugins
from robosim.arrays import Data, Floats
from robosim.checking import Name, NonNegative, Real, Record, checked
from robosim.errors import about
from robosim.geometry import shapes
from robosim.kinds.rover.maps.occupancy import OccupancyMap
from robosim.kinds.rover.robots.keys import RobotKeys
from robosim.kinds.rover.sensors.lidar import LidarKeys
from robosim.kinds.rover.sensors.odometry import OdometryKeys
from robosim.kinds.rover.sensors.sensor import Sensor
from robosim.kinds.rover.task import Task
from robosim.world.bullet import EngineName
from robosim.world.randomisation import Uniform, highest
from robosim.world.scene import BULLET_MEGABYTES, NUMBER_MEGABYTES, Scene, Seconds
from robosim.world.timing import Steps, steps_in

MAX_OBSTACLES = 5000
MAX_SCATTER = 200
COMPILED_MEGABYTES = 30  # a worker's own share of numba, and of the code that it loads
SHARD = 16  # copies in one Bullet client
WALL_THICKNESS = 0.1
SOLID_STRIDE = 0.05  # radii in a substep, where obstacles push back
BULLET_SUBSTEP = 0.05  # seconds; with longer ones a free body hops
MAX_SUBSTEPS = 2000
GOAL_DISTANCE = 3.0
MAX_MOVE_STEPS = 1000  # of `dt`, in one move from cell to cell

Place = Annotated[float, Meta(ge=-10_000, le=10_000)]
Length = Annotated[float, Meta(ge=0.005, le=1000)]
Speed = Annotated[float, Meta(ge=0.01, le=3)]
Friction = Annotated[float, Meta(ge=0, le=10)]
Signed = Annotated[float, Meta(ge=-1, le=1)]
Scatter = Annotated[int, Meta(ge=0, le=MAX_SCATTER)]
# Not tuple[Scatter, Scatter]: msgspec 0.23 crashes on that in a union with a bounded int.
ScatterRange = Annotated[tuple[Scatter, ...], Meta(min_length=2, max_length=2)]
Rectangle = tuple[Place, Place, Place, Place]  # x min, y min, x max, y max


def _require_radians(name: str, angle: float) -> None:
    if abs(angle) > 6.3:
        raise ValueError(
            f"{name} is in radians, from -6.3 to 6.3; {angle:g}° is {math.radians(angle):.4g}"
        )


class Cylinder(Record, frozen=True, tag="cylinder", tag_field="shape"):
    at: tuple[Place, Place]
    radius: Length

    def outline(self) -> Floats:
        return shapes.cylinder(*self.at, self.radius)


class Box(Record, frozen=True, tag="box", tag_field="shape"):
    at: tuple[Place, Place]
    size: tuple[Length, Length]
    yaw: Real = 0.0

    def __post_init__(self) -> None:
        _require_radians("yaw", self.yaw)

    def outline(self) -> Floats:
        return shapes.box(*self.at, *self.size, self.yaw)


class Action(Record, frozen=True):
    """A motion, in shares of the robot's top speed and turn rate. Positive turns are left."""

    name: Name
    speed: Signed = 0.0
    turn: Signed = 0.0


class Clutter(Record, frozen=True):
    """What `scatter` draws."""

    size: tuple[Length, Length] = (0.4, 0.9)  # across the smallest and the largest piece
    shapes: Annotated[tuple[Literal["box", "cylinder"], ...], Meta(min_length=1, max_length=8)] = (
        "box",
        "cylinder",
    )
    gap: NonNegative = 0.5  # the least room between a piece and anything else
    zones: Annotated[tuple[Rectangle, ...], Meta(max_length=64)] = ()  # they share the pieces


class Trap(Record, frozen=True):
    """A U-shaped wall between the start and the goal, open towards the start."""

    size: tuple[Length, Length] = (1.0, 2.0)  # the least and most width and depth
    skew: NonNegative = 0.5  # how far it may be turned from facing the start

    def __post_init__(self) -> None:
        if not self.size[0] <= self.size[1] <= 8 * self.size[0]:
            raise ValueError("size must rise, by a factor of 8 at most")


class Movers(Record, frozen=True):
    """Cylinders that glide along random paths."""

    count: Annotated[int, Meta(ge=0, le=32)] = 0
    radius: Annotated[float, Meta(ge=0.02, le=1)] = 0.15
    speed: tuple[Speed, Speed] = (0.2, 0.4)  # the slowest and the fastest

    def __post_init__(self) -> None:
        if self.speed[0] > self.speed[1]:
            raise ValueError("speed is [slowest, fastest]")


class RoverReward(Record, frozen=True):
    step: Real = 0.0
    progress: Real = 10.0  # for each metre nearer the goal
    travel: Real = 0.0  # for each metre driven forwards
    backing: Real = 0.0  # for each metre driven backwards, beside what `travel` takes away
    stopped: Real = 0.0  # for a step that ends under a tenth of top speed
    swerve: Real = 0.0  # for each rad/s by which a step changes the turn rate
    near: Real = -1.0  # for a step that ends with something within `near_gap` of the body
    near_gap: NonNegative = 0.13
    near_braking: NonNegative = 0.0  # the share of its braking distance that counts as body
    collision: Real = -20.0
    goal: Real = 5.0


class RoverScene(Scene, frozen=True, kw_only=True):
    max_copies: ClassVar[int] = 512
    policy_keys: ClassVar[tuple[str, ...]] = (*Scene.policy_keys, "actions", "cell_moves")
    automatic_keys: ClassVar[Data] = {"spin_mask": False}  # its tiles see the turn rate

    bounds: Rectangle = (-3.0, -3.0, 3.0, 3.0)
    start: tuple[Place, Place, Real] | Literal["random"] = "random"
    goal: tuple[Place, Place] | Literal["random", "none"] = "random"
    goal_radius: Length = 0.25
    # The least between a start and a goal, where one is drawn. "auto" is less where room is short.
    goal_distance: NonNegative | Literal["auto"] = GOAL_DISTANCE
    time_limit: Seconds = 60.0
    time_per_metre: NonNegative = 0.0  # above 0, an episode's time suits its way; see rover_task
    engine: EngineName = "bullet"
    dt: Annotated[float, Meta(ge=0.005, le=1)] = 0.2
    substep: Annotated[float, Meta(ge=0.001, le=0.1)] = (
        BULLET_SUBSTEP  # the longest that physics takes
    )
    gravity: Annotated[float, Meta(ge=0.1, le=100)] = 9.8
    friction: Friction | Uniform[Friction] = 1.0  # between tyre and floor
    delay: Steps | Uniform[Steps] = 0  # steps between an action and its effect
    map: OccupancyMap | None = None  # walls that the robot may know about
    obstacles: Annotated[tuple[Box | Cylinder, ...], Meta(max_length=MAX_OBSTACLES)] = ()
    scatter: Scatter | ScatterRange = 0
    clutter: Clutter = Clutter()
    trap: Trap | bool = False  # true for the default one
    movers: Movers = Movers()
    robot: RobotKeys = RobotKeys()
    lidar: LidarKeys = LidarKeys()
    odometry: OdometryKeys = OdometryKeys()
    sensors: Annotated[dict[Name, Data | bool], Meta(max_length=16)] = {}  # more, by name
    task: Name | Data = "navigate"  # or a table of its `name` and its keys
    actions: Annotated[tuple[Action, ...], Meta(min_length=1, max_length=64)] = (
        Action("forward", speed=1.0),
        Action("spin left", turn=1.0),
        Action("spin right", turn=-1.0),
    )
    spin_mask: bool = True  # `allowed` advises against undoing a spin, or a car's turn in reverse
    cell: Annotated[float, Meta(ge=0.02, le=10)] = 0.5  # the side of a cell of the floor grid
    cell_moves: bool = False  # in place of `actions`, a grid world's four moves
    reward: RoverReward = RoverReward()

    def __post_init__(self) -> None:
        for left, bottom, right, top in (self.bounds, *self.clutter.zones):
            if left >= right or bottom >= top:
                raise ValueError("bounds and zones are [x min, y min, x max, y max], in that order")
        if self.start != "random":
            _require_radians("the heading in start", self.start[2])
        if self.scatter_range[0] > self.scatter_range[1]:
            raise ValueError("scatter is a count, or [fewest, most]")
        if self.clutter.size[0] > self.clutter.size[1]:
            raise ValueError("clutter.size is [smallest, largest]")
        if self.goal == "none" and (self.trap or self.time_per_metre):
            raise ValueError("trap and time_per_metre need a goal")
        if self.cell_moves and self.move_seconds > MAX_MOVE_STEPS * self.dt:
            raise ValueError(
                f"cell_moves: a move would take {self.move_seconds:.3g} s, which is past the limit "
                f"of {MAX_MOVE_STEPS:,} steps of dt; raise robot.speed, robot.turn_rate or dt"
            )
        if self.substeps > MAX_SUBSTEPS:
            raise ValueError(f"dt needs more than the limit of {MAX_SUBSTEPS:,} substeps; lower it")
        if own := self.sensors.keys() & {"lidar", "odometry", "tracker"}:
            raise ValueError(f"sensors: {min(own)} is fitted already, and has no keys here")
        with about("robot.drive"):
            plugins.load("robot", self.robot.drive)
        self.fitted(), self.chosen_task()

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
    def substeps(self) -> int:
        stride = SOLID_STRIDE * self.robot.radius if self.solid else math.inf
        stable = BULLET_SUBSTEP if self.engine == "bullet" else math.inf
        return steps_in(self.dt, min(self.substep, stable, stride / highest(self.robot.speed)))

    @property
    def move_seconds(self) -> float:
        """The time to turn about and drive to the next cell."""
        cruising = (1.25 * self.cell, math.pi) / self.limits
        return float((cruising + 1.5 * self.limits / self.accelerations).sum())

    @property
    def scatter_range(self) -> tuple[int, ...]:
        return (self.scatter, self.scatter) if isinstance(self.scatter, int) else self.scatter

    @property
    def trap_drawn(self) -> Trap | None:
        return Trap() if self.trap is True else self.trap or None

    def walls(self) -> Floats:
        """Return the shapes of the bounds and the map."""
        around = shapes.walls_around(self.bounds, WALL_THICKNESS)
        return np.concatenate([around, self.map.walls(self.bounds)]) if self.map else around

    def fixed_obstacles(self) -> Floats:
        return np.array([obstacle.outline() for obstacle in self.obstacles]).reshape(-1, 6)

    def megabytes(self, copies: int) -> float:
        left, bottom, right, top = self.bounds
        floor = min(400.0, (right - left) * (top - bottom) * 0.012)
        shards = math.ceil(copies / SHARD) * BULLET_MEGABYTES * (self.engine == "bullet")
        walls = 0.005 * len(self.obstacles) + (20 if self.map else 0)
        each = 2 * self.lidar.beams * NUMBER_MEGABYTES + self.substeps * 3e-4
        return (
            super().megabytes(copies) + COMPILED_MEGABYTES + floor + shards + walls + copies * each
        )

"""The keys of a floor that has a start, a goal and obstacles."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from robosim.arrays import Floats
from robosim.checking import NonNegative, Real, Record
from robosim.geometry import shapes
from robosim.world.scene import Scene, Seconds

MAX_OBSTACLES = 5000
MAX_SCATTER = 200
COMPILED_MEGABYTES = 22  # a worker's own share of numba, and of the code that it loads
WALL_THICKNESS = 0.1
GOAL_DISTANCE = 3.0

Place = Annotated[float, Meta(ge=-10_000, le=10_000)]
Length = Annotated[float, Meta(ge=0.005, le=1000)]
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
    """A cylinder that stands on the floor."""

    at: tuple[Place, Place]  # x and y of its axis, in metres
    radius: Length  # metres

    def outline(self) -> Floats:
        return shapes.cylinder(*self.at, self.radius)


class Box(Record, frozen=True, tag="box", tag_field="shape"):
    """A box that stands on the floor."""

    at: tuple[Place, Place]  # x and y of its centre, in metres
    size: tuple[Length, Length]  # its length and width, in metres
    yaw: Real = 0.0  # radians anticlockwise

    def __post_init__(self) -> None:
        _require_radians("yaw", self.yaw)

    def outline(self) -> Floats:
        return shapes.box(*self.at, *self.size, self.yaw)


class Clutter(Record, frozen=True):
    """What `scatter` draws."""

    size: tuple[Length, Length] = (0.4, 0.9)  # metres across the smallest and the largest piece
    # The shapes of the pieces.
    shapes: Annotated[tuple[Literal["box", "cylinder"], ...], Meta(min_length=1, max_length=8)] = (
        "box",
        "cylinder",
    )
    gap: NonNegative = 0.5  # the least metres between a piece and anything else
    # Rectangles, written as `bounds` is, that share the pieces evenly; the start and the goal then
    # fall in different ones.
    zones: Annotated[tuple[Rectangle, ...], Meta(max_length=64)] = ()


class Trap(Record, frozen=True):
    """A U-shaped wall between the start and the goal, open towards the start."""

    size: tuple[Length, Length] = (1.0, 2.0)  # the least and the most width and depth, in metres
    skew: NonNegative = 0.5  # radians by which it may be turned from facing the start

    def __post_init__(self) -> None:
        if not self.size[0] <= self.size[1] <= 8 * self.size[0]:
            raise ValueError("size must rise, by a factor of 8 at most")


class FloorScene(Scene, frozen=True, kw_only=True):
    """A floor with obstacles. A subclass adds the robot, and says how wide it is."""

    # The outer walls: x min, y min, x max and y max, in metres.
    bounds: Rectangle = (-3.0, -3.0, 3.0, 3.0)
    # [x, y, heading] in metres and radians, or drawn for each episode.
    start: tuple[Place, Place, Real] | Literal["random"] = "random"
    # [x, y] in metres, or drawn for each episode. With "none", the task is to last until time is
    # up.
    goal: tuple[Place, Place] | Literal["random", "none"] = "random"
    # The robot arrives when its centre is within this many metres of the goal, with nothing between
    # them, in a step in which it touches nothing.
    goal_radius: Length = 0.25
    # The least metres between a start and a goal, where one is drawn. "auto" is 3, or less where
    # room is short.
    goal_distance: NonNegative | Literal["auto"] = GOAL_DISTANCE
    time_limit: Seconds = 60.0  # simulated seconds in an episode
    # Above 0, an episode gets 30 s and this many for each metre of its shortest way, up to
    # `time_limit`.
    time_per_metre: NonNegative = 0.0
    # Boxes and cylinders that are the same in every episode.
    obstacles: Annotated[tuple[Box | Cylinder, ...], Meta(max_length=MAX_OBSTACLES)] = ()
    # How many more obstacles are drawn for each episode: a count, or [fewest, most]. Every layout
    # has a way through, with 5 cm to spare on each side.
    scatter: Scatter | ScatterRange = 0
    # The obstacles that `scatter` draws. They come from a fixed set, half as large again as an
    # episode can use, in random places and turns.
    clutter: Clutter = Clutter()
    trap: Trap | bool = False  # a U-shaped wall half-way to the goal: true, or a table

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

    @property
    def radius(self) -> float:
        """That of the circle around the robot."""
        raise NotImplementedError

    @property
    def mover_radius(self) -> float:
        """That of anything else that must find its way about the floor."""
        return 0.0

    @property
    def start_cell(self) -> float:
        """The side of the cells in whose middles starts and goals must be; 0 for anywhere."""
        return 0.0

    @property
    def scatter_range(self) -> tuple[int, ...]:
        return (self.scatter, self.scatter) if isinstance(self.scatter, int) else self.scatter

    @property
    def trap_drawn(self) -> Trap | None:
        return Trap() if self.trap is True else self.trap or None

    def walls(self) -> Floats:
        return shapes.walls_around(self.bounds, WALL_THICKNESS)

    def fixed_obstacles(self) -> Floats:
        return np.array([obstacle.outline() for obstacle in self.obstacles]).reshape(-1, 6)

    def megabytes(self, copies: int) -> float:
        left, bottom, right, top = self.bounds
        floor = min(400.0, (right - left) * (top - bottom) * 0.012)
        return super().megabytes(copies) + COMPILED_MEGABYTES + floor + 0.005 * len(self.obstacles)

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
COMPILED_MEGABYTES = 30  # a worker's own share of numba, and of the code that it loads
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


class FloorScene(Scene, frozen=True, kw_only=True):
    """A subclass adds the robot, and says how wide it is."""

    bounds: Rectangle = (-3.0, -3.0, 3.0, 3.0)
    start: tuple[Place, Place, Real] | Literal["random"] = "random"
    goal: tuple[Place, Place] | Literal["random", "none"] = "random"
    goal_radius: Length = 0.25
    # The least between a start and a goal, where one is drawn. "auto" is less where room is short.
    goal_distance: NonNegative | Literal["auto"] = GOAL_DISTANCE
    time_limit: Seconds = 60.0
    time_per_metre: NonNegative = 0.0  # above 0, an episode's time suits its way
    obstacles: Annotated[tuple[Box | Cylinder, ...], Meta(max_length=MAX_OBSTACLES)] = ()
    scatter: Scatter | ScatterRange = 0
    clutter: Clutter = Clutter()
    trap: Trap | bool = False  # true for the default one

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

"""The keys of a hexapod's scene."""

import math
from typing import Annotated, ClassVar

from msgspec import Meta

from robosim.checking import Real, Record, Share
from robosim.kinds.hexapod.legs import LEGS, REACH
from robosim.world.randomisation import Uniform, highest
from robosim.world.scene import BULLET_MEGABYTES, Scene, Seconds

LONGEST_SUBSTEP = 0.03  # seconds; in a longer one, feet sink through the floor

Mass = Annotated[float, Meta(ge=0.1, le=20)]
Friction = Annotated[float, Meta(ge=0.01, le=2)]
Distance = Annotated[float, Meta(ge=0.05, le=100)]
Legs = Annotated[tuple[Annotated[int, Meta(ge=0, lt=LEGS)], ...], Meta(max_length=LEGS)]


class WalkReward(Record, frozen=True):
    """What a step pays for each unit of these. A cost is negative."""

    progress: Real = 1.0  # metres towards the goal, or with none along the x axis
    facing: Real = 0.0  # gain in the cosine of the bearing
    goal: Real = 0.0  # arriving
    swerve: Real = 0.0  # radians turned either way
    tilt: Real = 0.0  # radians from level, at the step's worst
    belly: Real = 0.0  # a step in which the trunk touches the floor
    lame: Share = 1.0  # the share of the last two that is charged while a leg is broken


class Goal(Record, frozen=True):
    distance: tuple[Distance, Distance] = (2.0, 3.0)  # from the start: the least and the most
    radius: Distance = 0.15

    def __post_init__(self) -> None:
        if not self.radius < self.distance[0] <= self.distance[1]:
            raise ValueError("distance is [least, most], and must be more than the radius")


class HexapodScene(Scene, frozen=True, kw_only=True):
    max_copies: ClassVar[int] = 512

    broken_legs: Legs = ()  # these are held up
    mass: Mass | Uniform[Mass] = 1.3  # with the legs
    friction: Friction | Uniform[Friction] = 1.0  # between foot and floor
    torque: Annotated[float, Meta(gt=0, le=100)] = 1.5  # the most that a joint's servo gives
    gravity: Annotated[float, Meta(ge=1, le=25)] = 9.81
    dt: Annotated[float, Meta(ge=0.1, le=2)] = 0.3  # the time of one swing
    substeps: Annotated[int, Meta(ge=12, le=400)] = 12  # of Bullet's, in each step
    time_limit: Seconds = 12.0
    goal: Goal | None = None  # with none, it is to walk on along the x axis
    heading_spread: Annotated[float, Meta(ge=0, le=math.pi)] = 0.0  # either way, at the start
    reward: WalkReward = WalkReward()

    def __post_init__(self) -> None:
        sound = LEGS - len(set(self.broken_legs))
        if sound + len(self.broken_legs) != LEGS:
            raise ValueError(f"broken_legs: {list(self.broken_legs)} names a leg twice")
        if not sound:
            raise ValueError("broken_legs: leave at least one leg to move")
        if self.dt / self.substeps > LONGEST_SUBSTEP:
            needed = math.ceil(self.dt / LONGEST_SUBSTEP)
            raise ValueError(f"substeps: dt = {self.dt:g} needs at least {needed}")
        if self.torque < (needed_torque := highest(self.mass) * self.gravity * REACH / LEGS):
            raise ValueError(
                f"torque: {self.torque:g} N·m cannot hold this mass up in this gravity; to stand "
                f"on all six legs takes {needed_torque:.3g}"
            )

    @property
    def copies_worth_a_core(self) -> int | None:
        return 16

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + BULLET_MEGABYTES + copies * 0.1

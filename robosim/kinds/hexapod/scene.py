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

    progress: Real = 1.0  # for each metre towards the goal, or with none along the x axis
    facing: Real = 0.0  # for each gain in the cosine of the goal's bearing
    goal: Real = 0.0  # for arriving
    swerve: Real = 0.0  # for each radian turned either way
    tilt: Real = 0.0  # for each radian from level, at the step's worst
    belly: Real = 0.0  # for a step in which the trunk touches the floor
    lame: Share = 1.0  # the share of the last two that is charged while a leg is broken


class Goal(Record, frozen=True):
    distance: tuple[Distance, Distance] = (2.0, 3.0)  # the least and most metres from the start
    radius: Distance = 0.15  # metres within which it has arrived

    def __post_init__(self) -> None:
        if not self.radius < self.distance[0] <= self.distance[1]:
            raise ValueError("distance is [least, most], and must be more than the radius")


class HexapodScene(Scene, frozen=True, kw_only=True):
    """Legs 0, 1 and 2 are on the left, from front to hind, and 3, 4 and 5 on the right.

    Leg n swings forward if bit n of the action is set, and otherwise pushes back, so the two
    tripods are 21 and 42. `leg_0` to `leg_5` read 0 for back, 1 for forward and 2 for broken. An
    episode starts with each leg back or forward at random.
    """

    max_copies: ClassVar[int] = 512

    broken_legs: Legs = ()  # the numbers of the legs that are held up
    mass: Mass | Uniform[Mass] = 1.3  # kg, with the legs
    friction: Friction | Uniform[Friction] = 1.0  # the coefficient between foot and floor
    torque: Annotated[float, Meta(gt=0, le=100)] = 1.5  # the most N·m that a servo gives
    gravity: Annotated[float, Meta(ge=1, le=25)] = 9.81  # m/s²
    dt: Annotated[float, Meta(ge=0.1, le=2)] = 0.3  # seconds in a step, which is one swing
    substeps: Annotated[int, Meta(ge=12, le=400)] = 12  # Bullet's steps in each step
    time_limit: Seconds = 12.0  # simulated seconds in an episode
    goal: Goal | None = None  # with none, it is to walk on along the x axis
    # Radians by which it may face away from the goal at the start.
    heading_spread: Annotated[float, Meta(ge=0, le=math.pi)] = 0.0
    reward: WalkReward = WalkReward()  # what a step pays; a cost is negative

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

"""The keys of a cart-pole scene. The defaults are Gymnasium's CartPole-v1."""

import math
from typing import Annotated

from msgspec import Meta

from robosim.checking import NonNegative, Positive, Real, Record
from robosim.world.bullet import EngineName
from robosim.world.pushes import Push
from robosim.world.randomisation import Uniform
from robosim.world.scene import BULLET_MEGABYTES, Scene, Seconds
from robosim.world.timing import Steps

Mass = Annotated[float, Meta(ge=0.001, le=1000)]
Length = Annotated[float, Meta(ge=0.05, le=20)]
Force = Annotated[float, Meta(gt=0, le=1000)]
Start = Annotated[float, Meta(ge=-50, le=50)]
Spread = Annotated[float, Meta(ge=0, le=50)]
Friction = Annotated[float, Meta(ge=0, le=2)]

SIZES = ("cart_mass", "pole_mass", "pole_length")


class PoleReward(Record, frozen=True):
    """What a step pays. Each cost is a weight on the square of a quantity over its scale."""

    step: Real = 1.0
    fall: Real = 0.0
    position: Real = 0.0  # (x / track limit)²
    velocity: Real = 0.0  # (velocity / 2 m/s)²
    angle: Real = 0.0  # (angle / angle limit)²
    angular_velocity: Real = 0.0  # (angular velocity / 2 rad/s)²
    pole_cap: Positive = 1e6  # the most that the last two can cost together
    height: Real = 0.0  # 1 − cos(angle)


class Hold(Record, frozen=True):
    """Advice, given through `allowed`, to keep to one push while the pole is far from upright.

    There one step hardly changes a coarse state, so a table cannot tell what a single push did.
    """

    steps: Annotated[int, Meta(ge=1, le=1000)] = 1
    beyond: NonNegative = 0.0  # radians from upright


class CartPoleScene(Scene, frozen=True, kw_only=True):
    engine: EngineName = "bullet"
    gravity: Annotated[float, Meta(ge=0, le=100)] = 9.8
    cart_mass: Mass | Uniform[Mass] = 1.0
    pole_mass: Mass | Uniform[Mass] = 0.1
    pole_length: Length | Uniform[Length] = 1.0  # the whole pole, not its half
    force: Force | Uniform[Force] = 10.0  # of an action; the most for a command
    dt: Annotated[float, Meta(ge=1e-4, le=0.1)] = 0.02
    track_limit: Annotated[float, Meta(ge=0.01, le=1000)] = 2.4
    angle_limit: Annotated[float, Meta(ge=0.001, le=4)] = math.radians(12)
    rise_time: NonNegative = 0.0  # the angle limit holds only from this time on
    time_limit: Seconds = 10.0
    start: tuple[Start, Start, Start, Start] = (0.0, 0.0, 0.0, 0.0)
    start_spread: tuple[Spread, Spread, Spread, Spread] = (0.05, 0.05, 0.05, 0.05)
    delay: Steps | Uniform[Steps] = 0  # steps between an action and its effect
    friction: Friction | Uniform[Friction] = 0.0  # Coulomb's coefficient, between cart and track
    noise: tuple[Spread, Spread, Spread, Spread] = (0.0, 0.0, 0.0, 0.0)  # standard deviations
    push: Push = Push()  # on the cart, from outside
    hold: Hold = Hold()
    reward: PoleReward = PoleReward()

    def brisk(self, copies: int) -> bool:
        return copies <= 128

    @property
    def copies_worth_a_core(self) -> int | None:
        return 512 if self.engine == "bullet" else None

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + BULLET_MEGABYTES + copies * 0.05

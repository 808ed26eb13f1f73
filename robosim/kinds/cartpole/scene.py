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

    step: Real = 1.0  # for every step, the falling one too
    fall: Real = 0.0  # for a fall
    position: Real = 0.0  # the cost of (x / track limit)²
    velocity: Real = 0.0  # the cost of (velocity / 2 m/s)²
    angle: Real = 0.0  # the cost of (angle / angle limit)²
    angular_velocity: Real = 0.0  # the cost of (angular velocity / 2 rad/s)²
    pole_cap: Positive = 1e6  # the most that the last two can cost together
    height: Real = 0.0  # the cost of 1 − cos(angle)


class Hold(Record, frozen=True):
    """Advice, given through `allowed`, to keep to one push while the pole is far from upright.

    There one step hardly changes a coarse state, so a table cannot tell what a single push did.
    """

    steps: Annotated[int, Meta(ge=1, le=1000)] = 1  # the push may change only once in so many steps
    beyond: NonNegative = 0.0  # radians from upright, past which that holds


class CartPoleScene(Scene, frozen=True, kw_only=True):
    """It observes position, velocity, angle and angular_velocity. A command is a force.

    Action 0 pushes left and 1 right. Under a `delay` it also observes `pending_force`. It succeeds
    by being up when time ends.
    """

    engine: EngineName = "bullet"  # PyBullet's joints, or equations that give the same steps
    gravity: Annotated[float, Meta(ge=0, le=100)] = 9.8  # m/s²
    cart_mass: Mass | Uniform[Mass] = 1.0  # kg
    pole_mass: Mass | Uniform[Mass] = 0.1  # kg
    pole_length: Length | Uniform[Length] = 1.0  # metres of the whole pole, not its half
    force: Force | Uniform[Force] = 10.0  # newtons of an action, and the most for a command
    dt: Annotated[float, Meta(ge=1e-4, le=0.1)] = 0.02  # seconds in a step
    # Metres from the middle, beyond which the episode ends in a fall.
    track_limit: Annotated[float, Meta(ge=0.01, le=1000)] = 2.4
    # Radians from upright, beyond which the episode ends in a fall.
    angle_limit: Annotated[float, Meta(ge=0.001, le=4)] = math.radians(12)
    rise_time: NonNegative = 0.0  # the angle limit holds only after this many seconds
    time_limit: Seconds = 10.0  # simulated seconds in an episode
    # The middle of the starting position, velocity, angle and angular velocity, in m, m/s, rad and
    # rad/s.
    start: tuple[Start, Start, Start, Start] = (0.0, 0.0, 0.0, 0.0)
    # How far each of those four may be drawn from its middle.
    start_spread: tuple[Spread, Spread, Spread, Spread] = (0.05, 0.05, 0.05, 0.05)
    delay: Steps | Uniform[Steps] = 0  # steps between an action and its effect
    # Coulomb's coefficient between cart and track. The hinge has none.
    friction: Friction | Uniform[Friction] = 0.0
    # Standard deviations of the four readings, drawn anew at each step. Falls and rewards go by the
    # true state.
    noise: tuple[Spread, Spread, Spread, Spread] = (0.0, 0.0, 0.0, 0.0)
    push: Push = Push()  # pushes on the cart from outside, of which the controller is not told
    # Advice, given through `allowed`, to keep to one push while the pole is far from upright.
    hold: Hold = Hold()
    reward: PoleReward = PoleReward()  # what a step pays

    def brisk(self, copies: int) -> bool:
        return self.engine == "equations" or copies <= 128

    @property
    def copies_worth_a_core(self) -> int | None:
        return 512 if self.engine == "bullet" else None

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + BULLET_MEGABYTES + copies * 0.05

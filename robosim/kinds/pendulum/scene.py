"""The keys of a pendulum's scene.

Both rigs have a base, which a motor moves within limits, and a pole that is hinged freely on it.
The base is a cart, in metres and newtons, or a rotary arm, in radians and newton metres.
"""

import math
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from msgspec import Meta
from msgspec.structs import replace

from robosim.checking import NonNegative, Positive, Real, Record
from robosim.world.pushes import Push
from robosim.world.randomisation import Uniform
from robosim.world.scene import BULLET_MEGABYTES, Scene, Seconds
from robosim.world.timing import Steps

Mass = Annotated[float, Meta(ge=0.001, le=1000)]
TipMass = Annotated[float, Meta(ge=0, le=1000)]
Inertia = Annotated[float, Meta(ge=1e-6, le=1000)]
Length = Annotated[float, Meta(ge=0.05, le=20)]
Force = Annotated[float, Meta(gt=0, le=1000)]
Drag = Annotated[float, Meta(ge=0, le=1000)]
Start = Annotated[float, Meta(ge=-50, le=50)]
Spread = Annotated[float, Meta(ge=0, le=50)]
Friction = Annotated[float, Meta(ge=0, le=2)]
Limit = Annotated[float, Meta(ge=0.01, le=1000)]
Counts = Annotated[int, Meta(ge=4, le=10**9)]
ZeroError = Annotated[float, Meta(ge=-0.5, le=0.5)]


class Base(NamedTuple):
    """The names and units of what carries the pole."""

    name: str
    position: str
    speed: str
    unit: str
    effort: str  # what the motor gives it
    effort_unit: str

    @property
    def state(self) -> dict[str, str]:
        """The unit of each part of the rig's state, by its name."""
        own = {self.position: self.unit, self.speed: f"{self.unit}/s"}
        return own | {"angle": "rad", "angular_velocity": "rad/s"}


CART = Base("cart", "position", "velocity", "m", "force", "N")
ARM = Base("arm", "arm_angle", "arm_velocity", "rad", "torque", "N·m")


class Motor(Record, frozen=True):
    """A DC motor. It gives `force` or `torque` times (volts / voltage − speed / free_speed)."""

    voltage: Force  # the most volts that a command can give
    free_speed: Positive  # m/s of a cart or rad/s of an arm, at which back-EMF cancels that voltage
    dead_zone: NonNegative = 0.0  # volts of each command that never reach the motor
    lag: Annotated[float, Meta(ge=0, le=10)] = 0.0  # seconds: the time constant of its current

    def __post_init__(self) -> None:
        if self.dead_zone >= self.voltage:
            raise ValueError("dead_zone must be less than voltage, or nothing could move")


class Encoders(Record, frozen=True):
    """Encoders, which give the two positions to the nearest count, and no speeds."""

    # Counts in a metre of the track or a turn of the arm, and in a turn of the pole.
    counts: tuple[Counts, Counts]
    zero_error: ZeroError | Uniform[ZeroError] = 0.0  # radians that an upright pole reads


class PoleReward(Record, frozen=True):
    """What a step pays. Each cost is a weight on the square of a quantity over its scale."""

    step: Real = 1.0  # for every step, the falling one too
    fall: Real = 0.0  # for a fall
    position: Real = 0.0  # the cost of (the base's position / its limit)²
    velocity: Real = 0.0  # the cost of (the base's speed / 2 m/s or rad/s)²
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


class PendulumScene(Scene, frozen=True, kw_only=True):
    """The pole, its task, and the motor and sensors."""

    base: ClassVar[Base]

    # PyBullet's joints, equations that give the same steps, or the real rig that --device names.
    engine: Literal["bullet", "equations", "device"] = "bullet"
    baud: Annotated[int, Meta(ge=300, le=10**7)] = 115_200  # bits a second on a device's port
    # The share of the motor's full drive that no command exceeds, in any engine.
    max_drive: Annotated[float, Meta(gt=0, le=1)] = 1.0
    gravity: Annotated[float, Meta(ge=0, le=100)] = 9.8  # m/s²
    pole_mass: Mass | Uniform[Mass] = 0.1  # kg
    pole_length: Length | Uniform[Length] = 1.0  # metres of the whole pole, not its half
    tip_mass: TipMass | Uniform[TipMass] = 0.0  # kg of a small weight on the pole's free end
    dt: Annotated[float, Meta(ge=1e-4, le=0.1)] = 0.02  # seconds in a step
    substeps: Annotated[int, Meta(ge=1, le=100)] = 1  # steps of the physics in each of those
    # Radians from upright, beyond which the episode ends in a fall.
    angle_limit: Annotated[float, Meta(ge=0.001, le=4)] = math.radians(12)
    rise_time: NonNegative = 0.0  # the angle limit holds only after this many seconds
    time_limit: Seconds = 10.0  # simulated seconds in an episode
    # The middle of the starting position, velocity, angle and angular velocity, in m, m/s, rad and
    # rad/s. An arm's are in rad and rad/s.
    start: tuple[Start, Start, Start, Start] = (0.0, 0.0, 0.0, 0.0)
    # How far each of those four may be drawn from its middle.
    start_spread: tuple[Spread, Spread, Spread, Spread] = (0.05, 0.05, 0.05, 0.05)
    delay: Steps | Uniform[Steps] = 0  # steps between an action and its effect
    motor: Motor | None = None  # with one, a command is in volts
    # Newtons, or an arm's newton metres, by which friction is greater while the base is at rest.
    stiction: Drag | Uniform[Drag] = 0.0
    encoders: Encoders | None = None  # with them, only the two positions are observed
    # Standard deviations of the four readings, drawn anew at each step. Falls and rewards go by the
    # true state.
    noise: tuple[Spread, Spread, Spread, Spread] = (0.0, 0.0, 0.0, 0.0)
    push: Push = Push()  # pushes on the cart or the arm's end, of which the controller is not told
    # Advice, given through `allowed`, to keep to one push while the pole is far from upright.
    hold: Hold = Hold()
    reward: PoleReward = PoleReward()  # what a step pays

    def __post_init__(self) -> None:
        if self.encoders and any(self.noise[1::2]):
            raise ValueError("noise: encoders give no speeds, so its second and fourth must be 0")

    @property
    def substep(self) -> float:
        """The seconds in a step of the physics."""
        return self.dt / self.substeps

    @property
    def one_body(self) -> bool:
        return self.engine == "device"

    def safeguards(self) -> str:
        key = "arm_limit" if self.base is ARM else "track_limit"
        return (
            f"The motor may use {self.max_drive:.0%} of its drive (max_drive). It is cut by "
            f"Ctrl-C, and at {getattr(self, key):g} {self.base.unit} from the middle ({key})."
        )

    def on_device(self) -> Self:
        train = {key: value for key, value in self.train.items() if key != "engine"}
        return replace(self, engine="device", train=train)

    def simulated(self) -> Self:
        return replace(self, engine="equations") if self.one_body else self

    @property
    def max_copies(self) -> int:  # type: ignore[override]
        return 32_768 if self.engine == "equations" else 4096

    def brisk(self, copies: int) -> bool:
        return self.engine == "equations" or copies * self.substeps <= 128

    @property
    def copies_worth_a_core(self) -> int | None:
        return 512 // self.substeps if self.engine == "bullet" else None

    def megabytes(self, copies: int) -> float:
        bodies = copies * 0.05 if self.engine == "bullet" else 0
        return super().megabytes(copies) + BULLET_MEGABYTES + bodies


class CartPoleScene(PendulumScene, frozen=True, kw_only=True):
    """It observes position, velocity, angle and angular_velocity, or with encoders no speeds.

    A command is a force, or with a motor a voltage. Action 0 pushes left and 1 right. Under a
    `delay` it also observes the commands that are pending. It succeeds by being up when time ends.
    The defaults are Gymnasium's CartPole-v1.
    """

    base: ClassVar[Base] = CART
    lever: ClassVar[float] = 1.0  # metres that the hinge moves for each unit of the base's position

    cart_mass: Mass | Uniform[Mass] = 1.0  # kg
    force: Force | Uniform[Force] = 10.0  # newtons of an action, and the most for a command
    track_limit: Limit = 2.4  # metres from the middle, beyond which the episode ends in a fall
    # Coulomb's coefficient between cart and track. The hinge has none.
    friction: Friction | Uniform[Friction] = 0.0

    @property
    def inertia(self) -> Any:
        return self.cart_mass

    @property
    def strength(self) -> Any:
        return self.force

    @property
    def limit(self) -> float:
        return self.track_limit


class FurutaScene(PendulumScene, frozen=True, kw_only=True):
    """It observes arm_angle, arm_velocity, angle and angular_velocity, or with encoders no speeds.

    The arm's angle is anticlockwise from above, and the pole's is positive when it leans that way.
    A command is a torque, or with a motor a voltage. Action 0 turns the arm clockwise and 1
    anticlockwise. All else is as for a cart-pole. The defaults are the sizes of Quanser's QUBE.
    """

    base: ClassVar[Base] = ARM

    pole_mass: Mass | Uniform[Mass] = 0.024  # kg
    pole_length: Length | Uniform[Length] = 0.129  # metres of the whole pole, not its half
    substeps: Annotated[int, Meta(ge=1, le=100)] = 10  # steps of the physics in each step
    arm_length: Annotated[float, Meta(ge=0.01, le=20)] = 0.085  # metres from the shaft to the hinge
    # kg·m² of the arm and the motor's rotor about the shaft, without the pole.
    arm_inertia: Inertia | Uniform[Inertia] = 2.3e-4
    torque: Force | Uniform[Force] = 0.025  # N·m of an action, and the most for a command
    arm_limit: Limit = 2.0  # radians from the middle, beyond which the episode ends in a fall
    friction: Drag | Uniform[Drag] = 0.0  # N·m of Coulomb friction at the shaft. The hinge has none

    @property
    def lever(self) -> float:
        return self.arm_length

    @property
    def inertia(self) -> Any:
        return self.arm_inertia

    @property
    def strength(self) -> Any:
        return self.torque

    @property
    def limit(self) -> float:
        return self.arm_limit


RigScene = CartPoleScene | FurutaScene

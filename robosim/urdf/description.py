"""A wheeled robot as bounded plain data, with no path, XML or macro in it.

Everything is in SI units and in the driving frame: x forwards, y left, z up, with the origin on
the floor under the middle of the driven axle. That of a skid-steered robot lies midway between
its axles, and that of a car is its rear axle.
"""

import base64
import math
import zlib
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from robosim.arrays import Floats, Ints
from robosim.checking import Name, NonNegative, Positive, Real, Record, Share
from robosim.errors import BadInput

MAX_SIZE = 20.0  # metres from the origin
MAX_BEAMS = 1440
MAX_CORNERS = 24
MAX_TRIANGLES = 12_000  # of the whole robot
MAX_PARTS = 128
MAX_WHEELS = 16
MAX_NOTES = 24
MAX_NOTE_LENGTH = 300
_MAX_PACKED = 400_000  # characters of all meshes, were they not to compress at all
_STEPS = 4095  # a vertex is rounded to one of these steps across its part

Coordinate = Annotated[float, Meta(ge=-MAX_SIZE, le=MAX_SIZE)]
Length = Annotated[float, Meta(gt=0, le=MAX_SIZE)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Corner = tuple[Coordinate, Coordinate]
Colour = tuple[Share, Share, Share]
Note = Annotated[str, Meta(max_length=MAX_NOTE_LENGTH)]
Angle = Annotated[float, Meta(ge=-6.3, le=6.3)]


class Choices(Record, frozen=True, kw_only=True):
    """What a user says of a file, in place of the reader's guesses."""

    arguments: dict[Name, str | int | float | bool] = {}  # for xacro
    joints: dict[Name, Real] = {}  # the radians or metres at which to hold a joint
    leave_out: tuple[Name, ...] | Name = ()  # links to drop, with all that hangs from them
    wheels: tuple[Name, ...] = ()  # the links that are its wheels
    lidar: Name | None = None  # the link that carries its lidar
    up: Literal["y", "z"] | None = None  # the file's axis that points up
    front: Angle | Literal["+x", "-x", "+y", "-y", "+z", "-z"] | None = None  # radians from +x
    drive: Literal["differential", "skid", "car"] | None = None  # from `robot.drive`


class Part(Record, frozen=True, kw_only=True):
    """A triangle mesh of one colour."""

    colour: Colour
    low: Point  # the corners of the box around it
    high: Point
    vertex_count: Annotated[int, Meta(ge=3, le=3 * MAX_TRIANGLES)]
    triangle_count: Annotated[int, Meta(ge=1, le=MAX_TRIANGLES)]
    packed: Annotated[str, Meta(max_length=_MAX_PACKED)]  # base64 of zlib of 16-bit integers

    @classmethod
    def pack(cls, vertices: Floats, faces: Ints, colour: Colour) -> "Part":
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        steps = np.rint((vertices - low) / np.maximum(high - low, 1e-9) * _STEPS)
        integers = np.concatenate([steps, faces]).astype("<u2")
        return cls(
            colour=colour,
            low=tuple(low.round(6).tolist()),
            high=tuple(high.round(6).tolist()),
            vertex_count=len(vertices),
            triangle_count=len(faces),
            packed=base64.b64encode(zlib.compress(integers.tobytes())).decode(),
        )

    def triangles(self) -> tuple[Floats, Ints]:
        """Return the vertices, and the three indices into them of each face."""
        size = 6 * (self.vertex_count + self.triangle_count)
        try:
            data = zlib.decompressobj().decompress(base64.b64decode(self.packed), size + 1)
        except (ValueError, zlib.error):
            raise BadInput("a mesh of the robot is damaged") from None
        if len(data) != size:
            raise BadInput("a mesh of the robot is not of the size that it states")
        integers = np.frombuffer(data, "<u2").reshape(-1, 3).astype(np.int64)
        steps, faces = np.split(integers, [self.vertex_count])
        if steps.max() > _STEPS or faces.max() >= self.vertex_count:
            raise BadInput("a mesh of the robot has a vertex or an index out of range")
        return self.low + steps / _STEPS * np.subtract(self.high, self.low), faces


Parts = Annotated[tuple[Part, ...], Meta(max_length=MAX_PARTS)]


class DrawnWheel(Record, frozen=True, kw_only=True):
    """A wheel to draw. It spins about y, and steers about z, through its centre."""

    centre: Point
    radius: Length
    side: Literal["left", "right"]
    steers: bool
    parts: Parts  # in the driving frame, like the body's


class Scanner(Record, frozen=True, kw_only=True):
    """A planar scanner. None stands for what the file does not say."""

    mount: tuple[Coordinate, Coordinate, Annotated[float, Meta(ge=-math.pi, le=math.pi)]]
    upside_down: bool = False
    view_centre: Angle = 0.0  # the middle of its view, among the angles of its own scans
    height: Coordinate
    beams: Annotated[int, Meta(ge=1, le=MAX_BEAMS)] | None = None
    field_of_view: Annotated[float, Meta(gt=0, le=math.tau)] | None = None
    min_range: NonNegative | None = None
    range: Positive | None = None
    noise: NonNegative | None = None  # the standard deviation of a reading

    def facing(self) -> float:
        """Return the direction of the middle of its view, from straight ahead."""
        offset = -self.view_centre if self.upside_down else self.view_centre
        return math.remainder(self.mount[2] + offset, math.tau)


class MotorLimits(Record, frozen=True, kw_only=True):
    """What the motors can do. None where the file says nothing believable."""

    speed: Positive | None = None
    turn_rate: Positive | None = None
    acceleration: Positive | None = None
    braking: Positive | None = None
    turn_acceleration: Positive | None = None
    torque: Positive | None = None  # of one side's wheels together


class RobotDescription(Record, frozen=True, kw_only=True):
    """All that is needed to simulate and draw a robot."""

    made_by_the_loader: ClassVar[bool] = True  # so `explain` leaves these keys out

    name: Name
    drive: Literal["differential", "skid", "car"]
    front: Angle | None = None  # the direction taken for ahead, from the file's +x
    wheel_radius: Length
    track: Length
    wheelbase: Annotated[float, Meta(ge=0, le=MAX_SIZE)]  # 0 for two wheels
    steering: Annotated[float, Meta(ge=0, le=1.5)]  # the largest angle; 0 unless it is a car
    mass: Positive
    centre_of_mass: Point
    inertia: tuple[Positive, Positive, Positive]  # about the centre of mass
    footprint: Annotated[tuple[Corner, ...], Meta(min_length=3, max_length=MAX_CORNERS)]
    height: Length
    supports: tuple[Coordinate | None, Coordinate | None]  # x of the rearmost and the foremost
    limits: MotorLimits
    lidar: Scanner | None = None
    imu: bool
    parts: Parts  # of the body
    wheels: Annotated[tuple[DrawnWheel, ...], Meta(max_length=MAX_WHEELS)]
    notes: Annotated[tuple[Note, ...], Meta(max_length=MAX_NOTES)]

    def __post_init__(self) -> None:
        parts = [*self.parts, *(part for wheel in self.wheels for part in wheel.parts)]
        if (
            sum(part.triangle_count for part in parts) > MAX_TRIANGLES
            or sum(part.vertex_count for part in parts) > 3 * MAX_TRIANGLES
            or sum(len(part.packed) for part in parts) > _MAX_PACKED
        ):
            raise ValueError(f"the meshes are larger than the limit of {MAX_TRIANGLES} triangles")
        if self.drive == "car" and not (self.wheelbase and self.steering):
            raise ValueError("a car needs a wheelbase and a steering angle")

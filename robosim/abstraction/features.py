"""The quantities that an axis can cut into bins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from robosim import plugins
from robosim.abstraction.declaration import Axis
from robosim.abstraction.fields import Fields
from robosim.abstraction.lidar import (
    centred,
    free_travel,
    hits_of,
    pose_of,
    travel_to_goal,
    wrapped,
)
from robosim.arrays import Array, Floats
from robosim.errors import BadInput
from robosim.geometry.floor import FloorGrid


@dataclass(frozen=True)
class Feature:
    """One number for each observation of a batch."""

    measure: Callable[[Floats], Array]
    unit: str
    low: float
    high: float
    discrete: bool = False
    odd: bool = False  # it changes sign in the mirror image
    words: Callable[[int], str] = str  # names a value of a discrete feature
    column: int | None = None  # of the observation, if the feature is that column as it stands


def feature_of(axis: Axis, fields: Fields) -> Feature:
    """Return the feature that an axis names."""
    scalars = [name for name in fields.by_name if isinstance(fields.column(name), int)]
    if axis.feature not in scalars:
        if axis.feature not in plugins.names("feature"):
            raise plugins.absent("feature", axis.feature, scalars)
        return plugins.load("feature", axis.feature)(axis, fields)
    field, column = fields[axis.feature], fields.column(axis.feature)
    words = dict(enumerate(field.words, int(field.low))) if field.words else {}
    return Feature(
        lambda observation: observation[:, column],
        field.unit,
        field.low,
        field.high,
        field.discrete,
        field.odd,
        lambda value: words.get(value, str(value)),
        cast(int, column),
    )


def _beams_in(axis: Axis, fields: Fields) -> Array:
    """Return which of the lidar's beams point into the axis's sector."""
    angles = wrapped(np.array(fields["ranges"].angles))
    low, high = axis.sector or (-np.pi, np.pi)
    beams = np.flatnonzero((angles >= low - 1e-9) & (angles <= high + 1e-9))
    if not len(beams):
        raise BadInput(f"no beam points into the sector {[low, high]}; widen it or add beams")
    return beams


def nearest(axis: Axis, fields: Fields) -> Feature:
    """The shortest range in a sector, from the robot's centre."""
    lidar, ranges, beams = fields["ranges"], fields.column("ranges"), _beams_in(axis, fields)
    return Feature(
        lambda observation: centred(observation[:, ranges][:, beams], lidar, beams).min(axis=1),
        "m",
        0.0,
        fields["ranges"].high,
    )


def travel(axis: Axis, fields: Fields) -> Feature:
    """How far the body and a margin can slide in one direction.

    Only the sector's own beams count, so two sectors can tell which shoulder would hit.
    """
    lidar, ranges, beams = fields["ranges"], fields.column("ranges"), _beams_in(axis, fields)
    angles = np.array(lidar.angles)[beams] - axis.towards
    mount = complex(*lidar.mount) * np.exp(-1j * axis.towards)
    return Feature(
        lambda observation: free_travel(
            observation[:, ranges][:, beams], angles, lidar.radius + axis.margin, lidar.high, mount
        ),
        "m",
        0.0,
        lidar.high,
    )


def goal_travel(axis: Axis, fields: Fields) -> Feature:
    """How far the body and a margin can slide towards the goal."""
    return Feature(
        lambda observation: travel_to_goal(observation, fields, axis.margin),
        "m",
        0.0,
        fields["ranges"].high,
    )


def nearest_bearing(axis: Axis, fields: Fields) -> Feature:
    """The direction of the nearest hit in a sector, from the robot's centre."""
    lidar, ranges, beams = fields["ranges"], fields.column("ranges"), _beams_in(axis, fields)
    angles = np.array(lidar.angles)[beams]

    def measure(observation: Floats) -> Floats:
        if not any(lidar.mount):
            return angles[observation[:, ranges][:, beams].argmin(axis=1)]
        hits = hits_of(observation[:, ranges][:, beams], lidar, beams)
        return np.angle(hits[np.arange(len(hits)), np.abs(hits).argmin(axis=1)])

    return Feature(measure, "rad", angles[0], angles[-1], odd=True)


def encounter(axis: Axis, fields: Fields) -> Feature:
    """How near a mover's centre will come, if the robot slides one way at a steady speed."""
    return Feature(
        lambda observation: np.abs(closest_approach(observation, fields, axis)),
        "m",
        0.0,
        fields["movers"].high,
    )


def encounter_side(axis: Axis, fields: Fields) -> Feature:
    """Where that mover will be then: to the left if positive."""
    return Feature(
        lambda observation: closest_approach(observation, fields, axis).imag,
        "m",
        fields["movers"].low,
        fields["movers"].high,
        odd=True,
    )


def closest_approach(observation: Floats, fields: Fields, axis: Axis) -> Array:
    """Return the place, ahead + i × left, of the mover that comes nearest within the horizon."""
    tracks = fields.read(observation, "movers").reshape(len(observation), -1, 2, 2) @ (1, 1j)
    place, velocity = tracks[..., 0], tracks[..., 1] - axis.speed * np.exp(1j * axis.towards)
    soonest = -(place * velocity.conj()).real / np.maximum(np.abs(velocity) ** 2, 1e-9)
    passing = place + velocity * soonest.clip(0.1 * axis.horizon, axis.horizon)
    return passing[np.arange(len(passing)), np.abs(passing).argmin(axis=1)]


def floor_cell(axis: Axis, fields: Fields) -> Feature:
    """The cell of the floor grid that the robot's centre is in, numbered as a grid world's."""
    x, y = fields["x"], fields["y"]
    floor = FloorGrid((x.low, y.low, x.high, y.high), axis.cell)
    return Feature(
        lambda observation: floor.number(pose_of(observation, fields)),
        "",
        0,
        floor.rows * floor.columns - 1,
        discrete=True,
        words=lambda cell: "at row {}, column {}".format(*divmod(cell, floor.columns)),
    )

"""The quantities that an axis can cut into bins. Exports hold a copy, so it needs only numpy."""

import math

import numpy as np

from robosim.abstraction.declaration import Axis
from robosim.abstraction.fields import Feature, Fields
from robosim.abstraction.lidar import (
    centred,
    free_travel,
    hits_of,
    travel_to_goal,
    wrapped,
)
from robosim.arrays import Array, Floats, Ints
from robosim.errors import BadInput


def beams_in(axis: Axis, fields: Fields) -> Array:
    """Return which of the lidar's beams point into the axis's sector."""
    angles = wrapped(np.array(fields["ranges"].angles))
    low, high = axis.sector or (-np.pi, np.pi)
    beams = np.flatnonzero((angles >= low - 1e-9) & (angles <= high + 1e-9))
    if not len(beams):
        raise BadInput(f"no beam points into the sector {[low, high]}; widen it or add beams")
    return beams


def nearest(axis: Axis, fields: Fields) -> Feature:
    """The shortest range in a sector, from the robot's centre."""
    lidar, ranges, beams = fields["ranges"], fields.column("ranges"), beams_in(axis, fields)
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
    lidar, ranges, beams = fields["ranges"], fields.column("ranges"), beams_in(axis, fields)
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
    lidar, ranges, beams = fields["ranges"], fields.column("ranges"), beams_in(axis, fields)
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
    spans = (y.high - y.low) / axis.cell, (x.high - x.low) / axis.cell
    rows, columns = (max(1, math.ceil(span - 1e-6)) for span in spans)

    def measure(observation: Floats) -> Ints:
        row = ((y.high - fields.read(observation, "y")) / axis.cell).clip(0, rows - 1)
        column = ((fields.read(observation, "x") - x.low) / axis.cell).clip(0, columns - 1)
        return row.astype(np.int64) * columns + column.astype(np.int64)

    return Feature(
        measure,
        "",
        0,
        rows * columns - 1,
        discrete=True,
        words=lambda cell: "at row {}, column {}".format(*divmod(cell, columns)),
        constants={"left": x.low, "top": y.high, "rows": rows, "columns": columns},
    )

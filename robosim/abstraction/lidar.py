"""What a rover can work out from its own observation. It needs only numpy, for exports."""

from functools import lru_cache
from typing import Any

import numpy as np

from robosim.abstraction.declaration import Field
from robosim.abstraction.fields import Fields
from robosim.arrays import Array, Flags, Floats, Ints


def wrapped(angle: Floats) -> Floats:
    """Return the same direction between -π and π."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def centred(ranges: Floats, lidar: Field, beams: Ints | slice = slice(None)) -> Floats:
    """Return the distances from the body's centre to the hits of some of a lidar's beams."""
    if not any(lidar.mount):
        return ranges
    return np.abs(hits_of(ranges, lidar, beams))


def clearance(observation: Floats, fields: Fields, beams: Flags | slice = slice(None)) -> Floats:
    """Return the metres between the body and the nearest hit, of all beams or of some."""
    lidar, ranges = fields["ranges"], fields.read(fields.mended(observation), "ranges")
    return centred(ranges, lidar)[:, beams].min(axis=1) - lidar.radius


def hits_of(ranges: Floats, lidar: Field, beams: Ints | slice = slice(None)) -> Array:
    """Return where some of a lidar's beams end, as ahead + i × left of the body's centre."""
    return ranges * _directions(lidar.angles)[beams] + complex(*lidar.mount)


@lru_cache(16)
def _directions(angles: tuple[float, ...]) -> Array:
    return np.exp(1j * np.array(angles))


def free_travel(
    ranges: Floats, angles: Floats, radius: float, limit: float, mount: Any = 0j
) -> Floats:
    """Return how far a disc can slide along angle 0 before it meets a lidar hit.

    The result is negative where a hit ahead is already inside the disc. `mount` is x + iy.
    """
    ahead, aside = ranges * np.cos(angles) + mount.real, ranges * np.sin(angles) + mount.imag
    in_the_way = (np.abs(aside) < radius) & (ahead > 1e-9)
    reach = np.sqrt(np.maximum(radius**2 - aside**2, 0.0))
    return np.where(in_the_way, ahead - reach, limit).min(axis=-1)


def travel_to_goal(observation: Floats, fields: Fields, margin: float) -> Floats:
    """Return how far the body and a margin can slide at the goal; 0 if no beam looks that way."""
    lidar, bearing = fields["ranges"], fields.read(observation, "goal_bearing")
    angles = np.array(lidar.angles) - bearing[:, None]
    ranges = fields.read(fields.mended(observation), "ranges")
    mount = complex(*lidar.mount) * np.exp(-1j * bearing[:, None])
    travel = free_travel(ranges, angles, lidar.radius + margin, lidar.high, mount)
    return np.where(np.abs(bearing) < lidar.angles[-1] - 0.3, travel, 0.0)


def pose_of(observation: Floats, fields: Fields) -> Floats:
    """Return x, y and heading."""
    return np.stack([fields.read(observation, name) for name in ("x", "y", "heading")], axis=-1)


def sighting(pose: Floats, point: Floats) -> tuple[Floats, Floats]:
    """Return the distance to a point, and its bearing anticlockwise from ahead."""
    east, north = point[..., 0] - pose[..., 0], point[..., 1] - pose[..., 1]
    return np.hypot(east, north), wrapped(np.arctan2(north, east) - pose[..., 2])


def point_at(pose: Floats, distance: Floats, bearing: Floats) -> Floats:
    """Return the x and y of something sighted from a pose: the inverse of `sighting`."""
    direction = pose[..., 2] + bearing
    x, y = pose[..., 0] + distance * np.cos(direction), pose[..., 1] + distance * np.sin(direction)
    return np.stack([x, y], axis=-1)


def goal_of(observation: Floats, fields: Fields) -> Floats:
    """Return the goal's x and y."""
    distance, bearing = (
        fields.read(observation, f"goal_{part}") for part in ("distance", "bearing")
    )
    return point_at(pose_of(observation, fields), distance, bearing)


def retargeted(observation: Floats, fields: Fields, point: Floats) -> Floats:
    """Return the observation that the robot would have if its goal were at `point`."""
    changed = observation.copy()
    distance, bearing = sighting(pose_of(observation, fields), point)
    changed[..., fields.column("goal_distance")] = distance
    changed[..., fields.column("goal_bearing")] = bearing
    return changed

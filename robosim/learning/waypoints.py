"""What a rover is paid for driving to a point, in the navigator and in skills."""

from robosim.abstraction import Fields
from robosim.abstraction.lidar import centred, pose_of, sighting
from robosim.arrays import Flags, Floats
from robosim.learning.controller import Step

PER_METRE, CLOSE_SHAVE, COLLISION = 10.0, -1.0, -20.0


def clearance(observation: Floats, fields: Fields, beams: Flags | slice = slice(None)) -> Floats:
    """Return the metres between the body and the nearest hit, of all beams or of some."""
    lidar, ranges = fields["ranges"], fields.read(fields.mended(observation), "ranges")
    return centred(ranges, lidar)[:, beams].min(axis=1) - lidar.radius


def risk(step: Step, fields: Fields, near_gap: float, crash: Floats | float) -> Floats:
    """Return the pay for a crash, plus that for ending a step with less room than `near_gap`."""
    return crash + CLOSE_SHAVE * (clearance(step.after.observation, fields) < near_gap)


def waypoint_reward(
    step: Step,
    fields: Fields,
    point: Floats,
    near_gap: float,
    crash: Floats | float = 0.0,
    per_metre: float = PER_METRE,
) -> Floats:
    """Return the pay for the metres gained on a point, and for the risk."""
    before, _ = sighting(pose_of(step.before.observation, fields), point)
    after, _ = sighting(pose_of(step.after.observation, fields), point)
    return per_metre * (before - after) + risk(step, fields, near_gap, crash)

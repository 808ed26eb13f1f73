"""What a rover is paid for driving to a point, in the navigator and in skills."""

import numpy as np

from robosim.abstraction import Fields
from robosim.abstraction.lidar import clearance, pose_of, sighting
from robosim.arrays import Floats
from robosim.learning.controller import Step

PER_METRE, CLOSE_SHAVE, COLLISION = 10.0, -1.0, -20.0


def risk(step: Step, fields: Fields, near_gap: float, crash: Floats | float) -> Floats:
    """Return the pay for a crash, plus that for ending a step with less room than `near_gap`."""
    return crash + np.where(clearance(step.after.observation, fields) < near_gap, CLOSE_SHAVE, 0.0)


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

"""When a balancer's episode ends, and what it is paid. The world measures; this judges."""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.kinds.balancer.bullet import Motion
from robosim.kinds.balancer.scene import BalancerReward
from robosim.world.world import COLLISION, FALL, GOAL, RUNNING


class Measurements(NamedTuple):
    """What each copy truly did in one step. Lengths are in metres."""

    motion: Motion  # at its end
    errors: Floats  # the sizes of those in speed and in turn rate
    progress: Floats  # of the body's centre, since the wheels must back away before it can set off
    gap: Floats  # between the circle around the wheels and the nearest lidar hit
    touched: Flags  # at any moment
    arrived: Flags


def outcome_of(step: Measurements, pitch_limit: float) -> Ints:
    fallen = np.maximum(np.abs(step.motion.pitch), np.abs(step.motion.roll)) > pitch_limit
    return np.select([fallen, step.touched, step.arrived], [FALL, COLLISION, GOAL], RUNNING)


def reward_of(step: Measurements, outcome: Ints, pay: BalancerReward) -> Floats:
    return (
        pay.step
        + pay.speed_error * step.errors[:, 0]
        + pay.turn_error * step.errors[:, 1]
        + pay.wobble * step.motion.pitch_rate**2
        + pay.progress * step.progress
        + pay.near * (step.gap < pay.near_gap)
        + pay.fall * (outcome == FALL)
        + pay.collision * (outcome == COLLISION)
        + pay.goal * (outcome == GOAL)
    )

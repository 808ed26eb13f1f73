"""What a rover is paid for, and how long it is given."""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.kinds.rover.layouts import Layout, Layouts
from robosim.kinds.rover.scene import RoverReward
from robosim.world.world import COLLISION, GOAL

SHORTEST_ALLOWANCE = 30.0  # seconds


class Measurements(NamedTuple):
    """What each copy did in one step, in metres."""

    progress: Floats  # towards the goal
    travel: Floats  # forwards
    gap: Floats  # between the body and the nearest lidar hit
    outcome: Ints


def pay(reward: RoverReward, measured: Measurements) -> Floats:
    return (
        reward.step
        + reward.progress * measured.progress
        + reward.travel * measured.travel
        + reward.backing * np.maximum(-measured.travel, 0)
        + reward.near * (measured.gap < reward.near_gap)
        + reward.collision * (measured.outcome == COLLISION)
        + reward.goal * (measured.outcome == GOAL)
    )


def time_allowed(layouts: Layouts, layout: Layout) -> float:
    """Return an episode's seconds: more for a longer way, up to the scene's limit."""
    from robosim.planning.navigation import spread_values  # numba is loaded only for such scenes

    scene, floor = layouts.scene, layouts.floor
    costs = np.where(layouts.gaps > layouts.radius, np.float32(1), np.float32(np.inf))
    start, goal = (
        divmod(int(floor.number(it)), floor.columns) for it in (layout.start, layout.goal)
    )
    values = np.empty_like(costs)
    spread_values(values, costs, goal, start, 0.0)
    metres = float(values[start]) * floor.cell
    return min(scene.time_limit, SHORTEST_ALLOWANCE + scene.time_per_metre * metres)

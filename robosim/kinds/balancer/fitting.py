"""What fits a balancer's scene to another robot. A scene's `[fit]` says which keys follow each.

Most of these compare a robot with the one in scenes/balancer.toml, and so give 1 for that one.
"""

import numpy as np

from robosim.world.formulas import FittingFunctions, Numbers

HEIGHT, TRACK, GRAVITY = 0.5, 0.2, 9.8  # the bundled robot, in metres and m/s²

functions = FittingFunctions()


@functions.add
def fall_time(scene: Numbers) -> float:
    """How many times as long as the bundled robot it takes to fall."""
    return np.sqrt(scene["robot.height"] / HEIGHT * GRAVITY / scene["gravity"])


@functions.add
def fall_speed(scene: Numbers) -> float:
    """How many times as fast as the bundled robot its top moves in a fall."""
    return scene["robot.height"] / HEIGHT / scene["fall_time"]


@functions.add
def weight(scene: Numbers) -> float:
    """Its weight, in newtons."""
    return scene["robot.mass"] * scene["gravity"]


@functions.add
def steering(scene: Numbers) -> float:
    """How many times the share of its torque to steer with: less if it is narrow or tall."""
    return min(4 / 3, scene["robot.track"] / TRACK / scene["fall_speed"])


@functions.add
def stopping_distance(scene: Numbers) -> float:
    """How many times as far ahead as the bundled robot it must look, to stop in time."""
    return max(0.6, scene["fall_time"])


@functions.add
def option_steps(scene: Numbers) -> float:
    """The steps in which it leans into a motion, and begins to follow it."""
    return max(1, 0.32 * scene["fall_time"] / scene["dt"])

"""What fits a cart-pole's scene to another rig. A scene's `[fit]` says which keys follow each.

The numbers in scenes/cartpole.toml suit Gymnasium's rig. Most of these functions compare another
rig with that one, and so give 1 for it. benchmarks/ablation.py measures what they are worth.
"""

import math

import numpy as np

from robosim.arrays import Floats
from robosim.world.formulas import FittingFunctions, Numbers

# Gymnasium's rig. A push accelerates the cart as if a quarter of the pole's mass were in it.
TRACK_LIMIT, ANGLE_LIMIT, DT, GRAVITY = 2.4, math.radians(12), 0.02, 9.8
ACCELERATION = 10 / (1 + 0.1 / 4)
MAX_SPREAD, MAX_COST = 50, 1e6  # the most that those keys take

functions = FittingFunctions()


@functions.add
def acceleration(scene: Numbers) -> float:
    """How many times as fast as on Gymnasium's rig a push accelerates the cart."""
    return scene["force"] / (scene["cart_mass"] + scene["pole_mass"] / 4) / ACCELERATION


@functions.add
def fall_time(scene: Numbers) -> float:
    """How many times as long as Gymnasium's the pole takes to fall."""
    return np.sqrt(scene["pole_length"] * GRAVITY / max(scene["gravity"], 1))


@functions.add
def safe_lean(scene: Numbers) -> float:
    """The share of the usual lean that can be righted: less if tall, weak or short of track."""
    reach = scene["track_limit"] / TRACK_LIMIT * min(1, scene["acceleration"])
    return min(1, scene["angle_limit"] / ANGLE_LIMIT, np.sqrt(reach / scene["pole_length"]))


@functions.add
def cart_speed(scene: Numbers) -> float:
    """How many times as wide to make the bins of velocity, lest one push jump across them."""
    return max(1, scene["acceleration"] * scene["dt"] / DT) ** 0.8


@functions.add
def pole_impulse(scene: Numbers) -> float:
    """How many times as much as on Gymnasium's rig one push adds to the pole's turning."""
    return scene["acceleration"] * scene["dt"] / DT / scene["pole_length"]


@functions.add
def pole_speed(scene: Numbers) -> float:
    """How many times as wide to make the bins of turning: one push's worth, but showing a fall."""
    hides_a_fall = 2.2 * (scene["angle_limit"] / ANGLE_LIMIT) / (scene["dt"] / DT)
    falling = 0.9 * scene["safe_lean"] / scene["fall_time"]
    return max(min(scene["pole_impulse"], hides_a_fall), falling)


@functions.add
def turning_edges(scene: Numbers) -> Floats:
    """The rad/s between the bins of turning. The outer ones keep up with a very strong push."""
    inner = 0.2618 * scene["pole_speed"]
    outer = max(0.8727 * scene["pole_speed"], 0.35 * scene["pole_impulse"])
    return np.array([-outer, -inner, inner, outer])


@functions.add
def horizon(scene: Numbers) -> float:
    """How many times the steps to look ahead: the same seconds, or fewer if the pole is quick."""
    return min(1, scene["fall_time"]) * DT / scene["dt"]


@functions.add
def angle_cost(scene: Numbers) -> float:
    """The cost of leaning, such that the safe lean costs what it does on Gymnasium's rig."""
    return min(MAX_COST, 0.05 * (scene["angle_limit"] / ANGLE_LIMIT / scene["safe_lean"]) ** 2)


@functions.add
def turning_cost(scene: Numbers) -> float:
    """The cost of the pole's turning, such that each bin costs what it does on Gymnasium's rig."""
    return min(MAX_COST, 0.02 / scene["pole_speed"] ** 2)


@functions.add
def training_spread(scene: Numbers) -> Floats:
    """How widely training episodes start, so as to meet every bin."""
    position, angle = 1.3 * scene["track_limit"] / TRACK_LIMIT, max(0.05, 0.08 * scene["safe_lean"])
    spread = [position, 0.34 * scene["cart_speed"], angle, 0.34 * scene["pole_speed"]]
    return np.minimum(MAX_SPREAD, spread)


@functions.add
def validation_spread(scene: Numbers) -> Floats:
    """How widely validation episodes start: no further out than a good table can recover from."""
    lean = scene["safe_lean"]
    position, angle = lean * scene["track_limit"] / TRACK_LIMIT, max(0.05, 0.08 * lean)
    return np.minimum(MAX_SPREAD, [position, 0.3 * lean, angle, 0.3 * min(1, scene["pole_speed"])])

"""What fits a rover's scene to another robot. A scene's `[fit]` says which keys follow each.

The numbers in scenes/arena.toml suit a robot of radius 0.12 m that drives 0.1 m in a step, and
turns 0.4 rad. These functions say how much a robot differs from that one. Each reads the scene's
keys, and the other functions, by name. benchmarks/ablation.py measures what they are worth.
"""

import numpy as np

from robosim.world.formulas import FittingFunctions, Numbers

RADIUS, STRIDE, TURN = 0.12, 0.1, 0.4  # the arena's own robot: metres, metres and radians
CAR_RADIUS, CAR_STRIDE = 0.177, 1 / 15  # the same for a car, in an arena of scale 1

functions = FittingFunctions()


def stopping_speed(gap: float, braking: float, dt: float) -> float:
    """Return the most m/s at which one step fits in a gap, and braking in five eighths of it."""
    return min(gap / dt, np.sqrt(2 * braking * 5 / 8 * gap))


# A robot from a URDF file gets an arena, a step and motions in proportion to itself.


@functions.add
def robot_scale(scene: Numbers) -> float:
    """How many times as large as the bundled robot this one is. A robot's file sets `scale` so."""
    return scene["robot.radius"] / (CAR_RADIUS if _is_car(scene) else RADIUS)


@functions.add
def step_time(scene: Numbers) -> float:
    """The seconds that a robot from a file needs to drive a stride, or to speed up or turn."""
    if not scene.get("robot.urdf"):
        return 0.2
    stride, speed = _full_stride(scene), scene["robot.speed"]
    ramp = min(scene["robot.acceleration"], scene["robot.braking"])
    if _is_car(scene):
        to_turn = scene["curvature"] * speed / scene["robot.turn_acceleration"]
    else:
        to_turn = np.sqrt(TURN / scene["robot.turn_acceleration"])
    return np.clip(max(stride / speed, np.sqrt(0.8 * stride / ramp), to_turn), 0.05, 1)


@functions.add
def speed_share(scene: Numbers) -> float:
    """The share of its top speed at which a robot from a file drives one stride in a step."""
    if not scene.get("robot.urdf"):
        return 1
    return min(1, _full_stride(scene) / scene["dt"] / scene["robot.speed"])


@functions.add
def turn_share(scene: Numbers) -> float:
    """The share of its turn rate at which a robot from a file turns 0.4 rad in a step."""
    if not scene.get("robot.urdf"):
        return 1
    return min(1, TURN / scene["dt"] / scene["robot.turn_rate"])


def _is_car(scene: Numbers) -> bool:
    return scene.get("robot.drive") == "car"


def _full_stride(scene: Numbers) -> float:
    return scene["scale"] * (CAR_STRIDE if _is_car(scene) else STRIDE)


# How fast it goes, and how near to things.


@functions.add
def cruising_speed(scene: Numbers) -> float:
    """The m/s of the action `forward`."""
    return scene["speed_share"] * scene["robot.speed"]


@functions.add
def stride(scene: Numbers) -> float:
    """The metres of one step forward."""
    return scene["cruising_speed"] * scene["dt"]


@functions.add
def safe_radius(scene: Numbers) -> float:
    """The radius that it steers as if it had. A tiny robot keeps off things as a larger would."""
    return max(scene["robot.radius"], min(RADIUS * scene["scale"], 0.24 * scene["clutter.gap"]))


@functions.add
def clearance(scene: Numbers) -> float:
    """The metres that it should keep free beside its body."""
    return scene["safe_radius"] / 1.2 - scene["robot.radius"] / 2.4


@functions.add
def safe_speed(scene: Numbers) -> float:
    """The m/s from which it can stop among obstacles. A fast robot arcs and goes `slow` at this."""
    gap = scene["safe_radius"] * STRIDE / RADIUS
    return min(scene["cruising_speed"], stopping_speed(gap, scene["robot.braking"], scene["dt"]))


@functions.add
def slow_share(scene: Numbers) -> float:
    """The safe speed, as a share of the top speed."""
    return scene["safe_speed"] / scene["robot.speed"]


@functions.add
def steady_speed(scene: Numbers) -> float:
    """The m/s for a robot with no slow action, which must always be able to stop in a stride."""
    stoppable = stopping_speed(STRIDE * scene["scale"], scene["robot.braking"], scene["dt"])
    return min(scene["speed_share"] * scene["robot.speed"], stoppable)


@functions.add
def overspeed(scene: Numbers) -> float:
    """From 0 for a robot that stops as soon as the arena's own, to 1 for one at 1.5 m/s."""
    braking_distance = scene["cruising_speed"] ** 2 / (2 * scene["robot.braking"])
    return np.clip(2 * braking_distance / scene["scale"] - 0.125, 0, 1)


@functions.add
def curvature(scene: Numbers) -> float:
    """How sharply a car steers, per metre. Wheels at full lock take long to swing back."""
    return min(np.tan(scene["robot.steering"]) / scene["robot.wheelbase"], 5.2 / scene["scale"])


@functions.add
def steering_share(scene: Numbers) -> float:
    """The share of its turn rate that gives a car that curvature, at 0.6 of its cruising speed."""
    return min(1, scene["curvature"] * 0.6 * scene["cruising_speed"] / scene["robot.turn_rate"])


@functions.add
def steering_angle(scene: Numbers) -> float:
    """The radians at which a car's front wheels then stand."""
    turn_rate = scene["steering_share"] * scene["robot.turn_rate"]
    return np.arctan(scene["robot.wheelbase"] * turn_rate / (0.6 * scene["cruising_speed"]))


# The floor, and the time allowed on it.


@functions.add
def crossing_time(scene: Numbers) -> float:
    """The seconds in which it crosses the arena. A fast robot is given as long as the usual one."""
    return 6 * scene["scale"] / min(scene["cruising_speed"], 0.5 * scene["scale"])


@functions.add
def seconds_per_metre(scene: Numbers) -> float:
    """The time to allow for each metre of the way through a building."""
    return max(6, 3 / scene["robot.speed"])


@functions.add
def cell_size(scene: Numbers) -> float:
    """The metres along a cell of the floor's grid."""
    return np.clip(0.5 * scene["scale"], 0.02, 10)


@functions.add
def training_gap(scene: Numbers) -> float:
    """The metres between obstacles in training: less than in the test, if the robot fits."""
    gap = scene["clutter.gap"]
    return max(0.7 * gap, min(gap, 2 * scene["robot.radius"] + 0.11))


# How much there is to learn.


@functions.add
def steps_per_move(scene: Numbers) -> float:
    """How many steps, up to 5, it takes to match one of the arena's, in distance or in turn."""
    turn = scene["turn_share"] * scene["robot.turn_rate"] * scene["dt"]
    return np.clip(min(STRIDE * scene["scale"] / scene["stride"], TURN / turn), 1, 5)


@functions.add
def difficulty(scene: Numbers) -> float:
    """How many times the steps it needs: short steps are many, and a fast robot learns to brake."""
    return scene["steps_per_move"] * (1 + scene["overspeed"])


@functions.add
def batches(scene: Numbers) -> float:
    """How many times the copies it trains in, so that more steps take little more time."""
    return np.rint(min(4, scene["difficulty"]))

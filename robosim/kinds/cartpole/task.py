"""How a pole starts, when it has fallen, and what each step pays."""

import math
from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.kinds.cartpole.scene import CartPoleScene
from robosim.world.world import FALL, RUNNING


class Weights(NamedTuple):
    """A scene's reward. Each cost is for a squared part of the state, in its own units."""

    step: float
    fall: float
    position: float
    velocity: float
    angle: float
    turning: float
    pole_cap: float
    height: float


def weights_of(scene: CartPoleScene) -> Weights:
    reward = scene.reward
    cart = reward.position / scene.track_limit**2, reward.velocity / 4
    pole = reward.angle / scene.angle_limit**2, reward.angular_velocity / 4
    numbers = reward.step, reward.fall, *cart, *pole, reward.pole_cap, reward.height
    return Weights(*map(float, numbers))


@compiled
def starts(draws: Floats, middle: Floats, spread: Floats) -> Floats:
    """Turn rows of uniform draws into first states, with angles between -π and π."""
    for row in range(len(draws)):
        for part in range(4):
            draws[row, part] = middle[part] + (2 * draws[row, part] - 1) * spread[part]
        draws[row, 2] = (draws[row, 2] + np.pi) % (2 * np.pi) - np.pi
    return draws


@inlined
def _pay(weights: Weights, states: Floats, copy: int, fell: bool) -> float:
    x, velocity, angle, turning = states[copy, 0], states[copy, 1], states[copy, 2], states[copy, 3]
    cart = weights.position * x**2 + weights.velocity * velocity**2
    pole = weights.angle * angle**2 + weights.turning * turning**2
    pay = weights.step + weights.fall * fell - cart - min(pole, weights.pole_cap)
    return pay - weights.height * (1 - math.cos(angle)) if weights.height else pay


@compiled
def judge(
    states: Floats,
    lengths: Ints,
    limits: tuple[float, float, float],
    training: Weights,
    test: Weights,
) -> tuple[Floats, Floats, Ints]:
    """Return each copy's reward, its reward by the test's weights, and its outcome."""
    (track_limit, angle_limit, rise_steps), copies = limits, len(states)
    pay, test_pay, outcome = np.empty(copies), np.empty(copies), np.empty(copies, np.int64)
    for copy in range(copies):
        down = abs(states[copy, 2]) > angle_limit and lengths[copy] + 1 >= rise_steps
        fell = down or abs(states[copy, 0]) > track_limit
        pay[copy] = _pay(training, states, copy, fell)
        test_pay[copy] = _pay(test, states, copy, fell)
        outcome[copy] = FALL if fell else RUNNING
    return pay, test_pay, outcome

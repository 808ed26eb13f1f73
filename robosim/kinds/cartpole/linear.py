"""The cart-pole near upright, as a linear system for a regulator to be designed on."""

import numpy as np

from robosim.arrays import Data
from robosim.kinds.cartpole.scene import SIZES, CartPoleScene
from robosim.world.randomisation import highest


def linear_model(scene: CartPoleScene) -> Data:
    """Return `a` and `b` of one step, s' = A s + B force, with no friction and no delay.

    `scales` says how much of each part of s = [x, velocity, angle, turning] is a lot.
    """
    cart, pole, length = (highest(getattr(scene, key)) for key in SIZES)
    half, total, dt = length / 2, cart + pole, scene.dt
    # Each acceleration is a row of weights on [x, velocity, angle, turning, force].
    angular = np.array([0, 0, scene.gravity, 0, -1 / total]) / (half * (4 / 3 - pole / total))
    linear = (np.array([0, 0, 0, 0, 1]) - pole * half * angular) / total
    step = np.eye(4, 5)
    step[[1, 3]] += dt * np.array([linear, angular])  # speeds change first,
    step[[0, 2]] += dt * step[[1, 3]]  # and places follow the new speeds
    scales = [scene.track_limit, 2.0, scene.angle_limit, 2.0]
    return {"a": step[:, :4].tolist(), "b": step[:, 4:].tolist(), "scales": scales}

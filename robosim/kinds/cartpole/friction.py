"""Coulomb friction between a cart and its track (Florian, 2007).

It is at most μ|N|, where N = (M + m) g − m l (θ'' sin θ + θ'² cos θ) presses the cart onto the
track, and l is half the pole. Up to that limit, each engine applies whatever stops the cart.
"""

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.cartpole.scene import CartPoleScene


def friction_limits(
    scene: CartPoleScene, coefficients: Floats, sizes: Floats, states: Floats, forces: Floats
) -> Floats:
    """Return the most friction that each cart can meet in the coming step, in newtons."""
    (cart, pole, length), (_, velocity, angle, turning) = sizes.T, states.T
    sin, cos, gravity = np.sin(angle), np.cos(angle), scene.gravity
    pull = pole * length / 2 * turning**2  # of the turning pole, along itself
    inertia, coupling = cart + pole * (1 - 0.75 * cos**2), 0.75 * pole * sin * cos
    # On a smooth track:
    acceleration = (forces + pull * sin - coupling * gravity) / inertia
    normal = (cart + pole * (1 - 0.75 * sin**2)) * gravity - pull * cos + coupling * acceleration
    # Friction changes θ'', and with it N. Where that feeds on itself, the cart jams.
    way = np.sign((velocity + scene.dt * acceleration) * normal)
    relief = 1 + way * coefficients * coupling / inertia
    return coefficients * np.abs(normal) / np.maximum(relief, 1e-9)

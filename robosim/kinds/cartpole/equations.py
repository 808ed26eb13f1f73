"""Cart-poles by their equations of motion (Florian, 2007), integrated as Bullet does."""

import math

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.compiling import compiled
from robosim.kinds.cartpole.scene import SIZES, CartPoleScene
from robosim.world.randomisation import highest

FASTEST = 100.0  # m/s or rad/s, as in Bullet


class CartPoleEquations:
    """States are x, velocity, angle and angular velocity. A positive angle leans towards +x."""

    def __init__(self, scene: CartPoleScene, sizes: Floats, varying: bool) -> None:
        self._scene, self._sizes, self._states = scene, sizes, np.zeros((len(sizes), 4))
        self._smooth = np.zeros(len(sizes))

    def place(self, copies: Ints | int, states: Floats) -> None:
        self._states[copies] = states

    begin = place

    def step(self, forces: Floats, friction: Floats | None) -> Floats:
        scene, limits = self._scene, self._smooth if friction is None else friction
        integrate(self._states, forces.copy(), limits, self._sizes, scene.gravity, scene.dt)
        return self._states.copy()

    def close(self) -> None:
        pass


@compiled
def integrate(
    states: Floats, forces: Floats, friction: Floats, sizes: Floats, gravity: float, dt: float
) -> None:
    """One step of semi-implicit Euler: velocities first, and then places."""
    for copy in range(len(states)):
        x, velocity = states[copy, 0], states[copy, 1]
        angle, turning = states[copy, 2], states[copy, 3]
        cart, pole, length = sizes[copy, 0], sizes[copy, 1], sizes[copy, 2]
        sin, cos, half = math.sin(angle), math.cos(angle), length / 2
        push = (forces[copy] + pole * half * turning**2 * sin) / (cart + pole)
        tipping = (gravity * sin - cos * push) / (half * (4 / 3 - pole * cos**2 / (cart + pole)))
        acceleration = push - pole * half * tipping * cos / (cart + pole)
        if friction[copy] > 0:  # it gives the force that would stop the cart, up to its limit
            most = friction[copy] / (cart + pole * (1 - 0.75 * cos**2))
            braking = min(max(velocity / dt + acceleration, -most), most)
            acceleration, tipping = acceleration - braking, tipping + 0.75 * braking * cos / half
        velocity = min(max(velocity + dt * acceleration, -FASTEST), FASTEST)
        turning = min(max(turning + dt * tipping, -FASTEST), FASTEST)
        states[copy, 0], states[copy, 1] = x + dt * velocity, velocity
        states[copy, 2], states[copy, 3] = angle + dt * turning, turning


# JOINED: Coulomb friction between a cart and its track (Florian, 2007).
#
# It is at most μ|N|, where N = (M + m) g − m l (θ'' sin θ + θ'² cos θ) presses the cart onto the
# track, and l is half the pole. Up to that limit, each engine applies whatever stops the cart.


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


# JOINED: The cart-pole near upright, as a linear system for a regulator to be designed on.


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

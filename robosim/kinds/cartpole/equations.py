"""Cart-poles by their equations of motion (Florian, 2007), integrated as Bullet does."""

import math

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.compiling import compiled
from robosim.kinds.cartpole.scene import CartPoleScene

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

"""Cart-poles by their equations of motion (Florian, 2007), integrated as Bullet does."""

import math

import numpy as np

from robosim.arrays import Floats
from robosim.compiling import compiled
from robosim.kinds.cartpole.scene import CartPoleScene

FASTEST = 100.0  # m/s or rad/s, as in Bullet


class CartPoleEquations:
    """States are x, velocity, angle and angular velocity. A positive angle leans towards +x."""

    def __init__(self, scene: CartPoleScene, sizes: Floats, varying: bool) -> None:
        self._scene, self._sizes, self._states = scene, sizes, np.zeros((len(sizes), 4))

    def place(self, copy: int, state: Floats) -> None:
        self._states[copy] = state

    begin = place

    def step(self, forces: Floats) -> Floats:
        integrate(self._states, forces.copy(), self._sizes, self._scene.gravity, self._scene.dt)
        return self._states.copy()

    def close(self) -> None:
        pass


@compiled
def integrate(states: Floats, forces: Floats, sizes: Floats, gravity: float, dt: float) -> None:
    """One step of semi-implicit Euler: velocities first, and then places."""
    for copy in range(len(states)):
        (x, velocity, angle, turning), (cart, pole, length) = states[copy], sizes[copy]
        sin, cos, half = math.sin(angle), math.cos(angle), length / 2
        push = (forces[copy] + pole * half * turning**2 * sin) / (cart + pole)
        tipping = (gravity * sin - cos * push) / (half * (4 / 3 - pole * cos**2 / (cart + pole)))
        acceleration = push - pole * half * tipping * cos / (cart + pole)
        velocity = min(max(velocity + dt * acceleration, -FASTEST), FASTEST)
        turning = min(max(turning + dt * tipping, -FASTEST), FASTEST)
        states[copy, 0], states[copy, 1] = x + dt * velocity, velocity
        states[copy, 2], states[copy, 3] = angle + dt * turning, turning

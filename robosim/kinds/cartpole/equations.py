"""The cart-pole's equations of motion (Florian, 2007): in full, and linearised about upright.

A state is x, velocity, angle and angular velocity. A positive angle leans towards +x. A row of
`sizes` is the cart's mass, and the pole's mass and length.
"""

import math

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.kinds.cartpole.scene import SIZES, CartPoleScene
from robosim.world.randomisation import highest

FASTEST = 100.0  # m/s or rad/s, as in Bullet


class CartPoleEquations:
    """The engine that moves cart-poles by these equations, integrated as Bullet does."""

    def __init__(self, scene: CartPoleScene, sizes: Floats, varying: bool) -> None:
        self._scene, self._sizes, self._states = scene, sizes, np.zeros((len(sizes), 4))

    def begin(self, copies: Ints, states: Floats) -> None:
        _put_rows(self._states, copies, states)

    def place(self, copy: int, state: Floats) -> None:
        self._states[copy] = state

    def step(self, forces: Floats, friction: Floats | None) -> Floats:
        """Push each cart for one time step. Return the states, which later steps overwrite."""
        scene, forces = self._scene, np.ascontiguousarray(forces)
        integrate(self._states, forces, friction, self._sizes, scene.gravity, scene.dt)
        return self._states

    def close(self) -> None:
        pass


@compiled(allocates=False)
def _put_rows(array: Floats, copies: Ints, rows: Floats) -> None:
    """Do `array[copies] = rows`, in a quarter of numpy's time."""
    for row, copy in enumerate(copies):
        for column in range(array.shape[1]):
            array[copy, column] = rows[row, column]


@compiled
def integrate(
    states: Floats,
    forces: Floats,
    friction: Floats | None,
    sizes: Floats,
    gravity: float,
    dt: float,
) -> None:
    """Take one step of semi-implicit Euler: velocities first, and then places."""
    # On flat arrays, and with no call in it, the second loop takes several copies at once.
    copies, flat, size = len(states), states.ravel(), sizes.ravel()
    sines, cosines = np.empty(copies), np.empty(copies)
    for copy in range(copies):
        sines[copy], cosines[copy] = math.sin(states[copy, 2]), math.cos(states[copy, 2])
    for copy in range(copies):
        x, velocity, angle, turning = state_of(flat, copy)
        cart, pole, half = size[3 * copy], size[3 * copy + 1], size[3 * copy + 2] / 2
        sin, cos = sines[copy], cosines[copy]
        push = (forces[copy] + pole * half * turning**2 * sin) / (cart + pole)
        tipping = (gravity * sin - cos * push) / (half * (4 / 3 - pole * cos**2 / (cart + pole)))
        acceleration = push - pole * half * tipping * cos / (cart + pole)
        # Friction gives the force that would stop the cart, up to its limit.
        if friction is not None and friction[copy] > 0:
            most = friction[copy] / (cart + pole * (1 - 0.75 * cos**2))
            braking = min(max(velocity / dt + acceleration, -most), most)
            acceleration, tipping = acceleration - braking, tipping + 0.75 * braking * cos / half
        velocity = min(max(velocity + dt * acceleration, -FASTEST), FASTEST)
        turning = min(max(turning + dt * tipping, -FASTEST), FASTEST)
        flat[4 * copy], flat[4 * copy + 1] = x + dt * velocity, velocity
        flat[4 * copy + 2], flat[4 * copy + 3] = angle + dt * turning, turning


@inlined
def state_of(flat: Floats, copy: int) -> tuple[float, float, float, float]:
    """Return one copy's state, from all the states laid end to end."""
    return flat[4 * copy], flat[4 * copy + 1], flat[4 * copy + 2], flat[4 * copy + 3]


def friction_limits(
    scene: CartPoleScene, coefficients: Floats, sizes: Floats, states: Floats, forces: Floats
) -> Floats:
    """Return the most friction that each cart can meet in the coming step, in newtons.

    Coulomb's limit is μ|N|, where N = (M + m) g − m l (θ'' sin θ + θ'² cos θ) presses the cart onto
    the track, and l is half the pole. Up to that, each engine applies whatever stops the cart.
    """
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

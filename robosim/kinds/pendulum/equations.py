"""The pendulums' equations of motion: in full, and linearised about upright.

A state is the base's position and speed, and the pole's angle and angular velocity. The angle is 0
upright, and positive when the pole leans the way in which the base's position grows.
"""

import math

import numpy as np

from robosim.arrays import Data, Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.kinds.pendulum.scene import ARM, RigScene
from robosim.world.randomisation import highest

FASTEST = 100.0  # m/s or rad/s, as in Bullet


def sizes_of(scene: RigScene) -> tuple:
    """Return the settings that `masses_of` takes. Each may be a range."""
    return scene.inertia, scene.pole_mass, scene.pole_length, scene.tip_mass


def masses_of(base: Floats, rod: Floats, length: Floats, tip: Floats) -> Floats:
    """Return five rows that say how the mass lies, for a rod with a weight on its tip.

    They are the base's mass or inertia, the pole's whole mass m, the distance l from the hinge to
    its centre of mass, its inertia about the hinge over m l², and its inertia about that centre.
    """
    mass = rod + tip
    share = tip / mass
    shape = 4 / 3 * (1 + 2 * share) / (1 + share) ** 2
    inertia = mass * length**2 / 12 * (1 + 2 * share - 3 * share**2)
    return np.array([base, mass, length * (1 + share) / 2, shape, inertia])


class PendulumEquations:
    """The engine that moves pendulums by these equations, integrated as Bullet does."""

    def __init__(self, scene: RigScene, masses: Floats, varying: bool) -> None:
        self._masses, self._states = masses, np.zeros((masses.shape[1], 4))
        self._arm = scene.lever if scene.base is ARM else None
        self._gravity, self._dt = scene.gravity, scene.substep

    def begin(self, copies: Ints, states: Floats) -> None:
        _put_rows(self._states, copies, states)

    def place(self, copy: int, state: Floats) -> None:
        self._states[copy] = state

    def step(self, forces: Floats, friction: Floats | None) -> Floats:
        """Push each base for one substep. Return the states, which later steps overwrite."""
        states, forces = self._states, np.ascontiguousarray(forces)
        if self._arm is None:
            integrate(states, forces, friction, self._masses, self._gravity, self._dt)
        else:
            integrate_arm(
                states, forces, friction, self._masses, self._arm, self._gravity, self._dt
            )
        return states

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
    masses: Floats,
    gravity: float,
    dt: float,
) -> None:
    """Move cart-poles by one step (Florian, 2007)."""
    # On flat arrays, and with no call in it, the second loop takes several copies at once.
    copies, flat = len(states), states.ravel()
    sines, cosines = np.empty(copies), np.empty(copies)
    for copy in range(copies):
        sines[copy], cosines[copy] = math.sin(states[copy, 2]), math.cos(states[copy, 2])
    for copy in range(copies):
        x, speed, angle, turning = state_of(flat, copy)
        cart, pole, half, shape = _column(masses, copy)
        sin, cos = sines[copy], cosines[copy]
        push = (forces[copy] + pole * half * turning**2 * sin) / (cart + pole)
        tipping = (gravity * sin - cos * push) / (half * (shape - pole * cos**2 / (cart + pole)))
        acceleration = push - pole * half * tipping * cos / (cart + pole)
        # Friction gives the force that would stop the cart, up to its limit.
        if friction is not None and friction[copy] > 0:
            most = friction[copy] / (cart + pole * (1 - cos**2 / shape))
            braking = min(max(speed / dt + acceleration, -most), most)
            acceleration, tipping = acceleration - braking, tipping + braking * cos / (shape * half)
        flat[4 * copy], flat[4 * copy + 1] = _euler(x, speed, acceleration, dt)
        flat[4 * copy + 2], flat[4 * copy + 3] = _euler(angle, turning, tipping, dt)


@compiled(allocates=False)
def integrate_arm(
    states: Floats,
    torques: Floats,
    friction: Floats | None,
    masses: Floats,
    r: float,
    gravity: float,
    dt: float,
) -> None:
    """Move rotary pendulums by one step (Furuta, 1992). The arm is at α, and its length is r.

    With the pole's inertia J about its hinge, and the arm's J₀ about the shaft:

        (J₀ + m r² + J sin²θ) α'' + m r l cos θ θ'' = τ + m r l sin θ θ'² − 2 J sin θ cos θ α' θ'
                    m r l cos θ α'' +           J θ'' = m g l sin θ + J sin θ cos θ α'²
    """
    flat = states.reshape(-1)
    for copy in range(len(states)):
        x, speed, angle, turning = state_of(flat, copy)
        arm, pole, centre, shape = _column(masses, copy)
        sin, cos, hinge = math.sin(angle), math.cos(angle), shape * pole * centre**2
        coupling = pole * r * centre
        on_arm = torques[copy] + (coupling * turning - 2 * hinge * cos * speed) * sin * turning
        on_pole = (pole * gravity * centre + hinge * cos * speed**2) * sin
        inertia = _arm_inertia(arm, pole, centre, shape, r, angle)
        acceleration = (on_arm - coupling * cos * on_pole / hinge) / inertia
        if friction is not None:
            most = friction[copy] / inertia
            acceleration -= min(max(speed / dt + acceleration, -most), most)
        tipping = (on_pole - coupling * cos * acceleration) / hinge
        flat[4 * copy], flat[4 * copy + 1] = _euler(x, speed, acceleration, dt)
        flat[4 * copy + 2], flat[4 * copy + 3] = _euler(angle, turning, tipping, dt)


@inlined
def _arm_inertia(
    arm: float, pole: float, centre: float, shape: float, r: float, angle: float
) -> float:
    """Return the inertia that a torque on the arm meets, while the pole is free to swing."""
    sin2 = math.sin(angle) ** 2
    return arm + pole * (r**2 * (1 - (1 - sin2) / shape) + shape * centre**2 * sin2)


@inlined
def _euler(place: float, speed: float, acceleration: float, dt: float) -> tuple[float, float]:
    """Take one step of semi-implicit Euler: the speed first, and then the place."""
    speed = min(max(speed + dt * acceleration, -FASTEST), FASTEST)
    return place + dt * speed, speed


@inlined
def _column(masses: Floats, copy: int) -> tuple[float, float, float, float]:
    return masses[0, copy], masses[1, copy], masses[2, copy], masses[3, copy]


@inlined
def state_of(flat: Floats, copy: int) -> tuple[float, float, float, float]:
    """Return one copy's state, from all the states laid end to end."""
    return flat[4 * copy], flat[4 * copy + 1], flat[4 * copy + 2], flat[4 * copy + 3]


@compiled
def friction_limits(
    states: Floats,
    forces: Floats,
    friction: Floats,
    stiction: Floats,
    masses: Floats,
    arm: float | None,
    gravity: float,
    dt: float,
) -> Floats:
    """Return the most friction that each base can meet in the coming substep.

    Up to that, each engine applies whatever stops the base. An arm's is a constant torque. A cart's
    is μ|N|, where N = (M + m) g − m l (θ'' sin θ + θ'² cos θ) presses it onto the track. Stiction
    adds to either while the base is so slow that the two could stop it at once (Karnopp, 1985).
    """
    limits = friction.copy()
    for copy in range(len(states)):
        _, speed, angle, turning = state_of(states.ravel(), copy)
        base, pole, centre, shape = _column(masses, copy)
        if arm is not None:
            inertia = _arm_inertia(base, pole, centre, shape, arm, angle)
        else:
            sin, cos = math.sin(angle), math.cos(angle)
            pull = pole * centre * turning**2  # of the turning pole, along itself
            inertia, coupling = base + pole * (1 - cos**2 / shape), pole * sin * cos / shape
            # On a smooth track:
            acceleration = (forces[copy] + pull * sin - coupling * gravity) / inertia
            weight = (base + pole * (1 - sin**2 / shape)) * gravity
            normal = weight - pull * cos + coupling * acceleration
            # Friction changes θ'', and with it N. Where that feeds on itself, the cart jams.
            way = np.sign((speed + dt * acceleration) * normal)
            limits[copy] *= abs(normal) / max(1 + way * friction[copy] * coupling / inertia, 1e-9)
        if abs(speed) * inertia <= (limits[copy] + stiction[copy]) * dt:
            limits[copy] += stiction[copy]
    return limits


def upright_accelerations(scene: RigScene) -> tuple[Floats, Floats]:
    """Return the base's and the pole's near upright, as weights on the state and the force."""
    base, pole, centre, shape, _ = masses_of(*map(highest, sizes_of(scene)))
    r = scene.lever
    total = base + pole * r**2
    angular = np.array([0, 0, scene.gravity, 0, -r / total])
    angular /= centre * (shape - pole * r**2 / total)
    return (np.array([0, 0, 0, 0, 1]) - pole * centre * r * angular) / total, angular


def linear_model(scene: RigScene) -> Data:
    """Return `a` and `b` of one step near upright, s' = A s + B command.

    It has a motor's back-EMF, but no friction, dead zone, lag or delay. `scales` says how much of
    each part of the state is a lot.
    """
    accelerations = np.array(upright_accelerations(scene))
    if motor := scene.motor:
        per_share = accelerations[:, 4] * highest(scene.strength)
        accelerations[:, 1] = -per_share / motor.free_speed
        accelerations[:, 4] = per_share / motor.voltage
    substep = np.eye(5)
    substep[[1, 3]] += scene.substep * accelerations  # speeds change first,
    substep[[0, 2]] += scene.substep * substep[[1, 3]]  # and places follow the new speeds
    step = np.linalg.matrix_power(substep, scene.substeps)
    scales = [scene.limit, 2.0 if scene.base is not ARM else 10.0, scene.angle_limit, 2.0]
    return {"a": step[:4, :4].tolist(), "b": step[:4, 4:].tolist(), "scales": scales}

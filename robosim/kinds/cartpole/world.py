"""A pole on a cart: keep it up, or swing it up first."""

import math
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Real, Record, checked
from robosim.compiling import compiled, inlined
from robosim.kinds.cartpole.equations import friction_limits, linear_model, state_of
from robosim.kinds.cartpole.scene import SIZES, CartPoleScene
from robosim.world.pushes import Pushes
from robosim.world.randomisation import Randomised, highest
from robosim.world.streams import ALL, Copies, next_uniform
from robosim.world.timing import Delay, pending_fields, steps_in
from robosim.world.world import FALL, RUNNING, Advance, Traits, World

ENGINES = {
    "bullet": "robosim.kinds.cartpole.bullet:CartPoles",
    "equations": "robosim.kinds.cartpole.equations:CartPoleEquations",
}


class Shove(Record, frozen=True):
    """The change that a person can make by hand."""

    shove: Real  # rad/s to add to the pole


class CartPoleWorld(World):
    """Cart-poles on either engine. Delay, pushes, friction and noise cost nothing unless set."""

    def __init__(self, scene: CartPoleScene, test: CartPoleScene, copies: int) -> None:
        track, tilt = 2 * scene.track_limit, np.pi if scene.rise_time else 2 * scene.angle_limit
        force = highest(scene.force)
        command = (Field("force", "N", -force, force, odd=True),)
        sliding, tipping = _accelerations(scene)
        rate = partial(Field, low=-100, high=100, odd=True, dt=scene.dt)
        traits = Traits(
            observation=(
                Field("position", "m", -track, track, odd=True),
                rate("velocity", "m/s", acceleration=sliding),
                Field("angle", "rad", -tilt, tilt, odd=True),
                rate("angular_velocity", "rad/s", acceleration=tipping),
                *pending_fields(command, scene.delay),
            ),
            action_names=("push left", "push right"),
            action_mirror=(1, 0),
            command=command,
            dt=scene.dt,
            step_limit=steps_in(scene.time_limit, scene.dt),
            successes=("time-out",),
            details=_constants(scene, "engine", "gravity", *SIZES, "track_limit")
            | {"linear_model": linear_model(scene), "mechanism": _mechanism(scene)},
        )
        super().__init__(scene, copies, traits)
        self.scene = scene
        self._drawn_sizes = [Randomised(getattr(scene, key), copies) for key in SIZES]
        self._sizes = np.column_stack([size.values for size in self._drawn_sizes])
        self._sizes_vary = any(size.varies for size in self._drawn_sizes)
        self.physics = resolve_name(ENGINES[scene.engine])(scene, self._sizes, self._sizes_vary)
        self._motor = Randomised(scene.force, copies)
        self._friction = Randomised(scene.friction, copies)
        self._pushes = Pushes(scene.push, scene.dt, copies)
        self._delay = Delay(scene.delay, copies, 1)
        self._delayed, self._noisy = highest(scene.delay) > 0, any(scene.noise)
        self._action_forces = np.array([-force, force])
        self._weights = tuple(weights_of(scene)), tuple(weights_of(test))
        self._rise_steps = steps_in(scene.rise_time, scene.dt)
        self._limits = float(scene.track_limit), float(scene.angle_limit), float(self._rise_steps)
        self._start, self._spread = np.array([scene.start, scene.start_spread], float)
        self._wraps = self._rise_steps > 0 or scene.angle_limit > 3
        self._state, self._seen_angle = np.zeros((copies, 4)), np.zeros(copies)
        self._chosen, self._force = np.zeros((2, copies))  # they differ under a delay

    def begin(self, copies: Ints) -> Floats:
        draw_starts(self._state, copies, self.streams.positions, self._start, self._spread)
        self._motor.draw(self.streams, copies)
        if self._sizes_vary:
            for column, size in enumerate(self._drawn_sizes):
                size.draw(self.streams, copies)
                self._sizes[:, column] = size.values
        states = self._state.take(copies, axis=0)
        self.physics.begin(copies, states)
        if self._delayed:
            self._delay.reset(self.streams, copies)
        self._friction.draw(self.streams, copies)
        self._pushes.reset(self.streams, copies)
        return self._observed(states, copies)

    def advance(self, control: Array) -> Advance:
        self._chosen = self._action_forces[control] if control.ndim == 1 else control[:, 0]
        self._force = self._delay(self._chosen[:, None])[:, 0] if self._delayed else self._chosen
        if self._motor.varies:
            self._force = self._force.clip(-self._motor.values, self._motor.values)
        forces, friction = self._force, None
        if self._pushes.strongest:
            forces = forces + self._pushes.step(self.streams, self.lengths)
        if self._friction.highest:
            friction = friction_limits(
                self.scene, self._friction.values, self._sizes, self._state, forces
            )
        self._state = state = self.physics.step(forces, friction)
        if self._wraps:  # the engine goes on counting whole turns
            self._state = state = state.copy()
            state[:, 2] = wrapped(state[:, 2])
        reward, test_reward = np.empty(self.copies), np.empty(self.copies)
        outcome = np.empty(self.copies, np.int64)
        judge(state, self.lengths, self._limits, self._weights, reward, test_reward, outcome)
        return Advance(self._observed(state.copy(), ALL), reward, test_reward, outcome)

    def _observed(self, states: Floats, copies: Copies) -> Floats:
        """Return the readings, which alone have noise. Falls and rewards go by the true state."""
        if self._noisy:
            states = states + self.streams.normal(4, copies) * self.scene.noise
            if self._wraps:
                states[:, 2] = wrapped(states[:, 2])
        if self.scene.hold.steps > 1:
            self._seen_angle[copies] = states[:, 2]
        return self._delay.appended_to(states, copies) if self._delayed else states

    def allowed(self) -> Flags | None:
        hold = self.scene.hold
        if hold.steps == 1:
            return None
        held = (self.lengths % hold.steps > 0) & (np.abs(self._seen_angle) > hold.beyond)
        return np.outer(np.where(held, self._chosen, 0), self._action_forces) >= 0

    def scenery(self) -> Data:
        constants = _constants(self.scene, "track_limit", "angle_limit", "pole_length", "force")
        return constants | {"swings": self._rise_steps > 0}

    def look(self, copy: int) -> Data:
        """Return the true state, and the forces of the motor and from outside that led to it."""
        names = (field.name for field in self.spec.observation[:4])
        state = dict(zip(names, self._state[copy].tolist(), strict=True))
        force = float(self._force[copy]) if self.lengths[copy] else 0.0
        return state | {"force": force, "push": float(self._pushes.forces[copy])}

    def edit(self, copy: int, change: Data) -> Floats:
        self._state[copy, 3] += np.clip(checked(change, Shove).shove, -10, 10)
        self.physics.place(copy, self._state[copy])
        return self._observed(self._state[[copy]], np.array([copy]))[0]

    def close(self) -> None:
        self.physics.close()


def _accelerations(scene: CartPoleScene) -> tuple[float, float]:
    """Return those that the full force gives the cart and an upright pole."""
    cart, pole, length = (highest(getattr(scene, key)) for key in SIZES)
    sliding = highest(scene.force) / (cart + pole / 4)
    return sliding, 1.5 * sliding / length


def _mechanism(scene: CartPoleScene) -> Data:
    """Return all that a learner is told of the rig: its fields and limits, and no physics."""
    cart = {"position": "position", "speed": "velocity", "limit": scene.track_limit}
    pole = {"position": "angle", "speed": "angular_velocity", "limit": scene.angle_limit}
    return {"coordinates": [cart, pole | {"periodic": True}], "rise_time": scene.rise_time}


def _constants(scene: CartPoleScene, *keys: str) -> Data:
    return {key: highest(getattr(scene, key)) for key in keys}


# The task: how a pole starts, when it has fallen, and what each step pays.


@compiled(allocates=False)
def draw_starts(
    states: Floats, copies: Ints, positions: Array, middle: Floats, spread: Floats
) -> None:
    """Draw some copies' first states from their streams, with angles between -π and π."""
    for copy in copies:
        for part in range(4):
            share = 2 * next_uniform(positions, copy) - 1
            states[copy, part] = middle[part] + share * spread[part]
        states[copy, 2] = (states[copy, 2] + np.pi) % (2 * np.pi) - np.pi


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


@compiled(allocates=False)
def judge(
    states: Floats,
    lengths: Ints,
    limits: tuple[float, float, float],
    weights: tuple[tuple[float, ...], tuple[float, ...]],
    reward: Floats,
    test_reward: Floats,
    outcome: Ints,
) -> None:
    """Fill in each copy's outcome, and its rewards by the training and the test `Weights`.

    Those come as plain tuples, which are quicker to pass.
    """
    (track_limit, angle_limit, rise_steps), flat = limits, states.reshape(-1)
    for copy in range(len(outcome)):
        x, _, angle, _ = state_of(flat, copy)
        down = (abs(angle) > angle_limit) & (lengths[copy] + 1 >= rise_steps)
        outcome[copy] = FALL if down | (abs(x) > track_limit) else RUNNING
    _pay(Weights(*weights[0]), flat, outcome, reward)
    _pay(Weights(*weights[1]), flat, outcome, test_reward)


@inlined
def _pay(weights: Weights, flat: Floats, outcome: Ints, reward: Floats) -> None:
    for copy in range(len(reward)):
        x, velocity, angle, turning = state_of(flat, copy)
        cart = weights.position * x**2 + weights.velocity * velocity**2
        pole = weights.angle * angle**2 + weights.turning * turning**2
        fall = weights.fall if outcome[copy] == FALL else 0.0
        reward[copy] = weights.step + fall - cart - min(pole, weights.pole_cap)
    if weights.height:
        for copy in range(len(reward)):
            reward[copy] -= weights.height * (1 - math.cos(state_of(flat, copy)[2]))

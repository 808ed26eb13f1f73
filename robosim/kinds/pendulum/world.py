"""A pole on a cart or on a rotary arm: keep it up, or swing it up first.

A command passes through the delay and the motor, an engine moves the mechanism, and the sensors
read it. Only the engines know a cart from an arm.
"""

import math
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import wrapped
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Real, Record, checked
from robosim.compiling import compiled, inlined
from robosim.kinds.pendulum.equations import (
    friction_limits,
    linear_model,
    masses_of,
    sizes_of,
    state_of,
    upright_accelerations,
)
from robosim.kinds.pendulum.hardware import DcMotors, Sensors, resolution_of
from robosim.kinds.pendulum.scene import ARM, Length, RigScene, TipMass
from robosim.world.pushes import Pushes
from robosim.world.randomisation import Randomised, highest
from robosim.world.streams import ALL, Copies, next_uniform
from robosim.world.timing import Delay, pending_fields, steps_in
from robosim.world.world import FALL, RUNNING, Advance, Traits, World

ENGINES = {
    "bullet": "robosim.kinds.pendulum.bullet:BulletPendulums",
    "equations": "robosim.kinds.pendulum.equations:PendulumEquations",
}
LENGTH, TIP = 2, 3  # rows of the sizes


class Change(Record, frozen=True):
    """What a person can do to one copy by hand. A weight and a length last over later episodes."""

    shove: Real = 0.0  # rad/s to add to the pole
    pole_length: Length | None = None
    tip_mass: TipMass | None = None


class PendulumWorld(World):
    """Pendulums on any engine. The faults of a real rig cost nothing unless they are set."""

    def __init__(self, scene: RigScene, test: RigScene, copies: int) -> None:
        super().__init__(scene, copies, traits_of(scene))
        self.scene, most = scene, self.spec.command[0].high
        self._drawn_sizes = [Randomised(size, copies) for size in sizes_of(scene)]
        self._sizes_vary = any(size.varies for size in self._drawn_sizes)
        self._sizes = np.array([size.values for size in self._drawn_sizes])
        self._by_hand = np.zeros(self._sizes.shape, bool)  # the sizes that a person has set
        self._masses = masses_of(*self._sizes)
        self._arm = scene.lever if scene.base is ARM else None
        self._strength = Randomised(scene.strength, copies)
        self._motors = DcMotors(scene, self._strength.values) if scene.motor else None
        self._friction = Randomised(scene.friction, copies)
        self._stiction = Randomised(scene.stiction, copies)
        self._rubs = bool(self._friction.highest or self._stiction.highest)
        self._pushes = Pushes(scene.push, scene.dt, copies)
        self._ideal = not (
            scene.motor or self._rubs or self._pushes.strongest or scene.substeps > 1
        )
        self._delay, self._delayed = Delay(scene.delay, copies, 1), highest(scene.delay) > 0
        self._action_commands = np.array([-most, most])
        self._weights = tuple(weights_of(scene)), tuple(weights_of(test))
        self._rise_steps = steps_in(scene.rise_time, scene.dt)
        self._limits = float(scene.limit), float(scene.angle_limit), float(self._rise_steps)
        self._start, self._spread = np.array([scene.start, scene.start_spread], float)
        self._wraps = self._rise_steps > 0 or scene.angle_limit > 3
        imperfect = scene.encoders or any(scene.noise)
        self._sensors = Sensors(scene, copies, self._wraps) if imperfect else None
        self._state, self._seen_angle = np.zeros((copies, 4)), np.zeros(copies)
        self._chosen, self._force = np.zeros((2, copies))  # a command, and what the motor gave
        self.physics = self._new_engine()

    def _new_engine(self) -> Any:
        return resolve_name(ENGINES[self.scene.engine])(self.scene, self._masses, self._sizes_vary)

    def begin(self, copies: Ints) -> Floats:
        draw_starts(self._state, copies, self.streams.positions, self._start, self._spread)
        self._strength.draw(self.streams, copies)
        if self._sizes_vary:
            for size in self._drawn_sizes:
                size.draw(self.streams, copies)
            drawn = [size.values for size in self._drawn_sizes]
            self._sizes = np.where(self._by_hand, self._sizes, drawn)
            self._masses[:] = masses_of(*self._sizes)
        states = self._state.take(copies, axis=0)
        self.physics.begin(copies, states)
        if self._delayed:
            self._delay.reset(self.streams, copies)
        if not self._ideal:
            self._friction.draw(self.streams, copies)
            self._pushes.reset(self.streams, copies)
            self._stiction.draw(self.streams, copies)
        if self._motors:
            self._motors.reset(copies)
        if self._sensors:
            self._sensors.reset(self.streams, copies)
        return self._observed(states, copies)

    def advance(self, control: Array) -> Advance:
        self._chosen = self._action_commands[control] if control.ndim == 1 else control[:, 0]
        drive = self._delay(self._chosen[:, None])[:, 0] if self._delayed else self._chosen
        if self._strength.varies and not self._motors:
            drive = drive.clip(-self._strength.values, self._strength.values)
        self._force = drive
        self._state = state = self.physics.step(drive, None) if self._ideal else self._move(drive)
        if self._wraps:  # the engine goes on counting whole turns
            self._state = state = state.copy()
            state[:, 2] = wrapped(state[:, 2])
        reward, test_reward = np.empty(self.copies), np.empty(self.copies)
        outcome = np.empty(self.copies, np.int64)
        judge(state, self.lengths, self._limits, self._weights, reward, test_reward, outcome)
        return Advance(self._observed(state.copy(), ALL), reward, test_reward, outcome)

    def _move(self, drive: Floats) -> Floats:
        """Hold a command for all of a step's substeps, and return the states that follow."""
        scene, state, drive, limits = self.scene, self._state, np.ascontiguousarray(drive), None
        pushes = scene.lever * self._pushes.step(self.streams, self.lengths)
        friction = self._friction.values, self._stiction.values
        constants = self._masses, self._arm, scene.gravity, scene.substep
        for _ in range(scene.substeps):
            if self._motors:
                self._force = self._motors.forces(drive, state)
            forces = self._force + pushes
            if self._rubs:
                limits = friction_limits(state, forces, *friction, *constants)
            state = self.physics.step(forces, limits)
        return state

    def _observed(self, states: Floats, copies: Copies) -> Floats:
        """Return the readings. Falls and rewards go by the true state."""
        if self._sensors:
            states = self._sensors.read(states, self.streams, copies)
        if self.scene.hold.steps > 1:
            self._seen_angle[copies] = states[:, 1 if self.scene.encoders else 2]
        return self._delay.appended_to(states, copies) if self._delayed else states

    def allowed(self) -> Flags | None:
        hold = self.scene.hold
        if hold.steps == 1:
            return None
        held = (self.lengths % hold.steps > 0) & (np.abs(self._seen_angle) > hold.beyond)
        return np.outer(np.where(held, self._chosen, 0), self._action_commands) >= 0

    def scenery(self) -> Data:
        length = float(self._sizes[LENGTH, 0]) if self._by_hand[LENGTH, 0] else 0.0
        return _constants(self.scene) | {
            "swings": self._rise_steps > 0,
            "tip_mass": highest(self.scene.tip_mass),
            "length_by_hand": length,
            "hold": [self.scene.hold.steps, self.scene.hold.beyond],
        }

    def look(self, copy: int) -> Data:
        """Return the true state, the efforts of the motor and from outside, and the pole's size."""
        base = self.scene.base
        return dict(zip(base.state, self._state[copy].tolist(), strict=True)) | {
            base.effort: float(self._force[copy]) if self.lengths[copy] else 0.0,
            "push": float(self._pushes.forces[copy]),
            "pole_length": float(self._sizes[LENGTH, copy]),
            "tip_mass": float(self._sizes[TIP, copy]),
        }

    def edit(self, copy: int, change: Data) -> Floats:
        asked = checked(change, Change)
        self._state[copy, 3] += np.clip(asked.shove, -10, 10)
        self.physics.place(copy, self._state[copy])
        sizes = {LENGTH: asked.pole_length, TIP: asked.tip_mass}
        if sizes := {row: size for row, size in sizes.items() if size is not None}:
            self._sizes[list(sizes), copy] = list(sizes.values())
            self._by_hand[list(sizes), copy] = True
            self._masses[:] = masses_of(*self._sizes)
            self.physics.close()  # Bullet cannot move a link's centre of mass
            self.physics = self._new_engine()
            self.physics.begin(np.arange(self.copies), self._state)
        return self._observed(self._state[[copy]], np.array([copy]))[0]

    def close(self) -> None:
        self.physics.close()


# What a controller is told.


def traits_of(scene: RigScene) -> Traits:
    base, strength = scene.base, scene.max_drive * highest(scene.strength)
    if scene.motor:
        volts = scene.max_drive * scene.motor.voltage
        drive = Field("voltage", "V", -volts, volts, odd=True)
    else:
        drive = Field(base.effort, base.effort_unit, -strength, strength, odd=True)
    reach, tilt = 2 * scene.limit, np.pi if scene.rise_time else 2 * scene.angle_limit
    sliding, tipping = (float(abs(row[4]) * strength) for row in upright_accelerations(scene))
    rate = partial(Field, low=-100, high=100, odd=True, dt=scene.dt)
    state = (
        Field(base.position, base.unit, -reach, reach, odd=True),
        rate(base.speed, f"{base.unit}/s", acceleration=sliding),
        Field("angle", "rad", -tilt, tilt, odd=True),
        rate("angular_velocity", "rad/s", acceleration=tipping),
    )
    readings = state[::2] if scene.encoders else state
    told = {"linear_model": linear_model(scene), "rig": _rig(scene), "mechanism": _mechanism(scene)}
    return Traits(
        observation=(*readings, *pending_fields((drive,), scene.delay)),
        action_names=("clockwise", "anticlockwise") if base is ARM else ("push left", "push right"),
        action_mirror=(1, 0),
        command=(drive,),
        dt=scene.dt,
        step_limit=steps_in(scene.time_limit, scene.dt),
        successes=("time-out",),
        details={"engine": scene.engine} | _constants(scene) | told,
    )


def _mechanism(scene: RigScene) -> Data:
    """Return all that a learner is told of the rig: its fields and limits, and no physics."""
    speeds = (None, None) if scene.encoders else (scene.base.speed, "angular_velocity")
    base = {"position": scene.base.position, "speed": speeds[0], "limit": scene.limit}
    pole = {"position": "angle", "speed": speeds[1], "periodic": True, "limit": scene.angle_limit}
    return {"coordinates": [base, pole], "rise_time": scene.rise_time}


def _rig(scene: RigScene) -> Data:
    """Return the data sheet for a designed controller, in the same terms for both rigs.

    A motor's back-EMF, for each unit of speed, and its dead zone are shares of the full command.
    """
    base, mass, centre, shape, _ = masses_of(*map(highest, sizes_of(scene))).tolist()
    load, motor = 1.0 if scene.base is ARM else (base + mass) * scene.gravity, scene.motor
    return {
        "base_inertia": base,
        "arm_length": scene.lever if scene.base is ARM else 0.0,
        "pole_mass": mass,
        "pole_centre": centre,
        "pole_shape": shape,  # its inertia about the hinge, over mass × centre²
        "gravity": scene.gravity,
        "strength": scene.max_drive * highest(scene.strength),
        "back_emf": 1 / (scene.max_drive * motor.free_speed) if motor else 0.0,
        "dead_zone": motor.dead_zone / (scene.max_drive * motor.voltage) if motor else 0.0,
        "lag": motor.lag if motor else 0.0,
        "friction": highest(scene.friction) * load,
        "stiction": highest(scene.stiction),
        "resolution": resolution_of(scene),
        "substeps": scene.substeps,
    }


def _constants(scene: RigScene) -> Data:
    """Return the scene's own sizes and limits, at the top of any range."""
    keys = ["gravity", "pole_mass", "pole_length", "angle_limit", scene.base.effort]
    keys += ["arm_length", "arm_limit"] if scene.base is ARM else ["cart_mass", "track_limit"]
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


def weights_of(scene: RigScene) -> Weights:
    reward = scene.reward
    base = reward.position / scene.limit**2, reward.velocity / 4
    pole = reward.angle / scene.angle_limit**2, reward.angular_velocity / 4
    numbers = reward.step, reward.fall, *base, *pole, reward.pole_cap, reward.height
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
    (base_limit, angle_limit, rise_steps), flat = limits, states.reshape(-1)
    for copy in range(len(outcome)):
        x, _, angle, _ = state_of(flat, copy)
        down = (abs(angle) > angle_limit) & (lengths[copy] + 1 >= rise_steps)
        outcome[copy] = FALL if down | (abs(x) > base_limit) else RUNNING
    _pay(Weights(*weights[0]), flat, outcome, reward)
    _pay(Weights(*weights[1]), flat, outcome, test_reward)


@inlined
def _pay(weights: Weights, flat: Floats, outcome: Ints, reward: Floats) -> None:
    for copy in range(len(reward)):
        x, velocity, angle, turning = state_of(flat, copy)
        base = weights.position * x**2 + weights.velocity * velocity**2
        pole = weights.angle * angle**2 + weights.turning * turning**2
        fall = weights.fall if outcome[copy] == FALL else 0.0
        reward[copy] = weights.step + fall - base - min(pole, weights.pole_cap)
    if weights.height:
        for copy in range(len(reward)):
            reward[copy] -= weights.height * (1 - math.cos(state_of(flat, copy)[2]))

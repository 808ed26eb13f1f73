"""A swing-up by energy control (Åström and Furuta, 2000), with a regulator at the top.

This is how a control engineer would do it, from the rig's data sheet and with no experience of it.

1. An observer finds the speeds from encoders, and the model carries the state through any delay.
2. Far from upright, the hinge is accelerated so as to give the pole the energy that it has at rest
   at the top. The model gives the command for that, with back-EMF, friction and dead zone.
3. Near upright, a linear-quadratic regulator takes over.

The gains are tuned by trying many on simulations of the data sheet's rig, and of rigs near to it.
"""

import math
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta
from robosim_controllers.lqr import regulator

from robosim.abstraction import Fields
from robosim.arrays import Array, Flags, Floats
from robosim.checking import Seed
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.learning.controller import Context, Controller, Step, View
from robosim.learning.parameters import Parameters
from robosim.spec import Spec

# The base's position and speed, the pole's angle and angular velocity, and the motor's current.
# Currents and commands are shares of the most that there can be.
State = tuple[float, float, float, float, float]
# What it remembers within an episode, beginning with zeros.
MEMORY = np.dtype(
    [
        ("begun", bool),
        ("caught", bool),  # the regulator has taken over
        ("expected", float, 5),  # the state that the next readings should show
        ("last", float, 2),  # the angle and angular velocity for which it last chose a command
        ("trim", float),  # the share of energy that the model has been found to fall short by
    ],
    align=True,
)


class EnergyLqrParameters(Parameters, frozen=True, kw_only=True):
    """It can be given a data sheet that is wrong, as real ones are."""

    # The share by which each mass, length, friction and constant of the motor is too high or low.
    rig_error: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    error_seed: Seed = 0  # decides which are too high


class EnergyLqr(Controller):
    """Swings a pendulum up by its energy, and holds it by LQR. It is told the rig."""

    Parameters = EnergyLqrParameters
    independent_learners = True

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "gamma", "epsilon"} | (set() if parameters.rig_error else {"error_seed"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if "rig" not in self.spec.details:
            raise BadInput(f"energy-lqr needs a pendulum, which {self.spec.scene} is not")
        rig, self.task = rig_of(self.spec), task_of(self.spec)
        if not rig.gravity:
            raise BadInput("energy-lqr needs gravity, without which a pole does not swing")
        error, rng = self.parameters.rig_error, np.random.default_rng(self.parameters.error_seed)
        self.rig = scaled(rig, 1 + error * rng.choice([-1, 1], UNCERTAIN))
        try:
            self.gains = tuned(self.rig, self.task, max(error, 0.1))
        except ValueError:
            raise BadInput(f"energy-lqr finds no gains that steady {self.spec.scene}") from None
        self.memories = np.zeros(self.spec.copies, MEMORY)

    def act(self, view: View) -> Floats:
        most, width = self.spec.command[0].high, 2 if self.task.encoders else 4
        readings = np.array(view.observation[:, :width], float)
        pending = np.array(view.observation[:, width:] / most, float)
        design = self.rig, self.task, self.gains
        return most * control_each(*design, self.memories, readings, pending)[:, None]

    def observe(self, step: Step) -> None:
        self.memories[step.ended] = 0

    def act_again(self, view: View, changed: Flags, action: Array) -> Array:
        return action  # the observer has counted on it


# The model.


class Rig(NamedTuple):
    """A pendulum on a cart, in metres and newtons, or on an arm, in radians and newton metres."""

    base_inertia: float
    arm_length: float  # 0 for a cart
    pole_mass: float
    pole_centre: float  # from the hinge to the centre of mass
    strength: float  # the force at the full command
    back_emf: float  # the share of that which each unit of speed cancels
    dead_zone: float
    lag: float
    friction: float
    stiction: float
    pole_shape: float  # its inertia about the hinge, over mass × centre²
    gravity: float
    dt: float
    substeps: int


UNCERTAIN = Rig._fields.index("pole_shape")  # a data sheet may be wrong about the fields before it


class Task(NamedTuple):
    """The limits, and how the rig is seen."""

    limit: float
    angle_limit: float
    rise_time: float
    delay: int
    encoders: bool
    resolution: tuple[float, ...]  # of each encoder


def rig_of(spec: Spec) -> Rig:
    sheet = spec.details["rig"] | {"dt": spec.dt}
    sheet["substeps"] = min(sheet["substeps"], math.ceil(spec.dt / 0.005))  # or tuning is slow
    return Rig._make(sheet[name] for name in Rig._fields)


def task_of(spec: Spec) -> Task:
    mechanism = spec.details["mechanism"]
    base, pole = mechanism["coordinates"]
    encoders = pole["speed"] is None
    delay = Fields(spec.observation).width - (2 if encoders else 4)
    resolution = tuple(spec.details["rig"]["resolution"] or (1e-9, 1e-9))
    return Task(base["limit"], pole["limit"], mechanism["rise_time"], delay, encoders, resolution)


def scaled(rig: Rig, factors: Floats) -> Rig:
    return Rig._make([*(rig[:UNCERTAIN] * factors).tolist(), *rig[UNCERTAIN:]])


@compiled(allocates=False)
def dynamics(rig: Rig, speed: float, angle: float, turning: float) -> tuple[float, ...]:
    """Return the terms of inertia × x'' = force + bias, and θ'' = falling − coupling × x''."""
    sin, cos, mass, r = math.sin(angle), math.cos(angle), rig.pole_mass, rig.arm_length or 1.0
    hinge, moment = rig.pole_shape * mass * rig.pole_centre**2, mass * rig.pole_centre
    whirled = hinge if rig.arm_length else 0.0  # a leaning pole is swung round by an arm
    falling = (moment * rig.gravity + whirled * cos * speed**2) * sin / hinge
    coupling = moment * r * cos / hinge
    inertia = rig.base_inertia + mass * r**2 + whirled * sin**2 - hinge * coupling**2
    bias = (moment * r * turning - 2 * whirled * cos * speed) * sin * turning
    return inertia, bias - hinge * coupling * falling, falling, coupling


@compiled(allocates=False)
def stepped(rig: Rig, state: State, command: float) -> State:
    """Return the state after one step of a command."""
    x, speed, angle, turning, current = state
    h, applied = rig.dt / rig.substeps, command - clip(command, rig.dead_zone)
    left = math.exp(-h / rig.lag) if rig.lag else 0.0
    for _ in range(rig.substeps):
        settled = applied - rig.back_emf * speed
        force = rig.strength * (settled + (current - settled) * (1 - left) * rig.lag / h)
        current = settled + (current - settled) * left
        inertia, bias, falling, coupling = dynamics(rig, speed, angle, turning)
        friction = rig.friction + rig.stiction
        if abs(speed) * inertia > friction * h:
            friction = rig.friction
        acceleration = (force + bias) / inertia
        acceleration -= clip(speed / h + acceleration, friction / inertia)
        speed, turning = speed + h * acceleration, turning + h * (falling - coupling * acceleration)
        x, angle = x + h * speed, angle + h * turning
    return x, speed, wrapped(angle), turning, current


@compiled(allocates=False)
def clip(value: float, most: float) -> float:
    return min(max(value, -most), most)


@compiled(allocates=False)
def wrapped(angle: float) -> float:
    return angle - 2 * math.pi * np.rint(angle / (2 * math.pi))


# The controller.


class Gains(NamedTuple):
    """What tuning chooses. Rates are in units of the pole's natural frequency."""

    observer: float  # the rate at which its errors decay
    pump: float  # the most acceleration for swinging, as a share of the motor's
    pump_gain: float  # the share of that for each unit of missing energy, of which 2 lift the pole
    surplus: float  # energy to aim for, beyond that of rest at the top
    trimming: float  # the share of each swing's miss that is added to the next one's aim
    lead: float  # radians of a swing by which the pumping reverses early
    centring: float  # the rate of the spring that draws the base to the middle
    damping: float  # that spring's ratio
    wall: float  # the share of the limit at which to stop the base
    braking: float  # the share of the motor's acceleration to count on for that
    catch_angle: float  # the regulator takes over within this,
    catch_command: float  # once it asks for less than this
    compensation: float  # the share of the dead zone and friction that it adds to its commands
    feedback: State  # its K


@compiled(allocates=False)
def control(
    rig: Rig, task: Task, gains: Gains, memory: Any, readings: Floats, pending: Floats
) -> float:
    """Return one rig's command, and bring its memory up to date."""
    frequency = math.sqrt(rig.gravity / (rig.pole_shape * rig.pole_centre))
    if not task.encoders:
        now = readings[0], readings[1], readings[2], readings[3], memory.expected[4]
    elif memory.begun:
        pole = math.exp(-gains.observer * frequency * rig.dt)
        now = corrected(memory.expected, readings, pole, rig.dt)
    else:
        now = readings[0], 0.0, readings[1], 0.0, 0.0
    state = following = now
    for age in range(task.delay):  # the earliest command arrives first
        state = stepped(rig, state, pending[task.delay - 1 - age])
        if age == 0:
            following = state
    command = 0.0
    for part in range(5):
        command -= gains.feedback[part] * state[part]
    reachable = memory.caught or abs(command) < gains.catch_command
    memory.caught = (abs(state[2]) < gains.catch_angle and reachable) or not task.rise_time
    if memory.caught:
        way = np.sign(state[1] if abs(state[1]) > 1e-9 else command)
        command += gains.compensation * way * rig.friction / rig.strength
        command += gains.compensation * np.sign(command) * rig.dead_zone
    else:
        trim(memory, gains, state[2], state[3] / frequency)
        command = swing(rig, task, gains, state, frequency, memory.trim)
    command = clip(command, 1.0)
    following = following if task.delay else stepped(rig, now, command)
    for part in range(5):
        memory.expected[part] = following[part]
    memory.begun, memory.last[0], memory.last[1] = True, state[2], state[3]
    return command


@compiled(allocates=False)
def corrected(expected: Floats, readings: Floats, pole: float, dt: float) -> State:
    """Return Luenberger's estimate. Each coordinate's error has a double pole at `pole`."""
    x, speed, angle, turning, current = expected
    slip, tilt = readings[0] - x, wrapped(readings[1] - angle)
    alpha, beta = 1 - pole**2, (1 - pole) ** 2 / dt
    angle = wrapped(angle + alpha * tilt)
    return x + alpha * slip, speed + beta * slip, angle, turning + beta * tilt, current


@compiled(allocates=False)
def trim(memory: Any, gains: Gains, angle: float, turning: float) -> None:
    """Aim higher after a swing that falls short of the top, and lower after one that passes it."""
    at_its_peak = angle * memory.last[0] < 0 or turning * memory.last[1] < 0
    if at_its_peak and abs(angle) < 1.2:
        miss = turning**2 / 2 + math.cos(angle) - 1
        memory.trim = clip(memory.trim - gains.trimming * miss / 2, 0.6)


@compiled(allocates=False)
def swing(rig: Rig, task: Task, gains: Gains, state: State, frequency: float, trim: float) -> float:
    """Return the command that pumps energy into the pole, and keeps the base within its limits.

    The pole's energy changes at a rate of −x'' θ' cos θ, times a constant.
    """
    x, speed, angle, turning, _ = state
    inertia, bias, _, _ = dynamics(rig, speed, angle, turning)
    most = rig.strength * max(1 - rig.dead_zone, 0) / inertia
    energy = (turning / frequency) ** 2 / 2 - (1 + trim) * (1 - math.cos(angle)) - gains.surplus
    soon = turning + gains.lead * frequency * math.sin(angle)
    way = math.copysign(1, soon * math.cos(angle + gains.lead * turning / frequency))
    acceleration = gains.pump * most * clip(gains.pump_gain * energy, 1.0) * way
    spring = gains.centring * frequency
    acceleration -= spring**2 * x + 2 * gains.damping * spring * speed
    for side in (-1, 1):  # go no faster towards either end than allows a stop before it
        room = gains.wall * task.limit - side * (x + speed * rig.dt)
        safe = math.copysign(math.sqrt(2 * gains.braking * most * abs(room)), room)
        acceleration = side * min(side * acceleration, (safe - side * speed) / max(rig.dt, 0.02))
    force = inertia * acceleration - bias + rig.friction * np.sign(speed + acceleration * rig.dt)
    command = force / rig.strength + rig.back_emf * (speed + acceleration * rig.dt / 2)
    return command + np.sign(command) * rig.dead_zone


@compiled
def control_each(
    rig: Rig, task: Task, gains: Gains, memories: Array, readings: Floats, pending: Floats
) -> Floats:
    commands = np.empty(len(readings))
    for copy in range(len(readings)):
        commands[copy] = control(rig, task, gains, memories[copy], readings[copy], pending[copy])
    return commands


# Tuning.

RANGES = {
    "observer": (2, 30),
    "pump": (0.05, 1.5),
    "pump_gain": (0.5, 30),
    "surplus": (0.003, 0.3),
    "trimming": (0.1, 2),
    "lead": (0.02, 0.8),
    "centring": (0.03, 1),
    "damping": (0.2, 2),
    "wall": (0.3, 0.95),
    "braking": (0.1, 0.9),
    "catch_angle": (0.2, 1),
    "catch_command": (0.5, 5),
    "compensation": (0.3, 1.1),
    # The regulator's costs, relative to that of leaning by 12°.
    "position": (0.01, 30),
    "speed": (0.01, 10),
    "turning": (0.01, 10),
    "effort": (0.03, 300),
}
GENERATIONS, CANDIDATES, ELITE, TRIALS = 12, 40, 8, 32
STEADY = 3.0  # seconds for which a simulated pole must stay up


@lru_cache(maxsize=16)
def tuned(rig: Rig, task: Task, tolerance: float) -> Gains:
    """Return the gains that do best on rigs within a share of this one, by cross-entropy search."""
    rng, (low, high) = np.random.default_rng(0), np.log([*RANGES.values()]).T

    def ranked(points: Floats, trials: int) -> Floats:
        errors = tolerance * rng.normal(0, 2, (trials, UNCERTAIN)).clip(-1.1, 1.1)
        cases = [(scaled(rig, 1 / (1 + row)), rng.uniform(-0.05, 0.05, 4)) for row in errors]
        costs: list[float] = []
        for point in points:
            gains, cost = gains_of(rig, task, np.exp(point).tolist()), 0.0
            to_beat = sorted(costs)[ELITE - 1] if len(costs) >= ELITE else math.inf
            for case in cases:
                if (cost := cost + trial(rig, task, gains, *case)) > to_beat:
                    break
            costs.append(cost)
        return points[np.argsort(costs)]

    points = ranked(rng.uniform(low, high, (3 * CANDIDATES, len(low))), TRIALS // 8)
    for _ in range(GENERATIONS):
        elite = points[:ELITE]
        spread = elite.std(axis=0) + 0.03 * (high - low)
        drawn = rng.normal(elite.mean(axis=0), spread, (CANDIDATES - ELITE, len(low)))
        points = ranked(np.vstack([elite, drawn.clip(low, high)]), TRIALS)
    return gains_of(rig, task, np.exp(ranked(points[:ELITE], 4 * TRIALS)[0]).tolist())


def gains_of(rig: Rig, task: Task, numbers: list[float]) -> Gains:
    """Return the gains for a point in `RANGES`."""
    *first, position, speed, turning, effort = numbers
    smooth, small = rig._replace(dead_zone=0.0, friction=0.0, stiction=0.0), 1e-6
    nudges = (small * np.eye(6)).tolist()
    step = np.array([stepped(smooth, tuple(row[:5]), row[5]) for row in nudges]).T / small
    a, b = step[:, :5], step[:, 5:]
    frequency = math.sqrt(rig.gravity / (rig.pole_shape * rig.pole_centre))
    scales = np.array([task.limit, task.limit * frequency, 0.21, 0.21 * frequency, 1])
    q, r = np.diag([position, speed, 1, turning, 0] / scales**2), np.array([[effort]])
    return Gains._make([*first, tuple(regulator(a, b, q, r)[0].tolist())])


@compiled
def trial(rig: Rig, task: Task, gains: Gains, true: Rig, start: Floats) -> float:
    """Simulate an episode on the rig `true`, and return its cost.

    That is 10 or more for a failure. Otherwise it grows with the time taken, the share of the limit
    that was used, and how much the pole wobbles in the end.
    """
    angle = wrapped(start[2] + (math.pi if task.rise_time else 0))
    state = start[0], start[1], angle, start[3], 0.0
    memories, upright = np.zeros(1, MEMORY), min(task.angle_limit, 0.5)
    readings, pending = np.zeros(4), np.zeros(task.delay + 1)
    up, reach, wobble, highest = 0.0, 0.0, 0.0, -1.0
    step, rise_time = 0, min(task.rise_time, 30.0)
    while up < STEADY:
        for part in range(2 if task.encoders else 4):
            if task.encoders:
                count = task.resolution[part]
                readings[part] = np.rint(state[2 * part] / count) * count
            else:
                readings[part] = state[part]
        command = control(rig, task, gains, memories[0], readings, pending)
        for age in range(task.delay, 0, -1):
            pending[age] = pending[age - 1]
        pending[0] = command
        state, step = stepped(true, state, pending[task.delay]), step + 1
        up = up + rig.dt if abs(state[2]) < upright else 0.0
        reach, highest = max(reach, abs(state[0]) / task.limit), max(highest, math.cos(state[2]))
        wobble = max(wobble, abs(state[2]) / upright) if up > STEADY / 2 else 0.0
        if not reach < 1 or (step * rig.dt > rise_time and not up):
            return 12 - highest - up / STEADY
    return (step * rig.dt - STEADY) / max(rise_time, 1) + reach**2 + 2 * wobble

"""A balancer's world: it lays out each episode, applies the torques, and judges what they did."""

from itertools import product

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import sighting
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Record, checked
from robosim.errors import BadInput
from robosim.geometry.obstacles import Footprint
from robosim.kinds.balancer.bullet import Bodies, BodyState
from robosim.kinds.balancer.scene import WHEEL_SHARE, BalancerReward, BalancerScene, Rate
from robosim.world.floor.world import FloorWorld
from robosim.world.pushes import Pushes
from robosim.world.randomisation import Randomised, highest
from robosim.world.timing import steps_in
from robosim.world.world import COLLISION, FALL, GOAL, RUNNING, Advance, Traits

FULL_SCALE = 100.0  # of any speed or rate that is observed
ERRORS = {"mean_speed_error": "m/s", "mean_turn_error": "rad/s"}  # the figures, with no goal
TRIPS = {"mean_speed": "m/s", "path_ratio": ""}  # and with one
# Sizes of the linear model's states that are equally bad. To mind speed more lets pushes topple it.
SCALES = (2.0, 1.0, 10.0, 3.0)
NO_CORNERS = np.empty((0, 2))


class Interference(Record, frozen=True):
    """What a person may do to the robot while it runs."""

    shove: Rate = 0.0  # m/s that the next step's push would add to a sliding mass like the robot's
    wanted: tuple[Rate, Rate] | None = None  # a speed and a turn rate, until the episode ends


class BalancerWorld(FloorWorld):
    """Wheeled pendulums, which observe their true state and a lidar that may be noisy."""

    def __init__(self, scene: BalancerScene, test: BalancerScene, copies: int) -> None:
        half = scene.lidar.field_of_view / 2
        self.scene, self._angles = scene, np.linspace(-half, half, scene.lidar.beams)
        super().__init__(scene, copies, _traits(scene, self._angles))
        self._torques, self._test_reward = np.array(self.spec.details["torques"]), test.reward
        self._pushes = Pushes(scene.push, scene.dt, copies)
        self._mass = Randomised(scene.robot.mass, copies)
        self._friction = Randomised(scene.friction, copies)
        self._speed = Randomised(scene.wanted.speed, copies)
        self._turn_rate = Randomised(scene.wanted.turn_rate, copies)
        self._wanted, self._applied, self._errors = np.zeros((3, copies, 2))
        self._shoves, self._pushed = np.zeros((2, copies))  # newtons
        self._ranges = np.zeros((copies, scene.lidar.beams))  # with no noise
        self.bodies = Bodies(scene, copies)
        self.state = self.bodies.state(np.arange(copies))

    def begin(self, copies: Ints) -> Floats:
        for number in (self._mass, self._friction, self._speed, self._turn_rate):
            number.draw(self.streams, copies)
        self._wanted[copies] = np.column_stack([self._speed.values, self._turn_rate.values])[copies]
        pitches = self.scene.start_pitch * (2 * self.streams.uniform(1, copies)[:, 0] - 1)
        for copy, pitch in zip(copies.tolist(), pitches.tolist(), strict=True):
            pose = self.lay_out(copy, self.streams.generator(copy)).start
            mass, friction = self._mass.values[copy], self._friction.values[copy]
            self.bodies.place(copy, pose, pitch, mass, friction)
        self._pushes.reset(self.streams, copies)
        for memory in (self._applied, self._errors, self._shoves, self._pushed):
            memory[copies] = 0
        state = self.bodies.state(copies)
        for whole, part in zip(self.state, state, strict=True):
            whole[copies] = part
        return self._observe(copies, state)

    def advance(self, control: Array) -> Advance:
        scene, before, everyone = self.scene, self.state, np.arange(self.copies)
        self._applied[:] = self._torques[control] if control.ndim == 1 else control
        self._pushed = self._pushes.step(self.streams, self.lengths) + self._shoves
        self._shoves[:] = 0
        self.bodies.step(self._applied, self._pushed, before.pose[:, 2])
        self.state = after = self.bodies.state(everyone)
        observation = self._observe(everyone, after)

        # Obstacles are as tall as the robot, so its head can hit one as well as its wheels.
        wheels = np.stack([before.pose, after.pose], axis=1)
        head = np.stack([before.head, after.head], axis=1)
        touched = self._touches(wheels, scene.radius) | self._touches(head, scene.robot.head_radius)
        fallen = np.maximum(np.abs(after.pitch), np.abs(after.roll)) > scene.pitch_limit
        arrived = self.arrivals(np.stack([after.pose] * 2, axis=1))  # only where the step ends
        outcome = np.select([fallen, touched, arrived], [FALL, COLLISION, GOAL], RUNNING)

        # Progress is that of the body's centre, since the wheels must back away to set off.
        progress = self.progress((before.pose + before.head) / 2, (after.pose + after.head) / 2)
        errors = np.abs(np.column_stack([after.speed, after.turn_rate]) - self._wanted)
        gap = self._ranges.min(axis=1) - scene.radius
        self.record(wheels)
        self._errors += errors

        def paid(pay: BalancerReward) -> Floats:
            return (
                pay.step
                + pay.speed_error * errors[:, 0]
                + pay.turn_error * errors[:, 1]
                + pay.wobble * after.pitch_rate**2
                + pay.progress * progress
                + pay.near * (gap < pay.near_gap)
                + pay.fall * (outcome == FALL)
                + pay.collision * (outcome == COLLISION)
                + pay.goal * (outcome == GOAL)
            )

        reward = paid(scene.reward)
        test_reward = reward if self._test_reward == scene.reward else paid(self._test_reward)
        return Advance(observation, reward, test_reward, outcome)

    def _observe(self, copies: Ints, state: BodyState) -> Floats:
        lidar = self.scene.lidar
        ranges = self.obstacles.cast(copies, state.pose, self._angles, lidar.range)
        self._ranges[copies] = ranges
        if lidar.noise:
            noisy = ranges + lidar.noise * self.streams.normal(lidar.beams, copies)
            ranges = np.where(ranges < lidar.range, noisy.clip(0.001, lidar.range), ranges)
        speed_error, turn_error = (state.speed, state.turn_rate) - self._wanted[copies].T
        rates = speed_error, state.pitch, state.pitch_rate, turn_error, state.speed, state.turn_rate
        goal = np.where(self.has_goal, sighting(state.pose, self.goals[copies]), 0.0)
        return np.column_stack(
            [*np.clip(rates, -FULL_SCALE, FULL_SCALE), state.pose, *goal, ranges]
        )

    def _touches(self, paths: Floats, radius: float) -> Flags:
        disc = Footprint(NO_CORNERS, radius)
        return self.obstacles.first_touches(paths, disc, 0.0, None) < np.inf

    def pose(self, copy: int) -> Floats:
        return self.state.pose[copy]

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        if self.has_goal:
            return super().figures(copy, outcome)
        totals = zip(ERRORS, self._errors[copy], strict=True)
        return {name: (total, self.lengths[copy]) for name, total in totals}

    def scenery(self) -> Data:
        scene, robot = self.scene, self.scene.robot
        return super().scenery() | {
            "robot": {key: getattr(robot, key) for key in ("height", "wheel_radius", "track")},
            "weight": highest(robot.mass) * scene.gravity,
            "has_goal": self.has_goal,
            "angles": self._angles,
            "range": scene.lidar.range,
            "mount": (0.0, 0.0),
        }

    def look(self, copy: int) -> Data:
        return super().look(copy) | {
            "pitch": float(self.state.pitch[copy]),
            "roll": float(self.state.roll[copy]),
            "wheels": self.bodies.wheel_angles(copy),
            "torques": self._applied[copy].tolist(),
            "push": float(self._pushed[copy]),
            "wanted": self._wanted[copy].tolist(),
            "ranges": self._ranges[copy].copy(),
        }

    def edit(self, copy: int, change: Data) -> Floats | None:
        if "move" in change:
            self.rearrange(copy, change)
        else:
            asked = checked(change, Interference)
            if asked.wanted and self.has_goal:
                raise BadInput("wanted: with a goal, the robot picks its own motion")
            self._shoves[copy] += asked.shove * self._mass.values[copy] / self.scene.dt
            if not asked.wanted:
                return None  # a shove is a force during the next step, and is not observed yet
            self._wanted[copy] = asked.wanted
        return self._observe(one := np.array([copy]), self.bodies.state(one))[0]

    def forget(self) -> None:
        self.bodies.rebuild()

    def close(self) -> None:
        self.bodies.close()


def _fields(scene: BalancerScene, angles: tuple[float, ...]) -> tuple[Field, ...]:
    (left, bottom, right, top), most, lidar = scene.bounds, FULL_SCALE, scene.lidar
    return (
        Field("speed_error", "m/s", -most, most),  # the speed, less the wanted one
        Field("pitch", "rad", -np.pi, np.pi),
        Field("pitch_rate", "rad/s", -most, most),
        Field("turn_error", "rad/s", -most, most, odd=True),
        Field("speed", "m/s", -most, most),
        Field("turn_rate", "rad/s", -most, most, odd=True),
        Field("x", "m", left, right),
        Field("y", "m", bottom, top),
        Field("heading", "rad", -np.pi, np.pi, odd=True),
        Field("goal_distance", "m", 0, float(np.hypot(right - left, top - bottom))),
        Field("goal_bearing", "rad", -np.pi, np.pi, odd=True),
        Field("ranges", "m", 0, lidar.range, lidar.beams, angles=angles, radius=scene.radius),
    )


def _traits(scene: BalancerScene, angles: Floats) -> Traits:
    drives, steers = scene.torques.levels()
    pairs, most, has_goal = list(product(drives, steers)), scene.robot.torque, scene.goal != "none"
    return Traits(
        observation=_fields(scene, tuple(angles.tolist())),
        action_names=tuple(f"drive {drive:g} steer {steer:g}" for drive, steer in pairs),
        action_mirror=tuple(pairs.index((drive, -steer)) for drive, steer in pairs),
        command=tuple(Field(f"{side}_torque", "N·m", -most, most) for side in ("left", "right")),
        dt=scene.dt,
        step_limit=steps_in(scene.time_limit, scene.dt),
        successes=("goal",) if has_goal else ("time-out",),
        figures=TRIPS if has_goal else ERRORS,
        details={
            "drives": drives,
            "steers": steers,
            "torques": [[most * (drive - steer), most * (drive + steer)] for drive, steer in pairs],
            "goal_radius": scene.goal_radius,
            "linear_model": linear_model(scene),
        },
    )


def linear_model(scene: BalancerScene) -> Data:
    """Return A and B of s' = A s + B u over one step, for the observation's first four fields.

    These are a wheeled pendulum's equations near upright (Grasser et al., 2002), for a regulator.
    With x along the floor, θ the pitch and τ the sum of the two torques:

        (m + 2 w + 2 J / r²) ẍ + m l θ̈ = τ / r
        m l ẍ + (I + m l²) θ̈ = m g l θ − τ

    The body has the mass m and the inertia I, about a centre l above the axle. Each wheel has the
    mass w, the inertia J and the radius r.
    """
    robot, mass = scene.robot, highest(scene.robot.mass)
    box, wheel = (1 - 2 * WHEEL_SHARE) * mass, WHEEL_SHARE * mass
    arm, radius, aside = robot.height / 2, robot.wheel_radius, robot.track / 2
    rolling = 2 * wheel * (1 + robot.wheel_gyration[1] / radius**2)
    inertia = [[box + rolling, box * arm], [box * arm, box * (robot.body_gyration[1] + arm**2)]]
    forces = [[0, 1 / radius], [box * scene.gravity * arm, -1]]  # for each radian, and each N·m
    axle, pitch = np.linalg.solve(inertia, forces)
    turning = (
        box * robot.body_gyration[2] + rolling * aside**2 + 2 * wheel * robot.wheel_gyration[2]
    )

    rates = np.zeros((6, 6))  # of speed, pitch, pitch rate and turn rate; then the two torques
    rates[0, [1, 4, 5]] = (axle + arm * pitch)[[0, 1, 1]]
    rates[1, 2] = 1
    rates[2, [1, 4, 5]] = pitch[[0, 1, 1]]
    rates[3, 4:] = np.array([-1, 1]) * aside / radius / turning
    # The matrix exponential, by scaling and squaring, which spares every worker scipy's import.
    part = rates * scene.dt / 2**16
    step = np.linalg.matrix_power(np.eye(6) + part + part @ part / 2, 2**16)[:4]
    return {"a": step[:, :4].tolist(), "b": step[:, 4:].tolist(), "scales": SCALES}

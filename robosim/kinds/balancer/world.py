"""A balancer's world: it lays out each episode, applies the torques, and judges what they did."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from robosim.abstraction import Field
from robosim.abstraction.lidar import sighting
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Record, checked
from robosim.errors import BadInput
from robosim.geometry.obstacles import Footprint, Obstacles
from robosim.kinds.balancer.bullet import Bodies, Motion
from robosim.kinds.balancer.scene import WHEEL_SHARE, BalancerReward, BalancerScene, Rate
from robosim.world.floor.editing import edit_floor
from robosim.world.floor.layouts import Layout, Layouts
from robosim.world.floor.trips import Trips
from robosim.world.pushes import Pushes
from robosim.world.randomisation import Randomised, highest
from robosim.world.streams import Streams
from robosim.world.timing import steps_in
from robosim.world.world import COLLISION, FALL, GOAL, RUNNING, Advance, Traits, World

# JOINED: What a balancer observes. Only the lidar can be noisy.

FULL_SCALE = 100.0  # of any speed or rate


class Senses:
    def __init__(self, scene: BalancerScene) -> None:
        self._lidar = lidar = scene.lidar
        self.angles = np.linspace(-lidar.field_of_view / 2, lidar.field_of_view / 2, lidar.beams)
        (left, bottom, right, top), most = scene.bounds, FULL_SCALE
        angles = tuple(self.angles.tolist())
        self.fields: tuple[Field, ...] = (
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
        self._has_goal = scene.goal != "none"

    def scan(self, copies: Ints, motion: Motion, obstacles: Obstacles) -> Floats:
        """Return the true ranges."""
        return obstacles.cast(copies, motion.pose, self.angles, self._lidar.range)

    def blurred(self, copies: Ints, ranges: Floats, streams: Streams) -> Floats:
        lidar = self._lidar
        if not lidar.noise:
            return ranges
        noisy = ranges + lidar.noise * streams.normal(lidar.beams, copies)
        return np.where(ranges < lidar.range, noisy.clip(0.001, lidar.range), ranges)

    def read(self, motion: Motion, wanted: Floats, goals: Floats, ranges: Floats) -> Floats:
        speed_error, turn_error = (motion.speed, motion.turn_rate) - wanted.T
        rates = [speed_error, motion.pitch, motion.pitch_rate, turn_error]
        rates = np.clip([*rates, motion.speed, motion.turn_rate], -FULL_SCALE, FULL_SCALE)
        goal = np.where(self._has_goal, sighting(motion.pose, goals), 0.0)
        return np.column_stack([*rates, motion.pose, *goal, ranges])


# JOINED: When a balancer's episode ends, and what it is paid. The world measures; this judges.


class Measurements(NamedTuple):
    """What each copy truly did in one step. Lengths are in metres."""

    motion: Motion  # at its end
    errors: Floats  # the sizes of those in speed and in turn rate
    progress: Floats  # of the body's centre, since the wheels must back away before it can set off
    gap: Floats  # between the circle around the wheels and the nearest lidar hit
    touched: Flags  # at any moment
    arrived: Flags


def outcome_of(step: Measurements, pitch_limit: float) -> Ints:
    fallen = np.maximum(np.abs(step.motion.pitch), np.abs(step.motion.roll)) > pitch_limit
    return np.select([fallen, step.touched, step.arrived], [FALL, COLLISION, GOAL], RUNNING)


def reward_of(step: Measurements, outcome: Ints, pay: BalancerReward) -> Floats:
    return (
        pay.step
        + pay.speed_error * step.errors[:, 0]
        + pay.turn_error * step.errors[:, 1]
        + pay.wobble * step.motion.pitch_rate**2
        + pay.progress * step.progress
        + pay.near * (step.gap < pay.near_gap)
        + pay.fall * (outcome == FALL)
        + pay.collision * (outcome == COLLISION)
        + pay.goal * (outcome == GOAL)
    )


# JOINED: The equations of a wheeled pendulum near upright, for a regulator. No learner reads them.
#
# With x along the floor, θ the pitch and τ the sum of the two torques (Grasser et al., 2002):
#
# (m + 2 w + 2 J / r²) ẍ + m l θ̈ = τ / r
# m l ẍ + (I + m l²) θ̈ = m g l θ − τ
#
# The body has the mass m and the inertia I, about a centre l above the axle. Each wheel has the
# mass
# w, the inertia J and the radius r.

# Sizes of the four states that are equally bad. Minding speed more lets hard pushes topple it.
SCALES = (2.0, 1.0, 10.0, 3.0)


def linear_model(scene: BalancerScene) -> Data:
    """Return A and B of s' = A s + B u over one step, for the observation's first four fields."""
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
    step = expm(rates * scene.dt)[:4]
    return {"a": step[:, :4].tolist(), "b": step[:, 4:].tolist(), "scales": SCALES}


# JOINED: What a balancer's world tells a controller about itself.

ERRORS = {"mean_speed_error": "m/s", "mean_turn_error": "rad/s"}  # the figures, with no goal
TRIPS = {"mean_speed": "m/s", "path_ratio": ""}  # and with one


def traits_of(scene: BalancerScene, senses: Senses) -> Traits:
    drives, steers = scene.torques.levels()
    pairs, most, has_goal = list(product(drives, steers)), scene.robot.torque, scene.goal != "none"
    return Traits(
        observation=senses.fields,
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
            "arrows": {  # the actions for the keys of a person who drives it
                "↑": pairs.index((drives[-1], 0)),
                "↓": pairs.index((drives[0], 0)),
                "←": pairs.index((0, steers[-1])),
                "→": pairs.index((0, steers[0])),
            },
            "goal_radius": scene.goal_radius,
            "linear_model": linear_model(scene),
        },
    )


NO_CORNERS = np.empty((0, 2))


class Interference(Record, frozen=True):
    shove: Rate = 0.0  # m/s that the next step's push would add to a sliding mass like the robot's
    wanted: tuple[Rate, Rate] | None = None  # a speed and a turn rate, until the episode ends


class BalancerWorld(World):
    def __init__(self, scene: BalancerScene, test: BalancerScene, copies: int) -> None:
        self.scene, self.senses, self._has_goal = scene, Senses(scene), scene.goal != "none"
        super().__init__(scene, copies, traits_of(scene, self.senses))
        self._torques = np.array(self.spec.details["torques"])
        self._pays = [scene.reward, test.reward][: 1 + (scene.reward != test.reward)]
        self.layouts, self.laid = Layouts(scene), dict[int, Layout]()
        self._obstacles, self._goals = (
            Obstacles(self.layouts.fixed, copies, 0),
            np.zeros((copies, 2)),
        )
        self._pushes, self._trips = Pushes(scene.push, scene.dt, copies), Trips(copies, scene.dt)
        drawn = scene.robot.mass, scene.friction, scene.wanted.speed, scene.wanted.turn_rate
        self._drawn = [Randomised(it, copies) for it in drawn]
        self._wanted, self._applied, self._errors = np.zeros((3, copies, 2))
        self._shoves, self._pushed = np.zeros((2, copies))  # newtons
        self._ranges = np.zeros((copies, scene.lidar.beams))
        self.bodies = Bodies(scene, copies)
        self.motion = self.bodies.motion(np.arange(copies))

    def begin(self, copies: Ints) -> Floats:
        for number in self._drawn:
            number.draw(self.streams, copies)
        masses, frictions, *wanted = (number.values for number in self._drawn)
        self._wanted[copies] = np.column_stack(wanted)[copies]
        pitches = self.scene.start_pitch * (2 * self.streams.uniform(1, copies)[:, 0] - 1)
        for copy, pitch in zip(copies.tolist(), pitches.tolist(), strict=True):
            self.laid[copy] = layout = self.layouts.draw(self.streams.generator(copy))
            self._obstacles.lay_out(copy, layout.shapes)
            self._goals[copy] = layout.goal
            self.bodies.place(copy, layout.start, pitch, masses[copy], frictions[copy])
            if self.scene.time_per_metre:
                self.step_limits[copy] = steps_in(self.layouts.time_allowed(layout), self.spec.dt)
        self._pushes.reset(self.streams, copies)
        self._trips.reset(copies)
        for memory in (self._applied, self._errors, self._shoves, self._pushed):
            memory[copies] = 0
        motion = self.bodies.motion(copies)
        for whole, part in zip(self.motion, motion, strict=True):
            whole[copies] = part
        return self._observe(copies, motion)

    def advance(self, control: Array) -> Advance:
        before, everyone = self.motion, np.arange(self.copies)
        self._applied[:] = self._torques[control] if control.ndim == 1 else control
        self._pushed = self._pushes.step(self.streams, self.lengths) + self._shoves
        self._shoves[:] = 0
        self.bodies.step(self._applied, self._pushed, before.pose[:, 2])
        self.motion = self.bodies.motion(everyone)
        observation = self._observe(everyone, self.motion)
        step = self._measure(before, self.motion)
        outcome = outcome_of(step, self.scene.pitch_limit)
        rewards = [reward_of(step, outcome, pay) for pay in self._pays]  # as played, and as written
        return Advance(observation, rewards[0], rewards[-1], outcome)

    def _measure(self, before: Motion, after: Motion) -> Measurements:
        """Obstacles are as tall as the robot, so its head can hit one as well as its wheels."""
        scene = self.scene
        wheels, head = (
            np.stack([before.pose, after.pose], 1),
            np.stack([before.head, after.head], 1),
        )
        was, now = (sighting((it.pose + it.head) / 2, self._goals)[0] for it in (before, after))
        errors = np.abs(np.column_stack([after.speed, after.turn_rate]) - self._wanted)
        if self.measuring:
            self._errors += errors
            self._trips.add_path(wheels)
            self._trips.add_step(stopped=np.zeros(self.copies, bool))
        return Measurements(
            motion=after,
            errors=errors,
            progress=(was - now) * self._has_goal,
            gap=self._ranges.min(axis=1) - scene.radius,
            touched=self._touches(wheels, scene.radius)
            | self._touches(head, scene.robot.head_radius),
            arrived=self._arrivals(after.pose),
        )

    def _observe(self, copies: Ints, motion: Motion) -> Floats:
        self._ranges[copies] = ranges = self.senses.scan(copies, motion, self._obstacles)
        ranges = self.senses.blurred(copies, ranges, self.streams)
        return self.senses.read(motion, self._wanted[copies], self._goals[copies], ranges)

    def _touches(self, path: Floats, radius: float) -> Flags:
        disc = Footprint(NO_CORNERS, radius)
        return self._obstacles.first_touches(path, disc, 0.0, None) < np.inf

    def _arrivals(self, poses: Floats) -> Flags:
        """A goal is reached from near it, with nothing between."""
        arrived = (sighting(poses, self._goals)[0] <= self.scene.goal_radius) & self._has_goal
        for copy in arrived.nonzero()[0].tolist():
            here, goal = complex(*poses[copy, :2]), complex(*self._goals[copy])
            arrived[copy] = self._obstacles.in_sight(copy, here, goal)
        return arrived

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        if not self._has_goal:
            pairs = zip(ERRORS, self._errors[copy], strict=True)
            return {name: (total, self.lengths[copy]) for name, total in pairs}
        end, layout = self.motion.pose[copy, :2], self.laid[copy]
        trip = self._trips.figures(copy, end, self.layouts, layout, outcome == GOAL)
        return {name: trip[name] for name in TRIPS if name in trip}

    def scenery(self) -> Data:
        scene, robot = self.scene, self.scene.robot
        return {
            **self.map(),
            "obstacles": self.layouts.obstacles,
            "radius": scene.radius,
            "robot": {key: getattr(robot, key) for key in ("height", "wheel_radius", "track")},
            "weight": highest(robot.mass) * scene.gravity,
            "has_goal": self._has_goal,
            "goal_radius": scene.goal_radius,
            "angles": self.senses.angles,
            "range": scene.lidar.range,
            "mount": (0.0, 0.0),
        }

    def map(self) -> Data:
        return {"bounds": self.scene.bounds, "walls": self.layouts.walls}

    def look(self, copy: int) -> Data:
        layout = self.laid[copy]
        return {
            "pose": self.motion.pose[copy].tolist(),
            "pitch": float(self.motion.pitch[copy]),
            "roll": float(self.motion.roll[copy]),
            "wheels": self.bodies.wheel_angles(copy),
            "torques": self._applied[copy].tolist(),
            "push": float(self._pushed[copy]),
            "wanted": self._wanted[copy].tolist(),
            "ranges": self._ranges[copy].copy(),
            "start": layout.start.tolist(),
            "goal": self._goals[copy].tolist() if self._has_goal else None,
            "pieces": layout.shapes.copy(),
        }

    def edit(self, copy: int, change: Data) -> Floats | None:
        """A shove is a force during the next step, so it changes nothing that is observed yet."""
        if "move" in change:
            edit_floor(self, self._obstacles, self._goals, copy, change)
        elif not self._interfere(copy, checked(change, Interference)):
            return None
        return self._observe(one := np.array([copy]), self.bodies.motion(one))[0]

    def _interfere(self, copy: int, interference: Interference) -> bool:
        """Return whether another motion is now wanted."""
        if interference.wanted:
            if self._has_goal:
                raise BadInput("wanted: with a goal, the robot picks its own motion")
            self._wanted[copy] = interference.wanted
        self._shoves[copy] += interference.shove * self._drawn[0].values[copy] / self.scene.dt
        return bool(interference.wanted)

    def forget(self) -> None:
        self.bodies.rebuild()

    def close(self) -> None:
        self.bodies.close()

"""A rover's world: it lays out each episode, drives the robot, and measures what that did."""

import math

import numpy as np
from msgspec import to_builtins

from robosim import plugins
from robosim.abstraction import Field
from robosim.abstraction.lidar import centred, sighting
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.geometry.obstacles import Obstacles
from robosim.kinds.rover.driving import CellMoves, Driver, SteadyMotions
from robosim.kinds.rover.movers import MovingObstacles
from robosim.kinds.rover.robots.chassis import Chassis
from robosim.kinds.rover.robots.robot import Robot
from robosim.kinds.rover.scene import RoverScene
from robosim.kinds.rover.sensors import GroundTruth
from robosim.kinds.rover.task import Measurements, judged_alike
from robosim.world.floor.editing import edit_floor
from robosim.world.floor.layouts import Layout, Layouts
from robosim.world.floor.trips import STOPPED, UNITS, Trips
from robosim.world.randomisation import highest
from robosim.world.timing import Delay, pending_fields, steps_in
from robosim.world.world import GOAL, Advance, Traits, World

# JOINED: A goal is reached from any point of the way that is near it, with nothing between.


def arrivals(paths: Floats, goals: Floats, radius: float, obstacles: Obstacles) -> Flags:
    """Tell which copies' paths reach their goals."""
    reached = np.zeros(len(paths), bool)
    for number, x, y in _near_points(paths, goals, radius).tolist():
        if not reached[copy := int(number)]:
            reached[copy] = obstacles.in_sight(copy, complex(x, y), complex(*goals[copy]))
    return reached


@compiled
def _near_points(paths: Floats, goals: Floats, radius: float) -> Floats:
    """Return the copy, x and y of each straight piece's nearest point, if that is near enough."""
    points, count = np.empty((paths.shape[0] * paths.shape[1], 3)), 0
    for copy in range(len(paths)):
        for n in range(1, paths.shape[1]):
            x, y = paths[copy, n - 1, 0] - goals[copy, 0], paths[copy, n - 1, 1] - goals[copy, 1]
            dx, dy = paths[copy, n, 0] - goals[copy, 0] - x, paths[copy, n, 1] - goals[copy, 1] - y
            share = min(max(-(x * dx + y * dy) / max(dx * dx + dy * dy, 1e-18), 0.0), 1.0)
            x, y = x + share * dx, y + share * dy
            if x * x + y * y <= radius * radius:
                points[count, 0] = copy
                points[count, 1], points[count, 2] = goals[copy, 0] + x, goals[copy, 1] + y
                count += 1
    return points[:count]


# JOINED: What `show` says of a rover's robot and map.


def facts_of(scene: RoverScene, chassis: Chassis) -> Data:
    """A number that is drawn for each episode is given at its highest."""
    robot, lidar = scene.robot, scene.lidar
    numbers = {
        "wheel_radius": chassis.wheel_radius,
        "track": chassis.track,
        "radius": robot.radius,
        "mass": robot.mass or chassis.mass,
        "torque": robot.torque or chassis.default_torque(robot),
        "speed": robot.speed,
        "turn_rate": robot.turn_rate,
        "acceleration": robot.acceleration,
        "braking": scene.braking,
        "turn_acceleration": robot.turn_acceleration,
    }
    if chassis.wheelbase:
        tightest = 1 / chassis.tightest_curvature(robot.steering)
        numbers |= {"wheelbase": chassis.wheelbase, "turning_radius": tightest}
    facts: Data = {"engine": scene.engine, "drive": robot.drive}
    facts |= {key: float(f"{highest(number):.4g}") for key, number in numbers.items()}
    facts["footprint"] = f"{len(robot.footprint)} corners" if robot.footprint else "a disc"
    facts["lidar"] = (
        f"{lidar.beams} beams over {math.degrees(min(lidar.field_of_view, math.tau)):.0f}°, from "
        f"{lidar.min_range:.3g} to {lidar.range:.3g} m, at x {lidar.mount[0]:.3g}, "
        f"y {lidar.mount[1]:.3g}, turned by {math.degrees(lidar.mount[2]):.0f}°"
    )
    if lidar.upside_down:
        facts["lidar"] += ", upside down"
    if lidar.view_centre:
        facts["lidar"] += f", so that it looks towards {math.degrees(lidar.facing()):.0f}°"
    if robot.urdf:
        if robot.urdf.front is not None:  # an older run does not say
            facts["front"] = round(robot.urdf.front, 6)
        facts["notes"] = list(robot.urdf.notes)
    return facts | (scene.map.counts() if scene.map else {})


BUMPER_TRAVEL = 0.002  # metres from a solid obstacle at which the robot counts as touching it


def command_fields(scene: RoverScene) -> tuple[Field, ...]:
    speed, turn_rate = scene.limits.tolist()
    return (
        Field("speed", "m/s", -speed, speed),
        Field("turn_rate", "rad/s", -turn_rate, turn_rate, odd=True),
    )


def observation_fields(scene: RoverScene) -> tuple[Field, ...]:
    sensed = (field for sensor, keys in scene.fitted() for field in sensor.fields(keys, scene))
    return (*sensed, *pending_fields(command_fields(scene), scene.delay))


class RoverWorld(World):
    def __init__(self, scene: RoverScene, test: RoverScene, copies: int) -> None:
        body: type[Robot] = plugins.load("robot", scene.robot.drive, Robot)
        self.driver: Driver = (CellMoves if scene.cell_moves else SteadyMotions)(scene, body.spins)
        self._tasks = [
            task(keys, it, copies) for it in (scene, test) for task, keys in [it.chosen_task()]
        ][: 1 if judged_alike(scene, test) else 2]
        dt = scene.dt * self.driver.ticks
        traits = Traits(
            observation=observation_fields(scene),
            action_names=self.driver.names,
            action_mirror=self.driver.mirror,
            command=command_fields(scene),
            dt=dt,
            step_limit=steps_in(scene.time_limit, dt),
            successes=self._tasks[0].successes,
            details={"engine": scene.engine, "goal_radius": scene.goal_radius}
            | {"drift": highest(scene.odometry.drift), "start_known": scene.odometry.start_known}
            | self.driver.details,
            figures=UNITS,
        )
        super().__init__(scene, copies, traits)
        self.scene, self.layouts = scene, Layouts(scene)
        self.laid: dict[int, Layout] = {}
        obstacles = Obstacles(self.layouts.fixed, copies, scene.movers.count)
        self.movers = MovingObstacles(scene, self.layouts, obstacles)
        self.robot = body(scene, copies, obstacles, self.streams)
        self.truth = GroundTruth(
            scene,
            self.streams,
            self.robot,
            obstacles,
            goals=np.zeros((copies, 2)),
            mover_velocities=self.movers.velocities,
            ranges=np.zeros((copies, scene.lidar.beams)),
            touched=np.zeros(copies, bool),
        )
        self.sensors = [sensor(keys, self.truth) for sensor, keys in scene.fitted()]
        self._has_goal, self._goal_radius = scene.goal != "none", float(scene.goal_radius)
        self._delay = Delay(scene.delay, copies, 2)
        self._trips = Trips(copies, dt)

    def begin(self, copies: Ints) -> Floats:
        for copy in copies.tolist():
            rng = self.streams.generator(copy)
            self.laid[copy] = layout = self.layouts.draw(rng)
            self.truth.obstacles.lay_out(copy, layout.shapes)
            self.truth.goals[copy] = layout.goal
            self.movers.begin(copy, layout, rng)
            if self.scene.time_per_metre:
                self.step_limits[copy] = steps_in(self.layouts.time_allowed(layout), self.spec.dt)
        self.truth.touched[copies] = False
        self._delay.reset(self.streams, copies)
        self._trips.reset(copies)
        self.robot.reset(copies, np.array([self.laid[copy].start for copy in copies.tolist()]))
        for sensor in self.sensors:
            sensor.reset(copies)
        for task in self._tasks:
            task.reset(copies)
        return self._observe(copies)

    def advance(self, control: Array) -> Advance:
        driver, truth, motion = self.driver, self.truth, self.robot.motion
        before = motion.copy()
        intention = driver.intend(control, motion) if control.ndim == 1 else None
        truth.touched, arrived = np.zeros(self.copies, bool), np.zeros(self.copies, bool)
        for _ in range(driver.ticks):
            command = control if intention is None else driver.command(intention, motion)
            path = self.robot.drive(self._delay(command))
            truth.touched |= self._touches(path)
            if self._has_goal:
                arrived |= arrivals(path, truth.goals, self._goal_radius, truth.obstacles)
            if self.measuring:
                self._trips.add_path(path)
            self.movers.advance()
            for sensor in self.sensors:
                sensor.advance()

        observation = self._observe(np.arange(self.copies))
        nearer = self._to_goals(before) - self._to_goals(motion)
        moved, off_course = sighting(before, motion)
        hits = centred(truth.ranges, self.spec.observation[0])
        step = Measurements(
            motion=motion,
            progress=nearer * self._has_goal,
            travel=moved * np.cos(off_course),
            gap=hits.min(axis=1) - self.scene.robot.radius,
            touched=truth.touched,
            arrived=arrived,
            stopped=np.abs(motion[:, 3]) < STOPPED * self.spec.command[0].high,
            swerve=np.abs(motion[:, 4] - before[:, 4]),
        )
        if self.measuring:
            self._trips.add_step(step.stopped)
        verdicts = [task.judge(step) for task in self._tasks]  # as played, and as written
        return Advance(observation, verdicts[0][0], verdicts[-1][0], verdicts[0][1])

    def _to_goals(self, motion: Floats) -> Floats:
        goals = self.truth.goals
        return np.hypot(goals[:, 0] - motion[:, 0], goals[:, 1] - motion[:, 1])

    def _touches(self, path: Floats) -> Flags:
        skin, shifts = BUMPER_TRAVEL * self.scene.solid, self.scene.dt * self.movers.velocities
        return self.truth.obstacles.first_touches(path, self.robot.footprint, skin, shifts) < np.inf

    def _observe(self, copies: Ints) -> Floats:
        sensed = np.concatenate([sensor.read(copies) for sensor in self.sensors], axis=1)
        return self._delay.appended_to(sensed, copies)

    def allowed(self) -> Flags | None:
        return self.driver.allowed(self._delay.latest)

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        end = self.robot.motion[copy, :2]
        return self._trips.figures(copy, end, self.layouts, self.laid[copy], outcome == GOAL)

    def forget(self) -> None:
        self.robot.forget()

    def facts(self) -> Data:
        return facts_of(self.scene, Chassis.of(self.scene.robot, not self.robot.spins))

    def map(self) -> Data:
        return {"bounds": self.scene.bounds, "walls": self.layouts.walls}

    def scenery(self) -> Data:
        scene, keys = self.scene, self.scene.robot
        robot = Chassis.of(keys, not self.robot.spins)._asdict()
        robot |= {"drive": keys.drive, "footprint": keys.footprint, "urdf": to_builtins(keys.urdf)}
        return {
            **self.map(),
            "obstacles": self.layouts.obstacles,
            "radius": keys.radius,
            "robot": robot,
            "goal_radius": scene.goal_radius,
            "angles": scene.lidar.angles(),
            "range": scene.lidar.range,
            "mount": scene.lidar.mount[:2],
            "cell": scene.cell,
            "dt": scene.dt,
            "movers": scene.movers.count,  # they are the last of a look's pieces
        }

    def look(self, copy: int) -> Data:
        truth = self.truth
        return {
            "pose": self.robot.motion[copy, :3].tolist(),
            **self.robot.look(copy),
            "ranges": truth.ranges[copy].copy(),
            "sensors": np.concatenate([sensor.lines(copy) for sensor in self.sensors]),
            "start": self.laid[copy].start.tolist(),
            "goal": truth.goals[copy].tolist() if self._has_goal else None,
            "pieces": np.concatenate([self.laid[copy].shapes, truth.obstacles.movers[copy]]),
        }

    def edit(self, copy: int, change: Data) -> Floats:
        edit_floor(self, self.truth.obstacles, self.truth.goals, copy, change)
        return self._observe(np.array([copy]))[0]

    def close(self) -> None:
        self.robot.close()

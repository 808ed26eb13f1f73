"""A rover's world: it lays out each episode, drives the robot, and measures what that did."""

import math

import numpy as np
from msgspec import to_builtins

from robosim import plugins
from robosim.abstraction import Field
from robosim.abstraction.lidar import centred, sighting
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.geometry import shapes
from robosim.geometry.obstacles import Footprint, gap
from robosim.kinds.rover.chassis import Chassis
from robosim.kinds.rover.driving import CellMoves, Driver, SteadyMotions
from robosim.kinds.rover.robot import Robot
from robosim.kinds.rover.scene import RoverScene
from robosim.kinds.rover.sensors import GroundTruth
from robosim.kinds.rover.task import Measurements, judged_alike
from robosim.world.floor.layouts import FloorLayout
from robosim.world.floor.world import FloorWorld
from robosim.world.randomisation import highest
from robosim.world.timing import Delay, pending_fields, steps_in
from robosim.world.world import Advance, Traits

BUMPER_TRAVEL = 0.002  # metres from a solid obstacle at which the robot counts as touching it
STOPPED = 0.1  # of top speed

# For the obstacles that move.
TRIES = 12  # directions, or first places, tried at once
HEAD_START = 1.0  # metres between a mover and the robot as an episode begins
LEG = np.linspace(0, 3.0, 31)[1:]  # metres along a leg at which to look for things in the way


class RoverWorld(FloorWorld):
    """Wheeled robots. A step drives each, reads its sensors, and has the task judge it."""

    def __init__(self, scene: RoverScene, test: RoverScene, copies: int) -> None:
        body: type[Robot] = plugins.load("robot", scene.robot.drive, Robot)
        self.scene = scene
        self.driver: Driver = (CellMoves if scene.cell_moves else SteadyMotions)(scene, body.spins)
        self.tasks = []  # as played and, where that differs, as written
        for judged in [scene] if judged_alike(scene, test) else [scene, test]:
            task, keys = judged.chosen_task()
            self.tasks.append(task(keys, judged, copies))
        super().__init__(scene, copies, self._traits(), scene.movers.count)
        self.movers = MovingObstacles(self)
        self.robot = body(scene, copies, self.obstacles, self.streams)
        self.truth = GroundTruth(
            scene,
            self.streams,
            self.robot,
            self.obstacles,
            self.goals,
            mover_velocities=self.movers.velocities,
            ranges=np.zeros((copies, scene.lidar.beams)),
            touched=np.zeros(copies, bool),
        )
        self.sensors = [sensor(keys, self.truth) for sensor, keys in scene.fitted()]
        self._delay = Delay(scene.delay, copies, 2)
        self._stops = np.zeros(copies)  # steps of this episode spent at a standstill

    def _traits(self) -> Traits:
        scene, driver = self.scene, self.driver
        dt, (speed, turn_rate) = scene.dt * driver.ticks, scene.limits.tolist()
        command = (
            Field("speed", "m/s", -speed, speed),
            Field("turn_rate", "rad/s", -turn_rate, turn_rate, odd=True),
        )
        sensed = (field for sensor, keys in scene.fitted() for field in sensor.fields(keys, scene))
        return Traits(
            observation=(*sensed, *pending_fields(command, scene.delay)),
            action_names=driver.names,
            action_mirror=driver.mirror,
            command=command,
            dt=dt,
            step_limit=steps_in(scene.time_limit, dt),
            successes=self.tasks[0].successes,
            details={"engine": scene.engine, "goal_radius": scene.goal_radius}
            | {"drift": highest(scene.odometry.drift), "start_known": scene.odometry.start_known}
            | ({"robots": scene.robots} if scene.robots > 1 else {})
            | driver.details,
            figures={"mean_speed": "m/s", "stopped_share": "share", "path_ratio": ""},
        )

    def begin(self, copies: Ints) -> Floats:
        starts = []
        for copy in copies.tolist():
            rng = self.streams.generator(copy)
            starts.append(self.lay_out(copy, rng).start)
            self.movers.begin(copy, rng)
        self.truth.touched[copies], self._stops[copies] = False, 0
        self._delay.reset(self.streams, copies)
        self.robot.reset(copies, np.array(starts))
        for sensor in self.sensors:
            sensor.reset(copies)
        for task in self.tasks:
            task.reset(copies)
        return self._observe(copies)

    def advance(self, control: Array) -> Advance:
        driver, truth, motion = self.driver, self.truth, self.robot.motion
        before = motion.copy()
        intention = driver.intend(control, motion) if control.ndim == 1 else None
        truth.touched, arrived = np.zeros(self.copies, bool), np.zeros(self.copies, bool)
        for _ in range(driver.ticks):
            command = control if intention is None else driver.command(intention, motion)
            paths = self.robot.drive(self._delay(command))
            truth.touched |= self._touches(paths)
            arrived |= self.arrivals(paths)
            self.record(paths)
            if self.measuring:  # at each tick, since a move to the next cell always ends at rest
                self._stops += self._stopped() / driver.ticks
            self.movers.advance()
            for sensor in self.sensors:
                sensor.advance()

        observation = self._observe(np.arange(self.copies))
        moved, off_course = sighting(before, motion)
        hits = centred(truth.ranges, self.spec.observation[0])
        step = Measurements(
            motion=motion,
            progress=self.progress(before, motion),
            travel=moved * np.cos(off_course),
            gap=hits.min(axis=1) - self.scene.robot.radius,
            touched=truth.touched,
            arrived=arrived,
            stopped=self._stopped(),
            swerve=np.abs(motion[:, 4] - before[:, 4]),
        )
        verdicts = [task.judge(step) for task in self.tasks]
        (reward, outcome), (test_reward, _) = verdicts[0], verdicts[-1]
        return Advance(observation, reward, test_reward, outcome)

    def _stopped(self) -> Flags:
        return np.abs(self.robot.motion[:, 3]) < STOPPED * self.spec.command[0].high

    def _touches(self, paths: Floats) -> Flags:
        skin = BUMPER_TRAVEL if self.scene.solid else 0.0
        shifts = self.scene.dt * self.movers.velocities
        return self.obstacles.first_touches(paths, self.robot.footprint, skin, shifts) < np.inf

    def _observe(self, copies: Ints) -> Floats:
        sensed = np.concatenate([sensor.read(copies) for sensor in self.sensors], axis=1)
        return self._delay.appended_to(sensed, copies)

    def pose(self, copy: int) -> Floats:
        return self.robot.motion[copy, :3]

    def allowed(self) -> Flags | None:
        return self.driver.allowed(self._delay.latest)

    def figures(self, copy: int, outcome: int) -> dict[str, tuple[float, float]]:
        stopped = self._stops[copy], self.lengths[copy]
        return super().figures(copy, outcome) | {"stopped_share": stopped}

    def facts(self) -> Data:
        return _facts(self.scene, Chassis.of(self.scene.robot, not self.robot.spins))

    def scenery(self) -> Data:
        scene, keys = self.scene, self.scene.robot
        robot = Chassis.of(keys, not self.robot.spins)._asdict()
        robot |= {"drive": keys.drive, "footprint": keys.footprint, "urdf": to_builtins(keys.urdf)}
        return super().scenery() | {
            "robot": robot,
            "angles": scene.lidar.angles(),
            "range": scene.lidar.range,
            "mount": scene.lidar.mount[:2],
            "cell": scene.cell,
            "dt": scene.dt,
            "movers": scene.movers.count,  # they are the last of a look's pieces
        }

    def look(self, copy: int) -> Data:
        return super().look(copy) | {
            **self.robot.look(copy),
            "ranges": self.truth.ranges[copy].copy(),
            "sensors": np.concatenate([sensor.lines(copy) for sensor in self.sensors]),
        }

    def edit(self, copy: int, change: Data) -> Floats:
        self.rearrange(copy, change)
        return self._observe(np.array([copy]))[0]

    def forget(self) -> None:
        self.robot.forget()

    def close(self) -> None:
        self.robot.close()


class MovingObstacles:
    """Obstacles that glide in straight legs between random points, heedless of the robot.

    They go round what stands still, and pass through each other.
    """

    def __init__(self, world: RoverWorld) -> None:
        scene, obstacles = world.scene, world.obstacles
        self._world, self._movers, self._dt = world, scene.movers, scene.dt
        self._room = Footprint(np.empty((0, 2)), scene.movers.radius + 0.02)
        obstacles.movers[..., shapes.RADIUS] = scene.movers.radius
        self.velocities = np.zeros_like(self.positions)
        self._steps_left = np.zeros(self.positions.shape[:2], np.int64)
        self._generators: dict[int, np.random.Generator] = {}

    @property
    def positions(self) -> Floats:
        return self._world.obstacles.movers[..., :2]

    def begin(self, copy: int, rng: np.random.Generator) -> None:
        if not self._movers.count:
            return
        self._generators[copy] = rng
        layout, places = self._world.laid[copy], self._world.layouts.places
        for mover in range(self._movers.count):
            spots = places[rng.integers(len(places), size=4 * TRIES)]
            distance = np.linalg.norm(spots - layout.start[:2], axis=1)
            far_enough = np.minimum(distance / HEAD_START, 1)
            merit = self._count_clear(spots[None], layout) + 2 * far_enough
            self.positions[copy, mover] = spots[merit.argmax()]
            self._turn(copy, mover)

    def advance(self) -> None:
        if not self._movers.count:
            return
        self.positions[:] += self._dt * self.velocities
        self._steps_left -= 1
        for copy, mover in np.argwhere(self._steps_left <= 0).tolist():
            self._turn(copy, mover)

    def _turn(self, copy: int, mover: int) -> None:
        """Pick a new leg, favouring directions with room."""
        layout, rng = self._world.laid[copy], self._generators[copy]
        headings, speed = rng.uniform(0, 2 * np.pi, TRIES), rng.uniform(*self._movers.speed)
        ways = np.column_stack([np.cos(headings), np.sin(headings)])
        points = self.positions[copy, mover] + LEG[:, None, None] * ways
        lengths = self._count_clear(points, layout) * LEG[0]
        lengths *= rng.uniform(0.3, 1, TRIES)
        steps = int(lengths.max() / (speed * self._dt))
        self.velocities[copy, mover] = speed * ways[lengths.argmax()] if steps else 0
        self._steps_left[copy, mover] = steps

    def _count_clear(self, points: Floats, layout: FloorLayout) -> Ints:
        """Return how far down each column of points a mover fits, before it first does not."""
        layouts = self._world.layouts
        fixed = layouts.gaps[layouts.floor.locate(points)]
        return _count_clear(points, fixed > self._room.radius, self._room, layout.shapes)


@compiled
def _count_clear(points: Floats, free: Flags, room: Footprint, pieces: Floats) -> Ints:
    counts = np.zeros(points.shape[1], np.int64)
    for column in range(len(counts)):
        for row in range(len(points)):
            x, y, clear = points[row, column, 0], points[row, column, 1], free[row, column]
            for piece in pieces:
                reach = piece[shapes.HALF_X] + piece[shapes.HALF_Y] + piece[shapes.RADIUS]
                if max(abs(piece[shapes.X] - x), abs(piece[shapes.Y] - y)) <= reach + room.radius:
                    clear &= gap(room, x, y, 0.0, piece) > 0
            if not clear:
                break
            counts[column] += 1
    return counts


def _facts(scene: RoverScene, chassis: Chassis) -> Data:
    """Return what `show` says of the robot and the map. A drawn number is given at its highest."""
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
    if scene.robots > 1:
        facts["robots"] = scene.robots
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

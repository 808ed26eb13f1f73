"""A wheeled robot that must reach a goal without touching anything."""

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import sighting
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.geometry.shapes import NO_SHAPES
from robosim.kinds.rover.driving import CellMoves, Driver, SteadyMotions
from robosim.kinds.rover.editing import edit_floor
from robosim.kinds.rover.layouts import Layout, Layouts
from robosim.kinds.rover.movers import MovingObstacles
from robosim.kinds.rover.paths import arc, in_sight, nearest_to_origin
from robosim.kinds.rover.robots.fleet import Fleet
from robosim.kinds.rover.scene import RoverScene
from robosim.kinds.rover.task import Measurements, pay, time_allowed
from robosim.world.timing import Delay, steps_in
from robosim.world.world import COLLISION, GOAL, Advance, Traits, World


def observation_fields(scene: RoverScene) -> tuple[Field, ...]:
    left, bottom, right, top = scene.bounds
    robot, lidar = scene.robot, scene.lidar
    angles = tuple(lidar.angles().tolist())
    fields = (
        Field("ranges", "m", 0, lidar.range, lidar.beams, angles=angles, radius=robot.radius),
        Field("x", "m", left, right),
        Field("y", "m", bottom, top),
        Field("heading", "rad", -np.pi, np.pi),
        Field("speed", "m/s", -2 * robot.speed, 2 * robot.speed),
        Field("turn_rate", "rad/s", -2 * robot.turn_rate, 2 * robot.turn_rate, odd=True),
    )
    goal = (
        Field("goal_distance", "m", 0, float(np.hypot(right - left, top - bottom))),
        Field("goal_bearing", "rad", -np.pi, np.pi, odd=True),
    )
    most = max(lidar.range, scene.movers.speed[1])
    movers = Field("movers", "m and m/s", -most, most, size=4 * scene.movers.count)
    return (*fields, *goal * (scene.goal != "none"), *[movers] * (scene.movers.count > 0))


class RoverWorld(World):
    def __init__(self, scene: RoverScene, test: RoverScene, copies: int) -> None:
        robot = scene.robot
        self.driver: Driver = CellMoves(scene) if scene.cell_moves else SteadyMotions(scene)
        dt = scene.dt * self.driver.ticks
        traits = Traits(
            observation=observation_fields(scene),
            action_names=self.driver.names,
            action_mirror=self.driver.mirror,
            command=(
                Field("speed", "m/s", -robot.speed, robot.speed),
                Field("turn_rate", "rad/s", -robot.turn_rate, robot.turn_rate, odd=True),
            ),
            dt=dt,
            step_limit=steps_in(scene.time_limit, dt),
            successes=("time-out",) if scene.goal == "none" else ("goal",),
            details={"goal_radius": scene.goal_radius, **self.driver.details},
        )
        super().__init__(scene, copies, traits)
        self.scene, self._test = scene, test
        self.layouts = Layouts(scene)
        self.fleet = Fleet(scene, copies, self.layouts)
        self._has_goal = scene.goal != "none"
        self._crowd = MovingObstacles(scene, copies, self.layouts) if scene.movers.count else None
        self.laid: dict[int, Layout] = {}
        self.goals = np.zeros((copies, 2))
        self._everyone = np.arange(copies)
        self._delay = Delay(scene.delay, copies, 2)
        self._motion = np.zeros((copies, 5))
        self._ranges = np.zeros((copies, scene.lidar.beams))
        self._last_command = np.zeros((copies, 2))

    def begin(self, copies: Ints) -> Floats:
        for copy in copies.tolist():
            rng = self.streams.generator(copy)
            layout = self.layouts.draw(rng)
            self.fleet.lay_out(copy, layout, self.laid.get(copy))
            self.laid[copy], self.goals[copy] = layout, layout.goal
            if self.scene.time_per_metre:
                self.step_limits[copy] = steps_in(time_allowed(self.layouts, layout), self.spec.dt)
            if self._crowd:
                self._crowd.begin(copy, layout, rng)
                shard, storey = self.fleet.home(copy)
                shard.place_movers(storey, self._crowd.positions[copy])
        self._last_command[copies] = 0
        self._delay.clear(copies)
        self._motion[copies] = self.fleet.motion(copies)
        return self._observe(copies)

    def advance(self, control: Array) -> Advance:
        scene, driver = self.scene, self.driver
        pose_before, (before, _) = self._motion, sighting(self._motion, self.goals)
        intention = driver.intend(control, self._motion) if control.ndim == 1 else None
        touched, arrived = np.zeros((2, self.copies), bool)
        substeps = self.fleet.shards[0].substeps
        for _ in range(driver.ticks):
            command = control if intention is None else driver.command(intention, self._motion)
            self._last_command[:] = command
            wheel_speeds = self.fleet.wheel_speeds(self._delay(command))
            if scene.robot.wheel_noise:
                wheel_speeds *= 1 + scene.robot.wheel_noise * self.streams.normal(2)
            gliding = self._crowd.advance(substeps) if self._crowd else None
            touched |= self.fleet.drive(wheel_speeds, None if gliding is None else gliding[:, 1:])
            earlier, self._motion = self._motion, self.fleet.motion(self._everyone)
            path = arc(earlier, self._motion, scene.dt, substeps)
            arrived |= self._passes_goal(path)
            if gliding is not None:
                gaps = np.abs(nearest_to_origin((gliding @ (1, 1j)).mT - path[:, None]))
                touched |= gaps.min(axis=(1, 2)) < scene.robot.radius + scene.movers.radius

        observation = self._observe(self._everyone)
        distance, _ = sighting(self._motion, self.goals)
        moved, off_course = sighting(pose_before, self._motion)
        measured = Measurements(
            progress=(before - distance) * self._has_goal,
            travel=moved * np.cos(off_course),
            gap=self._ranges.min(axis=1) - scene.robot.radius,
            outcome=np.where(touched, COLLISION, GOAL * arrived),
        )
        reward = pay(scene.reward, measured)
        test_reward = (
            reward if scene.reward == self._test.reward else pay(self._test.reward, measured)
        )
        return Advance(observation, reward, test_reward, measured.outcome)

    def _passes_goal(self, path: Array) -> Flags:
        """A goal is reached from any point of the way that is near it, with nothing between."""
        goals = self.goals @ (1, 1j)
        nearest = nearest_to_origin(path - goals[:, None])
        reached = (np.abs(nearest) <= self.scene.goal_radius) & self._has_goal
        for copy, piece in np.argwhere(reached).tolist():
            obstacles = np.concatenate([self.layouts.fixed, self.laid[copy].shapes])
            point = goals[copy] + nearest[copy, piece]
            reached[copy, piece] = in_sight(point, goals[copy], obstacles)
        return reached.any(axis=1)

    def _observe(self, copies: Ints) -> Floats:
        lidar, motion = self.scene.lidar, self._motion[copies]
        self._ranges[copies] = ranges = self.fleet.scan(copies, motion)
        if lidar.noise:
            noisy = ranges + lidar.noise * self.streams.normal(lidar.beams, copies)
            ranges = np.where(ranges < lidar.range, noisy.clip(0, lidar.range), ranges)
        columns = [ranges, motion]
        if self._has_goal:
            columns += sighting(motion, self.goals[copies])
        if self._crowd:
            columns.append(self._crowd.tracks(copies, motion, self._ranges[copies]))
        return np.column_stack(columns)

    def allowed(self) -> Flags | None:
        return self.driver.allowed(self._last_command)

    def forget(self) -> None:
        self.laid.clear()
        for shard in self.fleet.shards:
            shard.rebuild()

    def facts(self) -> Data:
        return self.scene.map.counts() if self.scene.map else {}

    def map(self) -> Data:
        return {"bounds": self.scene.bounds, "walls": self.layouts.walls}

    def scenery(self) -> Data:
        scene = self.scene
        return {
            **self.map(),
            "obstacles": self.layouts.obstacles,
            "radius": scene.robot.radius,
            "goal_radius": scene.goal_radius,
            "angles": scene.lidar.angles(),
            "range": scene.lidar.range,
            "cell": scene.cell,
            "movers": scene.movers.count,  # they are the last of a look's pieces
        }

    def look(self, copy: int) -> Data:
        shard, storey = self.fleet.home(copy)
        movers = self._crowd.outlines(copy) if self._crowd else NO_SHAPES
        return {
            "pose": self._motion[copy, :3].tolist(),
            "wheels": shard.wheel_angles(storey),
            "ranges": self._ranges[copy].copy(),
            "start": self.laid[copy].start.tolist(),
            "goal": self.goals[copy].tolist() if self._has_goal else None,
            "pieces": np.concatenate([self.laid[copy].shapes, movers]),
        }

    def edit(self, copy: int, change: Data) -> None:
        edit_floor(self, copy, change)
        self._observe(np.array([copy]))

    def close(self) -> None:
        for shard in self.fleet.shards:
            shard.engine.close()

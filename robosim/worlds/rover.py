"""A wheeled robot that must reach a goal without touching anything."""

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.lidar import sighting
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.scene.rover import RoverReward, RoverScene
from robosim.worlds.driving import CellMoves, Driver, SteadyMotions
from robosim.worlds.editing import edit_floor
from robosim.worlds.fleet import Fleet
from robosim.worlds.layouts import Layout, Layouts
from robosim.worlds.timing import Delay, steps_in
from robosim.worlds.world import COLLISION, GOAL, Advance, Traits, World


def observation_fields(scene: RoverScene) -> tuple[Field, ...]:
    left, bottom, right, top = scene.bounds
    robot, lidar = scene.robot, scene.lidar
    angles = tuple(lidar.angles().tolist())
    return (
        Field("ranges", "m", 0, lidar.range, lidar.beams, angles=angles, radius=robot.radius),
        Field("x", "m", left, right),
        Field("y", "m", bottom, top),
        Field("heading", "rad", -np.pi, np.pi),
        Field("speed", "m/s", -2 * robot.speed, 2 * robot.speed),
        Field("turn_rate", "rad/s", -2 * robot.turn_rate, 2 * robot.turn_rate, odd=True),
        Field("goal_distance", "m", 0, float(np.hypot(right - left, top - bottom))),
        Field("goal_bearing", "rad", -np.pi, np.pi, odd=True),
    )


def pay(reward: RoverReward, progress: Floats, gap: Floats, outcome: Ints) -> Floats:
    return (
        reward.step
        + reward.progress * progress
        + reward.near * (gap < reward.near_gap)
        + reward.collision * (outcome == COLLISION)
        + reward.goal * (outcome == GOAL)
    )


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
            details={"goal_radius": scene.goal_radius, **self.driver.details},
        )
        super().__init__(scene, copies, traits)
        self.scene, self._test = scene, test
        self.layouts = Layouts(scene)
        self.fleet = Fleet(scene, copies, self.layouts)
        self.laid: dict[int, Layout] = {}
        self.goals = np.zeros((copies, 2))
        self._everyone = np.arange(copies)
        self._delay = Delay(scene.delay, copies, 2)
        self._motion = np.zeros((copies, 5))
        self._ranges = np.zeros((copies, scene.lidar.beams))
        self._last_command = np.zeros((copies, 2))

    def begin(self, copies: Ints) -> Floats:
        for copy in copies.tolist():
            layout = self.layouts.draw(self.streams.generator(copy))
            self.fleet.lay_out(copy, layout, self.laid.get(copy))
            self.laid[copy], self.goals[copy] = layout, layout.goal
        self._last_command[copies] = 0
        self._delay.clear(copies)
        self._motion[copies] = self.fleet.motion(copies)
        return self._observe(copies)

    def advance(self, control: Array) -> Advance:
        scene, driver = self.scene, self.driver
        before, _ = sighting(self._motion, self.goals)
        intention = driver.intend(control, self._motion) if control.ndim == 1 else None
        touched = np.zeros(self.copies, bool)
        for _ in range(driver.ticks):
            command = control if intention is None else driver.command(intention, self._motion)
            self._last_command[:] = command
            wheel_speeds = self.fleet.wheel_speeds(self._delay(command))
            if scene.robot.wheel_noise:
                wheel_speeds *= 1 + scene.robot.wheel_noise * self.streams.normal(2)
            touched |= self.fleet.drive(wheel_speeds)
            self._motion = self.fleet.motion(self._everyone)

        observation = self._observe(self._everyone)
        distance = observation[:, -2]
        outcome = np.where(touched, COLLISION, GOAL * (distance <= scene.goal_radius))
        facts = before - distance, self._ranges.min(axis=1) - scene.robot.radius, outcome
        reward = pay(scene.reward, *facts)
        same = scene.reward == self._test.reward
        return Advance(
            observation, reward, reward if same else pay(self._test.reward, *facts), outcome
        )

    def _observe(self, copies: Ints) -> Floats:
        lidar, motion = self.scene.lidar, self._motion[copies]
        self._ranges[copies] = ranges = self.fleet.scan(copies, motion)
        if lidar.noise:
            noisy = ranges + lidar.noise * self.streams.normal(lidar.beams, copies)
            ranges = np.where(ranges < lidar.range, noisy.clip(0, lidar.range), ranges)
        return np.column_stack([ranges, motion, *sighting(motion, self.goals[copies])])

    def allowed(self) -> Flags | None:
        return self.driver.allowed(self._last_command)

    def forget(self) -> None:
        self.laid.clear()
        for shard in self.fleet.shards:
            shard.rebuild()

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
        }

    def look(self, copy: int) -> Data:
        shard, storey = self.fleet.home(copy)
        return {
            "pose": self._motion[copy, :3].tolist(),
            "wheels": shard.wheel_angles(storey),
            "ranges": self._ranges[copy].copy(),
            "start": self.laid[copy].start.tolist(),
            "goal": self.goals[copy].tolist(),
            "pieces": self.laid[copy].shapes.copy(),
        }

    def edit(self, copy: int, change: Data) -> None:
        edit_floor(self, copy, change)

    def close(self) -> None:
        for shard in self.fleet.shards:
            shard.engine.close()

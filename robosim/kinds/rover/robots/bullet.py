"""A world's robots in Bullet, spread over clients of a fixed size."""

import math
from itertools import chain, compress

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.kinds.rover.robots.body import FLOOR, KNUCKLES, TYRES, WHEELS, Builder
from robosim.kinds.rover.robots.solid import SolidObstacles
from robosim.kinds.rover.robots.wheeled import Differential, Dynamics
from robosim.kinds.rover.scene import SHARD
from robosim.world.bullet import Engine

SOLVER_ITERATIONS = 30  # with half as many, a robot at rest creeps by 2 cm a minute


class Bullet(Dynamics):
    def __init__(self, robot: Differential) -> None:
        super().__init__(robot)
        self._shards = [
            Shard(robot, range(first, min(first + SHARD, robot.copies)))
            for first in range(0, robot.copies, SHARD)
        ]
        self._axle = np.array([0, 0, self.chassis.wheel_radius]) - self._shards[0].builder.centre
        self._held = np.full((robot.copies, 4 if self.chassis.wheelbase else 2), np.nan)

    def reset(self, copies: Ints) -> None:
        self._held[copies] = np.nan
        for copy in copies.tolist():
            self._shards[copy // SHARD].reset(copy)

    def run(self, rims: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        chassis = self.chassis
        targets = rims / chassis.wheel_radius
        if chassis.wheelbase:  # Ackermann's steering: every axle points at the turn's centre
            across = 1 + curvature[..., None] * np.array([-0.5, 0.5]) * chassis.track
            angles = np.arctan2(curvature[..., None] * chassis.wheelbase, across)
            targets = np.concatenate([targets, angles], axis=2)
        # A motor keeps its target, so it is told only of a new one.
        before = np.concatenate([self._held[None], targets[:-1]])
        news, self._held = (targets != before).any(axis=2), targets[-1].copy()
        torques, poses = self.robot.torque.values, np.empty((*news.shape, 7))
        for shard in self._shards:
            own = slice(shard.copies.start, shard.copies.stop)
            poses[:, own] = shard.run(targets[:, own], news[:, own], torques[own])
        return _paths(self.robot.motion, poses, self._axle)

    def rolled(self, copies: Ints) -> Floats:
        angles = [self._shards[copy // SHARD].wheel_angles(copy) for copy in copies.tolist()]
        return np.array(angles) * self.chassis.wheel_radius

    def forget(self) -> None:
        for shard in self._shards:
            shard.rebuild()

    def close(self) -> None:
        for shard in self._shards:
            shard.engine.close()


class Shard:
    """Some copies in one client. None can touch another, and the solver never stops early."""

    def __init__(self, robot: Differential, copies: range) -> None:
        self.robot, self.copies, self.engine = robot, copies, Engine()
        self.rebuild()

    def rebuild(self) -> None:
        """Start from nothing, so that what follows does not depend on what went before."""
        engine, robot, scene = self.engine, self.robot, self.robot.scene
        engine.clear(scene.dt / scene.substeps, scene.gravity, SOLVER_ITERATIONS)
        plane = engine.createCollisionShape(engine.GEOM_PLANE)
        floor = engine.createMultiBody(
            baseCollisionShapeIndex=plane,
            baseVisualShapeIndex=engine.plain_look(),
            useMaximalCoordinates=True,
        )
        engine.setCollisionFilterGroupMask(floor, -1, FLOOR, TYRES)
        engine.changeDynamics(floor, -1, lateralFriction=1)  # Bullet multiplies the two
        self.builder = Builder(engine, robot.chassis, scene.gravity)
        self._solid = SolidObstacles(engine, robot) if scene.solid else None
        hull = self._solid.hull if self._solid else None
        self._bodies = {copy: self.builder.build(hull) for copy in self.copies}
        self._weighed: dict[int, tuple[float, float]] = {}
        if self._solid:
            for copy, body in self._bodies.items():
                self._solid.enrol(copy, body)

    def reset(self, copy: int) -> None:
        robot, body = self.robot, self._bodies[copy]
        numbers = robot.mass.values[copy], robot.friction.values[copy]
        if self._weighed.get(copy) != numbers:
            self.builder.weigh(body, *numbers)
            self._weighed[copy] = numbers
        self.builder.place(body, *robot.motion[copy, :3].tolist())

    def run(self, targets: Floats, news: Flags, torques: Floats) -> Floats:
        """Return each frame's position and quaternion after each substep."""
        engine, bodies, poses = self.engine, list(self._bodies.values()), list[tuple]()
        motors, pose_of = engine.setJointMotorControlArray, engine.getBasePositionAndOrientation
        pairs = [(it, it) for it in torques.tolist()]
        if self._solid:
            self._solid.follow(self.copies)
        for rows, new in zip(targets.tolist(), news.tolist(), strict=True):
            for body, row, torque in compress(zip(bodies, rows, pairs, strict=True), new):
                motors(body, WHEELS, engine.VELOCITY_CONTROL, (0, 0), row[:2], torque)
                if len(row) > 2:
                    self._steer(body, row[2:], torque)
            engine.stepSimulation()
            poses += map(pose_of, bodies)
        numbers = np.fromiter(chain.from_iterable(chain.from_iterable(poses)), np.float64)
        return numbers.reshape(len(targets), len(bodies), 7)

    def _steer(self, body: int, angles: list[float], torque: tuple[float, float]) -> None:
        self.engine.setJointMotorControlArray(
            body,
            KNUCKLES,
            self.engine.POSITION_CONTROL,
            targetPositions=angles,
            positionGains=(1, 1),
            forces=[100 * it for it in torque],
        )

    def wheel_angles(self, copy: int) -> list[float]:
        return [joint[0] for joint in self.engine.getJointStates(self._bodies[copy], WHEELS)]


@compiled
def _paths(motion: Floats, poses: Floats, axle: Floats) -> tuple[Floats, Floats]:
    """Return the paths of the axles' middles and the last pitches, from the frames' poses."""
    paths, pitches = np.empty((len(motion), len(poses) + 1, 3)), np.empty(len(motion))
    for copy in range(len(motion)):
        for column in range(3):
            paths[copy, 0, column] = motion[copy, column]
        for n in range(len(poses)):
            pose = poses[n, copy]
            east, north, x, y, z, w = pose[0], pose[1], pose[3], pose[4], pose[5], pose[6]
            ahead = 1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)
            up = 2 * (x * z + y * w), 2 * (y * z - x * w)
            paths[copy, n + 1, 0] = east + axle[0] * ahead[0] + axle[2] * up[0]
            paths[copy, n + 1, 1] = north + axle[0] * ahead[1] + axle[2] * up[1]
            turn = math.atan2(ahead[1], ahead[0]) - paths[copy, n, 2]
            paths[copy, n + 1, 2] = paths[copy, n, 2] + (turn + math.pi) % math.tau - math.pi
            pitches[copy] = math.atan2(-ahead[2], math.hypot(ahead[0], ahead[1]))
    return paths, pitches

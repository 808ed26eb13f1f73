"""A world's robots as free bodies in Bullet, which only their wheels' grip can move.

Wheels and casters are spheres, on springs. Cylinders roll several per cent off their radius, and
rigid contacts make a robot hop unless the substeps are far shorter.
"""

import math
from collections import defaultdict
from itertools import chain, compress

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.geometry import shapes
from robosim.geometry.solids import UNTURNED, rotation
from robosim.kinds.rover.chassis import FASTEST_WHEEL, ROTOR, Chassis
from robosim.kinds.rover.robot import Differential, Dynamics
from robosim.kinds.rover.scene import RoverScene
from robosim.world.bullet import NO_SHAPE, ZERO, BodyLink, Engine
from robosim.world.randomisation import highest

SOLVER_ITERATIONS = 30  # with half as many, a robot at rest creeps by 2 cm a minute
WHEELS, KNUCKLES, FRONT_WHEELS = (0, 1), (2, 4), (3, 5)  # links, and the joints that move them
LINK_MASS = 0.1  # the share of each wheel, and of each knuckle that steers one
SAG = 1.5e-3  # metres by which a tyre gives under its load
# Bullet looks for a shape's contacts as far ahead as a millionth of its size. A ball on a mast
# this tall lets a caster that has lifted find the floor before it sinks in.
MAST = 50_000.0
FIRST_GROUP = 4  # each arena's hulls and obstacles have a collision group of their own
STORE = (0.0, 0.0, -100.0)

Size = tuple[float, ...]  # a shape's half length, half width and radius


class Bullet(Dynamics):
    """The robots' dynamics, spread over Bullet clients of a fixed size."""

    def __init__(self, robot: Differential) -> None:
        super().__init__(robot)
        self._size = size = robot.scene.shard
        self._shards = [
            Shard(robot, range(first, min(first + size, robot.copies)))
            for first in range(0, robot.copies, size)
        ]
        self._axle = np.array([0, 0, self.chassis.wheel_radius]) - self._shards[0].builder.centre
        self._held = np.full((robot.copies, 4 if self.chassis.wheelbase else 2), np.nan)

    def reset(self, copies: Ints) -> None:
        self._held[copies] = np.nan
        for copy in copies.tolist():
            self._shards[copy // self._size].reset(copy)

    def run(self, rims: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        chassis = self.chassis
        targets = rims / chassis.wheel_radius
        if chassis.wheelbase:  # Ackermann's steering: every axle points at the turn's centre
            across = 1 + curvature[..., None] * np.array([-0.5, 0.5]) * chassis.track
            angles = np.arctan2(curvature[..., None] * chassis.wheelbase, across)
            targets = np.concatenate([targets, angles], axis=2)
        # A motor keeps its target, so it is told only of a new one.
        before = np.concatenate([self._held[None], targets[:-1]])
        changed, self._held = (targets != before).any(axis=2), targets[-1].copy()
        torques, poses = self.robot.torque.values, np.empty((*changed.shape, 7))
        for shard in self._shards:
            own = slice(shard.copies.start, shard.copies.stop)
            poses[:, own] = shard.run(targets[:, own], changed[:, own], torques[own])
        return _paths(self.robot.motion, poses, self._axle)

    def rolled(self, copies: Ints) -> Floats:
        angles = [self._shards[copy // self._size].wheel_angles(copy) for copy in copies.tolist()]
        return np.array(angles) * self.chassis.wheel_radius

    def forget(self) -> None:
        for shard in self._shards:
            shard.rebuild()

    def close(self) -> None:
        for shard in self._shards:
            shard.engine.close()


class Shard:
    """Some arenas in one client. None can touch another, and the solver never stops early."""

    def __init__(self, robot: Differential, copies: range) -> None:
        self.robot, self.copies, self.engine = robot, copies, Engine()
        self.rebuild()

    def rebuild(self) -> None:
        """Start from nothing, so that what follows does not depend on what went before."""
        engine, robot, scene = self.engine, self.robot, self.robot.scene
        engine.clear(scene.dt / scene.substeps, scene.gravity, SOLVER_ITERATIONS)
        engine.add_floor()
        self.builder = Builder(engine, robot.chassis, scene.gravity)
        self._solid = SolidObstacles(engine, robot) if scene.solid else None
        hull = _hull(engine, robot) if scene.solid or scene.robots > 1 else None
        self._bodies = {copy: self.builder.build(hull) for copy in self.copies}
        self._weighed: dict[int, tuple[float, float]] = {}
        if hull is not None:
            for copy, body in self._bodies.items():
                link, group = engine.getNumJoints(body) - 1, _group(scene, copy)
                engine.setCollisionFilterGroupMask(body, link, group, group)
                engine.changeDynamics(body, link, lateralFriction=0)

    def reset(self, copy: int) -> None:
        robot, body = self.robot, self._bodies[copy]
        numbers = robot.mass.values[copy], robot.friction.values[copy]
        if self._weighed.get(copy) != numbers:
            self.builder.weigh(body, *numbers)
            self._weighed[copy] = numbers
        self.builder.place(body, *robot.motion[copy, :3].tolist())

    def run(self, targets: Floats, changed: Flags, torques: Floats) -> Floats:
        """Return each frame's position and quaternion after each substep."""
        engine, bodies, poses = self.engine, list(self._bodies.values()), list[tuple]()
        motors, pose_of = engine.setJointMotorControlArray, engine.getBasePositionAndOrientation
        pairs = [(torque, torque) for torque in torques.tolist()]
        if self._solid:
            self._solid.follow(self.copies)
        for rows, new in zip(targets.tolist(), changed.tolist(), strict=True):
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
            forces=[100 * side for side in torque],
        )

    def wheel_angles(self, copy: int) -> list[float]:
        return self.engine.angles(self._bodies[copy], WHEELS)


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


class Builder:
    """Builds a chassis in one Bullet client. The bodies share their shapes."""

    def __init__(self, engine: Engine, chassis: Chassis, gravity: float) -> None:
        self.engine, self.chassis, self.gravity = engine, chassis, gravity
        wheel, half = chassis.wheel_radius, chassis.track / 2
        tyre, axle = engine.createCollisionShape(engine.GEOM_SPHERE, wheel), (0, 1, 0)
        self._links = [BodyLink((0, side, wheel), axle, tyre, mass=0) for side in (half, -half)]
        for side in (half, -half) if chassis.wheelbase else ():  # a knuckle, and a wheel on it
            self._links.append(BodyLink((chassis.wheelbase, side, wheel), (0, 0, 1), mass=0))
            self._links.append(BodyLink(ZERO, axle, tyre, parent=len(self._links), mass=0))
        self._frame_share = 1 - LINK_MASS * len(self._links)
        links = np.array([chassis.wheelbase * 4, 0, wheel * len(self._links)]) * LINK_MASS
        x, z = chassis.centre_of_mass
        self.centre = ((x, 0, z) - links) / self._frame_share  # of the frame alone

        self._casters, self._look = NO_SHAPE, engine.plain_look()
        # A caster would give this far under the whole weight: soft, yet able to hold it upright.
        arm = min(-chassis.supports[0], chassis.supports[1])
        self._give = min(0.2 * arm, 0.25 * arm**2 / z)
        self._rocking = (chassis.gyration[1] + z**2) / arm**2  # the mass that a caster feels
        if not chassis.wheelbase:
            heights = wheel + SAG - self._give * np.array(chassis.caster_loads)
            places = [(x, 0, z) for x, z in zip(chassis.supports, heights, strict=True)]
            self._casters = engine.createCollisionShapeArray(
                [engine.GEOM_SPHERE] * 3,
                radii=[wheel] * 3,
                collisionFramePositions=[*places, (0, 0, MAST)],
            )

    def build(self, hull: int | None) -> int:
        """Add a robot. Any `hull`, a shape for others to push on, becomes its last link."""
        links = list(self._links)
        if hull is not None:
            links.append(BodyLink((0, 0, self.chassis.wheel_radius), None, hull, mass=0))
        fastest = 2 * FASTEST_WHEEL
        return self.engine.add_robot(links, self._casters, self.centre, self._look, fastest)

    def weigh(self, body: int, mass: float, friction: float) -> None:
        """Set all that follows from a mass."""
        engine, chassis, weight = self.engine, self.chassis, mass * self.gravity
        spring = weight / self._give
        engine.set_mass(
            body,
            -1,
            self._frame_share * mass,
            mass * self._frame_gyration(),
            lateralFriction=0,
            contactStiffness=spring,
            contactDamping=math.sqrt(spring * mass * self._rocking),
        )
        for link in range(len(self._links)):
            load = chassis.traction if link in WHEELS else 1 - chassis.traction
            inertia = mass * chassis.wheel_radius**2 * (ROTOR if link in WHEELS else ROTOR / 4)
            engine.set_mass(
                body,
                link,
                LINK_MASS * mass,
                [inertia] * 3,
                lateralFriction=friction,
                contactStiffness=weight * load / 2 / SAG,
                contactDamping=0,
            )

    def place(self, body: int, x: float, y: float, heading: float) -> None:
        """Set a body down at rest, sunk on its springs."""
        ahead, _, up = self.centre.tolist()
        centre = x + ahead * math.cos(heading), y + ahead * math.sin(heading), up - SAG
        self.engine.set_down(body, centre, rotation(heading), [0.0] * len(self._links))

    def _frame_gyration(self) -> Floats:
        """Return the whole robot's, less what the wheels account for."""
        chassis = self.chassis
        aside = (1 - self._frame_share) * (chassis.track / 2) ** 2
        whole = np.array(chassis.gyration)
        wheels = (aside + 2 * ROTOR * chassis.wheel_radius**2) * np.array([1, 0, 1])
        return np.maximum(whole - wheels, 0.3 * whole)


class SolidObstacles:
    """Obstacles that push back, for scenes in which a touch does not end the episode.

    Only the shapes that a robot could reach within a step are given a body.
    Bullet cannot resize a body and leaks one that is removed, so spare ones wait under the floor.
    """

    def __init__(self, engine: Engine, robot: Differential) -> None:
        self._engine, self._robot = engine, robot
        radius = robot.footprint.radius
        self._reach = 1.1 * (radius + highest(robot.scene.robot.speed) * robot.scene.dt)
        self._shapes: dict[Size, int] = {}
        self._placed: dict[int, dict[tuple[float, ...], int]] = defaultdict(dict)
        self._spare: dict[tuple[int, Size], list[int]] = defaultdict(list)

    def follow(self, copies: range) -> None:
        move = self._engine.resetBasePositionAndOrientation
        for copy in copies:
            standing, placed = self._robot.obstacles.standing(copy), self._placed[copy]
            near = shapes.distances(self._robot.motion[copy, :2], standing) < self._reach
            wanted = [*map(tuple, standing[near].tolist())]
            for shape in [shape for shape in placed if shape not in wanted]:
                move(placed[shape], STORE, UNTURNED)
                self._spare[copy, shape[3:]].append(placed.pop(shape))
            for shape in wanted:
                if shape not in placed:
                    spare = self._spare[copy, shape[3:]]
                    placed[shape] = spare.pop() if spare else self._build(copy, shape[3:])
                    move(placed[shape], (*shape[:2], 0.0), rotation(shape[2]))

    def _build(self, copy: int, size: Size) -> int:
        engine, (half_x, half_y, radius) = self._engine, size
        tall = 3 * self._robot.footprint.radius
        if size not in self._shapes:
            create = engine.createCollisionShape
            if radius:
                self._shapes[size] = create(engine.GEOM_CAPSULE, radius, height=2 * tall)
            else:
                self._shapes[size] = create(engine.GEOM_BOX, halfExtents=(half_x, half_y, tall))
        body = engine.createMultiBody(
            baseCollisionShapeIndex=self._shapes[size],
            basePosition=STORE,
            useMaximalCoordinates=True,
        )
        group = _group(self._robot.scene, copy)
        engine.setCollisionFilterGroupMask(body, -1, group, group)
        return body


def _hull(engine: Engine, robot: Differential) -> int:
    """Return the shape on which obstacles and other robots push. It passes through the floor."""
    corners, radius = robot.footprint
    if not len(corners):  # against upright obstacles, and other balls, a ball is a disc
        return engine.createCollisionShape(engine.GEOM_SPHERE, radius)
    # One thin hull would ride up over another.
    half = radius if robot.scene.robots > 1 else robot.chassis.wheel_radius / 4
    points = [(x, y, z) for x, y in corners.tolist() for z in (-half, half)]
    return engine.createCollisionShape(engine.GEOM_MESH, vertices=points)


def _group(scene: RoverScene, copy: int) -> int:
    return FIRST_GROUP << copy % scene.shard // scene.robots

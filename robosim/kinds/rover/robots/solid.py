"""Obstacles that push back, for scenes in which a touch does not end the episode."""

from collections import defaultdict

from robosim.geometry import shapes
from robosim.kinds.rover.robots.body import turned
from robosim.kinds.rover.robots.wheeled import Differential
from robosim.kinds.rover.scene import SHARD
from robosim.world.bullet import Engine
from robosim.world.randomisation import highest

FIRST_GROUP = 4  # each copy's hull and obstacles have a collision group of their own
STORE = (0.0, 0.0, -100.0)

Size = tuple[float, ...]  # a shape's half length, half width and radius


class SolidObstacles:
    """Gives a body to only those shapes that a robot could reach within a step.

    Bullet cannot resize a body and leaks one that is removed, so spare ones wait under the floor.
    """

    def __init__(self, engine: Engine, robot: Differential) -> None:
        self._engine, self._robot = engine, robot
        corners, radius = robot.footprint
        half = robot.chassis.wheel_radius / 4
        if len(corners):
            points = [(x, y, z) for x, y in corners.tolist() for z in (-half, half)]
            self.hull = engine.createCollisionShape(engine.GEOM_MESH, vertices=points)
        else:  # against upright obstacles a ball is a disc, and it passes through the floor
            self.hull = engine.createCollisionShape(engine.GEOM_SPHERE, radius)
        self._reach = 1.1 * (radius + highest(robot.scene.robot.speed) * robot.scene.dt)
        self._shapes: dict[Size, int] = {}
        self._placed: dict[int, dict[tuple[float, ...], int]] = defaultdict(dict)
        self._spare: dict[tuple[int, Size], list[int]] = defaultdict(list)

    def enrol(self, copy: int, body: int) -> None:
        link = self._engine.getNumJoints(body) - 1
        self._engine.setCollisionFilterGroupMask(body, link, _group(copy), _group(copy))
        self._engine.changeDynamics(body, link, lateralFriction=0)

    def follow(self, copies: range) -> None:
        move = self._engine.resetBasePositionAndOrientation
        for copy in copies:
            standing, placed = self._robot.obstacles.standing(copy), self._placed[copy]
            near = shapes.distances(self._robot.motion[copy, :2], standing) < self._reach
            wanted = [*map(tuple, standing[near].tolist())]
            for shape in [it for it in placed if it not in wanted]:
                move(placed[shape], STORE, turned(0))
                self._spare[copy, shape[3:]].append(placed.pop(shape))
            for shape in wanted:
                if shape not in placed:
                    spare = self._spare[copy, shape[3:]]
                    placed[shape] = spare.pop() if spare else self._build(copy, shape[3:])
                    move(placed[shape], (*shape[:2], 0.0), turned(shape[2]))

    def _build(self, copy: int, size: Size) -> int:
        engine, (half_x, half_y, radius) = self._engine, size
        tall = 3 * self._robot.footprint.radius
        if size not in self._shapes:
            self._shapes[size] = (
                engine.createCollisionShape(engine.GEOM_CAPSULE, radius, height=2 * tall)
                if radius
                else engine.createCollisionShape(
                    engine.GEOM_BOX, halfExtents=(half_x, half_y, tall)
                )
            )
        body = engine.createMultiBody(
            baseCollisionShapeIndex=self._shapes[size],
            basePosition=STORE,
            useMaximalCoordinates=True,
        )
        engine.setCollisionFilterGroupMask(body, -1, _group(copy), _group(copy))
        return body


def _group(copy: int) -> int:
    return FIRST_GROUP << copy % SHARD

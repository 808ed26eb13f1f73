"""Differential-drive robots in one Bullet client.

Each copy lives on its own storey, with its own floor and its own movable pieces. Walls and fixed
obstacles are tall enough to pass through every storey, so a large map is built only once.
"""

import math

import numpy as np

from robosim.arrays import Flags, Floats, Ints
from robosim.geometry.shapes import HALF_X, HALF_Y, RADIUS, YAW, X, Y
from robosim.kinds.rover.scene import RoverScene
from robosim.world.bullet import Engine

LONGEST_SUBSTEP, LONGEST_STRIDE = 0.1, 0.07  # seconds and metres between looks for a contact
SOLVER_ITERATIONS = 8
HULL, OBSTACLE, FIRST_STOREY = 1, 2, 4  # collision groups; each storey's floor has its own
JOINTS = EAST, NORTH, TURN, LEFT, RIGHT = range(5)  # and the links that they move
WHEELS = (LEFT, RIGHT)
# In kg, times a wheel's radius squared. A geared motor adds to it, which helps the solver converge.
WHEEL_INERTIA = (0.08, 2.0, 0.08)
SAG, LOAD = 1e-3, 0.7 * 9.8  # a wheel gives this many metres under its half of the weight
FLOOR_CORNERS = np.array([(-2, -1, 0), (2, -1, 0), (0, 2, 0)])
# A box is four upright sides, of two triangles each.
BOX_CORNERS = np.array(
    [(x, y, z) for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)] for z in (-1, 1)]
)
BOX_SIDES = [(2 * side + corner) % 8 for side in range(4) for corner in (0, 2, 1, 1, 2, 3)]


def wheel_radius(radius: float) -> float:
    return radius / 3


def half_track(radius: float) -> float:
    return radius * 2 / 3


class Rovers:
    """Robots, `fixed` shapes that they share, and for each a set of `pieces` to lay out.

    Bullet cannot resize a body and leaks one that is removed, so pieces are built once and wait
    in a store below the floor while an episode does not use them.
    """

    def __init__(self, scene: RoverScene, copies: int, fixed: Floats, pieces: Floats) -> None:
        self.engine = Engine()
        self.copies, self.radius = copies, scene.robot.radius
        # A robot that moves less than its radius at a time cannot jump a box's thin side.
        longest = min(LONGEST_SUBSTEP, min(LONGEST_STRIDE, self.radius) / scene.robot.speed)
        self.substeps = math.ceil(scene.dt / longest - 1e-9)
        self._substep = scene.dt / self.substeps
        self._scene, self._fixed, self._pieces = scene, fixed, pieces
        self._storey_height = 4 * self.radius + pieces[:, RADIUS].max(initial=0.5)  # capsules bulge
        self._axle_height = np.arange(copies) * self._storey_height + wheel_radius(self.radius)
        self.rebuild()

    def rebuild(self) -> None:
        """Start from nothing, so that what follows does not depend on what went before."""
        engine = self.engine
        engine.clear(self._substep, 9.8, SOLVER_ITERATIONS)
        self._shapes: dict[tuple[float, ...], int] = {}
        for copy in range(self.copies):
            self._build_floor(copy)
        self.robots = [self._build_robot(copy) for copy in range(self.copies)]
        self._copy_of = {robot: copy for copy, robot in enumerate(self.robots)}
        half_height = self.copies * self._storey_height / 2 + self.radius
        self._fixed_height = half_height - 2 * self.radius
        self._fixed_bodies = [
            self._build_obstacle(shape, self._fixed_height, half_height) for shape in self._fixed
        ]
        self._bodies: list[list[int]] = [[] for _ in range(self.copies)]
        for copy in range(self.copies):
            for shape in self._pieces:
                self.add_piece(copy, shape)

    def add_piece(self, copy: int, shape: Floats) -> None:
        """Give a copy one more piece, in the store."""
        self._bodies[copy].append(self._build_obstacle(shape, 0.0, self.radius))
        self.store_piece(copy, len(self._bodies[copy]) - 1)

    def piece_count(self, copy: int) -> int:
        return len(self._bodies[copy])

    def place_piece(self, copy: int, piece: int, x: float, y: float, yaw: float) -> None:
        self._put(self._bodies[copy][piece], x, y, self._axle_height[copy], yaw)

    def store_piece(self, copy: int, piece: int) -> None:
        self._put(self._bodies[copy][piece], 5.0 * piece, 5.0 * copy, -100.0, 0.0)

    def place_fixed(self, index: int, x: float, y: float, yaw: float) -> None:
        self._put(self._fixed_bodies[index], x, y, self._fixed_height, yaw)

    def place_robot(self, copy: int, x: float, y: float, heading: float) -> None:
        """Set a robot down at rest, to begin an episode."""
        for joint, place in enumerate((x, y, heading, 0.0, 0.0)):
            self.engine.resetJointState(self.robots[copy], joint, place, 0.0)

    def drive(self, wheel_speeds: Floats, gliding: Floats | None = None) -> Flags:
        """Run the wheel motors, in rad/s, for one step. Return which robots touched something.

        `gliding` has each copy's movers' places after each substep.
        """
        engine = self.engine
        torques = [20 * self.radius] * 2  # more than the tyres can pass to the floor
        for robot, speeds in zip(self.robots, wheel_speeds.tolist(), strict=True):
            engine.setJointMotorControlArray(
                robot, WHEELS, engine.VELOCITY_CONTROL, targetVelocities=speeds, forces=torques
            )
        touched = np.zeros(self.copies, bool)
        # A glancing touch may be over within one substep, so look after each. Bullet finds
        # contacts as a substep begins, which leaves the last pose to be checked by itself.
        engine.stepSimulation()
        for substep in range(self.substeps):
            if gliding is not None:
                for copy, places in enumerate(gliding[:, substep]):
                    self.place_movers(copy, places)
            if substep + 1 < self.substeps:
                engine.stepSimulation()
            else:
                engine.performCollisionDetection()
            # The hull is the link that turns. Bullet lists near misses too.
            contacts = engine.getContactPoints
            for contact in contacts(linkIndexA=TURN) + contacts(linkIndexB=TURN):
                if contact[8] < 0 or contact[9] > 0:
                    touched[self._copy_of.get(contact[1], self._copy_of.get(contact[2]))] = True
        return touched

    def place_movers(self, copy: int, places: Floats) -> None:
        """Movers are the last of the scene's pieces."""
        for piece, (x, y) in enumerate(places.tolist(), len(self._pieces) - len(places)):
            self.place_piece(copy, piece, x, y, 0.0)

    def motion(self, copies: Ints) -> Floats:
        """Return x, y, heading, forward speed and turn rate."""
        rows = []
        for copy in copies.tolist():
            x, y, turn = self.engine.getJointStates(self.robots[copy], (EAST, NORTH, TURN))
            # Bullet finds a substep's velocity first, and only then turns the robot.
            course = turn[0] - turn[1] * self._substep
            speed = x[1] * math.cos(course) + y[1] * math.sin(course)
            rows.append((x[0], y[0], math.remainder(turn[0], math.tau), speed, turn[1]))
        return np.array(rows)

    def wheel_angles(self, copy: int) -> list[float]:
        return [joint[0] for joint in self.engine.getJointStates(self.robots[copy], WHEELS)]

    def scan(self, copies: Ints, poses: Floats, angles: Floats, reach: float) -> Floats:
        """Cast level rays from each robot's centre. A ray that meets nothing reads `reach`."""
        directions = poses[:, 2:3] + angles
        starts = np.empty((*directions.shape, 3))
        starts[..., :2], starts[..., 2] = poses[:, None, :2], self._axle_height[copies, None]
        ends = starts.copy()
        ends[..., 0] += reach * np.cos(directions)
        ends[..., 1] += reach * np.sin(directions)
        rays = starts.reshape(-1, 3).tolist(), ends.reshape(-1, 3).tolist()
        # A full batch loses its last ray. The size is 4,096 on macOS, and 16,384 elsewhere.
        most, hits = self.engine.MAX_RAY_INTERSECTION_BATCH_SIZE - 1, []
        for first in range(0, directions.size, most):
            batch = [points[first : first + most] for points in rays]
            hits += self.engine.rayTestBatch(*batch, collisionFilterMask=OBSTACLE)
        return reach * np.array([hit[2] for hit in hits]).reshape(directions.shape)

    def _build_floor(self, copy: int) -> None:
        """One triangle under the whole scene. Every ray would have to be tried against a plane."""
        engine, storey = self.engine, FIRST_STOREY << copy
        left, bottom, right, top = self._scene.bounds
        corners = FLOOR_CORNERS * (max(right - left, top - bottom) + 2 * self.radius)
        floor = engine.createMultiBody(
            baseCollisionShapeIndex=engine.createCollisionShape(
                engine.GEOM_MESH, vertices=corners.tolist(), indices=[0, 1, 2]
            ),
            basePosition=((left + right) / 2, (bottom + top) / 2, copy * self._storey_height),
            useMaximalCoordinates=True,
        )
        engine.setCollisionFilterGroupMask(floor, -1, storey, storey)
        engine.changeDynamics(floor, -1, lateralFriction=1)

    def _build_robot(self, copy: int) -> int:
        """Build a hull on two sprung wheels, which press on the floor and move it by friction.

        Free joints let the hull slide and turn, but not tip. They do the work of casters, on which
        a robot hops unless the substeps are much shorter.

        The hull is a sphere at axle height that passes through the floor. Against upright
        obstacles that is exactly a disc, and cheaper for Bullet than a cylinder.
        """
        engine, storey = self.engine, FIRST_STOREY << copy
        hull = engine.createCollisionShape(engine.GEOM_SPHERE, self.radius)
        wheel = engine.createCollisionShape(engine.GEOM_SPHERE, wheel_radius(self.radius))
        half, here, level = half_track(self.radius), (0, 0, 0), (0, 0, 0, 1)
        robot = engine.createMultiBody(
            basePosition=(0, 0, self._axle_height[copy] - SAG),
            linkMasses=[0, 0, 1.0, 0.2, 0.2],
            linkCollisionShapeIndices=[-1, -1, hull, wheel, wheel],
            linkVisualShapeIndices=[-1] * 5,
            linkPositions=[here] * 3 + [(0, half, 0), (0, -half, 0)],
            linkOrientations=[level] * 5,
            linkInertialFramePositions=[here] * 5,
            linkInertialFrameOrientations=[level] * 5,
            linkParentIndices=[0, 1, 2, 3, 3],
            linkJointTypes=[engine.JOINT_PRISMATIC] * 2 + [engine.JOINT_REVOLUTE] * 3,
            linkJointAxis=[(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 0), (0, 1, 0)],
        )
        # Bullet starts with damping, and with a motor that holds each joint still.
        engine.changeDynamics(robot, -1, linearDamping=0, angularDamping=0)
        engine.setJointMotorControlArray(robot, JOINTS, engine.VELOCITY_CONTROL, forces=[0] * 5)
        for link in (-1, EAST, NORTH):
            engine.setCollisionFilterGroupMask(robot, link, 0, 0)
        engine.setCollisionFilterGroupMask(robot, TURN, HULL, OBSTACLE)
        engine.changeDynamics(robot, TURN, lateralFriction=0)
        for link in WHEELS:
            engine.setCollisionFilterGroupMask(robot, link, storey, storey)
            engine.changeDynamics(
                robot,
                link,
                localInertiaDiagonal=np.array(WHEEL_INERTIA) * wheel_radius(self.radius) ** 2,
                lateralFriction=2,
                contactStiffness=LOAD / SAG,
                contactDamping=1,
            )
        return robot

    def _build_obstacle(self, shape: Floats, height: float, half_height: float) -> int:
        engine = self.engine
        size = (shape[HALF_X], shape[HALF_Y], shape[RADIUS], half_height)
        if size not in self._shapes:
            self._shapes[size] = self._build_shape(*size)
        body = engine.createMultiBody(
            baseCollisionShapeIndex=self._shapes[size],
            basePosition=(shape[X], shape[Y], height),
            baseOrientation=_turned(shape[YAW]),
            useMaximalCoordinates=True,
        )
        engine.setCollisionFilterGroupMask(body, -1, OBSTACLE, HULL)
        return body

    def _build_shape(self, half_x: float, half_y: float, radius: float, half_height: float) -> int:
        """Choose the shapes that rays meet fastest and most exactly."""
        engine = self.engine
        if radius:  # within its own height a capsule is a cylinder
            return engine.createCollisionShape(engine.GEOM_CAPSULE, radius, height=2 * half_height)
        corners = (BOX_CORNERS * (half_x, half_y, half_height)).tolist()
        return engine.createCollisionShape(engine.GEOM_MESH, vertices=corners, indices=BOX_SIDES)

    def _put(self, body: int, x: float, y: float, z: float, yaw: float) -> None:
        self.engine.resetBasePositionAndOrientation(body, (x, y, z), _turned(yaw))


def _turned(yaw: float) -> tuple[float, float, float, float]:
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)

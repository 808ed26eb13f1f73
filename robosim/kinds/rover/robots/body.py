"""One wheeled robot as a free body in Bullet, which only its wheels' grip can move.

Wheels and casters are spheres, on springs. Cylinders roll several per cent off their radius, and
rigid contacts make a robot hop unless the substeps are far shorter.
"""

import math

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.robots.chassis import ROTOR, Chassis
from robosim.kinds.rover.robots.keys import FASTEST_WHEEL
from robosim.world.bullet import Engine

FLOOR, TYRES = 1, 2  # collision groups. Robots share a floor, and pass through each other
WHEELS, KNUCKLES, FRONT_WHEELS = (0, 1), (2, 4), (3, 5)  # links, and the joints that move them
LINK_MASS = 0.1  # the share of each wheel, and of each knuckle that steers one
SAG = 1.5e-3  # metres by which a tyre gives under its load
# Bullet looks for a shape's contacts as far ahead as a millionth of its size. A ball on a mast
# this tall lets a caster that has lifted find the floor before it sinks in.
MAST = 50_000.0
LEVEL, HERE = (0, 0, 0, 1), (0, 0, 0)


class Builder:
    """Builds a chassis in one Bullet client. The bodies share their shapes."""

    def __init__(self, engine: Engine, chassis: Chassis, gravity: float) -> None:
        self.engine, self.chassis, self.gravity = engine, chassis, gravity
        wheel, half = chassis.wheel_radius, chassis.track / 2
        # Each link's place on its parent, its parent's number from 1, and its joint's axis.
        self._links: list[tuple] = [((0, side, wheel), 0, (0, 1, 0)) for side in (half, -half)]
        for side in (half, -half) if chassis.wheelbase else ():
            self._links.append(((chassis.wheelbase, side, wheel), 0, (0, 0, 1)))
            self._links.append((HERE, len(self._links), (0, 1, 0)))
        self._frame_share = 1 - LINK_MASS * len(self._links)
        links = np.array([chassis.wheelbase * 4, 0, wheel * len(self._links)]) * LINK_MASS
        x, z = chassis.centre_of_mass
        self.centre = ((x, 0, z) - links) / self._frame_share  # of the frame alone

        self._tyre = engine.createCollisionShape(engine.GEOM_SPHERE, wheel)
        self._casters, self._look = -1, engine.plain_look()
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
        """`hull` is a shape for obstacles to push on. It becomes the last link."""
        engine, links = self.engine, list(self._links)
        shapes = [-1 if n in KNUCKLES else self._tyre for n in range(len(links))]
        joints = [engine.JOINT_REVOLUTE] * len(links)
        if hull is not None:
            links.append(((0, 0, self.chassis.wheel_radius), 0, (0, 0, 1)))
            shapes, joints = [*shapes, hull], [*joints, engine.JOINT_FIXED]
        places, parents, axes = zip(*links, strict=True)
        body = engine.createMultiBody(
            baseMass=1,
            baseCollisionShapeIndex=self._casters,
            baseVisualShapeIndex=self._look,
            baseInertialFramePosition=self.centre,
            linkMasses=[0] * len(links),
            linkCollisionShapeIndices=shapes,
            linkVisualShapeIndices=[self._look] * len(links),
            linkPositions=places,
            linkOrientations=[LEVEL] * len(links),
            linkInertialFramePositions=[HERE] * len(links),
            linkInertialFrameOrientations=[LEVEL] * len(links),
            linkParentIndices=parents,
            linkJointTypes=joints,
            linkJointAxis=axes,
        )
        # Bullet starts with damping, and with a motor that holds each joint still.
        engine.changeDynamics(
            body, -1, linearDamping=0, angularDamping=0, maxJointVelocity=2 * FASTEST_WHEEL
        )
        turning = range(len(self._links))
        engine.setJointMotorControlArray(
            body, turning, engine.VELOCITY_CONTROL, forces=[0] * len(turning)
        )
        for link in (-1, *turning):
            engine.setCollisionFilterGroupMask(body, link, TYRES, FLOOR)
        return body

    def weigh(self, body: int, mass: float, friction: float) -> None:
        """Set all that follows from a mass. Bullet forgets an inertia whenever its mass is set."""
        engine, chassis, weight = self.engine, self.chassis, mass * self.gravity
        spring = weight / self._give
        engine.changeDynamics(body, -1, mass=self._frame_share * mass)
        engine.changeDynamics(
            body,
            -1,
            localInertiaDiagonal=mass * self._frame_gyration(),
            lateralFriction=0,
            contactStiffness=spring,
            contactDamping=math.sqrt(spring * mass * self._rocking),
        )
        for link in range(len(self._links)):
            load = chassis.traction if link in WHEELS else 1 - chassis.traction
            inertia = mass * chassis.wheel_radius**2 * (ROTOR if link in WHEELS else ROTOR / 4)
            engine.changeDynamics(body, link, mass=LINK_MASS * mass)
            engine.changeDynamics(
                body,
                link,
                localInertiaDiagonal=[inertia] * 3,
                lateralFriction=friction,
                contactStiffness=weight * load / 2 / SAG,
                contactDamping=0,
            )

    def place(self, body: int, x: float, y: float, heading: float) -> None:
        """Set a body down at rest, sunk on its springs."""
        ahead, _, up = self.centre.tolist()
        centre = x + ahead * math.cos(heading), y + ahead * math.sin(heading), up - SAG
        self.engine.resetBasePositionAndOrientation(body, centre, turned(heading))
        self.engine.resetBaseVelocity(body, HERE, HERE)
        for joint in range(len(self._links)):
            self.engine.resetJointState(body, joint, 0.0, 0.0)

    def _frame_gyration(self) -> Floats:
        """Return the whole robot's, less what the wheels account for."""
        chassis = self.chassis
        aside = (1 - self._frame_share) * (chassis.track / 2) ** 2
        whole = np.array(chassis.gyration)
        wheels = np.array([aside, 0, aside]) + 2 * ROTOR * chassis.wheel_radius**2 * np.array(
            [1, 0, 1]
        )
        return np.maximum(whole - wheels, 0.3 * whole)


def turned(yaw: float) -> tuple[float, float, float, float]:
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)

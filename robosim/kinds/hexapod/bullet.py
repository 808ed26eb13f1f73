"""Hexapods in Bullet. Only the servos act on them, and only the floor's grip moves them along.

All share one client and one floor. None can touch another, and the solver never stops early, so
no copy affects another.
"""

from typing import NamedTuple

import numpy as np

from robosim.arrays import Flags, Floats
from robosim.geometry.solids import ORIGIN, rotation
from robosim.kinds.hexapod.legs import DROP, FOOT_RADIUS, HEIGHT, HIPS, LEGS, REACH, SIDES, TRUNK
from robosim.kinds.hexapod.scene import HexapodScene
from robosim.world.bullet import BodyLink, Engine

JOINTS = list(range(2 * LEGS))  # each leg's hip, and then its lift
BODY, FORCE = 2, 9  # places in Bullet's account of a contact
SOLVER_ITERATIONS = 20
CONTACT_REACH = 0.17  # a foot finds the floor from 11 mm away, and the belly from 22 mm
SERVO_GAIN = 0.8  # the share of its error that a servo tries to remove in one substep
BELLY_FRICTION = 0.5  # as a share of the feet's

# As shares of the whole mass. A geared servo's rotor weighs on its joint far more than the leg
# does, and without that so few iterations could not hold the trunk up.
LINK_MASS = 1 / 52
LINK_INERTIA, ROTOR_INERTIA = 1.5e-5, 1.5e-3  # m²


class Stride(NamedTuple):
    """What one step did."""

    trunks: Floats  # each copy's position and quaternion after each substep: (substeps, copies, 7)
    grounded: Flags  # whether its belly touched the floor in any of them
    angles: Floats  # of the first copy's joints after each substep, for drawing


class Walkers:
    """Every copy's hexapod."""

    def __init__(self, scene: HexapodScene, copies: int) -> None:
        self._scene, self._copies, self.engine = scene, copies, Engine()
        self.rebuild()

    def rebuild(self) -> None:
        """Start from nothing, so that what follows does not depend on what went before."""
        engine, scene = self.engine, self._scene
        engine.clear(scene.dt / scene.substeps, scene.gravity, SOLVER_ITERATIONS)
        self.floor = engine.add_floor()
        trunk = engine.createCollisionShape(engine.GEOM_BOX, halfExtents=np.divide(TRUNK, 2))
        feet = [
            engine.createCollisionShape(engine.GEOM_SPHERE, FOOT_RADIUS, collisionFramePosition=at)
            for at in [(0, side * REACH, -DROP) for side in SIDES]
        ]
        links = []
        for hip, side, foot in zip(HIPS.tolist(), SIDES.tolist(), feet, strict=True):
            middle = (0, side * REACH / 2, -DROP / 2)
            links.append(BodyLink(hip, axis=(0, 0, -side)))
            links.append(BodyLink(ORIGIN, (side, 0, 0), foot, parent=len(links), centre=middle))
        self.bodies = [engine.add_robot(links, trunk) for _ in range(self._copies)]
        with engine.foreseeing_contacts(CONTACT_REACH):
            engine.performCollisionDetection()  # each shape keeps the reach with which it first met
        self._weighed: dict[int, tuple[float, float]] = {}

    def place(self, copy: int, heading: float, angles: Floats) -> Floats:
        """Stand a copy at the origin, at rest, and return its trunk's position and quaternion."""
        position, turn = (0, 0, HEIGHT), rotation(heading)
        self.engine.set_down(self.bodies[copy], position, turn, angles.ravel().tolist())
        return np.array(position + turn)

    def weigh(self, copy: int, mass: float, friction: float) -> None:
        """Set a copy's masses and frictions. Bullet takes the trunk's inertia from its shape."""
        if self._weighed.get(copy) == (mass, friction):
            return
        self._weighed[copy] = mass, friction
        engine, body = self.engine, self.bodies[copy]
        trunk_mass = mass * (1 - LINK_MASS * len(JOINTS))
        engine.changeDynamics(body, -1, mass=trunk_mass, lateralFriction=BELLY_FRICTION * friction)
        for joint, axis in zip(JOINTS, [(0, 0, 1), (1, 0, 0)] * LEGS, strict=True):
            inertia = mass * (LINK_INERTIA + ROTOR_INERTIA * np.array(axis))
            engine.set_mass(body, joint, LINK_MASS * mass, inertia, lateralFriction=friction)

    def run(self, targets: Floats) -> Stride:
        """Have the servos follow these angles, which are by substep, copy, leg and joint."""
        engine, bodies = self.engine, self.bodies
        drive, mode = engine.setJointMotorControlArray, engine.POSITION_CONTROL
        torques, gains = [self._scene.torque] * len(JOINTS), [SERVO_GAIN] * len(JOINTS)
        trunks, angles, touching = [], [], set[int]()
        for rows in targets.reshape(len(targets), len(bodies), -1).tolist():
            for body, row in zip(bodies, rows, strict=True):
                drive(body, JOINTS, mode, targetPositions=row, forces=torques, positionGains=gains)
            engine.stepSimulation()
            near = engine.getContactPoints(self.floor, linkIndexB=-1)
            touching.update(contact[BODY] for contact in near if contact[FORCE] > 0)
            trunks.append(
                [at + turn for at, turn in map(engine.getBasePositionAndOrientation, bodies)]
            )
            angles.append(engine.angles(bodies[0], JOINTS))
        grounded = np.array([body in touching for body in bodies])
        return Stride(np.array(trunks), grounded, np.reshape(angles, (-1, LEGS, 2)))

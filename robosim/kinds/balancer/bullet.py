"""Balancers in Bullet: free bodies, which only their wheels' grip and a push can move.

The wheels' joints have no motor, friction or damping of Bullet's. They get the torques that a
controller asks for, and nothing else. Tyres are spheres on springs, since cylinders roll several
per cent off their radius and rigid contacts hop.
"""

import math
from typing import NamedTuple

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.geometry.solids import rotation
from robosim.kinds.balancer.scene import SHARD, WHEEL_SHARE, BalancerScene
from robosim.world.bullet import BodyLink, Engine

WHEELS = (0, 1)  # the left and the right
SAG = 1.5e-3  # metres, roughly, by which a tyre gives under its load
SOLVER_ITERATIONS = 10
NO_LIMIT = 1e6  # rad/s. Bullet's own limit on a joint's speed would act as a brake


class BodyState(NamedTuple):
    """Where some robots are and how they move. A positive pitch leans forwards."""

    pose: Floats  # x and y of the axle's middle, and the heading
    head: Floats  # likewise, of the top of the body
    speed: Floats  # forwards, of the body's centre
    turn_rate: Floats
    pitch: Floats
    pitch_rate: Floats
    roll: Floats


class Bodies:
    """Every copy's balancer, spread over Bullet clients of a fixed size."""

    def __init__(self, scene: BalancerScene, copies: int) -> None:
        self._scene, self._copies = scene, copies
        self._engines = [Engine() for _ in range(0, copies, SHARD)]
        self.rebuild()

    def rebuild(self) -> None:
        """Start from nothing, so that what follows does not depend on what went before."""
        scene, robot = self._scene, self._scene.robot
        self._weighed: dict[int, tuple[float, float]] = {}
        self._bodies: list[tuple[Engine, int]] = []
        for engine in self._engines:
            engine.clear(scene.dt, scene.gravity, SOLVER_ITERATIONS)
            engine.setPhysicsEngineParameter(numSubSteps=scene.substeps)
            engine.add_floor()
            tyre = engine.createCollisionShape(engine.GEOM_SPHERE, robot.wheel_radius)
            hubs = [(0, side * robot.track / 2, -robot.height / 2) for side in (1, -1)]
            wheels = [BodyLink(hub, (0, 1, 0), tyre) for hub in hubs]
            for _ in range(min(SHARD, self._copies - len(self._bodies))):
                self._bodies.append((engine, engine.add_robot(wheels, fastest=NO_LIMIT)))

    def place(self, copy: int, pose: Floats, pitch: float, mass: float, friction: float) -> None:
        """Set a robot down at rest, sunk on its tyres."""
        (engine, body), robot, (x, y, heading) = self._bodies[copy], self._scene.robot, pose
        if self._weighed.get(copy) != (mass, friction):
            self._weigh(engine, body, mass, friction)
            self._weighed[copy] = mass, friction
        ahead, up = robot.height / 2 * math.sin(pitch), robot.height / 2 * math.cos(pitch)
        x, y = x + ahead * math.cos(heading), y + ahead * math.sin(heading)
        centre = x, y, robot.wheel_radius - SAG + up
        engine.set_down(body, centre, rotation(heading, pitch), (0.0, 0.0))

    def step(self, torques: Floats, pushes: Floats, headings: Floats) -> None:
        """Hold each robot's two torques, and a level push along its heading, for one step."""
        for (engine, body), pair in zip(self._bodies, torques.tolist(), strict=True):
            engine.setJointMotorControlArray(body, WHEELS, engine.TORQUE_CONTROL, forces=pair)
        for copy in pushes.nonzero()[0].tolist():
            (engine, body), push, heading = self._bodies[copy], pushes[copy], headings[copy]
            centre, _ = engine.getBasePositionAndOrientation(body)
            force = push * math.cos(heading), push * math.sin(heading), 0
            engine.applyExternalForce(body, -1, force, centre, engine.WORLD_FRAME)
        for engine in self._engines:
            engine.stepSimulation()

    def state(self, copies: Ints) -> BodyState:
        numbers: list[float] = []
        for engine, body in map(self._bodies.__getitem__, copies.tolist()):
            for part in engine.getBasePositionAndOrientation(body) + engine.getBaseVelocity(body):
                numbers += part
        columns = np.array(numbers).reshape(len(copies), -1).T
        east, north, _, x, y, z, w, v_east, v_north, _, about_east, about_north, turn_rate = columns
        heading = np.arctan2(2 * (z * w - x * y), 1 - 2 * (x * x + z * z))  # square to the axle
        cos, sin, half = np.cos(heading), np.sin(heading), self._scene.robot.height / 2
        lean_east, lean_north = 2 * (x * z + y * w), 2 * (y * z - x * w)
        return BodyState(
            pose=np.column_stack([east - half * lean_east, north - half * lean_north, heading]),
            head=np.column_stack([east + half * lean_east, north + half * lean_north, heading]),
            speed=cos * v_east + sin * v_north,
            turn_rate=turn_rate,
            pitch=np.arctan2(cos * lean_east + sin * lean_north, 1 - 2 * (x * x + y * y)),
            pitch_rate=cos * about_north - sin * about_east,
            roll=np.arcsin(np.clip(2 * (y * z + x * w), -1, 1)),
        )

    def wheel_angles(self, copy: int) -> list[float]:
        engine, body = self._bodies[copy]
        return engine.angles(body, WHEELS)

    def close(self) -> None:
        for engine in self._engines:
            engine.close()

    def _weigh(self, engine: Engine, body: int, mass: float, friction: float) -> None:
        robot, box, wheel = self._scene.robot, (1 - 2 * WHEEL_SHARE) * mass, WHEEL_SHARE * mass
        spring = mass * self._scene.gravity / 2 / SAG
        engine.set_mass(body, -1, box, box * robot.body_gyration)
        for link in WHEELS:
            engine.set_mass(
                body,
                link,
                wheel,
                wheel * robot.wheel_gyration,
                lateralFriction=friction,
                contactStiffness=spring,
                contactDamping=math.sqrt(2 * spring * mass),  # critical, or short substeps bounce
            )

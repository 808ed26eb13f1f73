"""Pendulums in Bullet.

Several share one body with a fixed base, so that one call pushes them all and one reads them.
Nothing passes through a fixed base, so they cannot affect each other. They stand well apart, since
Bullet spends time on links that overlap even when they have no shapes.
"""

from pathlib import Path
from struct import Struct
from tempfile import TemporaryDirectory

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.kinds.pendulum.scene import ARM, CART, RigScene
from robosim.world.bullet import Engine

PER_BODY = 32
PER_BODY_WITH_FRICTION = 8  # each joint's friction costs time for every joint of its body

_CART_POLE = """
<link name="cart{n}"><inertial><mass value="{base}"/>
  <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<link name="pole{n}"><inertial><origin xyz="0 0 {centre}"/><mass value="{mass}"/>
  <inertia ixx="{rod}" iyy="{rod}" izz="{rod}" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="slide{n}" type="prismatic"><parent link="ground"/><child link="cart{n}"/>
  <origin xyz="0 {aside} 0"/><axis xyz="1 0 0"/>
  <limit lower="1" upper="-1" effort="0" velocity="0"/></joint>
<joint name="hinge{n}" type="continuous"><parent link="cart{n}"/><child link="pole{n}"/>
  <axis xyz="0 1 0"/></joint>
"""  # a lower limit above the upper one means that there is no limit

_FURUTA = """
<link name="arm{n}"><inertial><mass value="1"/>
  <inertia ixx="{base}" iyy="{base}" izz="{base}" ixy="0" ixz="0" iyz="0"/></inertial></link>
<link name="pole{n}"><inertial><origin xyz="0 0 {centre}"/><mass value="{mass}"/>
  <inertia ixx="{rod}" iyy="{rod}" izz="0" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="shaft{n}" type="continuous"><parent link="ground"/><child link="arm{n}"/>
  <origin xyz="0 {aside} 0"/><axis xyz="0 0 1"/></joint>
<joint name="hinge{n}" type="continuous"><parent link="arm{n}"/><child link="pole{n}"/>
  <origin xyz="{lever} 0 0"/><axis xyz="-1 0 0"/></joint>
"""  # the arm's mass is on the shaft, so only its inertia counts

_GROUND = """<robot name="pendulums"><link name="ground"><inertial><mass value="0"/>
  <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial></link>{}</robot>"""


class BulletPendulums:
    """The engine that moves pendulums by Bullet's joints."""

    def __init__(self, scene: RigScene, masses: Floats, varying: bool) -> None:
        """`masses` is from `masses_of`. If `varying`, it changes between episodes."""
        self.copies, self._masses = masses.shape[1], masses
        self._links, self._lever = {CART: _CART_POLE, ARM: _FURUTA}[scene.base], scene.lever
        per_body = PER_BODY_WITH_FRICTION if scene.friction or scene.stiction else PER_BODY
        self._per_body, self._varying = 1 if varying else per_body, varying
        self._pack = Struct(f"{4 * self.copies}d").pack  # several times as fast as np.array
        self.engine = Engine()
        self.engine.clear(scene.substep, scene.gravity, solver_iterations=1)
        # Each body, its slice of the copies, and its joints: a base's and a hinge by turns.
        self.bodies = [self._build(first) for first in range(0, self.copies, self._per_body)]

    def begin(self, copies: Ints, states: Floats) -> None:
        for copy, state in zip(copies.tolist(), states, strict=True):
            if self._varying:  # Bullet cannot move a link's centre of mass
                self.engine.removeBody(self.bodies[copy][0])
                self.bodies[copy] = self._build(copy)
            self.place(copy, state)

    def close(self) -> None:
        self.engine.close()

    def place(self, copy: int, state: Floats) -> None:
        body, joint = self.bodies[copy // self._per_body][0], 2 * (copy % self._per_body)
        places, speeds = state.reshape(2, 2, 1).swapaxes(0, 1).tolist()
        self.engine.resetJointStatesMultiDof(body, [joint, joint + 1], places, speeds)

    def step(self, forces: Floats, friction: Floats | None) -> Floats:
        """Push each base for one substep, and return the states that follow.

        Friction is a motor that tries to hold the base still, with at most so much force.
        """
        engine, pushes = self.engine, forces.tolist()
        for body, copies, joints in self.bodies:
            engine.setJointMotorControlArray(
                body, joints[::2], engine.TORQUE_CONTROL, forces=pushes[copies]
            )
            if friction is not None:
                engine.setJointMotorControlArray(
                    body, joints[::2], engine.VELOCITY_CONTROL, forces=friction[copies].tolist()
                )
        engine.stepSimulation()
        numbers: list[float] = []
        for body, _, joints in self.bodies:
            for place, speed, _, _ in engine.getJointStates(body, joints):
                numbers.append(place)
                numbers.append(speed)
        return np.frombuffer(bytearray(self._pack(*numbers))).reshape(self.copies, 4)

    def _build(self, first: int) -> tuple[int, slice, list[int]]:
        engine, copies = self.engine, slice(first, first + self._per_body)
        parts = [
            self._links.format(
                n=n, aside=10 * n, lever=self._lever, base=base, mass=mass, centre=centre, rod=rod
            )
            for n, (base, mass, centre, _, rod) in enumerate(self._masses.T[copies].tolist(), first)
        ]
        joints = list(range(2 * len(parts)))
        with TemporaryDirectory() as folder:
            path = Path(folder, "pendulums.urdf")
            path.write_text(_GROUND.format("".join(parts)), "utf-8")
            body = engine.loadURDF(
                str(path), useFixedBase=True, flags=engine.URDF_USE_INERTIA_FROM_FILE
            )
        # Bullet starts with damping, and with a motor that holds each joint still.
        engine.changeDynamics(body, -1, linearDamping=0, angularDamping=0)
        engine.setJointMotorControlArray(
            body, joints, engine.VELOCITY_CONTROL, forces=[0] * len(joints)
        )
        return body, copies, joints

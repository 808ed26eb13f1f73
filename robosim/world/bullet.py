"""One PyBullet client, owned by one object, and the floor and the jointed robots in it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from types import ModuleType
from typing import Any, Literal, NamedTuple

from robosim.errors import Failure

MISSING = (
    "this scene needs PyBullet, which is not installed. A rover or a cart-pole can move by "
    "equations instead: add --set engine=equations. To get PyBullet ready-made, use a conda "
    "environment with `conda install -c conda-forge pybullet`. Or `pip install pybullet` compiles "
    "it, in about six minutes. docs/install.md has the details."
)
BROKEN = (
    "this scene needs PyBullet, which is installed but cannot be imported: {}. If it was built "
    'for another numpy, install it again. `python -c "import pybullet"` shows more.'
)

# As a share of a shape's size. With Bullet's default, a rolling wheel keeps its old contact
# points, which cost time and drag.
CONTACT_REACH = 1e-6

EngineName = Literal["bullet", "equations"]


FLOOR, ROBOTS = 1, 2  # collision groups. Robots share a floor, and pass through each other
NO_SHAPE = -1
ZERO, LEVEL = (0, 0, 0), (0, 0, 0, 1)  # a vector, and a quaternion


class BodyLink(NamedTuple):
    """A part of a robot, and the joint by which it hangs on its parent."""

    place: Sequence[float]  # of the joint, in the parent's frame
    axis: Sequence[float] | None  # about which it turns; None if it is fixed
    shape: int = NO_SHAPE
    parent: int = 0  # 0 is the base, and links count from 1
    centre: Sequence[float] = ZERO  # of mass
    mass: float = 1


class NoPhysics(Failure):
    """PyBullet is not installed, or cannot be imported."""


@contextmanager
def _without_stderr() -> Iterator[None]:
    """PyBullet prints its build date from C as it is imported."""
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)


@cache
def pybullet() -> ModuleType:
    try:
        with _without_stderr():
            import pybullet
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "pybullet":
            raise NoPhysics(MISSING) from None
        raise NoPhysics(BROKEN.format(error)) from None
    return pybullet


_ready: list[int] = []


def keep_one_ready() -> None:
    """Connect a client ahead of need. Forked processes then share its 20 MB of idle buffers."""
    _ready.append(pybullet().connect(pybullet().DIRECT))


class Engine:
    """Offers PyBullet's functions and constants, bound to a client of its own.

    PyBullet reuses the numbers of closed clients, so a closed engine refuses every call.
    """

    def __init__(self, mode: str = "DIRECT") -> None:
        self._client: int | None = (
            _ready.pop()
            if _ready and mode == "DIRECT"
            else pybullet().connect(getattr(pybullet(), mode))
        )
        self._used = False

    def __getattr__(self, name: str) -> Any:
        if self._client is None:
            raise RuntimeError("the physics engine is closed")
        member = getattr(pybullet(), name)
        if callable(member) and not name.startswith("compute"):  # those are plain arithmetic
            member = partial(member, physicsClientId=self._client)
        setattr(self, name, member)
        return member

    def clear(self, dt: float, gravity: float, solver_iterations: int) -> None:
        """Remove every body, and set all that removing them forgets."""
        if self._used:  # a new client is empty, and a reset would copy 9 MB that forks share
            self.resetSimulation()
        self._used = True
        self.setGravity(0, 0, -gravity)
        self.setPhysicsEngineParameter(
            fixedTimeStep=dt,
            numSolverIterations=solver_iterations,
            deterministicOverlappingPairs=1,
            # Stopping the solver early would let one copy's contacts change another's result.
            solverResidualThreshold=0,
            enableConeFriction=1,  # or grip would be greater along the floor's diagonals
            contactBreakingThreshold=CONTACT_REACH,
            collisionFilterMode=0,  # two bodies collide only if each accepts the other's group
            enableFileCaching=0,
        )

    def plain_look(self) -> int:
        """Return a visual shape for bodies that Bullet need never draw.

        Given none, it makes a mesh of each collision shape, and 6 MB of texture for a plane.
        """
        return self.createVisualShape(self.GEOM_BOX, halfExtents=(1, 1, 1))

    def add_floor(self) -> int:
        """Add a plane. Bullet multiplies two bodies' frictions, so a robot's own then counts."""
        plane = self.createCollisionShape(self.GEOM_PLANE)
        floor = self.createMultiBody(0, plane, self.plain_look(), useMaximalCoordinates=True)
        self.setCollisionFilterGroupMask(floor, -1, FLOOR, ROBOTS)
        self.changeDynamics(floor, -1, lateralFriction=1)
        return floor

    def add_robot(
        self,
        links: Sequence[BodyLink],
        shape: int = NO_SHAPE,
        centre: Any = ZERO,
        look: int = NO_SHAPE,
        fastest: float = 100.0,
    ) -> int:
        """Add a free body that touches only the floor. Its joints turn at up to `fastest` rad/s."""
        places, axes, shapes, parents, centres, masses = zip(*links, strict=True)
        body = self.createMultiBody(
            baseMass=1,
            baseCollisionShapeIndex=shape,
            baseVisualShapeIndex=look,
            baseInertialFramePosition=centre,
            linkMasses=masses,
            linkCollisionShapeIndices=shapes,
            linkVisualShapeIndices=[look] * len(links),
            linkPositions=places,
            linkOrientations=[LEVEL] * len(links),
            linkInertialFramePositions=centres,
            linkInertialFrameOrientations=[LEVEL] * len(links),
            linkParentIndices=parents,
            linkJointTypes=[self.JOINT_REVOLUTE if axis else self.JOINT_FIXED for axis in axes],
            linkJointAxis=[axis or (0, 0, 1) for axis in axes],
        )
        # Bullet starts with damping, and with a motor that holds each joint still.
        joints = [number for number, axis in enumerate(axes) if axis]
        self.changeDynamics(body, -1, linearDamping=0, angularDamping=0, maxJointVelocity=fastest)
        self.setJointMotorControlArray(
            body, joints, self.VELOCITY_CONTROL, forces=[0] * len(joints)
        )
        for link in (-1, *joints):
            self.setCollisionFilterGroupMask(body, link, ROBOTS, FLOOR)
        return body

    def set_mass(self, body: int, link: int, mass: float, inertia: Any, **others: float) -> None:
        """Set a link's dynamics in two calls, as Bullet forgets an inertia when given a mass."""
        self.changeDynamics(body, link, mass=mass)
        self.changeDynamics(body, link, localInertiaDiagonal=inertia, **others)

    def set_down(self, body: int, position: Any, turn: Any, angles: Sequence[float]) -> None:
        """Put a robot at rest, with its first joints at these angles."""
        self.resetBasePositionAndOrientation(body, position, turn)
        self.resetBaseVelocity(body, ZERO, ZERO)
        for joint, angle in enumerate(angles):
            self.resetJointState(body, joint, angle, 0.0)

    def angles(self, body: int, joints: Sequence[int]) -> list[float]:
        return [state[0] for state in self.getJointStates(body, joints)]

    @contextmanager
    def foreseeing_contacts(self, reach: float) -> Iterator[None]:
        """Let shapes find each other from this share of their size away, before they sink in.

        Bullet keeps the one number for all the clients in a process, so it must be put back.
        """
        self.setPhysicsEngineParameter(contactBreakingThreshold=reach)
        try:
            yield
        finally:
            self.setPhysicsEngineParameter(contactBreakingThreshold=CONTACT_REACH)

    def close(self) -> None:
        if self._client is not None:
            self.disconnect()
            self.__dict__ = {"_client": None}

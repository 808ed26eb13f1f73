"""The mass and inertia of one rigid body."""

from dataclasses import dataclass

import numpy as np

from robosim.arrays import Floats
from robosim.kinds.rover.urdf.documents import number
from robosim.kinds.rover.urdf.tree import Link, moved, origin


@dataclass(frozen=True, eq=False)
class Inertial:
    mass: float
    centre: Floats
    tensor: Floats  # 3×3, about the centre

    @classmethod
    def of_box(cls, mass: float, centre: Floats, size: Floats) -> "Inertial":
        return cls(mass, centre, np.diag(mass / 12 * (size @ size - size**2)))

    @classmethod
    def of_all(cls, bodies: list["Inertial"]) -> "Inertial":
        """Join bodies into one, by the parallel axis theorem."""
        mass = sum(body.mass for body in bodies)
        centre = np.sum([body.mass * body.centre for body in bodies], axis=0) / mass
        tensor = np.zeros((3, 3))
        for body in bodies:
            arm = body.centre - centre
            tensor += body.tensor + body.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        return cls(mass, centre, tensor)

    def moved(self, pose: Floats) -> "Inertial":
        turn = pose[:3, :3]
        return Inertial(self.mass, moved(pose, self.centre), turn @ self.tensor @ turn.T)

    def box_size(self) -> Floats:
        """Return the sides of the uniform box that has this inertia about x, y and z."""
        moments = self.tensor.diagonal()
        return np.sqrt(np.maximum(6 * (moments.sum() - 2 * moments) / self.mass, 0))


def read_inertial(link: Link) -> Inertial | None:
    """Return what a link's <inertial> says, in the frame of the root, or None if it has no mass."""

    def figure(tag: str, attribute: str) -> float:
        element = link.element.find(f"inertial/{tag}")
        return 0.0 if element is None else number(element.get(attribute)) or 0.0

    if (mass := figure("mass", "value")) < 1e-12:
        return None
    tensor = [[figure("inertia", f"i{min(a, b)}{max(a, b)}") for a in "xyz"] for b in "xyz"]
    pose = link.pose @ origin(link.element.find("inertial"))
    return Inertial(mass, np.zeros(3), np.array(tensor)).moved(pose)

"""The tree of links and joints, and the mass that each link carries."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from robosim.arrays import Floats
from robosim.errors import BadInput, about, unknown
from robosim.urdf.files import Inspection, listed, number, numbers, printable

MAX_LINKS = 1000


@dataclass(eq=False)
class RobotLink:
    """A link, and the joint by which it hangs from its parent."""

    element: Element
    joint: Element  # empty for the root
    pose: Floats  # 4×4, in the frame of the root
    parent: "RobotLink | None" = None
    children: list["RobotLink"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.element.get("name", "")

    @property
    def joint_name(self) -> str:
        return self.joint.get("name", "")

    @property
    def label(self) -> str:
        """The names of the link and its joint, in which to look for words such as 'caster'."""
        return f"{self.name[:200]} {self.joint_name[:200]}".lower()

    @property
    def moves(self) -> bool:
        return self.joint.get("type", "fixed") != "fixed"

    @property
    def turns(self) -> bool:
        return self.joint.get("type") in ("revolute", "continuous")

    @property
    def axis(self) -> Floats:
        """The joint's unit axis, in the frame of the root."""
        return self.pose[:3, :3] @ _axis(self.joint)

    @property
    def travel(self) -> float:
        """The further of the joint's stated limits, or 0 if it states none."""
        return max(abs(_limit(self.joint, end)) for end in ("lower", "upper"))

    @property
    def reach(self) -> float:
        """How far the joint can turn from zero. Exporters write 0 for a limit not filled in."""
        return self.travel if self.joint.get("type") == "revolute" and self.travel else math.inf

    def ancestors(self) -> Iterator["RobotLink"]:
        link = self
        while link.parent:
            yield (link := link.parent)

    def rigid_body(self) -> list["RobotLink"]:
        """Return this link and all below it that are fixed to it."""
        links = [self]
        for link in links:
            links.extend(child for child in link.children if not child.moves)
        return links


def read_tree(robot: Element, incomplete: bool, inspection: Inspection) -> list[RobotLink]:
    """Return the links, parents first. An `incomplete` robot may have loose ends."""
    elements = _by_name(robot.findall("link"))
    joints = _joints_by_child(robot, elements, incomplete)
    children = defaultdict(list)
    for child, joint in joints.items():
        children[_end(joint, "parent")].append(child)
    positions = inspection.choices.joints
    moving = [joint.get("name", "") for joint in joints.values() if joint.get("type") != "fixed"]
    check_names("robot.urdf.joints", "moving joint", positions, moving)

    def grow(root: str) -> list[RobotLink]:
        links = [RobotLink(elements[root], Element("joint"), np.eye(4))]
        for link in links:
            for name in children[link.name]:
                with about(f"joint {printable(joints[name].get('name', ''))!r}"):
                    pose = link.pose @ origin(joints[name]) @ _held(joints[name], positions)
                link.children.append(RobotLink(elements[name], joints[name], pose, link))
            links.extend(link.children)
        return links

    trees = [grow(name) for name in elements if name not in joints]
    if looped := elements.keys() - {link.name for tree in trees for link in tree}:
        raise BadInput(f"its joints form a loop, through {listed(sorted(looped))}")
    trees.sort(key=len, reverse=True)
    if len(trees) > 1:
        roots = [tree[0].name for tree in trees]
        if not incomplete:
            raise BadInput(f"it has more than one root link: {listed(roots)}; join them by joints")
        inspection.note("Left out links that hang from a skipped include", *roots[1:])
    return _without(trees[0], inspection.choices.leave_out)


def check_names(key: str, what: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a user's key that names something which the robot does not have."""
    for name in given:
        if name not in known:
            raise BadInput(f"{key}: {unknown(what, name, map(printable, known))}")


def _without(links: list[RobotLink], names: tuple[str, ...] | str) -> list[RobotLink]:
    """Return the tree without some links, and without all that hangs from them."""
    names = (names,) if isinstance(names, str) else names
    check_names("robot.urdf.leave_out", "link", names, [link.name for link in links[1:]])
    kept = links[:1]
    for link in kept:
        link.children = [child for child in link.children if child.name not in names]
        kept.extend(link.children)
    return kept


def origin(element: Element | None) -> Floats:
    """Return the 4×4 pose that the <origin> in an element gives."""
    tag = None if element is None else element.find("origin")
    return pose_from(numbers(tag, "xyz", (0, 0, 0)), numbers(tag, "rpy", (0, 0, 0)))


def pose_from(position: Floats, roll_pitch_yaw: Floats) -> Floats:
    if np.abs(position).max() > 1e6:
        raise BadInput("a position is more than 1,000 km away")
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", roll_pitch_yaw).as_matrix()
    pose[:3, 3] = position
    return pose


def moved(pose: Floats, points: Floats) -> Floats:
    return points @ pose[:3, :3].T + pose[:3, 3]


def _by_name(links: list[Element]) -> dict[str, Element]:
    if len(links) > MAX_LINKS:
        raise BadInput(f"it has more than the limit of {MAX_LINKS} links")
    named: dict[str, Element] = {}
    for link in links:
        if named.setdefault(name := link.get("name", ""), link) is not link:
            raise BadInput(f"two links are named {printable(name)!r}")
    return named


def _joints_by_child(
    robot: Element, links: dict[str, Element], incomplete: bool
) -> dict[str, Element]:
    joints: dict[str, Element] = {}
    for joint in robot.findall("joint"):
        parent, child = _end(joint, "parent"), _end(joint, "child")
        if absent := [name for name in (parent, child) if name not in links]:
            if incomplete or absent == ["world"]:
                continue
            name, link = printable(joint.get("name", "")), printable(absent[0])
            raise BadInput(f"joint {name!r} names a link {link!r} that is not defined")
        if joints.setdefault(child, joint) is not joint:
            raise BadInput(f"its joints form a loop: link {printable(child)!r} has two parents")
    return joints


def _end(joint: Element, end: str) -> str:
    tag = joint.find(end)
    return "" if tag is None else tag.get("link", "")


def _axis(joint: Element) -> Floats:
    axis = numbers(joint.find("axis"), "xyz", (1, 0, 0))
    length = np.linalg.norm(axis)
    return axis / length if length > 1e-9 else np.array([1.0, 0, 0])


def _limit(joint: Element, end: str) -> float:
    limit = joint.find("limit")
    return 0.0 if limit is None else number(limit.get(end)) or 0.0


def _held(joint: Element, positions: dict[str, float]) -> Floats:
    """Return a joint's displacement: as the user asks, or else as near to zero as it can be."""
    kind, lower, upper = joint.get("type"), _limit(joint, "lower"), _limit(joint, "upper")
    asked = positions.get(joint.get("name", ""))
    position = asked or 0.0
    if lower < upper and kind != "continuous":
        position = min(max(position, lower), upper)
    if asked is not None and abs(position - asked) > 0.01:
        raise BadInput(
            f"robot.urdf.joints gives {asked:g}, but it moves from {lower:g} to {upper:g}"
        )
    pose = np.eye(4)
    if kind in ("revolute", "continuous"):
        pose[:3, :3] = Rotation.from_rotvec(position * _axis(joint)).as_matrix()
    elif kind == "prismatic":
        pose[:3, 3] = position * _axis(joint)
    return pose


@dataclass(frozen=True, eq=False)
class Inertial:
    """The mass, centre of mass and inertia of one rigid body."""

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


def read_inertial(link: RobotLink) -> Inertial | None:
    """Return what a link's <inertial> says, in the frame of the root, or None if it has no mass."""

    def figure(tag: str, attribute: str) -> float:
        element = link.element.find(f"inertial/{tag}")
        return 0.0 if element is None else number(element.get(attribute)) or 0.0

    if (mass := figure("mass", "value")) < 1e-12:
        return None
    tensor = [[figure("inertia", f"i{min(a, b)}{max(a, b)}") for a in "xyz"] for b in "xyz"]
    pose = link.pose @ origin(link.element.find("inertial"))
    return Inertial(mass, np.zeros(3), np.array(tensor)).moved(pose)

"""The tree of links and joints, with every joint at rest."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from robosim.arrays import Floats
from robosim.errors import BadInput, about
from robosim.kinds.rover.urdf.documents import number, numbers
from robosim.kinds.rover.urdf.reading import Reading, listed, printable

MAX_LINKS = 1000


@dataclass(eq=False)
class Link:
    """A link, and the joint by which it hangs from its parent."""

    element: Element
    joint: Element  # empty for the root
    pose: Floats  # 4×4, in the frame of the root
    parent: "Link | None" = None
    children: list["Link"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.element.get("name", "")

    @property
    def label(self) -> str:
        """The names of the link and its joint, in which to look for words such as 'caster'."""
        return f"{self.name[:200]} {self.joint.get('name', '')[:200]}".lower()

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
    def reach(self) -> float:
        """How far the joint can turn from zero. Exporters write 0 for a limit not filled in."""
        if self.joint.get("type") != "revolute":
            return math.inf
        return max(abs(_limit(self.joint, end)) for end in ("lower", "upper")) or math.inf

    def ancestors(self) -> Iterator["Link"]:
        link = self
        while link.parent:
            yield (link := link.parent)

    def rigid_body(self) -> list["Link"]:
        """Return this link and all below it that are fixed to it."""
        links = [self]
        for link in links:
            links.extend(child for child in link.children if not child.moves)
        return links


def read_tree(robot: Element, incomplete: bool, reading: Reading) -> list[Link]:
    """Return the links, parents first. An `incomplete` robot may have loose ends."""
    elements = _by_name(robot.findall("link"))
    joints = _joints_by_child(robot, elements, incomplete)
    children = defaultdict(list)
    for child, joint in joints.items():
        children[_end(joint, "parent")].append(child)

    def grow(root: str) -> list[Link]:
        links = [Link(elements[root], Element("joint"), np.eye(4))]
        for link in links:
            for name in children[link.name]:
                with about(f"joint {printable(joints[name].get('name', ''))!r}"):
                    pose = link.pose @ origin(joints[name]) @ _at_rest(joints[name])
                link.children.append(Link(elements[name], joints[name], pose, link))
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
        reading.note("Left out links that hang from a skipped include", *roots[1:])
    return trees[0]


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
    return axis / (np.linalg.norm(axis) or 1)


def _limit(joint: Element, end: str) -> float:
    limit = joint.find("limit")
    return 0.0 if limit is None else number(limit.get(end)) or 0.0


def _at_rest(joint: Element) -> Floats:
    """Return a joint's displacement at zero, or at the nearer limit if zero is out of range."""
    pose = np.eye(4)
    lower, upper = _limit(joint, "lower"), _limit(joint, "upper")
    position = min(max(0.0, lower), upper) if lower < upper else 0.0
    match joint.get("type"):
        case "revolute" | "continuous" as kind:
            turn = _axis(joint) * (position if kind == "revolute" else 0.0)
            pose[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
        case "prismatic":
            pose[:3, 3] = position * _axis(joint)
    return pose

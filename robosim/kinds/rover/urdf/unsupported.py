"""Recognises the machines that cannot be driven, so that the refusal can name them."""

import re
from xml.etree.ElementTree import Element

from robosim.errors import BadInput
from robosim.kinds.rover.urdf.documents import number
from robosim.kinds.rover.urdf.plugins import Plugins
from robosim.kinds.rover.urdf.tree import Link
from robosim.kinds.rover.urdf.wheels import OMNI, WheelLink, parallel, rollers


def unsupported(cause: str) -> BadInput:
    return BadInput(f"{cause}; only differential, skid-steered and car-like robots can be driven")


def refuse_without_axle(wheels: list[WheelLink], unswivelled: list[WheelLink]) -> None:
    if len(wheels) - len(unswivelled) >= 2 and any("wheel" in w.link.label for w in wheels):
        raise unsupported("this is a swerve drive, in which every wheel steers")
    if len(unswivelled) >= 3 and not all(parallel(wheel, wheels[0]) for wheel in wheels):
        raise unsupported("this is an omni-wheeled base")


def refuse_other_wheels(
    robot: Element, fixed: list[WheelLink], unswivelled: list[WheelLink], plugins: Plugins
) -> None:
    """Refuse wheels that stand like a differential or skid drive's, but do not work like them."""
    across = [w for w in unswivelled if not parallel(w, fixed[0])]
    if sum(wheel.radius > 0.9 * fixed[0].radius for wheel in across) >= 2:
        raise unsupported("this is an omni-wheeled base")
    if len(fixed) > 2 and (
        plugins.kinds & {"mecanum", "omni", "planarmove", "forcebased"}
        or all(_has_rollers(robot, wheel.link) for wheel in fixed)
    ):
        raise unsupported("this is a mecanum or omnidirectional base")
    limbs = [link for link in fixed[0].link.ancestors() if link.turns]
    if len(limbs) >= 2 and any(
        re.search("(?<![a-z])hip|knee|thigh|calf", link.label) for link in limbs
    ):
        raise unsupported("this is a legged robot, with wheels for feet")


def _has_rollers(robot: Element, link: Link) -> bool:
    """Look for rollers that are modelled, named, or imitated by friction along a diagonal."""
    meshes = [mesh.get("filename", "").rpartition("/")[2] for mesh in link.element.iter("mesh")]
    tags = (tag for tag in robot.findall("gazebo") if tag.get("reference") == link.name)
    grips = [grip.get("value") or grip.text or "" for tag in tags for grip in tag.iter("fdir1")]
    diagonal = any(sum(bool(number(word)) for word in grip.split()) == 2 for grip in grips)
    return bool(rollers(link) or diagonal or OMNI.search(" ".join([link.label, *meshes]).lower()))


def without_wheels(links: list[Link], plugins: Plugins) -> str:
    """Say what a robot with no pair of wheels on the floor seems to be."""
    labels = " ".join(link.label for link in links)
    limbs = [link for link in links if link.turns]
    if "tracked" in plugins.kinds or re.search(r"track|crawler|caterpillar", labels):
        return "this is a tracked robot with no wheels"
    if len(limbs) >= 4 and re.search(r"leg|knee|hip|thigh|ankle|foot(?!print)", labels):
        return "this is a legged robot"
    if len(limbs) >= 2 and "wheel" not in labels:
        return "this is an arm or another mechanism without wheels"
    return "found no pair of wheels that reach the floor and turn about one level axis"

"""Reads a URDF or xacro file into a description of a wheeled robot."""

import math
import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

import msgspec
import numpy as np

from robosim.checking import checked
from robosim.errors import BadInput
from robosim.text import read_text
from robosim.urdf.body import (
    colliding,
    drawn_parts,
    outline,
    supports,
    whole_inertial,
    with_stand_ins,
)
from robosim.urdf.description import MAX_SIZE, Choices, RobotDescription
from robosim.urdf.drive import CASTER, Drive, check_not_omnidirectional, find_drive
from robosim.urdf.files import Inspection, Packages, listed, printable
from robosim.urdf.gazebo import Plugins, has_imu, read_lidar, read_limits
from robosim.urdf.links import RobotLink, read_tree
from robosim.urdf.macros import Expansion
from robosim.urdf.shapes import Geometry, MeshFiles, points_of, read_geometry

_MAX_NEIGHBOURS = 300  # files searched for the one that includes a fragment
_MAX_LIMBS = 16  # searched for the one that reaches furthest


def read_robot(path: Path, choices: Choices | None = None) -> RobotDescription:
    """Return the robot in a URDF or xacro file."""
    packages, inspection = Packages(path), Inspection(choices or Choices())
    expansion = Expansion(path, packages, inspection)
    try:
        description = _describe(path, expansion, packages, inspection)
    except BadInput as error:
        raise BadInput(f"{error}{_advice(path, expansion.skipped, packages)}") from None
    return checked(msgspec.to_builtins(description), RobotDescription)


def _describe(
    path: Path, expansion: Expansion, packages: Packages, inspection: Inspection
) -> RobotDescription:
    robot = expansion.robot()
    if robot.find("link") is None:
        raise BadInput("it has no links, only macros, properties or settings for another file")
    links = read_tree(robot, bool(expansion.skipped), inspection)
    geometry = read_geometry(robot, links, MeshFiles(path, packages, inspection), inspection)
    plugins = Plugins(robot, path, packages)
    drive = find_drive(geometry, plugins, inspection)
    if not inspection.choices.drive:
        names = [path.name, robot.get("name", ""), *expansion.called]
        check_not_omnidirectional(robot, names, drive, plugins, inspection)
    _note_disagreements(drive, plugins, inspection)

    geometry = with_stand_ins(geometry, drive, inspection)  # from here on, in the driving frame
    _check_size(geometry)
    solids = colliding(geometry, drive)
    solid = points_of(solids)
    if solid[:, 2].min() < -drive.radius / 4:
        inspection.note(f"Its body reaches {-solid[:, 2].min():.2g} m below its wheels")
    _note_held_joints(geometry, drive, inspection)
    inertial = whole_inertial(geometry, drive, inspection)
    parts, wheels = drawn_parts(geometry, drive, inspection)
    motors = list({wheel.link.joint for wheel in drive.fixed})
    rear, front = supports(geometry, drive)
    return RobotDescription(
        name=_name(robot, path),
        drive=drive.kind,
        front=drive.front,
        wheel_radius=round(drive.radius, 6),
        track=round(drive.track, 6),
        wheelbase=round(drive.wheelbase, 6),
        steering=drive.steering,
        mass=float(inertial.mass),
        centre_of_mass=tuple(inertial.centre.round(6).tolist()),
        inertia=tuple(inertial.tensor.diagonal().tolist()),
        footprint=tuple(map(tuple, outline(solids).tolist())),
        height=round(float(solid[:, 2].max()), 6),
        supports=(rear and round(rear, 6), front and round(front, 6)),
        limits=read_limits(robot, motors, drive.radius, inertial.mass, plugins),
        lidar=read_lidar(robot, links, drive.frame, inspection),
        imu=has_imu(robot, links),
        parts=parts,
        wheels=wheels,
        notes=inspection.notes(),
    )


def _note_disagreements(drive: Drive, plugins: Plugins, inspection: Inspection) -> None:
    """Point out a plug-in's sizes that are not the robot's. They would spoil its odometry."""
    for what, measured, stated in (
        ("wheel radius", drive.radius, plugins.wheel_radii()),
        ("track", drive.track, plugins.figures("wheel_separation")),
    ):
        if stated and not math.isclose(stated[0], measured, rel_tol=0.03):
            inspection.note(
                f"The drive's plug-in gives a {what} of {stated[0]:.3g} m; "
                f"the geometry's {measured:.3g} m is used (robot.{what.replace(' ', '_')})"
            )


def _note_held_joints(geometry: Geometry, drive: Drive, inspection: Inspection) -> None:
    """Name the joints that do not drive, and any limb that makes the robot larger."""

    def radius_without(limbs: list[RobotLink]) -> float:
        body = {
            link: shapes
            for link, shapes in geometry.items()
            if set(limbs).isdisjoint([link, *link.ancestors()])
        }
        return float(np.linalg.norm(points_of(colliding(body, drive))[:, :2], axis=1).max())

    driving = {link for wheel in drive.wheels for link in (wheel.link, *wheel.link.ancestors())}
    held = [link for link in geometry if link.moves and link not in driving]
    held = [link for link in held if not CASTER.search(link.label)]
    if not held:
        return
    whole, bare = radius_without([]), radius_without(held)
    if whole > 1.1 * bare:
        limbs = [link for link in held if set(held).isdisjoint(link.ancestors())][:_MAX_LIMBS]
        arm = min(limbs, key=lambda limb: radius_without([limb]))
        name = printable(arm.name)
        inspection.note(
            f"The arm {name} sets its size, which is {whole:.3g} m in radius against {bare:.3g} m "
            f"without. Fold it with robot.urdf.joints.{printable(arm.joint_name)}=ANGLE, "
            f"or set robot.urdf.leave_out={name}"
        )
    for link in held:
        if link.joint_name not in inspection.choices.joints:
            inspection.note("Joints held at rest", link.joint_name)


def _check_size(geometry: Geometry) -> None:
    for link, shapes in geometry.items():
        if (far := np.abs(points_of(shapes.visual + shapes.collision)).max(initial=0)) > MAX_SIZE:
            raise BadInput(
                f"link {printable(link.name)!r} reaches {far:.3g} m, past the limit of "
                f'{MAX_SIZE:g} m; a mesh in millimetres needs scale="0.001 0.001 0.001"'
            )


def _name(robot: Element, path: Path) -> str:
    """Return the robot's name, unless something outside the file may have gone into it."""
    name = robot.get("name", "")
    written = name and re.search(f"""name\\s*=\\s*["']{re.escape(name)}["']""", read_text(path))
    return printable(name if written else path.name.partition(".")[0])


def _advice(path: Path, skipped: list[str], packages: Packages) -> str:
    """Suggest why a file that is no whole robot might be none."""
    include = re.compile(rf"""include\s+filename\s*=\s*["']([^"']*/)?{re.escape(path.name)}["']""")
    neighbours = [file for file in packages.own_files if file.suffix in (".xacro", ".urdf")]
    users = []
    for file in neighbours[:_MAX_NEIGHBOURS]:
        with suppress(BadInput):
            if file.name != path.name and include.search(read_text(file)):
                users.append(file.name)
    advice = f"; it is included by {listed(users)}, so try that" if users else ""
    return advice + (f"; these includes were not found: {listed(skipped)}" if skipped else "")

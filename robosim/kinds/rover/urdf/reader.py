"""Reads a URDF or xacro file into a description of a wheeled robot."""

import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

import msgspec
import numpy as np

from robosim.checking import checked
from robosim.errors import BadInput
from robosim.kinds.rover.urdf.description import MAX_SIZE, Description
from robosim.kinds.rover.urdf.drive import Drive, find_drive
from robosim.kinds.rover.urdf.expanding import Expansion
from robosim.kinds.rover.urdf.footprint import colliding, outline, supports
from robosim.kinds.rover.urdf.geometry import Geometry, points_of, read_geometry
from robosim.kinds.rover.urdf.limits import note_disagreements, read_limits
from robosim.kinds.rover.urdf.mass import whole_inertial
from robosim.kinds.rover.urdf.meshes import MeshFiles
from robosim.kinds.rover.urdf.packages import Packages
from robosim.kinds.rover.urdf.parts import drawn_parts
from robosim.kinds.rover.urdf.plugins import Plugins
from robosim.kinds.rover.urdf.reading import Reading, listed, printable
from robosim.kinds.rover.urdf.sensors import has_imu, read_lidar
from robosim.kinds.rover.urdf.stand_ins import with_stand_ins
from robosim.kinds.rover.urdf.tree import Link, read_tree
from robosim.kinds.rover.urdf.wheels import CASTER
from robosim.world.files import read_text

_MAX_NEIGHBOURS = 300  # files searched for the one that includes a fragment


def read_robot(path: Path, arguments: dict[str, str] | None = None) -> Description:
    """Return the robot in a URDF or xacro file, given values for its xacro arguments."""
    packages, reading = Packages(path), Reading()
    expansion = Expansion(path, arguments or {}, packages, reading)
    try:
        robot = expansion.robot()
        _check_is_urdf(robot)
        description = _describe(robot, path, bool(expansion.skipped), packages, reading)
    except BadInput as error:
        raise BadInput(f"{error}{_advice(path, expansion.skipped, packages)}") from None
    return checked(msgspec.to_builtins(description), Description)


def _describe(
    robot: Element, path: Path, incomplete: bool, packages: Packages, reading: Reading
) -> Description:
    links = read_tree(robot, incomplete, reading)
    geometry = read_geometry(robot, links, MeshFiles(path, packages, reading), reading)
    plugins = Plugins(robot, path, packages)
    drive = find_drive(robot, geometry, plugins, reading)
    note_disagreements(drive, plugins, reading)

    geometry = with_stand_ins(geometry, drive, reading)  # from here on, in the driving frame
    _check_size(geometry)
    solids = colliding(geometry, drive)
    solid = points_of(solids)
    if solid[:, 2].min() < -drive.radius / 4:
        reading.note(f"Its body reaches {-solid[:, 2].min():.2g} m below its wheels")
    _note_held_joints(links, drive, reading)
    inertial = whole_inertial(geometry, drive, reading)
    parts, wheels = drawn_parts(geometry, drive, reading)
    rear, front = supports(geometry, drive)
    return Description(
        name=_name(robot, path),
        drive=drive.kind,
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
        limits=read_limits(robot, drive, plugins, inertial.mass),
        lidar=read_lidar(robot, links, drive.frame, reading),
        imu=has_imu(robot, links),
        parts=parts,
        wheels=wheels,
        notes=reading.notes(),
    )


def _note_held_joints(links: list[Link], drive: Drive, reading: Reading) -> None:
    driving = {link for wheel in drive.wheels for link in (wheel.link, *wheel.link.ancestors())}
    for link in links:
        if link.moves and link not in driving and not CASTER.search(link.label):
            reading.note("Joints held at rest", link.joint.get("name", ""))


def _check_is_urdf(root: Element) -> None:
    if root.tag in ("sdf", "gazebo", "model"):
        raise BadInput("this is an SDF file; give the robot's URDF or xacro file")
    if root.tag != "robot":
        raise BadInput(f"this is not URDF: it starts with <{printable(root.tag)}>, not <robot>")
    if root.find("link") is None:
        raise BadInput("it has no links, only macros, properties or settings for another file")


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

"""Reading users' robots. Expected figures are worked out on paper from the files written here."""

import base64
import math
import os
import sys
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from robosim.checking import checked
from robosim.errors import BadInput
from robosim.kinds.rover.urdf.description import MAX_TRIANGLES, Description, Part
from robosim.kinds.rover.urdf.expressions import BUILTINS, MATHS, evaluate
from robosim.kinds.rover.urdf.reader import read_robot

QUARTER = math.pi / 2
BOX = '<box size="0.4 0.2 0.1"/>'


def shape(geometry, xyz="0 0 0", rpy="0 0 0"):
    inside = f'<origin xyz="{xyz}" rpy="{rpy}"/><geometry>{geometry}</geometry>'
    return f"<visual>{inside}</visual><collision>{inside}</collision>"


def inertial(mass, ixx, iyy, izz):
    return (
        f'<inertial><mass value="{mass}"/><inertia ixx="{ixx}" iyy="{iyy}" izz="{izz}"/></inertial>'
    )


def link(
    name, inside="", parent="base", xyz="0 0 0", rpy="0 0 0", kind="fixed", axis="0 1 0", more=""
):
    return f"""<link name="{name}">{inside}</link>
    <joint name="{name}_joint" type="{kind}"><parent link="{parent}"/><child link="{name}"/>
    <origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{more}</joint>"""


def tyre(radius=0.05):
    return shape(f'<cylinder radius="{radius}" length="0.02"/>', rpy=f"{QUARTER} 0 0")


def wheel(name, x, y, z=-0.04, radius=0.05, **joint):
    return link(name, tyre(radius), xyz=f"{x} {y} {z}", **{"kind": "continuous", **joint})


def axle(x=0.1, prefix="", **joint):
    left, right = f"{prefix}left_wheel", f"{prefix}right_wheel"
    return wheel(left, x, 0.15, **joint) + wheel(right, x, -0.15, **joint)


def base(geometry=BOX, mass=None):
    return f'<link name="base">{shape(geometry)}{mass or inertial(6, 0.025, 0.085, 0.1)}</link>'


def steered(name, x, y):
    limit = '<limit lower="-0.6" upper="0.6"/>'
    pivot = link(name, xyz=f"{x} {y} -0.04", kind="revolute", axis="0 0 1", more=limit)
    return pivot + wheel(f"{name}_wheel", 0, 0, 0, parent=name)


def plugin(filename, **settings):
    tags = "".join(f"<{key}>{value}</{key}>" for key, value in settings.items())
    return f'<gazebo><plugin filename="{filename}">{tags}</plugin></gazebo>'


def scanner(name, first, last, beams=360, rpy="0 0 0"):
    return f"""{link(name, xyz="0.15 0 0.1", rpy=rpy)}
    <gazebo reference="{name}"><sensor type="gpu_lidar"><lidar>
    <scan><horizontal><samples>{beams}</samples>
    <min_angle>{first}</min_angle><max_angle>{last}</max_angle></horizontal></scan>
    <range><min>0.1</min><max>8</max></range><noise><stddev>0.02</stddev></noise>
    </lidar></sensor></gazebo>"""


CASTER = link("caster", shape('<sphere radius="0.02"/>'), xyz="-0.15 0 -0.07")
ROVER = base() + axle() + CASTER


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def document(inside, name="bot"):
    return f'<robot name="{name}" xmlns:xacro="http://ros.org/wiki/xacro">{inside}</robot>'


def package(folder, name):
    write(folder / "package.xml", f"<package><name>{name}</name></package>")


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "src" / "checkout"
    package(folder, "bot_description")
    return folder


@pytest.fixture
def read(home):
    def read(inside, name="bot", **arguments):
        return read_robot(write(home / "urdf" / "bot.urdf", document(inside, name)), arguments)

    return read


def noted(robot, words):
    return any(words in note for note in robot.notes)


def extent(parts):
    return np.ptp(np.concatenate([part.triangles()[0] for part in parts]), axis=0)


def encloses(footprint, points):
    corners = np.array(footprint)
    edges, offsets = np.roll(corners, -1, axis=0) - corners, points[:, None] - corners
    return (edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0] > -1e-9).all()


# Drives


def test_a_two_wheeled_robot_is_measured_from_its_axle(read):
    robot = read(ROVER)

    assert (robot.name, robot.drive, robot.notes) == ("bot", "differential", ())
    assert (robot.wheel_radius, robot.track, robot.wheelbase) == (0.05, 0.3, 0)
    assert robot.centre_of_mass == pytest.approx((-0.1, 0, 0.09))
    assert (robot.mass, *robot.inertia) == pytest.approx((6, 0.025, 0.085, 0.1))
    assert robot.height == pytest.approx(0.14)
    assert robot.supports == (pytest.approx(-0.25), None)
    assert np.min(robot.footprint, axis=0) == pytest.approx((-0.3, -0.16))
    assert np.max(robot.footprint, axis=0) == pytest.approx((0.1, 0.16))
    assert {w.side: w.centre for w in robot.wheels} == {
        "left": (0, 0.15, 0.05),
        "right": (0, -0.15, 0.05),
    }


@pytest.mark.parametrize(
    "rpy",
    ["0 0 0", f"0 0 {QUARTER}", f"0 0 {-QUARTER}", f"0 0 {math.pi}", "0 0 0.5", f"{-QUARTER} 0 0"],
)
def test_the_frame_in_which_it_was_modelled_does_not_matter(read, rpy):
    root = f"""<link name="world"/><joint name="j" type="fixed"><origin xyz="1 2 3" rpy="{rpy}"/>
    <parent link="world"/><child link="base"/></joint>"""
    robot = read(root + ROVER)

    assert (robot.wheel_radius, robot.track) == pytest.approx((0.05, 0.3))
    assert robot.centre_of_mass == pytest.approx((-0.1, 0, 0.09))
    assert robot.inertia == pytest.approx((0.025, 0.085, 0.1))


@pytest.mark.parametrize(
    ("rest", "drive"), [(CASTER, "differential"), (axle(-0.1, "rear_"), "skid")]
)
def test_a_robot_modelled_on_its_nose_is_stood_up(read, rest, drive):
    root = f"""<link name="world"/><joint type="fixed"><origin rpy="0 {QUARTER} {QUARTER}"/>
    <parent link="world"/><child link="base"/></joint>"""
    robot = read(root + base() + axle() + rest)

    assert (robot.drive, robot.height) == (drive, pytest.approx(0.14))


def test_wheel_axes_may_be_flipped_or_turned(read):
    disc = shape('<cylinder radius="0.05" length="0.02"/>')
    turned = link("a", disc, xyz="0.1 0.15 -0.04", rpy="-1.57 0 0", kind="continuous", axis="0 0 1")
    robot = read(base() + turned + wheel("b", 0.1, -0.15, axis="0 -1 0"))

    assert (robot.wheel_radius, robot.track) == pytest.approx((0.05, 0.3), rel=1e-3)
    assert robot.centre_of_mass[0] == pytest.approx(-0.1)


@pytest.mark.parametrize("axles", [(-0.1, 0.2), (-0.1, 0.05, 0.2)])
def test_a_skid_base_is_measured_from_between_its_axles(read, axles):
    limit = '<limit effort="2" velocity="10"/>'
    robot = read(base() + "".join(axle(x, f"at{x}_", more=limit) for x in axles))

    assert (robot.drive, len(robot.wheels)) == ("skid", 2 * len(axles))
    assert (robot.wheelbase, *robot.supports) == pytest.approx((0.3, -0.15, 0.15))
    assert robot.centre_of_mass[0] == pytest.approx(-0.05)
    assert (robot.limits.speed, robot.limits.torque) == pytest.approx((0.5, 2 * len(axles)))


@pytest.mark.parametrize("front", [1, -1])
def test_a_car_is_measured_from_its_rear_axle(read, front):
    robot = read(
        base()
        + axle(-0.1 * front)
        + steered("a", 0.15 * front, 0.15)
        + steered("b", 0.15 * front, -0.15)
    )

    assert (robot.drive, robot.wheelbase, robot.steering) == ("car", 0.25, 0.6)
    assert (
        sorted((w.centre[0], w.steers) for w in robot.wheels)
        == [(0, False)] * 2 + [(0.25, True)] * 2
    )


def test_unnamed_swivel_casters_are_supports(read):
    casters = "".join(
        link(name, xyz=f"-0.15 {y} 0", kind="continuous", axis="0 0 1")
        + wheel(f"{name}2", -0.03, 0, parent=name)
        for name, y in (("a", 0.1), ("b", -0.1))
    )
    robot = read(base() + axle() + casters)

    assert (robot.drive, robot.supports) == ("differential", (pytest.approx(-0.28), None))


def test_an_arm_on_a_base_is_held_at_rest(read):
    limit = '<limit lower="-1" upper="1"/>'
    arm = link(
        "pan",
        shape('<box size="0.1 0.1 0.4"/>'),
        xyz="0 0 0.25",
        kind="revolute",
        axis="0 0 1",
        more=limit,
    )
    arm += link(
        "tilt", tyre(), "pan", "0 0 0.2", kind="continuous", more='<mimic joint="pan_joint"/>'
    )
    robot = read(ROVER + arm)

    assert (robot.drive, robot.height) == ("differential", pytest.approx(0.59))
    assert noted(robot, "pan_joint, tilt_joint")


def test_wheels_on_fixed_joints_are_taken_to_turn(read):
    robot = read(base() + axle(kind="fixed"))

    assert (robot.wheel_radius, robot.track) == (0.05, 0.3)


def chain(*names):
    bar, limit = shape('<box size="0.05 0.05 0.3"/>'), '<limit lower="-1" upper="1"/>'
    pairs = zip(("base", *names), names, strict=False)
    return "".join(link(b, bar, a, "0 0 0.3", kind="revolute", more=limit) for a, b in pairs)


def around(count):
    angles = [math.tau * i / count for i in range(count)]
    return "".join(
        wheel(f"wheel{a}", -0.2 * math.sin(a), 0.2 * math.cos(a), rpy=f"0 0 {a}") for a in angles
    )


FOUR = axle(0.1, "front_") + axle(-0.1, "rear_")
ROLLERS = "".join(
    link(
        f"{hub}{i}",
        shape('<sphere radius="0.01"/>'),
        hub,
        f"{0.05 * math.sin(i)} 0 {-0.05 * math.cos(i)}",
        kind="continuous",
        axis="1 1 0",
    )
    for hub in ("front_left_wheel", "front_right_wheel", "rear_left_wheel", "rear_right_wheel")
    for i in range(6)
)
REFUSED = {
    "an arm": base() + chain("a", "b", "c"),
    "legged": base() + chain("hip1", "knee1") + chain("hip2", "knee2"),
    "mecanum": base() + FOUR + plugin("gz-sim-mecanum-drive-system"),
    "mecanum or": base() + FOUR + ROLLERS,
    "omni": base() + around(3),
    "omni-wheeled": base() + around(4),
    "swerve": base() + "".join(steered(f"m{x}{y}", x, y) for x in (-0.1, 0.1) for y in (-0.1, 0.1)),
    "tricycle": base() + axle(-0.1) + steered("fork", 0.2, 0),
    "tracked": base() + link("left_track", shape(BOX)) + link("right_track", shape(BOX)),
    "more than one root": ROVER + '<link name="stray"/>',
    "loop": ROVER + link("a", parent="b") + link("b", parent="a"),
    "two parents": ROVER + '<joint><parent link="caster"/><child link="left_wheel"/></joint>',
    "'nowhere' that is not defined": ROVER + link("a", parent="nowhere"),
    "XML: mismatched tag at line": ROVER + "<link>",
    "needs 3 numbers": ROVER + link("a", xyz="0 nan 0"),
    "millimetres": ROVER + link("a", shape('<box size="100 100 100"/>')),
    "unknown macro": ROVER + "<xacro:absent/>",
    "'width' is not defined": ROVER + '<xacro:if value="${width}"/>',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(BadInput) as refusal:
        read(REFUSED[cause])

    assert cause in str(refusal.value)


def test_an_sdf_file_is_refused(home):
    with pytest.raises(BadInput, match="an SDF file"):
        read_robot(write(home / "model.sdf", "<sdf><model/></sdf>"))


def test_a_file_of_macros_names_the_file_that_includes_it(home):
    write(home / "whole.xacro", document('<xacro:include filename="parts/macros.xacro"/>'))

    with pytest.raises(BadInput, match=r"only macros.*included by whole\.xacro"):
        read_robot(write(home / "parts/macros.xacro", document('<xacro:macro name="m"/>')))


# Mass, limits and sensors


@pytest.mark.parametrize("moment", [0, 1e-9, 1, -1])
def test_an_absurd_inertia_becomes_that_of_the_shape(read, moment):
    robot = read(base(mass=inertial(6, moment, moment, moment)) + axle())

    assert (robot.mass, *robot.inertia) == pytest.approx((6, 0.025, 0.085, 0.1))
    assert noted(robot, "Assumed an inertia")


def test_an_absent_mass_is_estimated(read):
    robot = read(base(mass=" ") + axle())

    assert robot.mass == pytest.approx(300 * (0.008 + 2 * 0.0002))
    assert noted(robot, "Assumed a mass")


def test_inertias_are_joined_by_the_parallel_axis_theorem(read):
    load = link(
        "load", shape(BOX) + inertial(6, 0.025, 0.085, 0.1), xyz="0 0 0.2", rpy=f"0 0 {QUARTER}"
    )

    assert read(ROVER + load).inertia == pytest.approx((0.23, 0.23, 0.2))


def test_plugins_give_limits_but_not_sizes(read):
    drive = plugin(
        "libgazebo_ros_diff_drive.so", wheelSeparation=1, wheelTorque=2, max_linear_velocity=0.7
    )
    robot = read(ROVER + drive)

    assert (robot.track, robot.limits.torque, robot.limits.speed) == (0.3, 2, 0.7)
    assert noted(robot, "a track of 1 m")


def test_placeholder_limits_are_not_believed(read):
    limits = read(base() + axle(more='<limit effort="1000" velocity="100"/>')).limits

    assert (limits.speed, limits.torque) == (None, None)


def test_limits_come_from_a_ros2_controller(read, home):
    write(
        home / "config/drive.yaml",
        "drive:\n ros__parameters:\n  linear.x.max_velocity: 0.4\n"
        "  angular: {z: {max_acceleration: 3}}",
    )
    limits = read(
        ROVER + plugin("gz_ros2_control", parameters="$(find bot_description)/config/drive.yaml")
    ).limits

    assert (limits.speed, limits.turn_acceleration) == (0.4, 3)


@pytest.mark.parametrize(("rpy", "yaw"), [("0 0 0", 0.5), ("0 0 2", 2.5), (f"{math.pi} 0 0", -0.5)])
def test_a_lidar_faces_the_middle_of_its_scan(read, rpy, yaw):
    lidar = read(ROVER + scanner("eye", -0.5, 1.5, rpy=rpy)).lidar

    assert (*lidar.mount, lidar.height) == pytest.approx((0.05, 0, yaw, 0.19))
    assert msgspec.structs.astuple(lidar)[2:] == (360, 2, 0.1, 8, 0.02)


def test_the_widest_level_lidar_is_chosen(read):
    robot = read(
        ROVER + scanner("a", -1, 1) + scanner("b", -2, 2, 4000) + scanner("c", -3, 3, rpy="0 1 0")
    )

    assert (robot.lidar.field_of_view, robot.lidar.beams) == (4, 1440)
    assert noted(robot, "the widest")


def test_names_alone_give_a_mount_and_an_imu(read):
    robot = read(ROVER + link("laser_frame", xyz="0.2 0 0") + link("imu_link"))

    assert (robot.lidar.mount, robot.lidar.beams) == (pytest.approx((0.1, 0, 0)), None)
    assert (robot.imu, read(ROVER).imu, read(ROVER).lidar) == (True, False, None)


# Shapes


def test_the_footprint_closely_encloses_a_round_robot(read):
    robot = read(base('<cylinder radius="0.2" length="0.1"/>') + axle(0))
    angles = np.linspace(0, math.tau, 1000)

    assert len(robot.footprint) == 24
    assert encloses(robot.footprint, 0.2 * np.stack([np.cos(angles), np.sin(angles)], axis=1))
    assert np.linalg.norm(robot.footprint, axis=1).max() < 0.206


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae"])
@pytest.mark.parametrize(
    "folder",
    [
        "package://bot_description/meshes",
        "model://bot_description/MESHES",
        "file://$(find bot_description)/meshes",
        "../meshes",
        "package://former_name/meshes",
        "C:\\Users\\me",
    ],
)
def test_meshes_are_found_and_scaled(read, home, folder, suffix):
    (home / "meshes").mkdir()
    trimesh.creation.box((400, 200, 100)).export(home / f"meshes/body.{suffix}")
    robot = read(base(f'<mesh filename="{folder}/body.{suffix}" scale=".001 .001 .001"/>') + axle())

    assert (extent(robot.parts), robot.notes) == (pytest.approx((0.4, 0.2, 0.1)), ())


def test_collada_has_units_and_its_up_axis_is_ignored_as_in_ros(read, home):
    text = trimesh.creation.box((40, 20, 10)).export(file_type="dae").decode()
    assert "Y_UP" in text
    write(home / "body.dae", text.replace("<asset>", '<asset><unit name="cm" meter="0.01"/>'))

    robot = read(base('<mesh filename="../body.dae"/>') + axle())

    assert extent(robot.parts) == pytest.approx((0.4, 0.2, 0.1))


def test_colours_come_from_the_urdf_or_the_mesh(read, home):
    write(home / "urdf/flag.mtl", "newmtl paint\nKd 0 0 1\n")
    write(
        home / "urdf/flag.obj",
        "mtllib flag.mtl\nusemtl paint\nv 0 0 0\nv .1 0 0\nv 0 0 .1\nf 1 2 3\n",
    )
    painted = ROVER.replace("</visual>", '<material name="paint"/></visual>')
    paint = '<material name="paint"><color rgba="1 0.5 0 1"/></material>'
    robot = read(paint + painted + link("flag", shape('<mesh filename="flag.obj"/>')))

    assert [part.colour for part in robot.parts] == [(1, 0.5, 0), (0, 0, 1)]


def test_a_fine_mesh_is_simplified_and_keeps_its_shape(read, home):
    trimesh.creation.icosphere(6, radius=0.08).export(home / "ball.stl")
    robot = read(base('<mesh filename="../ball.stl"/>') + axle(0))
    vertices, faces = robot.parts[0].triangles()

    assert MAX_TRIANGLES / 2 < len(faces) < MAX_TRIANGLES
    assert np.linalg.norm(vertices - (0, 0, 0.09), axis=1) == pytest.approx(0.08, abs=5e-4)
    assert len(msgspec.json.encode(robot)) < 200_000


@pytest.mark.parametrize("damaged", [False, True])
def test_a_lost_mesh_is_replaced_and_named(read, home, damaged):
    if damaged:
        write(home / "meshes/body.stl", "version https://git-lfs.github.com/spec/v1")
    robot = read(base('<mesh filename="package://bot_description/meshes/body.stl"/>') + axle(0))

    assert noted(robot, ": body.stl.")
    assert extent(robot.parts)[0] == pytest.approx(0.4)  # the box that has its inertia


def test_wheels_that_lost_their_meshes_are_sized_by_their_inertia(read):
    lost = shape('<mesh filename="wheel.stl"/>') + inertial(0.2, 1.3e-4, 2.5e-4, 1.3e-4)
    robot = read(base() + axle().replace(tyre(), lost))

    assert (robot.wheel_radius, robot.track) == pytest.approx((0.05, 0.3))
    assert noted(robot, "radius is an estimate")


# Expanding


SIZED = base() + axle(radius="${radius}")


def radius_of(value):
    return f'<xacro:property name="radius" value="{value}"/>' + SIZED


def test_arguments_are_obeyed_or_refused(read):
    robot = '<xacro:arg name="size" default="0.05"/>' + radius_of("$(arg size)")

    assert (read(robot, size="0.06").wheel_radius, read(robot).wheel_radius) == (0.06, 0.05)
    with pytest.raises(BadInput, match="did you mean 'size'"):
        read(robot, sise="0.06")


@pytest.mark.parametrize("place", ["src/group/other", "ros/share/parts", "elsewhere/other"])
def test_other_packages_are_found(read, tmp_path, monkeypatch, place):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"))
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "elsewhere"))
    package(tmp_path / place, "parts")
    write(tmp_path / place / "sizes.xacro", document('<property name="radius" value="0.06"/>'))

    assert (
        read('<xacro:include filename="$(find parts)/sizes.xacro"/>' + SIZED).wheel_radius == 0.06
    )


def test_an_absent_package_is_skipped_and_noted(read):
    camera = '<xacro:include filename="$(find absent)/camera.xacro"/><xacro:camera/>'
    robot = read(ROVER + camera + link("lens", parent="camera"))

    assert noted(robot, "not found: camera.xacro.")


def test_yaml_is_loaded(read, home):
    write(home / "urdf/sizes.yaml", "wheel: {radii: [!millimeters 60]}")

    assert (
        read(radius_of("${xacro.load_yaml('sizes.yaml').wheel['radii'][0]}")).wheel_radius == 0.06
    )


def test_the_environment_is_followed_but_not_repeated(read, home, monkeypatch):
    monkeypatch.setenv("WHEEL", "0.06")
    monkeypatch.setenv("PRIVATE", "hunter2")
    monkeypatch.setenv("EXTRAS", str(write(home.parent / "hunter.urdf", document(link("imu")))))
    spy = """<xacro:include filename="$(optenv EXTRAS)"/>
    <xacro:include filename="${'$(optenv PRIVATE x) $(optenv EXTRAS)'.replace('/', '')}"/>"""
    robot = read(radius_of("$(optenv WHEEL 0.05)") + spy, name="$(optenv PRIVATE)")

    assert (robot.wheel_radius, robot.imu, robot.name) == (0.06, True, "bot")
    assert "hunter" not in " ".join(robot.notes).lower()


def test_a_plain_urdf_may_have_leftovers(read):
    robot = read(base() + axle("$(optenv AXLE_AT 0.05)") + plugin("x", namespace="$(arg ns) ${x}"))

    assert robot.centre_of_mass[0] == pytest.approx(-0.05)


def test_the_xacro_library_is_left_as_it_was(read):
    read(radius_of("0.05"))

    assert sys.modules["xacro"].filestack is None
    assert sys.modules["xacro"].safe_eval.__module__ == "xacro"


@pytest.mark.parametrize(
    "expression",
    [
        "-2 ** 3 / 4 % 3",
        "1 < 2 <= 2 and not 0 or 5",
        "'a' if 'b' in 'abc' else 3",
        "'1 2'.split()[::-1]",
        "[x * 2 for x in range(4) if x]",
        "'%.2f' % radians(90)",
        "dict(a=1).get('b', max(1, 2))",
    ],
)
def test_expressions_mean_what_they_do_in_python(expression):
    assert evaluate(expression, MATHS | BUILTINS) == eval(expression, dict(MATHS))


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os')",
        "().__class__",
        "open('x')",
        "(lambda: 1)()",
        "(x for x in [1]).gi_frame",
        "str.format",
        "xacro.load_yaml.func_globals",
        "9**9**9",
        "'a' * 10**10",
        "[[0] * 999] * 999",
        "range(10**9)",
        "'%999999999d' % 1",
        "factorial(10**6)",
        "[[x for x in range(999)] for y in range(999)]",
        "('a' * 40000).replace('a', 'a' * 40000)",
    ],
)
def test_an_expression_cannot_run_code_or_grow(read, expression):
    with pytest.raises(BadInput, match=r"not allowed|not defined|limit|too (large|wide|many)"):
        read(radius_of(f"${{{expression}}}"))


def doubling(step, first):
    return first + "".join(
        step.replace("THIS", f"n{i + 1}").replace("LAST", f"n{i}") for i in range(40)
    )


BOMBS = {
    "recursion": '<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>',
    "include": '<xacro:include filename="bot.urdf"/>',
    "macros": doubling(
        '<xacro:macro name="THIS"><xacro:LAST/><xacro:LAST/></xacro:macro>',
        '<xacro:macro name="n0"><a/></xacro:macro>',
    )
    + "<xacro:n40/>",
    "text": doubling(
        '<xacro:property name="THIS" value="${LAST}${LAST}"/>',
        '<xacro:property name="n0" value="a"/>',
    )
    + "<a>${n40}</a>",
    "yaml": """<xacro:if value="${load_yaml('bomb.yaml')}"/>""",
    "nesting": "<a>" * 5000 + "</a>" * 5000,
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_expansion_is_bounded(read, home, bomb):
    write(
        home / "urdf/bomb.yaml", doubling("THIS: &THIS {<<: [*LAST, *LAST]}\n", "n0: &n0 {a: 1}\n")
    )

    with pytest.raises(BadInput, match=r"the limit of|too deeply"):
        read(ROVER + BOMBS[bomb])


def test_entities_are_refused(home):
    with pytest.raises(BadInput, match="entities are not allowed"):
        read_robot(write(home / "a.urdf", '<!DOCTYPE r [<!ENTITY e "x">]>' + document(ROVER)))


def test_files_outside_the_robot_are_not_read(read, home, tmp_path):
    private = write(tmp_path / "private.yaml", "0.06")
    (home / "linked.yaml").symlink_to(private)

    for name in (private, "../../../private.yaml", "../linked.yaml"):
        with pytest.raises(BadInput, match="no such file in the robot's folder"):
            read(radius_of(f"${{load_yaml('{name}')}}"))


def test_special_files_are_never_opened(read, home):
    os.mkfifo(home / "pipe.stl")
    robot = read(
        base('<mesh filename="../pipe.stl"/>') + axle() + '<xacro:include filename="../pipe.stl"/>'
    )

    assert noted(robot, "unreadable: pipe.stl") and noted(robot, "not found: pipe.stl")
    with pytest.raises(BadInput, match="no such file"):
        read_robot(home / "pipe.stl")


WORDS = document(ROVER + scanner("eye", -1, 1)).split('"')


@settings(max_examples=60, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(range(1, len(WORDS), 2)),
        st.sampled_from(
            ["", "0", "-1", "1e30", "nan", "0 0 0", "1e-30 0 1e9", "1 1 1", "base", "revolute"]
        ),
        max_size=3,
    )
)
def test_a_spoilt_file_is_read_or_refused(tmp_path_factory, changes):
    text = '"'.join(changes.get(i, word) for i, word in enumerate(WORDS))
    try:
        robot = read_robot(write(tmp_path_factory.mktemp("spoilt") / "bot.urdf", text))
    except BadInput:
        return
    assert msgspec.json.decode(msgspec.json.encode(robot), type=Description) == robot


# The description on the wire


@pytest.mark.parametrize(
    "integers", [[0] * 9 + [0, 1, 3], [0] * 11, [0] * 10**6, [5000] + [0] * 11]
)
def test_a_forged_mesh_is_refused(integers):
    honest = Part.pack(np.eye(3), np.array([[0, 1, 2]]), (0, 0, 0))
    packed = base64.b64encode(zlib.compress(np.array(integers, "<u2").tobytes())).decode()

    assert (honest.triangles()[0] == np.eye(3)).all()
    with pytest.raises(BadInput, match="a mesh of the robot"):
        msgspec.structs.replace(honest, packed=packed).triangles()


def test_the_triangles_of_all_parts_are_bounded_together(read):
    data = msgspec.to_builtins(read(ROVER))
    data["parts"] = [data["parts"][0] | {"triangle_count": MAX_TRIANGLES}] * 2

    with pytest.raises(BadInput, match="larger than the limit"):
        checked(data, Description)


# Other people's robots


@pytest.mark.parametrize(
    ("name", "drive", "radius", "track", "beams"),
    [
        ("turtlebot3_burger.urdf.xacro", "differential", 0.033, 0.160, 360),
        ("turtlebot3_waffle_pi.urdf.xacro", "differential", 0.033, 0.288, 360),
        ("jackal.urdf.xacro", "skid", 0.098, 0.376, 720),
        ("2wd.urdf.xacro", "differential", 0.045, 0.260, 360),
        ("4wd.urdf.xacro", "skid", 0.072, 0.271, 360),
        ("differential_drive.xacro", "differential", 0.020, 0.119, None),
    ],
)
def test_published_robots(public_data, monkeypatch, name, drive, radius, track, beams):
    monkeypatch.setenv("JACKAL_LASER", "1")
    monkeypatch.setenv("JACKAL_LASER_MODEL", "ust10")
    robot = read_robot(next((public_data / "robots").rglob(name)))

    assert (robot.drive, robot.lidar and robot.lidar.beams) == (drive, beams)
    assert (robot.wheel_radius, robot.track) == pytest.approx((radius, track), rel=0.02)
    assert not noted(robot, "Simple shapes")


def test_a_published_mecanum_base_is_refused(public_data):
    with pytest.raises(BadInput, match="is a mecanum"):
        read_robot(next((public_data / "robots").rglob("mecanum.urdf.xacro")))


@pytest.mark.parametrize(
    ("name", "drive", "sizes"),
    [("husky", "skid", (0.178, 0.571, 0.512)), ("racecar", "car", (0.05, 0.245, 0.325))],
)
def test_pybullets_robots(name, drive, sizes):
    folder = Path(pytest.importorskip("pybullet_data").getDataPath())
    robot = read_robot(folder / name / f"{name}.urdf")

    assert robot.drive == drive
    assert (robot.wheel_radius, robot.track, robot.wheelbase) == pytest.approx(sizes, rel=0.02)

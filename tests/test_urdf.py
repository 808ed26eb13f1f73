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
from robosim.urdf.description import MAX_TRIANGLES, Choices, Part, RobotDescription
from robosim.urdf.macros import BUILTINS, MATHS, evaluate
from robosim.urdf.reader import read_robot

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


def scanner(name, first, last, beams=360, rpy="0 0 0", pose=""):
    return f"""{link(name, xyz="0.15 0 0.1", rpy=rpy)}
    <gazebo reference="{name}"><sensor type="gpu_lidar">{pose}<lidar>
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
    def read(inside, name="bot", **choices):
        path = write(home / "urdf" / "bot.urdf", document(inside, name))
        return read_robot(path, Choices(**choices))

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


def both_sides(make):
    return make("left", 0.15) + make("right", -0.15)


def hinged(kind, axis="0 0 1", name="hinge", more="", spin="continuous", spin_axis="0 1 0"):
    """Return a front axle whose wheels hang from one kind of joint."""

    def corner(side, y):
        hinge = f"front_{side}_{name}"
        pivot = link(hinge, xyz=f"0.15 {y} -0.04", kind=kind, axis=axis, more=more)
        return pivot + wheel(f"{side}_tyre", 0, 0, 0, parent=hinge, kind=spin, axis=spin_axis)

    return both_sides(corner)


def unspinning(kind, more=""):
    return axle(0.15, "front_", kind=kind, axis="0 0 1", more=more)


def on_rear_axle(name, inside, **joint):
    return link(name, inside, xyz="-0.1 0 -0.04", kind="continuous", **joint)


LOCK = '<limit lower="-0.6" upper="0.6"/>'
REAR, FRONT = axle(-0.1, "rear_"), hinged("revolute", more=LOCK)
DISC = '<cylinder radius="0.05" length="0.02"/>'
LOST = shape('<mesh filename="lost.stl"/>') + inertial(0.2, 1.3e-4, 2.5e-4, 1.3e-4)
CARS = {
    "solid axle": FRONT
    + on_rear_axle("shaft", "")
    + both_sides(lambda side, y: wheel(f"{side}_wheel", 0, y, 0, parent="shaft", kind="fixed")),
    "solid axle in one link": FRONT
    + on_rear_axle("shaft", both_sides(lambda _, y: shape(DISC, f"0 {y} 0", f"{QUARTER} 0 0"))),
    "all fixed": axle(-0.1, kind="fixed") + hinged("fixed", spin="fixed"),
    "no axes": axle(-0.1, kind="fixed") + hinged("fixed", spin_axis="1 0 0"),
    "fixed rear": axle(-0.1, kind="fixed") + FRONT,
    "fixed front": REAR + hinged("revolute", more=LOCK, spin="fixed"),
    "front wheels only steer": REAR + unspinning("revolute", LOCK),
    "front wheels only steer, freely": REAR + unspinning("continuous"),
    "shapeless middle wheel": REAR + FRONT + on_rear_axle("middle_wheel", inertial(1, 1, 1, 1)),
    "drawn middle wheels": REAR
    + unspinning("revolute", LOCK)
    + on_rear_axle("virtual_wheel", tyre())
    + wheel("virtual_front_wheel", 0.15, 0, kind="revolute", axis="0 0 1", more=LOCK),
    "level steering": REAR + hinged("revolute", "0 1 0", "steer", '<limit lower="0" upper="0"/>'),
    "fixed knuckles": REAR + hinged("fixed", name="knuckle"),
    "pivoting axle": REAR
    + link("beam", xyz="0.15 0 0", kind="revolute", axis="0 0 1", more=LOCK)
    + axle(0, parent="beam"),
    "pivoting frame": axle(0.15)
    + link("frame", xyz="0.15 0 0", kind="revolute", axis="0 0 1", more=LOCK)
    + axle(-0.25, "other_", parent="frame"),
    "lost meshes, and front wheels only steer": (REAR + unspinning("continuous")).replace(
        tyre(), LOST
    ),
    "lost meshes": (REAR.replace("_wheel", "") + FRONT).replace(tyre(), LOST),
}


@pytest.mark.parametrize("car", CARS)
def test_a_car_is_known_however_it_is_jointed(read, car):
    robot = read(base() + CARS[car])

    assert (robot.drive, robot.front, len(robot.wheels)) == ("car", 0, 4)
    assert (robot.wheel_radius, robot.track, robot.wheelbase) == pytest.approx((0.05, 0.3, 0.25))
    assert all(extent(wheel.parts)[1] < 0.04 for wheel in robot.wheels)


@pytest.mark.parametrize(
    ("inside", "guess", "drive", "wheelbase"),
    [
        (
            CARS["level steering"],
            "taken to steer, unless robot.drive=skid: front_left",
            "skid",
            0.25,
        ),
        (REAR + axle(0.15, kind="fixed"), "taken for casters, unless robot.drive", "car", 0.25),
        (REAR + axle(0.15, kind="fixed"), "taken for casters, unless robot.drive", "skid", 0.25),
    ],
)
def test_a_guess_at_the_drive_is_said_and_can_be_overruled(read, inside, guess, drive, wheelbase):
    guessed, told = read(base() + inside), read(base() + inside, drive=drive)

    assert guessed.drive != drive and noted(guessed, guess)
    assert (told.drive, told.wheelbase, told.track) == (drive, wheelbase, 0.3)


@pytest.mark.parametrize("joint", [{"kind": "fixed"}, {"axis": "0 0 1"}])
def test_balls_that_are_called_wheels_are_casters(read, joint):
    balls = axle(-0.1, "rear_", **joint).replace(DISC, '<sphere radius="0.05"/>')

    assert read(base() + axle() + balls).drive == "differential"


@pytest.mark.parametrize("axis", ["1 0 0", "0 0 1", "0 0 0"])
def test_wheels_on_the_wrong_axis_spin_as_they_are_drawn(read, axis):
    robot = read(base() + axle(axis=axis))

    assert (robot.drive, robot.wheel_radius, robot.track) == ("differential", 0.05, 0.3)
    assert noted(robot, ": left_wheel_joint, right_wheel_joint")


def test_a_wheel_that_collides_as_a_box_is_measured_as_drawn(read):
    def boxed(side, y):
        box = shape('<box size="0.1 0.1 0.1"/>', f"0 {-y / 4} 0").partition("</visual>")[2]
        disc = tyre().partition("<collision>")[0]
        return link(f"{side}_wheel", disc + box, xyz=f"0 {y} -0.04", kind="continuous")

    assert read(base() + both_sides(boxed)).track == pytest.approx(0.3)


def test_the_user_may_name_the_wheels(read):
    small = both_sides(lambda side, y: wheel(side, -0.1, y / 3, -0.06, 0.03))

    assert read(base() + axle() + small).track == 0.3
    assert read(base() + axle() + small, wheels=("left", "right")).track == 0.1


def test_the_front_is_where_a_front_part_is_drawn_and_not_where_its_frame_is(read):
    bumper = link("front_bumper", shape('<box size="0.01 0.1 0.02"/>', "0.4 0 0"), xyz="-0.2 0 0")
    robot = read(ROVER + bumper)

    assert (robot.front, robot.notes) == (0, ())


@pytest.mark.parametrize(("front", "angle"), [("+x", 0), (0.1, 0), ("-x", math.pi), (-3, math.pi)])
def test_a_guess_at_the_front_is_said_and_can_be_overruled(read, front, angle):
    doubtful = ROVER + link("front_plate", xyz="-0.2 0 0")
    robot = read(doubtful, front=front)

    assert noted(read(doubtful), "towards -x in the file; robot.urdf.front=+x")
    assert (robot.front, robot.notes) == (angle, ())
    assert robot.centre_of_mass[0] == pytest.approx(-0.1 * math.cos(angle))


@pytest.mark.parametrize("yaw", [0, 0.5, QUARTER, -QUARTER])
def test_the_front_is_an_angle_from_the_files_x(read, yaw):
    root = f"""<link name="world"/><joint name="j" type="fixed"><origin rpy="0 0 {yaw}"/>
    <parent link="world"/><child link="base"/></joint>"""

    assert read(root + ROVER).front == pytest.approx(yaw)


ARM = link("boom", shape('<box size="0.8 0.02 0.02"/>', "0.4 0 0"), xyz="0 0 0.1", kind="revolute")


@pytest.mark.parametrize("cure", [{"joints": {"boom_joint": -QUARTER}}, {"leave_out": "boom"}])
def test_an_arm_that_sets_the_size_is_noted_and_can_be_folded_or_left_out(read, cure):
    reaching, cured = read(ROVER + ARM), read(ROVER + ARM, **cure)

    assert np.max(reaching.footprint, axis=0)[0] == pytest.approx(0.7)
    assert noted(reaching, "sets its size") and noted(reaching, "robot.urdf.joints.boom_joint")
    assert (np.max(cured.footprint, axis=0)[0], cured.notes) == (pytest.approx(0.1), ())


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"joints": {"bom_joint": 1}}, "did you mean 'boom_joint'"),
        ({"joints": {"caster_joint": 1}}, "unknown moving joint"),
        ({"joints": {"boom_joint": 2}}, "moves from -0.6 to 0.6"),
        ({"leave_out": ("bom",)}, "did you mean 'boom'"),
        ({"wheels": ("left_whel",)}, "did you mean 'left_wheel'"),
        ({"lidar": "bom"}, "did you mean 'boom'"),
        ({"front": "+y"}, "roll only to"),
        ({"drive": "car"}, "needs two axles"),
    ],
)
def test_a_choice_that_cannot_be_obeyed_is_refused(read, choices, cause):
    with pytest.raises(BadInput, match=cause):
        read(ROVER + ARM.replace("</joint>", f"{LOCK}</joint>"), **choices)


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
    "articulated": base()
    + axle(0.15)
    + link("trailer", kind="revolute", axis="0 0 1", more=LOCK)
    + axle(-0.15, "other_", parent="trailer"),
    "scene cartpole, and set its keys cart_mass": base()
    + link("cart", shape(BOX), kind="prismatic", axis="1 0 0")
    + link("pole", shape(BOX), "cart", kind="continuous"),
    "left_wheel_joint about 1 0 0": base()
    + axle(axis="1 0 0").replace(DISC, '<sphere radius="0.05"/>'),
    '"robot.urdf.arguments.unit": VALUE': ROVER + '<xacro:if value="$(arg unit)"/>',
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


GRIPS = "".join(
    f'<gazebo reference="{end}_{side}_wheel"><fdir1>1 1 0</fdir1></gazebo>'
    for end in ("front", "rear")
    for side in ("left", "right")
)


@pytest.mark.parametrize(
    "wheels",
    [FOUR + GRIPS, f'<xacro:macro name="omni_base">{FOUR}</xacro:macro><xacro:omni_base/>'],
)
def test_a_weak_sign_of_mecanum_wheels_is_noted(read, wheels):
    robot = read(base() + wheels)

    assert robot.drive == "skid" and noted(robot, "may be mecanum")
    assert not noted(read(base() + FOUR + '<xacro:macro name="omni_base"/>'), "mecanum")


@pytest.mark.parametrize("cause", ["mecanum", "swerve", "tricycle", "articulated"])
def test_the_key_that_a_refusal_offers_works(read, cause):
    with pytest.raises(BadInput, match=r'"robot\.drive": ') as refusal:
        read(REFUSED[cause])
    drive = str(refusal.value).split('"')[-2]

    assert read(REFUSED[cause], drive=drive).drive == drive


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


@pytest.mark.parametrize(
    ("settings", "expected"),  # speed, turn rate, acceleration, braking and turn acceleration
    [
        (
            {"max_linear_acceleration": 1, "min_linear_acceleration": -0.3},
            (None, None, 1, 0.3, None),
        ),
        ({"max_velocity": 0.6, "max_acceleration": 0.7}, (0.6, 0.6, 0.7, None, 0.7)),
        ({"max_velocity": 0.2, "max_linear_velocity": 0.6}, (0.6, 0.2, None, None, None)),
        ({"min_acceleration": -0.3, "min_angular_acceleration": -2}, (None, None, None, 0.3, 2)),
    ],
)
def test_gazebos_general_limits_hold_unless_a_particular_one_is_given(read, settings, expected):
    limits = read(ROVER + plugin("gz-sim-diff-drive-system", **settings)).limits

    assert msgspec.structs.astuple(limits)[:5] == expected


@pytest.mark.parametrize(
    ("linear", "expected"),  # speed, acceleration and braking
    [
        ("max_acceleration: 1, max_deceleration: -0.3", (None, 1, 0.3)),
        ("max_deceleration: -2, max_deceleration_reverse: 0.4", (None, None, 0.4)),
        ("has_acceleration_limits: true, min_acceleration: -0.3", (None, None, 0.3)),
        ("has_velocity_limits: false, max_velocity: 0.1, max_acceleration: 1", (None, 1, None)),
        ("has_acceleration_limits: False, max_velocity: 1, max_deceleration: -1", (1, None, None)),
        ("max_velocity: .NAN", (None, None, None)),
    ],
)
def test_a_ros2_controller_gives_braking_and_can_switch_limits_off(read, home, linear, expected):
    write(home / "urdf/drive.yaml", f"drive:\n ros__parameters:\n  linear: {{x: {{{linear}}}}}")
    limits = read(ROVER + plugin("gz_ros2_control", parameters="drive.yaml")).limits

    assert (limits.speed, limits.acceleration, limits.braking) == expected


@pytest.mark.parametrize(
    ("rpy", "pose", "yaw", "upside_down"),
    [
        ("0 0 0", "", 0, False),
        ("0 0 2", "", 2, False),
        (f"{math.pi} 0 0", "", 0, True),
        ("0 0 1", "<pose>0 0 0 0 0 1</pose>", 2, False),
        ("0 0 0", '<pose degrees="true">0 0 0 180 0 90</pose>', QUARTER, True),
        ("0 0 0", '<pose rotation_format="quat_xyzw">0 0 0 0 0 1 1</pose>', QUARTER, False),
    ],
)
def test_a_lidars_mount_is_its_own_frame(read, rpy, pose, yaw, upside_down):
    lidar = read(ROVER + scanner("eye", -0.5, 1.5, rpy=rpy, pose=pose)).lidar

    assert (*lidar.mount, lidar.height) == pytest.approx((0.05, 0, yaw, 0.19))
    assert (lidar.upside_down, lidar.view_centre) == (upside_down, 0.5)
    assert msgspec.structs.astuple(lidar)[-5:] == (360, 2, 0.1, 8, 0.02)


def test_the_widest_level_lidar_is_chosen(read):
    three = scanner("a", -1, 1) + scanner("b", -2, 2, 4000) + scanner("c", -3, 3, rpy="0 1 0")
    robot = read(ROVER + three)

    assert (robot.lidar.field_of_view, robot.lidar.beams) == (4, 1440)
    assert noted(robot, "the widest")
    assert read(ROVER + three, lidar="a").lidar.field_of_view == 2


def test_of_two_lidars_alike_the_one_that_looks_ahead_is_chosen(read):
    robot = read(ROVER + scanner("a", -2, 2, rpy="0 0 3") + scanner("b", -2, 2))

    assert robot.lidar.mount[2] == 0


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

    assert read(robot).wheel_radius == 0.05
    assert read(robot, arguments={"size": 0.06}).wheel_radius == 0.06
    with pytest.raises(BadInput, match="did you mean 'size'"):
        read(robot, arguments={"sise": 0.06})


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


@pytest.mark.parametrize("pattern", ["parts/*.xacro", "$(find bot_description)/*/parts/[ab].xacro"])
def test_a_wildcard_includes_every_match_in_order(read, home, pattern):
    for name, radius in (("b", "${radius + 0.01}"), ("a", 0.05)):
        part = f'<xacro:property name="radius" value="{radius}" lazy_eval="false"/>'
        write(home / f"urdf/parts/{name}.xacro", document(part))

    assert read(f'<xacro:include filename="{pattern}"/>' + SIZED).wheel_radius == 0.06


def test_a_wildcard_finds_nothing_outside_the_robot(read, tmp_path):
    write(tmp_path / "private.xacro", document(link("imu")))

    assert not read(ROVER + '<xacro:include filename="../../../*.xacro"/>').imu


@pytest.mark.parametrize("default", ["'''", "'a b'", "'it's'", "x'a b'y"])
def test_a_macros_default_may_hold_quotes(read, default):
    macro = f"""<xacro:macro name="m" params="prefix:={default} radius:='0.06'">{SIZED}"""

    assert read(macro + '</xacro:macro><xacro:m prefix="p"/>').wheel_radius == 0.06


def test_a_file_may_change_its_own_lists_and_tables_but_not_ours(read):
    changes = """<xacro:property name="sizes" value="${[]}"/>
    <xacro:property name="table" value="${dict(r=1)}"/>
    <a>${sizes.append(0.06)} ${table.update(r=sizes[0])} ${math.update(pi=3)}</a>"""

    assert read(changes + radius_of("${table['r']}")).wheel_radius == 0.06
    assert MATHS["pi"] == math.pi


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
        "sum(x * y for x, (y, z) in zip([1, 2], [(3, 4), (5, 6)]) if z)",
        "[k + c for k, v in dict(a='xy', **dict(b='z')).items() for c in v]",
        "hypot(*[asinh(1), *map(radians, (2, 3))])",
        "type(1) == int and list(reversed(divmod(7, 2)))",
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
        "[[x.extend(x) for n in range(99)] for x in [[0]]]",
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
    assert msgspec.json.decode(msgspec.json.encode(robot), type=RobotDescription) == robot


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
        checked(data, RobotDescription)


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

"""A URDF as a scene: its keys, its arena, and how it drives and learns."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from driving import robosim_json
from exported import in_c, in_python
from public_robots import ROBOTS
from test_dynamics import drive, floor, highest_wheel

import robosim
from robosim.errors import BadInput
from robosim.kinds.rover.chassis import Chassis
from robosim.world.loader import load_scene, take_scene_keys, with_keys

CART = """<robot name="cart" xmlns:xacro="http://www.ros.org/wiki/xacro">
<xacro:arg name="size" default="1"/><xacro:property name="s" value="$(arg size)"/>
<link name="base"><collision><geometry><box size="${.3*s} ${.2*s} ${.06*s}"/></geometry></collision></link>
<xacro:macro name="wheel" params="side y">
<link name="${side}"><collision><origin rpy="1.5708 0 0"/>
<geometry><cylinder radius="${.05*s}" length="${.02*s}"/></geometry></collision></link>
<joint name="${side}" type="continuous"><parent link="base"/><child link="${side}"/>
<origin xyz="0 ${y*s} 0"/><axis xyz="0 1 0"/></joint></xacro:macro>
<xacro:wheel side="left" y=".11"/><xacro:wheel side="right" y="-.11"/></robot>"""  # noqa: E501
RADIUS = math.hypot(0.15, 0.1)


@pytest.fixture
def cart(tmp_path):
    (tmp_path / "cart.xacro").write_text(CART)
    return str(tmp_path / "cart.xacro")


@pytest.fixture
def bullets():
    """The folder of robots that come with PyBullet."""
    return Path(pytest.importorskip("pybullet_data").getDataPath())


def check_it_obeys(path):
    world = floor(str(path))
    for shares in [(1, 0), (0, 1), (-1, 0), (0.5, -0.5), (1, 1), (0.2, 0.2)]:
        command = shares * world.scene.limits
        for _ in range(round(4 / world.scene.dt)):
            reached = drive(world, *command, 1)[0, 3:5]
            assert highest_wheel(world) < 5e-4
        assert reached == pytest.approx(command, rel=0.05, abs=0.01)


def test_the_husky_follows_commands_without_hopping(bullets):
    check_it_obeys(bullets / "husky" / "husky.urdf")


@pytest.mark.slow
@pytest.mark.parametrize("name", ROBOTS)
def test_public_robots_follow_commands_without_hopping(public_data, name):
    check_it_obeys(public_data / "robots" / name)


def test_the_racecar_turns_in_the_circle_of_its_geometry(bullets):
    world = floor(str(bullets / "racecar" / "racecar.urdf"))
    x, y = drive(world, 9, 9, 100)[10:, :2].T
    assert (np.ptp(x) + np.ptp(y)) / 4 == pytest.approx(0.325 / math.tan(1.0), rel=0.1)


def test_a_car_gets_the_same_fair_arena_as_a_scene_or_as_a_key(bullets):
    path = str(bullets / "racecar" / "racecar.urdf")
    alone, keyed = load_scene(path), load_scene("arena", {"robot": {"urdf": path}})

    for key in ("actions", "abstraction", "bounds", "dt"):
        assert getattr(alone, key) == getattr(keyed, key)
    assert all(alone.train[key] == keyed.train[key] for key in ("steps", "gamma", "reward"))
    assert alone.clutter.gap / np.ptp(alone.robot.footprint, axis=0)[1] < 4.2


def test_a_file_opens_as_a_scene_or_as_a_key_and_sizes_the_arena(cart):
    alone, keyed = load_scene(cart), load_scene("arena", {"robot": {"urdf": cart}})

    for key in ("robot", "lidar", "bounds", "dt", "abstraction", "reward", "time_limit"):
        assert getattr(alone, key) == getattr(keyed, key)
    assert alone.robot.radius == pytest.approx(RADIUS, rel=0.01)
    assert alone.bounds[2] == pytest.approx(25 * RADIUS, rel=0.01)
    assert any("Assumed" in note and "lidar" in note for note in alone.robot.urdf.notes)


def test_scene_keys_override_the_file_and_a_users_metres_stay_metres(cart, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'extends = "arena"\nbounds = [-9, -9, 9, 9]\n[robot]\nspeed = 0.3\ntrack = 0.4\n'
        'urdf = { file = "cart.xacro", arguments = { size = 2 } }'
    )
    scene = load_scene(tmp_path / "mine.toml")
    smaller = load_scene(cart, {"robot": {"radius": 0.09}})

    assert (scene.bounds[2], scene.robot.speed, scene.robot.track) == (9, 0.3, 0.4)
    assert scene.robot.wheel_radius == pytest.approx(0.1)
    assert np.hypot(*np.array(smaller.robot.footprint).T).max() == pytest.approx(0.09, rel=0.01)


@pytest.mark.parametrize(
    "scene",
    [
        None,
        'extends = "cart.xacro"',
        'extends = "arena"\nrobot.urdf = "cart.xacro"',
        'extends = "cart.xacro"\nrobot.urdf.arguments.size = 3',
    ],
)
def test_later_keys_say_how_the_file_is_read(tmp_path, scene):
    source = tmp_path / "cart.xacro"
    source.write_text(CART.replace('<xacro:arg name="size" default="1"/>', ""))
    if scene:
        (source := tmp_path / "mine.toml").write_text(scene)
    keys = {"robot": {"urdf": {"arguments": {"size": 2}, "front": "-x"}}}

    for loaded in (load_scene(source, keys), take_scene_keys(str(source), keys).scene):
        assert (loaded.robot.track, loaded.robot.urdf.front) == (0.44, pytest.approx(math.pi))


def test_keys_for_a_file_are_refused_where_none_will_be_read(cart):
    keys = {"robot": {"urdf": {"front": 0}}}

    with pytest.raises(BadInput, match=r"give robot\.urdf\.file"):
        load_scene("arena", keys)
    with pytest.raises(BadInput, match=r"give robot\.urdf\.file"):
        with_keys(load_scene(cart), keys)


def test_a_key_overrules_the_guessed_inertia(cart):
    keys = load_scene(cart, {"robot": {"mass": 2, "inertia": [0.1, 0.2, 0.3]}}).robot

    assert Chassis.of(keys).gyration == pytest.approx((0.05, 0.1, 0.15))


def test_the_drive_key_overrules_the_reader(bullets):
    scene = load_scene(bullets / "husky" / "husky.urdf", {"robot": {"drive": "car"}})

    assert scene.robot.wheelbase == pytest.approx(0.512)
    assert "back left" in [action.name for action in scene.actions]


def test_a_robot_is_known_by_its_contents_and_other_formats_are_named(tmp_path):
    (tmp_path / "cart.xml").write_text(CART)
    assert load_scene(tmp_path / "cart.xml").robot.track == 0.22

    for name, text, cause in [
        ("a.sdf", "<sdf><model/></sdf>", "an SDF file, and that format is not read; give.*URDF"),
        ("a.xml", '<mujoco><include file="b.xml"/></mujoco>', "an MJCF file"),
        ("a.yaml", "world: {width: 3}", "a YAML file is read as a ROS map"),
    ]:
        (tmp_path / name).write_text(text)
        with pytest.raises(BadInput, match=cause):
            load_scene(tmp_path / name)


def test_show_gives_the_front_and_the_brakes_and_points_to_the_balancer(tmp_path):
    limits = "<max_acceleration>1</max_acceleration><min_acceleration>-0.3</min_acceleration>"
    drive = f'<gazebo><plugin filename="gz-sim-diff-drive-system">{limits}</plugin></gazebo>'
    (tmp_path / "cart.xacro").write_text(CART.replace("</robot>", f"{drive}</robot>"))
    shown = robosim_json("show", tmp_path / "cart.xacro", "--set", "engine=equations")

    assert (shown["front"], shown["acceleration"], shown["braking"]) == (0, 1, 0.3)
    assert any("use the scene balancer" in note for note in shown["notes"])


def test_a_robot_the_size_of_a_road_car_gets_an_arena(cart):
    scene = load_scene(cart, {"robot": {"urdf": {"arguments": {"size": 16}}}})

    assert scene.robot.radius == pytest.approx(16 * RADIUS, rel=0.01)


def with_lidar(roll, yaw, first):
    lidar = f"""<link name="eye"/><joint name="eye" type="fixed"><origin rpy="{roll} 0 {yaw}"/>
    <parent link="base"/><child link="eye"/></joint>
    <gazebo reference="eye"><sensor type="ray"><ray><scan><horizontal><samples>91</samples>
    <min_angle>{first}</min_angle><max_angle>{first + math.pi}</max_angle></horizontal></scan>
    <range><min>0.05</min><max>4</max></range></ray></sensor></gazebo>"""
    return CART.replace("</robot>", f"{lidar}</robot>")


def moves_before_walls(policy, roll, yaw, first):
    """Return a policy's commands for scans of walls, as a lidar so mounted would give them."""
    directions = yaw + math.cos(roll) * np.linspace(first, first + math.pi, 91)
    moves = []
    for wall, goal in np.random.default_rng(0).uniform(-1.5, 1.5, (40, 2)):
        policy.reset()
        ranges = np.minimum(0.35 / np.cos(directions - wall).clip(1e-9), 3.9)
        moves.append(policy.drive(ranges, first, math.pi / 90, (1.0, goal)))
    return np.array(moves)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("roll", "yaw", "first"), [(math.pi, 0, -math.pi / 2), (0, -math.pi / 2, 0)]
)
def test_an_export_takes_scans_as_the_files_lidar_gives_them(roll, yaw, first, address, tmp_path):
    def trained(name, *mount):
        (path := tmp_path / f"{name}.xacro").write_text(with_lidar(*mount))
        keys = {"engine": "equations", "validation": False}
        return robosim.train(path, steps=5000, settings=keys, out=tmp_path / name, connect=address)

    upright = in_python(trained("upright", 0, 0, -math.pi / 2), tmp_path / "upright")()
    expected = moves_before_walls(upright, 0, 0, -math.pi / 2)
    run = trained("turned", roll, yaw, first)

    assert (moves_before_walls(upright, roll, yaw, first) != expected).any()
    for load in (in_python, in_c):
        moves = moves_before_walls(load(run, tmp_path)(), roll, yaw, first)
        assert moves == pytest.approx(expected)


def test_no_path_is_followed_from_the_wire(client, cart):
    with pytest.raises(BadInput, match="urdf"):
        client.open("arena", settings={"robot.urdf": cart})


@pytest.mark.slow
@pytest.mark.parametrize("size", [0.04 / RADIUS, 0.6 / RADIUS])
def test_the_smallest_and_largest_robots_learn_and_their_runs_stand_alone(tmp_path, size):
    (home := tmp_path / "robot").mkdir()
    (home / "cart.xacro").write_text(CART.replace('default="1"', f'default="{size}"'))
    shown = robosim_json("show", home / "cart.xacro")
    robosim_json("train", home / "cart.xacro", "--no-report", "--out", tmp_path / "run")
    shutil.rmtree(home)

    assert (shown["drive"], shown["track"]) == (
        "differential",
        pytest.approx(0.22 * size, rel=0.01),
    )
    assert str(tmp_path) not in (tmp_path / "run" / "run.json").read_text()
    assert robosim_json("eval", tmp_path / "run", "--episodes", 100)["success_rate"] >= 0.95

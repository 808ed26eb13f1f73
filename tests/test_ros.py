"""The bridge and the node, over real rclpy and Fast DDS. ROBOSIM_ROS_PYTHON must have them."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from math import inf, nan, pi

import pytest
from driving import ROOT, here
from exported import in_python
from public_robots import ROBOTS
from ros_network import FAR_GOAL, ROS_PYTHON, Network, Probe, moving, still

import robosim
from robosim.kinds.rover.topics import RoverTopics
from robosim.world.loader import load_scene
from robosim.world.world import build_world

SLANT = 0.3 * 2**0.5
PATIENT = ("--timeout", 20)  # in lockstep, a busy computer must not pass for a dead lidar


def real_ros(test):
    skip = pytest.mark.skipif(not ROS_PYTHON, reason="ROBOSIM_ROS_PYTHON is not set")
    return pytest.mark.slow(skip(test))


def deploy(scene, folder):
    run = robosim.train(scene, settings={"engine": "equations"}, out=folder / "run")
    here("export", run.folder, "--out", folder / "policy.py")
    here("node", "--out", folder / "policy_node.py")
    return folder


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    return deploy("arena", tmp_path_factory.mktemp("arena"))


def test_a_slow_robot_gets_more_scans_and_keeps_its_delay():
    scene = load_scene("arena", {"dt": 0.5, "delay": 2})

    bridged = [RoverTopics.bridged(scene, rate) for rate in (None, 4)]

    assert [(it.dt, it.delay) for it in bridged] == [(0.1, 10), (0.25, 4)]


def scan_of(**lidar):
    """Return the bridge's scan from 0.3 m off a wall on the right, with nothing else in range."""
    room = {"engine": "equations", "scatter": 0, "bounds": [-9, -0.3, 9, 9], "start": [0, 0, 0]}
    scene = load_scene("arena", room | {"goal": [5, 5], "lidar": {"beams": 5} | lidar})
    with closing(build_world(scene)) as world:
        observation = world.reset(0)["observation"][0]
        return RoverTopics(scene, world.spec).sensed(0, observation, world.look(0))["scan"][1]


@pytest.mark.parametrize(
    ("lidar", "ranges"),
    [
        ({}, [0.3, SLANT, inf, inf, inf]),
        ({"min_range": 0.35}, [nan, SLANT, inf, inf, inf]),
        ({"min_range": 0.35, "driver": "rep117"}, [-inf, SLANT, inf, inf, inf]),
        ({"min_range": 0.35, "driver": "rplidar"}, [inf, SLANT, inf, inf, inf]),
        ({"min_range": 0.35, "driver": "turtlebot3"}, [0, SLANT, 0, 0, 0]),
        ({"blackout": 1, "driver": "rplidar"}, [inf] * 5),
        ({"blackout": 1}, [nan] * 5),
        ({"masked": [[-1, 0.1]]}, [0.3, 4, 4, inf, inf]),
        ({"posts": [[0, 0.1, 0.02]]}, [0.3, SLANT, inf, inf, 0.08]),
        ({"upside_down": True}, [inf, inf, inf, SLANT, 0.3]),
    ],
)
def test_the_bridges_scans_imitate_real_drivers(lidar, ranges):
    assert scan_of(**lidar)["ranges"] == pytest.approx(ranges, abs=1e-3, nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize("upside_down", [False, True])
def test_an_export_takes_the_scans_of_a_turned_lidar_as_they_come(upside_down, address, tmp_path):
    yaw = pi / 2 if upside_down else -pi / 2  # either way, its beams from 0 to π look ahead
    lidar = {"mount": [0, 0, yaw], "view_centre": pi / 2, "upside_down": upside_down, "beams": 16}
    keys, scan = {"engine": "equations", "lidar": lidar}, scan_of(**lidar)
    run = robosim.train("arena", steps=1, settings=keys, out=tmp_path / "run", connect=address)
    policy, rows = in_python(run, tmp_path)(), []
    policy.choose = lambda row: rows.append(row[0]) or (0, (0, 0))

    policy.drive(scan["ranges"], scan["angle_min"], scan["angle_increment"], goal=(2, 0))

    assert (scan["angle_min"], scan["angle_max"]) == pytest.approx((0, pi))
    assert rows[0][[0, 5, 15]] == pytest.approx([0.3, 0.6, 3], abs=1e-3)


@pytest.mark.parametrize(
    ("scene", "more", "cause"),
    [
        ("cartpole", {}, "no ROS 2 topics"),
        ("arena", {"rate": 0}, "`rate`"),
        ("arena", {"remap": ["scan"]}, "FROM:=TO"),
        ("arena", {"settings": {"train.steps": 5}}, "learns nothing"),
        ("arena", {"python": "no-such-python"}, "no such program"),
        ("arena", {"python": sys.executable}, "setup script"),
    ],
)
def test_the_bridge_says_what_is_wrong(scene, more, cause, address):
    with pytest.raises(robosim.BadInput, match=cause):
        robosim.bridge(scene, connect=address, **more)


@real_ros
def test_the_node_drives_a_turtlebot_to_its_goals(public_data, tmp_path):
    turtlebot = public_data / "robots" / ROBOTS[0]
    with Network(deploy(turtlebot, tmp_path)) as network:
        bridge = network.bridge(turtlebot, "--episodes", 20, "--lockstep", "--rate", 5)
        mount = "--mount", *load_scene(str(turtlebot)).lidar.mount  # this ROS has no tf2
        network.node(*PATIENT, *mount, "--ros-args", "-p", "use_sim_time:=true")

        assert json.loads(bridge.communicate(timeout=600)[0])["successes"] >= 18


@real_ros
@pytest.mark.parametrize("stamped", ["bridge", "node"])
def test_either_end_follows_the_other_to_stamped_commands(stamped, arena):
    flags = {"bridge": [], "node": []} | {stamped: ["--stamped"]}
    room = "--set", "scatter=0", "--set", "lidar.mount=[0.05, 0, 0]", "--remap", "__ns:=/one"
    with Network(arena) as network:
        bridge = network.bridge("run", "--episodes", 2, "--lockstep", *room, *flags["bridge"])
        lidar = "--mount", 0.05, 0, 0, "--open-space"
        network.node(*PATIENT, *lidar, *flags["node"], "--ros-args", "-r", "__ns:=/one")

        assert json.loads(bridge.communicate(timeout=300)[0])["outcomes"] == {"goal": 2}


@real_ros
def test_the_robot_stops_when_scans_or_odometry_cease_and_when_the_node_is_ended(arena):
    with Network(arena) as network:
        probe, bridge = Probe(network), network.bridge("run", *FAR_GOAL, *Probe.REMAPS)
        probe.wait("scan")  # a node that starts late must still learn the goal
        node = network.node("--timeout", 2, "--open-space")
        for topic in ("scan", "odom"):
            probe.wait("raw_odom", moving)
            probe.cut(topic)
            probe.wait("cmd_vel", still)
            probe.wait("raw_odom", still)
            probe.cut()

        probe.wait("raw_odom", moving)
        node.terminate()
        probe.wait("raw_odom", still)
        assert node.wait(60) == 0
        bridge.send_signal(signal.SIGINT)
        assert json.loads(bridge.communicate(timeout=60)[0])["episodes"] == 0


@real_ros
@pytest.mark.parametrize(("flags", "announces"), [([], False), (["--network"], True)])
def test_only_network_opens_the_port_on_which_dds_finds_other_computers(flags, announces, arena):
    for start, words in ((Network.bridge, ["run"]), (Network.node, [])):
        with Network(arena) as network:
            process = start(network, *words, *flags, discovery="SUBNET", stderr=subprocess.PIPE)
            next(line for line in process.stderr if "ROS 2 topics" in line or "waiting" in line)
            sockets = network.start("ss", "--udp", "--listening", "--numeric").communicate()[0]

        assert ":7410 " in sockets and (":7400 " in sockets) == announces


@real_ros
def test_ros_itself_reads_a_bags_messages_and_the_relay_fills_lists(arena):
    from mcap.reader import make_reader

    here("record", arena / "run", "--out", arena / "a.mcap", "--set", "start=[1, 2, 0]")
    with (arena / "a.mcap").open("rb") as file:
        _, _, message = next(make_reader(file).iter_messages(["/odom"]))
    script = f"""
import runpy
from nav_msgs.msg import Odometry, Path
from rclpy.serialization import deserialize_message
filled = runpy.run_path({str(ROOT / "robosim/ros/relay.py")!r})["filled"]
path = filled(Path(), {{"poses": [{{"pose": {{"position": {{"y": 3.0}}}}}}]}})
odometry = deserialize_message({message.data!r}, Odometry)
print(odometry.child_frame_id, odometry.pose.pose.position.y, path.poses[0].pose.position.y)
"""
    with Network(arena) as network:
        assert network.start(ROS_PYTHON, "-c", script).communicate()[0] == "base_link 2.0 3.0\n"

"""The TurtleBot3 Burger over real ROS 2 topics: the goals that it reaches, and how soon it stops.

It needs root and ROBOSIM_ROS_PYTHON, as tests/test_ros.py does.
"""

import json
import statistics
from pathlib import Path

from public_robots import ROBOTS
from ros_network import FAR_GOAL, Network, Probe, moving, still
from trials import FIRST_SEED, public_data, trained

from robosim.api.bridging import write_node

SCANS = "--rate", 5  # as its own lidar gives


def ros(client):
    run = trained(public_data("robots", ROBOTS[0]))[0]
    run.export("policy.py")
    write_node("policy_node.py")
    lockstep = ["--episodes", 40, "--seed", FIRST_SEED, "--lockstep"]
    goals("In lockstep:", run, lockstep, ["--timeout", 20])
    goals("In real time:", run, ["--episodes", 10, "--seed", FIRST_SEED + 1], [])
    stopping(run)


def mount_of(run):
    """The ROS that the tests use has no tf2."""
    return "--mount", *run.stored.plan.scene.lidar.mount


def goals(title, run, bridge, node):
    with Network(Path.cwd()) as network:
        robot = network.bridge(run.folder, *SCANS, *bridge)
        network.node(*node, *mount_of(run))
        print(title, json.loads(robot.communicate()[0]), flush=True)


def stopping(run):
    """Time from the last scan to the stop on cmd_vel, as a third process sees both."""
    with Network(Path.cwd()) as network:
        probe, delays = Probe(network), []
        network.bridge(run.folder, *SCANS, *FAR_GOAL, *Probe.REMAPS)
        network.node("--open-space", *mount_of(run))
        for _ in range(10):
            probe.wait("raw_odom", moving)
            probe.cut("scan")
            delays.append(probe.wait("cmd_vel", still) - probe.last["scan"])
            probe.wait("raw_odom", still)
            probe.cut()
    print(f"It stops after {statistics.median(delays):.3f} s, and at most {max(delays):.3f} s")

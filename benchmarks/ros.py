"""The TurtleBot3 Burger over real ROS 2 topics: the goals that it reaches, and how soon it stops.

It needs root, ROBOSIM_PUBLIC_DATA and ROBOSIM_ROS_PYTHON, as tests/test_ros.py does.
"""

import json
import statistics
import sys
from functools import cache
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from places import public_data
from public_robots import ROBOTS
from ros_network import FAR_GOAL, Network, Probe, moving, still
from trials import main

import robosim
from robosim.api.bridging import write_node

SCANS = "--rate", 5  # as its own lidar gives


@cache
def deployed():
    run = robosim.train(Path(public_data(), "robots", ROBOTS[0]), out="run")
    run.export("policy.py")
    write_node("policy_node.py")
    print(f"With no ROS: {run.evaluate(200).success_rate:.1%} of 200 goals", flush=True)
    return Path.cwd()


def goals(title, bridge, node):
    with Network(deployed()) as network:
        robot = network.bridge("run", *SCANS, *bridge)
        network.node(*node)
        print(title, json.loads(robot.communicate()[0]), flush=True)


def real_time(client):
    goals("In real time:", ["--episodes", 20, "--seed", 1], [])


def lockstep(client):
    goals("In lockstep:", ["--episodes", 100, "--seed", 2, "--lockstep"], ["--timeout", 20])


def stopping(client):
    """Time from the last scan to the stop on cmd_vel, as a third process sees both."""
    with Network(deployed()) as network:
        probe, delays = Probe(network), []
        network.bridge("run", *SCANS, *FAR_GOAL, *Probe.REMAPS)
        network.node()
        for _ in range(20):
            probe.wait("raw_odom", moving)
            probe.cut("scan")
            delays.append(probe.wait("cmd_vel", still) - probe.last["scan"])
            probe.wait("raw_odom", still)
            probe.cut()
    print(f"It stops after {statistics.median(delays):.3f} s, and at most {max(delays):.3f} s")


if __name__ == "__main__":
    main(stopping, real_time, lockstep)

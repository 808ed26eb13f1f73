"""Runs real ROS 2 processes in a network namespace that has only loopback."""

import json
import os
import queue
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

from driving import ROBOSIM

ROS_PYTHON = os.environ.get("ROBOSIM_ROS_PYTHON", "")
# Fast DDS also speaks through shared memory, so the namespace gets its own.
APART = "ip link set lo up && mount -t tmpfs none /dev/shm && echo ready && exec cat"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
CORRIDOR = (
    "bounds=[-5, -5, 95, 5]",
    "start=[0, 0, 0]",
    "goal=[90, 0]",
    "scatter=0",
    "time_limit=999",
)
FAR_GOAL = [word for it in CORRIDOR for word in ("--set", it)]


def moving(speed, turn_rate):
    return speed > 0.1


def still(speed, turn_rate):
    return abs(speed) + abs(turn_rate) < 1e-3


class Network(ExitStack):
    """Whatever is started in it ends when it does. ROS's logs go to `folder`."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)
        holder = self._started(["unshare", "--net", "--mount", "sh", "-c", APART])
        if holder.stdout.readline() != "ready\n":
            self.close()
            raise OSError("there is no network namespace, so no ROS process may start")
        self._enter = ["nsenter", f"--target={holder.pid}", "--net", "--mount", f"--wd={folder}"]

    def start(self, *command, discovery="LOCALHOST", **options):
        ours = {"ROS_AUTOMATIC_DISCOVERY_RANGE": discovery, "ROS_HOME": str(self.folder)}
        return self._started([*self._enter, *map(str, command)], env=os.environ | ours, **options)

    def bridge(self, *words, **options):
        return self.start(*ROBOSIM, "bridge", *words, "--python", ROS_PYTHON, "--json", **options)

    def node(self, *words, **options):
        """`folder` must hold the node and the policy."""
        return self.start(ROS_PYTHON, "policy_node.py", "policy.py", *words, **options)

    def _started(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, **PIPES, **options))
        self.callback(process.terminate)
        return process


class Probe:
    """Listens to a bridge that was given `REMAPS`, and can cut its scans or its odometry."""

    REMAPS = ("--remap", "scan:=raw_scan", "--remap", "odom:=raw_odom")

    def __init__(self, network, *words):
        self._process = network.start(ROS_PYTHON, Path(__file__).with_name("ros_probe.py"), *words)
        self._heard = queue.SimpleQueue()
        self.last = {}  # when each topic was last heard
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self._process.stdout:
            self._heard.put(json.loads(line))

    def cut(self, *topics):
        print(*topics, file=self._process.stdin, flush=True)

    def wait(self, topic, wanted=lambda speed, turn_rate: True):
        """Return the time of the next message on a topic whose motion is as wanted."""
        for _ in range(10_000):
            time, heard, motion = self._heard.get(timeout=120)
            self.last[heard] = time
            if heard == topic and wanted(*motion or (0, 0)):
                return time
        raise TimeoutError(f"it never came on {topic}")

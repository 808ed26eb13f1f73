"""Starts the relay under a Python that has ROS, and talks to it through pipes."""

import json
import math
import os
import queue
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from robosim.arrays import Data
from robosim.errors import BadInput, Failure
from robosim.ros.node import STOP, Command, keep_to_this_computer

RELAY = Path(__file__).with_name("relay.py")
PATIENCE = 60  # seconds for ROS to start


def ros_python(given: str | None) -> str:
    """ROS is built for one Python, which is seldom the one that robosim is installed in."""
    pythons = [given] if given else [sys.executable, "python3", "/usr/bin/python3"]
    found = dict.fromkeys(path for python in pythons if (path := shutil.which(python)))
    for python in found:
        trial = subprocess.run([python, "-c", "import rclpy.node"], capture_output=True)
        if not trial.returncode:
            return python
    if not found:
        raise BadInput(f"--python {given}: there is no such program")
    raise BadInput(
        f"ROS 2's rclpy cannot be imported by {' or '.join(found)}. Source ROS's setup script, as "
        "in `source /opt/ros/jazzy/setup.bash`, or name the Python that has it with --python"
    )


class RosLink:
    def __init__(self, python: str, network: bool, stamped: bool, remaps: Sequence[str]) -> None:
        environment = dict(os.environ)
        if not network:
            asking = "import rclpy; print(rclpy.get_rmw_implementation_identifier())"
            answer = subprocess.run([python, "-c", asking], capture_output=True, text=True)
            try:
                keep_to_this_computer(environment, answer.stdout.strip() or "unknown")
            except ValueError as error:
                raise BadInput(str(error)) from None
        self._relay = subprocess.Popen(
            [python, str(RELAY), json.dumps([stamped, *remaps])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
            start_new_session=True,  # Ctrl-C is for us; it ends when its input does
        )
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def wait_until_ready(self) -> None:
        if not self._line(PATIENCE):
            raise Failure(f"ROS 2 has not started within {PATIENCE} s")

    def publish(self, messages: Data) -> None:
        assert self._relay.stdin
        with suppress(BrokenPipeError):  # the next `command` tells of it
            print(json.dumps(messages), file=self._relay.stdin, flush=True)

    def command(self, patience: float = 0.0) -> Command | None:
        """Return the latest command since the last call, waiting so long for a first."""
        latest = line = self._line(patience)
        while line := line and self._line(0):
            latest = line
        if not latest:
            return None
        speed, turn_rate = json.loads(latest)
        return (speed, turn_rate) if math.isfinite(speed + turn_rate) else STOP

    def close(self) -> None:
        assert self._relay.stdin
        with suppress(BrokenPipeError):
            self._relay.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._relay.wait(5)
        self._relay.kill()
        self._relay.wait()

    def _read(self) -> None:
        assert self._relay.stdout
        with self._relay.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put("")

    def _line(self, patience: float) -> str | None:
        try:
            if line := self._lines.get(timeout=patience):
                return line
        except queue.Empty:
            return None
        raise Failure("the link to ROS 2 has ended; ROS gives any reason above")

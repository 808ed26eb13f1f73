"""Trains between two network namespaces, with keys, and cuts the link for 5 s.

sudo python benchmarks/network.py    (Linux, with iproute2)
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from driving import ROBOSIM, wait_for
from serving import serving

from robosim.client.keys import make_keys
from robosim.runs.folder import StoredRun
from robosim.world.stored import is_run

SERVER, CLIENT = (f"robosim-{side}-{os.getpid()}" for side in ("server", "client"))
STEPS, CUT_SECONDS = 150_000, 5


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def join_two_hosts(stack):
    """The namespaces are linked to each other and to nothing else."""
    for host in (SERVER, CLIENT):
        ip(f"netns add {host}")
        stack.callback(ip, f"netns delete {host}")
    ip(f"-n {SERVER} link add wire type veth peer name wire netns {CLIENT}")
    for number, host in enumerate((SERVER, CLIENT), 1):
        ip(f"-n {host} address add 192.168.77.{number}/24 dev wire")
        ip(f"-n {host} link set wire up")


def start_training(address, folder, keys):
    command = ["ip", "netns", "exec", CLIENT, *ROBOSIM, "train", "cartpole", "--no-report"]
    command += ["--steps", str(STEPS), "--connect", address, "--out", folder]
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command + (["--keys", keys] if keys else []), **output)


def bytes_received():
    command = ["ip", "netns", "exec", CLIENT, "cat", "/sys/class/net/wire/statistics/rx_bytes"]
    return int(subprocess.check_output(command))


with ExitStack() as stack:
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    join_two_hosts(stack)
    (listed,) = make_keys(home / "keys", ["listed"])
    (unlisted,) = make_keys(home / "other", ["unlisted"])
    shutil.copy(home / "keys" / "service.key", unlisted)
    there = {"bind": "tcp://192.168.77.1:0", "prefix": ["ip", "netns", "exec", SERVER]}
    address = stack.enter_context(serving("--keys", home / "keys", **there)).address

    clients = {"listed": listed, "unlisted": unlisted, "plain": None}
    runs = {name: start_training(address, home / name, keys) for name, keys in clients.items()}
    for name, process in runs.items():
        said = process.communicate()[1].strip()[:70]
        print(f"{name:9} exit {process.returncode}, run made: {is_run(home / name)}  {said}")

    whole = bytes_received()
    process = start_training(address, home / "cut", listed)
    wait_for(lambda: bytes_received() > 1.3 * whole, 600)
    ip(f"-n {SERVER} link set wire down")
    time.sleep(CUT_SECONDS)
    share = bytes_received() / whole - 1
    ip(f"-n {SERVER} link set wire up")
    print(f"cut for {CUT_SECONDS} s, {share:.0%} of the way through: exit {process.wait()}")
    uncut, cut = (StoredRun.open(home / name).progress.policy for name in ("listed", "cut"))
    print("the same tables:", all(np.array_equal(uncut[name], cut[name]) for name in uncut))

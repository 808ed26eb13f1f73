"""model-based learns in real time, on a rig that shares no code with robosim's worlds.

python benchmarks/device.py [FIRST_SEED [SEEDS]]

Each seed is run through a pseudo-terminal and through a socket, at the same time.
"""

import csv
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from bench_rig import BenchRig
from driving import ROBOSIM

COMMAND = "train swingup -c model-based --set track_limit=0.4 --steps 750 --no-report --json"
FAULTS = {"jitter": 0.005, "missing": 0.02, "homing": 2.0, "boot": b"booting\r\n12 0.0"}


def run(through, seed):
    """Return whether the closing test succeeded, training's seconds of motion, and the clock's."""
    with TemporaryDirectory() as out, BenchRig(through, True, seed, **FAULTS) as rig:
        began = time.monotonic()
        flags = "--device", rig.port, "--seed", str(seed), "--out", out
        done = subprocess.run([*ROBOSIM, *COMMAND.split(), *flags], capture_output=True, text=True)
        clock = time.monotonic() - began
        if done.returncode:
            sys.exit(done.stderr)
        with Path(out, "transitions.csv").open() as file:
            ticks = [int(row["ticks"]) for row in csv.DictReader(file) if row["step"]]
    stood = json.loads(done.stdout)["test"]["success_rate"] == 1
    motion, late = sum(ticks) * rig.tick, statistics.mean(count != 1 for count in ticks)
    print(
        f"{through}, seed {seed}: {'stood' if stood else 'FELL'} after {motion:.1f} s of motion, "
        f"in {clock:.0f} s; {late:.1%} of steps missed a tick",
        flush=True,
    )
    return stood, motion, clock


def measure(through, seeds):
    stood, motion, clock = zip(*(run(through, seed) for seed in seeds), strict=True)
    return (
        f"{through}: {sum(stood)} of {len(stood)}; motion, median {statistics.median(motion):.1f} s"
        f" and worst {max(motion):.1f} s; clock, {statistics.median(clock):.0f} s and "
        f"{max(clock):.0f} s"
    )


def main(first=100, count=10):
    seeds = range(first, first + count)
    with ThreadPoolExecutor() as pool:
        print(*pool.map(measure, ("terminal", "socket"), (seeds, seeds)), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

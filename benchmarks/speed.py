"""robosim against its peers and its floors, in turn within one run: medians of paired ratios.

The peers are an extra: pip install ".[bench]". Run it on an otherwise idle machine.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers
import psutil

ROBOSIM = [sys.executable, "-P", "-m", "robosim"]
FIELDS = ("position", "velocity", "angle", "angular_velocity")
SPANS = (2.4, 2, 0.21, 2)
AXES = ",".join(
    f'{{feature="{it}",bins=32,span=[-{n},{n}]}}' for it, n in zip(FIELDS, SPANS, strict=True)
)
MILLION = ["--set", f"abstraction.axes=[{AXES}]", "--set", "validation=false"]  # 32⁴ states


def train(*arguments, watch_memory=False):
    """Run `robosim train`. Return its JSON, its rate, and perhaps its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *ROBOSIM,
            "train",
            *map(str, arguments),
            "--no-report",
            "--json",
            "--out",
            folder,
        ]
        process, peak = psutil.Popen(command, stdout=subprocess.PIPE), 0
        while watch_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(it.memory_info().rss for it in family))
            time.sleep(0.25)
        result = json.loads(process.communicate()[0])
    return {**result, "rate": result["steps"] / result["seconds"], "memory": peak}


def seconds_of(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def cartpole():
    ours = train("cartpole", "--copies", 128)["rate"]
    return {
        "cartpole steps/s : Gymnasium with a plain Q-learner": (ours, peers.gymnasium_cartpole()),
        "cartpole steps/s : Gymnasium's vector of 128": (ours, peers.gymnasium_vector()),
        "cartpole steps/s : bare PyBullet on one core": (ours, peers.bare_cartpoles()),
        "cartpole td-lambda : q-learning": (
            train("cartpole", "--copies", 128, "-c", "td-lambda")["rate"],
            ours,
        ),
    }


def arena():
    ours = train("arena")
    return {
        "arena simulated s/s : ir-sim": (
            ours["simulated_seconds"] / ours["seconds"],
            peers.ir_sim_arena(),
        ),
        "arena steps/s : bare PyBullet on one core": (ours["rate"], peers.bare_rovers()),
        "arena steps/s with 360 beams : with 16": (
            train("arena", "--set", "lidar.beams=360")["rate"],
            ours["rate"],
        ),
        "arena steps/s by equations : in Bullet": (
            train("arena", "--set", "engine=equations")["rate"],
            ours["rate"],
        ),
    }


def one_copy():
    ours = train("cartpole", "--copies", 1, "--steps", 10_000)["rate"]
    return {
        "µs for a step of one copy : a bare round trip": (1e6 / ours, 1e6 / peers.round_trips())
    }


def million():
    common = ["cartpole", "--copies", 128, "--steps", 400_000, *MILLION]
    traced, plain = (train(*common, "-c", it)["rate"] for it in ("td-lambda", "q-learning"))
    return {"a million states, td-lambda : q-learning": (traced, plain)}


def grid():
    ours = train("grid", "--copies", 4096, "--steps", 6_000_000, "--set", "slip=0.2")["rate"]
    return {
        "grid steps/s : FrozenLake with a plain Q-learner": (ours, peers.gymnasium_frozen_lake())
    }


def scaling():
    base = ["arena", "--steps", 6400]
    roomy = ["--set", "scatter=[80,120]", "--set", "bounds=[-10,-10,10,10]"]
    usual = train(*base, watch_memory=True)
    larger = {
        "10× the copies and steps": train(
            "arena", "--steps", 64_000, "--copies", 320, watch_memory=True
        ),
        "10× the obstacles": train(*base, *roomy, watch_memory=True),
        "10× the steps": train("arena", "--steps", 64_000, watch_memory=True),
    }
    return {
        f"{title} : the usual, in {unit}": (result[key] / scale, usual[key] / scale)
        for title, result in larger.items()
        for unit, key, scale in (("seconds", "seconds", 1), ("MB", "memory", 1e6))
    }


def start():
    with tempfile.TemporaryDirectory() as folder:
        # The run's first checkpoint after its only step ends the wait.
        began = time.time()
        seconds_of(*ROBOSIM, "train", "arena", "--steps", "32", "--no-report", "--out", folder)
        first_step = Path(folder, "policy.npz").stat().st_mtime - began
    numpy = seconds_of(sys.executable, "-c", "import numpy")
    return {
        "seconds for --help : importing numpy": (seconds_of(*ROBOSIM, "--help"), numpy),
        "seconds to a warm train's first step : 1": (first_step, 1),
    }


def main():
    parts = {it.__name__: it for it in (cartpole, arena, one_copy, million, grid, scaling, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for controller in ("q-learning", "td-lambda"):  # compile, so that no timed run has to
        train("grid", "--steps", 100, "-c", controller)
    for name in arguments.parts or parts:
        rounds = [parts[name]() for _ in range(arguments.rounds)]
        for title in rounds[0]:
            pairs = [it[title] for it in rounds]
            ratios = sorted(a / b for a, b in pairs)
            a, b = (statistics.median(it) for it in zip(*pairs, strict=True))
            spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
            print(
                f"{title} = {statistics.median(ratios):.2f} ({spread}; {a:,.4g} : {b:,.4g})",
                flush=True,
            )


if __name__ == "__main__":
    main()

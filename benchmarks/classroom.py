"""A class of 32 trains on one service, each in a process of its own.

python benchmarks/classroom.py [--scene arena] [--copies N] [--seconds 600]

Memory is the proportional set size (PSS) of the service and all its processes, which counts each
shared page once.
"""

import argparse
import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from driving import train
from serving import serving

from robosim.client.connection import Client
from robosim.errors import Failure
from robosim.learning.controller import Agent
from robosim.training.plan import make_plan
from robosim.training.training import Progress, Training

CLASS, SAMPLES = 32, 20


def megabytes(process):
    try:
        return process.memory_full_info().pss / 1e6
    except psutil.NoSuchProcess:  # a worker ends with its last world
        return 0


def student(seed):
    """Return the steps a second, the recent success, and whether the run failed."""
    plan = make_plan(options.scene, None, keys | {"steps": 10**11}, seed)
    progress, lost, ends = Progress(Agent(plan.parameters)), False, []

    def bell(*_):
        if not ends:
            seated.wait()  # the trial starts when all have taken their first step
            ends.append(time.monotonic() + options.seconds)
        training.stopped = time.monotonic() > ends[0]

    with Client(address, timeout=60) as client:
        training = Training(client, plan, progress)
        training.listeners.append(bell)
        try:
            training.run()
        except Failure as error:
            print(error)
            lost = True
    rate = progress.steps / options.seconds
    return rate, progress.history.recent_success(), lost


parser = argparse.ArgumentParser()
parser.add_argument("--scene", default="arena")
parser.add_argument("--copies", type=int, help="for each client; the scene's default if absent")
parser.add_argument("--seconds", type=float, default=600)
options = parser.parse_args()
keys = {"copies": options.copies} if options.copies else {}

with serving() as service:
    with Client(address := service.address, 60) as first:
        train(first, options.scene, steps=100)  # compiled once here, for every fork
    forks = multiprocessing.get_context("fork")
    seated = forks.Barrier(CLASS + 1, timeout=600)
    with forks.Pool(CLASS) as pool:
        results = pool.map_async(student, range(CLASS), chunksize=1)
        seated.wait()
        end, memory = time.monotonic() + options.seconds, []
        while (total := sum(map(megabytes, service.family()))) and time.monotonic() < end:
            memory.append(total)
            time.sleep(options.seconds / SAMPLES)
        rates, successes, lost = np.array(results.get()).T

print(f"runs that failed: {lost.sum():.0f}")
print("memory (MB):", " ".join(f"{it:.0f}" for it in memory))
median = np.median(rates)
print(f"steps a second: median {median:.0f}, slowest {rates.min() / median:.2f} of that")
print(f"success while exploring: median {np.median(successes):.0%}, least {successes.min():.0%}")

"""Kills the service, a worker or the controller with SIGKILL, at 50 random moments of a run.

python benchmarks/crashes.py [SMALL_DISK]

Given a folder on a file system of a few megabytes, it instead fills that while a run writes to it.
"""

import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from driving import ROBOSIM, wait_for
from serving import alive, workers_of

from robosim.errors import BadInput
from robosim.runs.folder import StoredRun
from robosim.world.stored import is_run

VICTIMS = ("controller", "service", "worker")
TRIALS, AT_ONCE, LATEST = 50, 3, 12.0  # the kill comes up to LATEST seconds after the run begins


def start(folder):
    command = [*ROBOSIM, "train", "cartpole", "--steps", str(10**9), "--out", folder]
    trainer = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_for(folder.exists, 600)
    return trainer


def busy_workers(service):
    """Return the workers that have been woken for many steps, as a trial world's is not."""
    with suppress(psutil.NoSuchProcess):
        return [it for it in workers_of(service)[1:] if it.num_ctx_switches().voluntary >= 50]
    return []


def wait_and_see_it_begin(service, seconds):
    """Sleep, and return the last moment at which no worker was busy yet."""
    end, began = time.time() + seconds, time.time()
    while (now := time.time()) < end:
        if busy_workers(service):
            break
        began = now
        time.sleep(0.2)
    time.sleep(max(0, end - time.time()))
    return began


def trial(folder, number):
    """Return the victim, whether the run can be read, its orphans, and the seconds of work lost."""
    victim, rng, trainer = VICTIMS[number % 3], random.Random(number), start(folder)
    (service,) = trainer.children()
    began = wait_and_see_it_begin(service, rng.uniform(0, LATEST))
    family = trainer.children(recursive=True)
    targets = {"controller": trainer, "service": service}
    (targets.get(victim) or wait_for(lambda: busy_workers(service))[0]).kill()
    killed = time.time()
    trainer.communicate(timeout=120)
    with suppress(AssertionError):
        wait_for(lambda: not any(map(alive, family)), 20)
    orphans = sum(map(alive, family))
    try:
        StoredRun.open(folder)
    except BadInput:
        return victim, False, orphans, 0.0
    saved = (folder / "policy.npz").stat().st_mtime
    return victim, True, orphans, max(0.0, killed - max(began, saved))


def fill_the_disk(disk):
    trainer = start(folder := disk / "run")
    wait_for(lambda: is_run(folder) and StoredRun.open(folder).progress.steps > 1000, 600)
    before = StoredRun.open(folder).progress.steps
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        for _ in range(100_000):
            ballast.write(bytes(1024))
    said = trainer.communicate(timeout=120)[1].strip()
    print(f"full disk: exit {trainer.returncode}, {said!r}")
    print(f"the checkpoint had {before:,} steps, and has {StoredRun.open(folder).progress.steps:,}")


if sys.argv[1:]:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as disk:
        fill_the_disk(Path(disk))
    sys.exit()
with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(AT_ONCE) as pool:
    results = list(pool.map(lambda number: trial(Path(home, str(number)), number), range(TRIALS)))
print("killed      times  readable  orphans  most lost (s)")
for name in VICTIMS:
    _, readable, orphans, lost = zip(*(it for it in results if it[0] == name), strict=True)
    print(f"{name:12}{len(lost):5}{sum(readable):10}{sum(orphans):9}{max(lost):15.1f}")

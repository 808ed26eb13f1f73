"""Measures the figures of docs/results.md: python benchmarks/results [NAME ...]

Parts that are named together share their training runs. Some read other people's files from the
folder that ROBOSIM_PUBLIC_DATA names: robots/, rosmap/, barn/ and pomdp/.
"""

import argparse
import os
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

import trials

from robosim.client.private import Access

PARTS = {  # a module is imported only when it is wanted, since some need ir-sim or ROS
    "rovers": ("arena", "learners", "crossing", "scans", "wander"),
    "poles": ("cartpole", "endurance", "rig", "swingup"),
    "hierarchy": ("traps", "rooms", "goals"),
    "balancer": ("balancer", "balancer-arena"),
    "hexapod": ("hexapod", "broken-legs", "hexapod-arena"),
    "grids": ("grids",),
    "robots": ("robots", "cars", "engines"),
    "variants": ("variants", "drawn", "misses"),
    "gymnasium_tasks": ("gym",),
    "hidden_state": ("lost", "psr"),
    "places": ("barn", "maps", "kidnapped"),
    "export": ("export",),
    "ros": ("ros",),
}
MODULES = {name: module for module, names in PARTS.items() for name in names}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"{', '.join(MODULES)}; by default all")
    parser.add_argument("--seeds", type=int, help="train this many runs of each, not the page's")
    given = parser.parse_args()
    if strays := set(given.names) - MODULES.keys():
        parser.error(f"there is no part called {min(strays)}")
    if given.seeds is not None and given.seeds < 1:
        parser.error("--seeds must be at least 1")
    trials.seeds_asked_for = given.seeds
    with Access() as access, TemporaryDirectory() as scratch, chdir(scratch):
        for name in given.names or MODULES:
            print(f"\n# {name}", flush=True)
            getattr(import_module(MODULES[name]), name.replace("-", "_"))(access.client)


if __name__ == "__main__":
    main()

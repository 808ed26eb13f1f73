"""Sends 100,000 bad requests to a service, while a world beside them goes on stepping.

python benchmarks/refusals.py
"""

import itertools
import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from bad_requests import bad_requests
from serving import ask, plain, serving, workers_of

REQUESTS, STEP_EVERY = 100_000, 100


def started(wire):
    world = ask(wire, {"op": "open", "scene": "cartpole", "copies": 2})["world"]
    ask(wire, {"op": "reset", "world": world, "seed": 1})
    return world


def step(wire, world, number):
    return ask(wire, {"op": "step", "world": world, "action": [number % 2, number // 3 % 2]})


with serving() as service, plain(service.address) as sender, plain(service.address) as neighbour:
    quiet, beside, target = started(neighbour), started(neighbour), started(sender)
    usual = [step(neighbour, quiet, number) for number in range(REQUESTS // STEP_EVERY)]
    workers, codes, same = workers_of(service.process), Counter(), Counter()
    for count, request in enumerate(itertools.islice(bad_requests(target, seed=1), REQUESTS)):
        reply = ask(sender, request)
        codes["accepted" if reply["ok"] else reply["error"]["code"]] += 1
        if count % STEP_EVERY == 0:
            number = count // STEP_EVERY
            same["beside"] += step(neighbour, beside, number) == usual[number]
            same["aimed at"] += step(sender, target, number) == usual[number]
    for code, count in codes.most_common():
        print(f"{code:16}{count:8,}")
    for world, count in same.items():
        print(f"the world {world} them gave its usual reply {count} times of {len(usual)}")
    print("workers replaced:", len(set(workers) - set(workers_of(service.process))))

"""Tunes a baseline that learns nothing: python benchmarks/tuning.py CONTROLLER [SCENE]

With no scene it finds the controller's defaults, on a mix of robots and lidars. The search is the
cross-entropy method, on the logarithms of the numbers, and starts from the present defaults.
Robots move by equations. Each generation plays a new seed below 100, the first seed of the results.
"""

import argparse
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from msgspec import structs

from robosim.client.private import Access
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan

MIX = (
    ("arena", {}),
    ("arena", {"lidar": {"beams": 5}}),
    ("arena", {"robot": {"speed": 1.5}, "delay": 1}),
    ("arena", {"robot": {"radius": 0.2, "speed": 0.8}, "lidar": {"beams": 180}}),
    ("crossing", {}),
)
CANDIDATES, ELITE, FIRST_SPREAD = 10, 3, 0.5
HIGHEST = {"braking": 1.0}


def merit(client, controller, parameters, scene, settings, episodes, seed):
    """Return the share of goals. A collision is worse than a time-out, and speed breaks ties."""
    plan = make_plan(scene, controller, {"engine": "equations", **settings, **parameters})
    test = evaluate(client, plan.controller, plan.new_agent(), plan.scene, episodes, seed)
    collisions = np.mean(test.outcome == "collision")
    return test.success.mean() - 0.3 * collisions - 0.001 * test.length.mean()


def search(client, controller, trials, generations, episodes, merit=merit):
    plan = make_plan(trials[0][0], controller)
    unused = plan.controller.unused(plan.parameters)
    defaults = structs.asdict(plan.parameters)
    names = [name for name, x in defaults.items() if isinstance(x, float) and name not in unused]
    mean = np.log([defaults[name] for name in names])
    spread, rng = np.full(len(names), FIRST_SPREAD), np.random.default_rng(0)

    def parameters_at(logarithms):
        pairs = zip(names, np.exp(logarithms), strict=True)
        return {name: float(f"{min(x, HIGHEST.get(name, x)):.2g}") for name, x in pairs}

    for seed in range(generations):
        candidates = rng.normal(mean, spread, (CANDIDATES, len(names)))
        candidates[0] = mean
        merits = [
            np.mean([merit(client, controller, tried, *trial, episodes, seed) for trial in trials])
            for tried in map(parameters_at, candidates)
        ]
        elite = candidates[np.argsort(merits)[-ELITE:]]
        mean, spread = elite.mean(axis=0), 0.7 * spread + 0.3 * elite.std(axis=0)
        print(f"mean {merits[0]:.3f}, best {max(merits):.3f}: {parameters_at(mean)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controller")
    parser.add_argument("scene", nargs="?")
    parser.add_argument("--generations", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=32, help="for each candidate and scene")
    parser.add_argument("--seconds", type=float, default=20.0, help="the limit of an episode")
    given = parser.parse_args()
    trials = [(given.scene, {})] if given.scene else MIX
    trials = [(scene, settings | {"time_limit": given.seconds}) for scene, settings in trials]
    with Access() as access:
        search(access.client, given.controller, trials, given.generations, given.episodes)


if __name__ == "__main__":
    main()

"""What the parts share: runs with default settings, and tests on episodes that they never saw."""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import robosim

FIRST_SEED = 100  # the scenes' settings were chosen on lower ones
EPISODES, BASELINE_EPISODES = 200, 100  # a baseline's failures take long to play
HOME = Path.cwd()
AVOIDERS = ("gap", "potential-field", "velocity-obstacles")
# benchmarks/tuning.py found the defaults. These are the best of a few more tries, on its seeds.
TUNED = {
    "thicket": {"gap": {"margin": 0.06, "blind_margin": 0.2, "lookahead": 2, "cornering": 2}},
    "crossing": {
        "gap": {"margin": 1.3, "cornering": 1, "lookahead": 8},
        "potential-field": {"repulsion": 60, "influence": 8, "softening": 2, "vortex": 0}
        | {"mobility": 1, "blind_margin": 0, "braking": 1},
    },
}

seeds_asked_for = None
_runs = {}


def public_data(*names):
    if not (folder := os.environ.get("ROBOSIM_PUBLIC_DATA")):
        sys.exit(f"Set ROBOSIM_PUBLIC_DATA to a folder that holds {Path(*names)}")
    return HOME.joinpath(folder, *names)


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + (seeds_asked_for or count))


def trained(scene, controller=None, count=1, settings=None):
    """Return a run for each of `count` seeds. None is trained twice."""
    runs = []
    for seed in seeds(count):
        if (key := repr((scene, controller, seed, settings))) not in _runs:
            _runs[key] = robosim.train(scene, controller, seed=seed, settings=settings)
        runs.append(_runs[key])
    return runs


def designed(scene, controller, settings=None):
    """Return the one run of a controller that has nothing to learn."""
    return [robosim.train(scene, controller, steps=1, seed=FIRST_SEED, settings=settings)]


def tested(run, episodes, **arguments):
    """Each training seed gets other test episodes."""
    return run.evaluate(episodes, run.stored.plan.seed, **arguments)


def show(title, runs, episodes=EPISODES, **arguments):
    """Test some runs, print what they did, and return the tests."""
    tests = [tested(run, episodes, **arguments) for run in runs]
    measure, form = ("success_rate", ".1%") if tests[0].judged else ("mean_return", ".5g")
    each = [it[measure] for it in tests]
    print(
        f"{title}: {np.mean(each):{form}} ({', '.join(format(it, form) for it in each)}) in "
        f"{episodes} episodes, after {', '.join(f'{run.steps:,}' for run in runs)} steps"
    )
    means = {
        name: np.mean([np.nan if it[name] is None else it[name] for it in tests])
        for name in ("mean_steps", "mean_return", *tests[0].each.figures)
    }
    endings = sum((Counter(it.outcomes) for it in tests), Counter())
    words = [f"{name} {it:.4g}" for name, it in (dict(endings) | means).items()]
    print(f"    {', '.join(words)}", flush=True)
    return tests


def show_baselines(runs, *controllers, episodes=BASELINE_EPISODES, **arguments):
    """Play the first run's episodes with each of these in place of what it learned."""
    for it in controllers:
        show(f"  -c {it}", runs[:1], episodes, controller=it, **arguments)


def avoiders(scene, settings=None):
    """Return a run of each baseline that steers by lidar, by its name."""
    tuned, settings = TUNED.get(scene, {}), settings or {}
    return {name: designed(scene, name, tuned.get(name, {}) | settings) for name in AVOIDERS}


def show_avoiders(scene, episodes=BASELINE_EPISODES, settings=None):
    for name, runs in avoiders(scene, settings).items():
        show(f"  {name}", runs, episodes)


def show_planner(scene):
    """The navigator with its straight follower maps what it sees, and learns nothing."""
    runs = designed(scene, "navigator", {"follower": "straight"})
    show("  the planner", runs, BASELINE_EPISODES)

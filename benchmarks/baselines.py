"""Each headline of the README, beside what can be had with no learning, on the same episodes.

A baseline is what `robosim eval -c` takes. On a rover there is also the navigator's planner with
its straight follower, which maps what it sees and learns nothing. `robots` reads the folder that
ROBOSIM_PUBLIC_DATA names.
The baselines of the rig, the balancer and the hexapod are in their own scripts.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
from places import public_data
from public_robots import ROBOTS
from robots import BULLETS
from trials import main, show_rates

from robosim import train

EPISODES, BASELINE_EPISODES = 200, 64  # for each seed; a baseline's failures take long to play


def show(title, tests):
    show_rates(title, [it.success_rate for it in tests])
    print(f"    mean steps: {np.mean([it.mean_steps for it in tests]):.0f}", flush=True)


def compare(scene, *baselines, seeds=1):
    """Return the scene's default runs. Each training seed gets other test episodes."""
    runs, name = [train(scene, seed=seed) for seed in range(seeds)], Path(scene).name
    steps = ", ".join(f"{run.steps:,}" for run in runs)
    tests = [run.evaluate(EPISODES, seed) for seed, run in enumerate(runs)]
    show(f"{name}, learned in {steps} steps", tests)
    for it in baselines:
        tests = [run.evaluate(BASELINE_EPISODES, n, controller=it) for n, run in enumerate(runs)]
        show(f"  -c {it}", tests)
    return runs


def planner(scene):
    run = train(scene, "navigator", steps=1, settings={"follower": "straight"})
    show("  the planner with a straight follower", [run.evaluate(BASELINE_EPISODES)])


def arena(client):
    compare("arena", "random", "straight")
    planner("arena")


def robots(client):
    for file in [
        *(Path(public_data(), "robots", it) for it in ROBOTS),
        BULLETS / "husky/husky.urdf",
    ]:
        compare(file, "straight")
        planner(file)


def cartpole(client):
    compare("cartpole", "random", "lqr")


def traps(client):
    runs = compare("traps", "policy_over_options=random", "policy_over_options=seek", seeds=5)
    planner("traps")
    return runs


def rooms(client):
    runs = compare("rooms", "policy_over_options=random", "seek=straight")
    planner("rooms")
    return runs


def crossing(client):
    compare("crossing", "random", "straight")
    planner("crossing")


if __name__ == "__main__":
    main(arena, robots, cartpole, traps, rooms, crossing)

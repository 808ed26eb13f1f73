"""How well the default settings learn the arena, the pole and the grids."""

import numpy as np
from trials import main, show_rates, success_rate, tested

from robosim import train
from robosim.runs.playback import optimality

SEEDS = range(10)


def lengths(runs, episodes, **settings):
    return np.array([tested(run, episodes, **settings).length for run in runs])


def arena(client):
    for title, seeds, arguments in (
        ("q-learning", 5, {}),
        ("td-lambda", 2, {"controller": "td-lambda"}),
        ("q-learning with no spin mask", 2, {"settings": {"spin_mask": False}}),
    ):
        tests = [train("arena", seed=it, **arguments).evaluate(200, it) for it in range(seeds)]
        show_rates(f"arena, {title}", [it.success_rate for it in tests])
        for figure in ("stopped_share", "mean_speed", "path_ratio"):
            print(f"  {figure}:", *(f"{it[figure]:.3f}" for it in tests), flush=True)


def cartpole(client):
    for controller in ("q-learning", "td-lambda", "actor-critic"):
        runs = [train("cartpole", controller, seed=seed) for seed in SEEDS]
        means = lengths(runs, 100).mean(axis=1)
        print(f"cartpole, {controller}: the worst seed averages {means.min():.1f} of 500 steps")
        if controller != "actor-critic":
            held = (lengths(runs, 3, time_limit=2000.0) == 100_000).all(axis=1)
            print(
                f"  {held.sum()} of {len(runs)} seeds hold 100,000 steps, 3 times in 3", flush=True
            )


def swingup(client):
    runs = [train("swingup", seed=seed) for seed in SEEDS]
    show_rates("swingup", (lengths(runs, 200) == 1000).mean(axis=1))
    print(f"  the slowest seed trained for {max(it.summary.seconds for it in runs):.0f} s")


def grids(client):
    for slip in (0.0, 0.2):
        gaps = [
            optimality(client, train("grid", seed=seed, settings={"slip": slip}).stored)
            for seed in range(20)
        ]
        short = np.array([1 - gap.optimal / gap.learned for gap in gaps])
        optimal, worst = np.sum(short < 1e-9), short.max()
        print(f"grid, slip {slip}: {optimal} of 20 are optimal; the worst is {worst:.2%} short")
    for scene in ("maze", "four-rooms"):
        rate = success_rate(train(scene), 100, **{"as": "rover"})
        show_rates(f"{scene}, learned as a grid and driven in Bullet", [rate])


if __name__ == "__main__":
    main(arena, cartpole, swingup, grids)

"""Default training on scenes with some numbers changed, tested on 100 episodes each.

Prints a row of a Markdown table for each variant, with the costs of its dearest seed.
Name the parts to run, or none for all.
"""

import argparse
import time
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
from trials import cpu_seconds, tested

from robosim import train
from robosim.client.access import Access

EPISODES, DRAWN = 100, 20


def rovers(rng):
    yield "arena", {"robot.radius": 0.33, "bounds": [-6, -6, 6, 6], "clutter.gap": 1.0}
    yield "arena", {"robot.speed": 1.5}
    yield "arena", {"delay": 1}
    yield "arena", {"dt": 0.05}


def poles(rng):
    yield "cartpole", {"pole_length": 3}
    yield "cartpole", {"track_limit": 0.4}
    yield "cartpole", {"delay": 2}
    yield "cartpole", {"steps": 200_000, "seed": 4441}


def short_pole_runs(rng):
    yield "cartpole", {"steps": 100_000}


def grids(rng):
    yield "grid", {"rows": 30, "columns": 30, "obstacles": 180}


def maze(rng):
    yield "maze", {}


def random_rovers(rng):
    """The arena grows with a robot of more than 0.15 m. A step of delay is 0.2 s."""
    for _ in range(DRAWN):
        radius = between(rng, 0.04, 0.35)
        robot = {"robot.radius": radius, "robot.speed": between(rng, 0.15, 1.5)}
        senses = {"lidar.beams": round(between(rng, 5, 360)), "delay": int(rng.integers(2))}
        yield "arena", robot | senses | {"variables.scale": round(max(1, radius / 0.15), 2)}


def random_poles(rng):
    for _ in range(DRAWN):
        yield "cartpole", {"pole_length": between(rng, 0.3, 3), "cart_mass": between(rng, 0.25, 4)}


PARTS = (rovers, poles, short_pole_runs, grids, maze, random_rovers, random_poles)


def between(rng, low, high):
    """Draw evenly on a logarithmic scale."""
    return round(low * (high / low) ** rng.random(), 2)


def measure(scene, change, seeds, engine):
    settings = dict(change) | ({"engine": engine} if scene in ("arena", "cartpole") else {})
    first, rows = settings.pop("seed", 0), []
    for seed in range(first, first + seeds):
        began = np.array([time.perf_counter(), cpu_seconds()])
        run = train(scene, seed=seed, settings=settings)
        seconds, test = [time.perf_counter(), cpu_seconds()] - began, tested(run, EPISODES)
        rows.append((100 * test.success.mean(), test.length.mean(), run.steps, *seconds))
    success, length, steps, seconds, busy = np.transpose(rows)
    title = " ".join([scene, *(f"{key}={value}" for key, value in change.items())])
    print(
        f"| `{title}` | {success.mean():.1f}% | {success.min():.0f}% "
        f"| {length.min():.0f} to {length.max():.0f} | {steps.max():,.0f} | {seconds.max():.0f} "
        f"| {busy.max():.0f} |",
        flush=True,
    )


def main():
    named = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(named))
    parser.add_argument("--seeds", type=int, default=5, help="runs of each variant")
    parser.add_argument("--draw", type=int, default=0, help="the seed of the random variants")
    parser.add_argument("--engine", default="bullet", choices=("bullet", "equations"))
    options = parser.parse_args()
    if strays := set(options.parts) - named.keys():
        parser.error(f"there is no part called {min(strays)}")
    print("| variant | success | worst seed | episode's steps | steps | seconds | CPU seconds |")
    print("| --- " * 7 + "|")
    with Access(), TemporaryDirectory() as scratch, chdir(scratch):
        for name in options.parts or named:
            for scene, change in named[name](np.random.default_rng(options.draw)):
                measure(scene, change, options.seeds, options.engine)


if __name__ == "__main__":
    main()

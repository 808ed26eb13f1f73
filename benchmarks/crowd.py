"""Measures the figures of `crowd` in docs/results.md: python benchmarks/crowd.py [PART]

`results` trains the default learner in Bullet, and tests it beside the three rules and among robots
that run them. `scaling` times a step against the number of robots. `tune RULE` improves a rule's
parameters from those in the scene, by equations and on seeds below 100.
"""

import argparse
import os
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from tuning import search

import robosim
from robosim.client.private import Access
from robosim.training.evaluation import evaluate
from robosim.training.loop import VALIDATION
from robosim.training.plan import make_plan
from robosim.world.loader import load_scene
from robosim.world.world import build_world

RULES = ("gap", "potential-field", "velocity-obstacles")
FIRST_SEED = 100  # the scene's settings were chosen on lower ones
ROBOTS, GUESTS = 16, 4  # in an arena; and of those, how many run the network among a rule's
DT = 0.2


def trip_seconds(test, chosen=True):
    """Return the mean time of the trips that reached their goals."""
    return DT * test.length[test.success & chosen].mean()


def words(test, chosen=None):
    chosen = np.ones_like(test.success) if chosen is None else chosen
    collisions = np.mean(test.outcome[chosen] == "collision")
    return (
        f"{test.success[chosen].mean():.2%} of {chosen.sum()} goals, {collisions:.2%} collisions, "
        f"trips of {trip_seconds(test, chosen):.2f} s"
    )


def among(network, rule):
    """Return a controller for a few robots of each arena to run a network, and the rest a rule."""

    class Mixed(network.controller):
        def __init__(self, context):
            super().__init__(context)
            self.rule = rule.controller(context._replace(agent=rule.new_agent()))

        def act(self, view):
            commands = np.array(self.spec.details["motions"])[super().act(view)]
            guests = np.arange(self.spec.copies) % ROBOTS < GUESTS
            return np.where(guests[:, None], commands, self.rule.act(view))

    return Mixed


def results(client, given):
    """Every test plays the same 16 layouts, which no run has trained on."""
    settings, episodes, runs = {"engine": given.engine}, given.episodes, []
    with TemporaryDirectory() as folder:
        for seed in range(FIRST_SEED, FIRST_SEED + given.seeds):
            began, out = time.perf_counter(), Path(folder, str(seed))
            runs.append(run := robosim.train("crowd", seed=seed, settings=settings, out=out).stored)
            seconds, plan = time.perf_counter() - began, run.plan
            test = evaluate(client, plan.controller, run.agent(), plan.scene, episodes, FIRST_SEED)
            print(f"dqn, seed {seed}, trained in {seconds:.0f} s: {words(test)}", flush=True)

    rules = {name: make_plan("crowd", name, settings) for name in RULES}
    for name, rule in rules.items():
        test = evaluate(client, rule.controller, rule.new_agent(), rule.scene, episodes, FIRST_SEED)
        print(f"{name}: {words(test)}", flush=True)

    episodes //= 2
    plan, guests = runs[0].plan, np.arange(episodes) % ROBOTS < GUESTS
    for name, rule in rules.items():
        test = evaluate(
            client, among(plan, rule), runs[0].agent(), plan.scene, episodes, FIRST_SEED
        )
        print(f"{GUESTS} of dqn among {name}: {words(test, guests)}")
        print(f"    the others: {words(test, ~guests)}", flush=True)


def scaling(client, given):
    """Time one arena in this process. The robots spin, so that no episode ends."""
    for robots in (2, 4, 8, 16, 32):
        scene = load_scene("crowd", {"engine": given.engine, "robots": robots})
        with closing(build_world(scene, robots)) as world:
            spin = np.tile([0.0, 1.0], (robots, 1))
            world.reset(0)
            world.step(spin)
            began = time.process_time()
            for _ in range(200):
                world.step(spin)
            print(f"{robots} robots: {(time.process_time() - began) / 200 * 1e3:.2f} ms a step")


def merit(client, controller, parameters, scene, settings, episodes, seed):
    """Reward short trips. Each 1% of goals that is missed costs 0.3 s, and below 99.5% 1.3 s."""
    plan = make_plan(scene, controller, {"engine": "equations", **settings, **parameters})
    test = evaluate(
        client, plan.controller, plan.new_agent(), plan.scene, episodes, seed, VALIDATION
    )
    missed = 1 - test.success.mean()
    return -trip_seconds(test) - 30 * missed - 100 * max(missed - 0.005, 0)


def tune(client, given):
    trial = "crowd", {"time_limit": 40.0}
    search(client, given.rule, [trial], given.generations, given.episodes, merit)


def main():
    parts = {part.__name__: part for part in (results, scaling, tune)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="results")
    parser.add_argument("rule", nargs="?", choices=RULES, default=RULES[0])
    parser.add_argument("--engine", choices=("bullet", "equations"), default="bullet")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=2048, help="in each test")
    parser.add_argument("--generations", type=int, default=6, help="of ten candidates")
    given = parser.parse_args()
    with Access() as access:
        parts[given.part](access.client, given)


if __name__ == "__main__":
    main()

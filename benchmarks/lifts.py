"""Lifts: the rules and the learned dispatcher, on the same 100 unseen hours of each traffic.

python benchmarks/lifts.py tune
python benchmarks/lifts.py rules
python benchmarks/lifts.py learned [--seeds N...] [--runs FOLDER...]
"""

import argparse
from functools import cache
from itertools import product
from tempfile import TemporaryDirectory

import robosim
from robosim.client.private import PrivateService
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan

HOURS, TEST_SEED, TUNING_SEED = 100, 0, 1
UP_TRAFFIC = 0, 2, 4  # people a minute
FULL_AT, COUNTS = (0.5, 0.75, 1), (0, 1, 2, 3, 4, 9)
CHOICES = {
    "sectors": {"reach_down": COUNTS, "reach_up": COUNTS},
    "highest-first": {"calls_each": COUNTS},
    "longest-wait": {"calls_each": COUNTS, "margin": (-30, -20, -10, 0, 10)},
}


def measures_of(client, rule, seed, **keys):
    plan = make_plan("lifts", rule, keys)
    return evaluate(client, plan.controller, plan.new_agent(), plan.scene, HOURS, seed).pooled()


def print_row(name, up_traffic, measures):
    print(
        f"{name}, {up_traffic} up: {measures['mean_wait']:.1f} s, "
        f"{measures['mean_squared_wait']:.0f} s², {measures['mean_system_time']:.1f} s in all, "
        f"{measures['share_over_60']:.2%} over 60 s",
        flush=True,
    )


def tune(client, _):
    """Try every pair of the settings for turning, and then each load for passing."""

    @cache
    def cost(rule, **keys):
        return measures_of(client, rule, TUNING_SEED, **keys)["mean_squared_wait"]

    def best_of(rule, tries):
        return min(tries, key=lambda keys: cost(rule, **keys))

    for rule, choices in CHOICES.items():
        grid = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
        best = best_of(rule, grid)
        best = best_of(rule, [best | {"full_at": load} for load in FULL_AT])
        plain = cost(rule, **dict.fromkeys(choices, 0))
        print(f"{rule}: {plain:.0f} s² plain, and {cost(rule, **best):.0f} s² with {best}")


def rules(client, _):
    for up in UP_TRAFFIC:
        for rule in CHOICES:
            print_row(rule, up, measures_of(client, rule, TEST_SEED, up_traffic=up))


def learned(_, given):
    with TemporaryDirectory() as folder:
        trained = (robosim.train("lifts", seed=n, out=f"{folder}/{n}") for n in given.seeds)
        for run in map(robosim.load, given.runs) if given.runs else trained:
            for up in UP_TRAFFIC:
                measures = run.evaluate(HOURS, TEST_SEED, settings={"up_traffic": up})
                print_row(f"ppo from seed {run.stored.plan.seed}", up, measures)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tune, rules, learned)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    parser.add_argument("--runs", nargs="+", help="folders to test, in place of training")
    arguments = parser.parse_args()
    with PrivateService() as service, robosim.connect(service.address) as connection:
        parts[arguments.part](connection, arguments)

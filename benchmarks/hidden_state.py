"""Planning and learning with a hidden state.

    python benchmarks/hidden_state.py solve FOLDER      start values of the .pomdp files in a folder
    python benchmarks/hidden_state.py learn FOLDER      PSR learning on six of Cassandra's problems
    python benchmarks/hidden_state.py lost              lost in four rooms

Settings were tuned on seeds below 100.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import robosim
from robosim.client.connection import Client
from robosim.client.private import PrivateService
from robosim.errors import BadInput
from robosim.learning.controller import Agent
from robosim.learning.evaluation import evaluate
from robosim.learning.plan import make_plan, retuned
from robosim.learning.psr.fitting import Fit
from robosim.learning.psr.prediction_error import prediction_error
from robosim.learning.psr.record import recorded
from robosim.learning.psr.spectral import learn_psr
from robosim.world.loader import load_scene
from robosim.world.world import build_world

PROBLEMS = ("tiger.95", "paint.95", "shuttle.95", "cheese.95", "4x3.95", "network")
METHODS = ("spectral", "normalised", "refined")
STEPS, TEST_EPISODES = 100_000, 512


def solve(folder):
    print("| file | states | start value | PSR dimension | CPU seconds |\n|---|---|---|---|---|")
    for path in sorted(folder.iterdir()):
        began = time.process_time()
        try:
            found = robosim.solve(path)
        except BadInput as error:
            print(f"| {path.name} | {error} |")
            continue
        facts = found["states"], f"{found['start_value']:.5f}", found["psr_dimension"]
        row(path.name, *facts, f"{time.process_time() - began:.1f}")


def trained(client, scene, controller, seed, **keys):
    with TemporaryDirectory() as out:
        run = robosim.train(
            scene, controller, seed=seed, settings=keys, out=out, connect=client.address
        )
    return run.stored.plan, run.stored.progress.agent


def earned(client, plan, agent, seed):
    """Return the mean discounted return. Every policy meets the same test episodes of a seed."""
    total = 0.0

    def add(lane, step):
        nonlocal total
        total += step.reward @ plan.scene.discount ** (lane.reply["length"] - 1)

    evaluate(client, plan.controller, agent, plan.scene, TEST_EPISODES, seed, on_step=add)
    return total / TEST_EPISODES


def learn_once(client, scene, truth, informed, seed):
    """Fit every method to the same record. Return their errors, ranks and shares of the best."""
    best = earned(client, *informed, seed)
    plan, agent = trained(client, scene, "psr", seed, steps=STEPS, copies=300, method="spectral")
    errors, ranks, shares = {}, {}, {}
    for method in METHODS:
        agent = replace(agent, parameters=retuned(plan.parameters, {"method": method}))
        shares[method] = earned(client, plan, agent, seed) / best
        found = Fit.from_tables(agent.tables)
        errors[method] = prediction_error(found.psr, found.signals, truth, seed)
        ranks[method] = found.psr.rank
    record = recorded(agent.tables, truth.actions)
    scaled = learn_psr(record, scaled=True, trimmed=False)
    errors["scaling alone"] = prediction_error(scaled, record.signals, truth, seed)
    alpha = {"start": 1.0, "visits": 10, "power": 0.8}
    memoryless = trained(client, scene, "q-learning", seed, steps=STEPS, copies=250, alpha=alpha)
    shares["q-learning"] = earned(client, *memoryless, seed) / best
    ratios = {name: errors[name] / errors["spectral"] for name in ("scaling alone", *METHODS[1:])}
    return {
        "spectral error": errors["spectral"],
        **{f"error ratio, {name}": ratio for name, ratio in ratios.items()},
        **{f"rank, {name}": rank for name, rank in ranks.items()},
        "true model earns": best,
        **{f"share, {name}": share for name, share in shares.items()},
    }


def learn(client, folder, seeds):
    """Print medians over the seeds, and the default method's worst share."""
    everything = []
    for problem in PROBLEMS:
        scene = load_scene(folder / f"{problem}.POMDP")
        plan = make_plan(scene, "belief", {"heed_rewards": True})
        truth, informed = build_world(scene).pomdp, (plan, Agent(plan.parameters))
        runs = [learn_once(client, scene, truth, informed, seed) for seed in seeds]
        if not everything:
            row("problem", *runs[0], "worst share, refined")
        summarise(problem, runs)
        everything += runs
    summarise("all", everything)


def summarise(name, runs):
    medians = [f"{np.median([run[key] for run in runs]):.3g}" for key in runs[0]]
    row(name, *medians, f"{min(run['share, refined'] for run in runs):.3g}")


def lost(client, seeds):
    row("controller", "success", "within 100 steps", "mean steps", "discounted return")
    for name, scene, controller, keys, runs in (
        ("belief", "lost", "belief", {}, 1),
        ("belief, QMDP", "lost", "belief", {"planner": "qmdp"}, 1),
        ("memoryless Q-learning", "lost", "q-learning", {"copies": 128}, len(seeds)),
        ("random", "lost", "random", {"steps": 100}, 1),
    ):
        results = []
        for seed in seeds[:runs]:
            plan, agent = trained(client, scene, controller, seed, **keys)
            results.append(evaluate(client, plan.controller, agent, plan.scene, 200, seed))
        success, length, score = (
            np.concatenate([getattr(it, key) for it in results])
            for key in ("success", "length", "score")
        )
        rates = f"{success.mean():.1%}", f"{np.mean(success & (length <= 100)):.1%}"
        value = np.mean(score * plan.scene.discount ** (length - 1))
        row(name, *rates, f"{length.mean():.1f}", f"{value:.3f}")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["solve", "learn", "lost"])
    parser.add_argument("folder", type=Path, nargs="?", help="where the .pomdp files are")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    if given.part != "lost" and not given.folder:
        parser.error(f"{given.part} needs a folder")
    if given.part == "solve":
        return solve(given.folder)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    with PrivateService() as service, Client(service.address, timeout=120) as client:
        return lost(client, seeds) if given.part == "lost" else learn(client, given.folder, seeds)


if __name__ == "__main__":
    main()

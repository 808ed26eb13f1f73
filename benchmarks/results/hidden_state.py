"""Planning and learning with a hidden state."""

from dataclasses import replace

from robosim_controllers.psr import FittedPsr
from trials import designed, public_data, show, show_baselines, trained

from robosim.learning.controller import Agent
from robosim.studies.measures import prediction_error
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan, retuned
from robosim.world.loader import load_scene
from robosim.world.world import build_world

PROBLEMS = ("tiger.95", "paint.95", "shuttle.95", "cheese.95", "4x3.95", "network")
METHODS = ("spectral", "normalised", "refined")
EPISODES = 512
GATHERING = {"steps": 100_000, "copies": 300, "method": "spectral"}
MEMORYLESS = {"steps": 100_000, "copies": 250, "alpha": {"start": 1.0, "visits": 10, "power": 0.8}}


def lost(client):
    runs = trained("lost", "q-learning", 2, {"copies": 128})
    show("q-learning, with no memory", runs)
    show_baselines(runs, "random")
    show("belief", designed("lost", "belief"))


def psr(client):
    """Fit every method to one record, and set it against planning on the true model."""
    for problem in PROBLEMS:
        scene = load_scene(file := public_data("pomdp", f"{problem}.POMDP"))
        truth = build_world(scene).pomdp
        informed = make_plan(scene, "belief", {"heed_rewards": True})
        learners = trained(file, "psr", 2, GATHERING), trained(file, "q-learning", 2, MEMORYLESS)
        for run, memoryless in zip(*learners, strict=True):
            plan, agent, seed = run.stored.plan, run.stored.progress.agent, run.stored.plan.seed
            best = earned(client, informed, Agent(informed.parameters), seed)
            print(f"{problem}, seed {seed}: the true model earns {best:.4g}")
            for method in METHODS:
                agent = replace(agent, parameters=retuned(plan.parameters, {"method": method}))
                share = earned(client, plan, agent, seed) / best
                found = FittedPsr.from_tables(agent.tables)
                error = prediction_error(found.psr, found.signals, truth, seed)
                print(f"    {method}: {share:.1%} of that, with a prediction error of {error:.4f}")
            share = earned(client, memoryless.stored.plan, memoryless.stored.agent(), seed) / best
            print(f"    q-learning, with no memory: {share:.1%}", flush=True)


def earned(client, plan, agent, seed):
    """Return the mean discounted return. Every policy meets the same test episodes of a seed."""
    total = 0.0

    def add(batch, step):
        nonlocal total
        total += step.reward @ plan.scene.discount ** (batch.reply["length"] - 1)

    evaluate(client, plan.controller, agent, plan.scene, EPISODES, seed, on_step=add)
    return total / EPISODES

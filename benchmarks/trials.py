"""What the learning benchmarks share: default runs on real services, tested on unseen episodes."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from robosim.client.access import Access
from robosim.learning.controller import Agent
from robosim.learning.evaluation import evaluate
from robosim.learning.plan import make_plan
from robosim.learning.training import Progress, Training
from robosim.runs.folder import Run
from robosim.runs.transfer import scene_for


def train(client, scene, controller=None, seed=0, reuse=None, **keys):
    """Train as `robosim train` does, without writing a folder."""
    plan = make_plan(str(scene), controller, keys, seed)
    progress = (
        Progress.reusing(plan, reuse.progress.policy) if reuse else Progress(Agent(plan.parameters))
    )
    Training(client, plan, progress).run()
    return Run(None, plan, progress)


def test(client, run, episodes, scene=None, **keys):
    """Test as `robosim eval` does. Each training seed gets other episodes."""
    scene = scene_for(run, scene and str(scene), keys)
    return evaluate(client, run.plan.controller, run.agent(), scene, episodes, run.plan.seed)


def test_together(client, runs, episodes, **keys):
    """Test several runs' tables in one batch. Return each run's episode lengths."""
    first = runs[0]
    tables = {
        name: np.concatenate([run.progress.policy[name] for run in runs])
        for name in first.progress.policy
    }
    agent = replace(first.agent(tables), learners=len(runs))
    scene = scene_for(first, None, keys)
    results = evaluate(client, first.plan.controller, agent, scene, episodes * len(runs))
    return results.length.reshape(episodes, len(runs)).T


def show_rates(title, rates):
    each = " ".join(f"{100 * rate:.1f}" for rate in rates)
    print(f"{title}: {np.mean(rates):.1%} ({each})", flush=True)


def main(*parts: Callable) -> None:
    """Run the parts that the command line names, or all."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=", ".join(named))
    with Access() as access:
        for name in parser.parse_args().parts or named:
            named[name](access.client)

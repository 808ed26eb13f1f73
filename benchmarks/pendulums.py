"""Measures `model-based`, in Bullet, with its defaults: python benchmarks/pendulums.py [PART ...]

    cartpole, lab-swingup, furuta: the seconds of experience that each needs
    endurance: whether those runs then keep the pole up
    rigs: rigs drawn at random; energy-lqr, told the true numbers, tries any that it fails
    misses: the cart-poles that the table learners cannot hold
    push: the largest push that it survives, beside LQR's
    rival: energy-lqr, told the true rig, and told numbers that are 20% wrong

Its settings were chosen on lower seeds than these, and on other rigs.
"""

import argparse
import os
import sys
import time
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np
from exported import in_c
from robosim_controllers.model_based.memory import PARTS

import robosim
from robosim.client.private import Access
from robosim.runs.folder import StoredRun
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.training.training import Training
from robosim.world.loader import with_keys
from robosim.world.overlay import undotted
from robosim.world.world import build_world

SCENES = ("cartpole", "lab-swingup", "furuta")
FIRST_SEED, SEEDS, STARTS = 1000, 10, 100
RIGS, RIG_SECONDS = 20, 20
ENDURANCE = 100_000  # steps


@dataclass
class Learned:
    """A whole run, and each table that it tried."""

    run: StoredRun
    tables: dict  # by the seconds of experience that each was planned from
    planning: float  # the most CPU seconds between two trials

    @property
    def experience(self):
        return self.run.progress.simulated_seconds

    @property
    def size(self):
        return max(sum(part.nbytes for part in each.values()) for each in self.tables.values())


def learn(client, scene, seed, keys=(), controller="model-based"):
    plan = make_plan(scene, controller, undotted(dict(keys)), seed)
    progress, tables, pauses, ended = Progress(plan.new_agent()), {}, [0.0], []

    def note(batch, step):
        if ended:
            clock, seconds = ended.pop()
            pauses.append(time.process_time() - clock)
            now, last = progress.agent.tables, [{}, *tables.values()][-1]
            if "drives" in now and now["weights"] is not last.get("weights"):
                tables[seconds] = {name: now[name] for name in PARTS}
        if step.ended[0]:
            ended.append((time.process_time(), progress.simulated_seconds))

    training = Training(client, plan, progress)
    training.listeners.append(note)
    training.run()
    return Learned(StoredRun(Path(), plan, progress), tables, max(pauses))


def success(client, run, tables=None, starts=STARTS, keys=()):
    plan, agent = run.plan, run.agent(tables)
    scene = with_keys(plan.scene, undotted(dict(keys)))
    return evaluate(client, plan.controller, agent, scene, starts, plan.seed).success.mean()


def seconds_needed(client, learned):
    """Return the experience behind the first table that succeeds from 99% of unseen starts."""
    for seconds, tables in learned.tables.items():
        if all(success(client, learned.run, tables, starts) >= 0.99 for starts in (4, STARTS)):
            return seconds
    return np.inf


def spread(values):
    return f"median {np.median(values):.3g}, worst {np.max(values):.3g}"


@cache
def runs_of(client, scene):
    return [learn(client, scene, FIRST_SEED + n) for n in range(SEEDS)]


def seeds(scene, client):
    runs = runs_of(client, scene)
    print(f"it stops after {spread([each.experience for each in runs])} s")
    print(f"planning takes {spread([each.planning for each in runs])} CPU seconds")
    print(f"the largest table has {max(each.size for each in runs):,} bytes")
    needed = [seconds_needed(client, each) for each in runs]
    print(f"99% after {spread(needed)} s: {np.round(needed, 1)}")
    print(f"in the end: {min(success(client, each.run) for each in runs):.0%} at worst", flush=True)


def endurance(client):
    for scene in SCENES:
        count = count_lasting(client, runs_of(client, scene))
        print(f"{scene}: {count} of {SEEDS} hold for {ENDURANCE:,} steps", flush=True)


def count_lasting(client, runs):
    """Count the runs that last one long episode. They play as exported to C, which is quicker."""
    policies = []
    for each in runs:
        folder = Path(f"{each.run.plan.scene.name}-{each.run.plan.seed}")
        folder.mkdir()
        policies.append(
            in_c(robosim.Run(replace(each.run, folder=folder), client.address), folder)()
        )
    scene = runs[0].run.plan.scene
    world = build_world(with_keys(scene, {"time_limit": ENDURANCE * scene.dt}), len(runs))
    reply, fallen = world.reset(FIRST_SEED), np.zeros(len(runs), bool)
    for _ in range(ENDURANCE):
        pairs = zip(policies, reply["observation"], strict=True)
        reply = world.step(np.array([policy.act(observation) for policy, observation in pairs]))
        fallen |= reply["terminated"]
    world.close()
    return np.count_nonzero(~fallen)


def rigs(client):
    for seed in range(FIRST_SEED, FIRST_SEED + RIGS):
        scene, keys = random_rig(seed)
        learned = learn(client, scene, seed, keys | {"steps": round(RIG_SECONDS / keys["dt"])})
        rate = success(client, learned.run)
        print(f"{scene} {keys}\n  {rate:.0%} after {learned.experience:.1f} s", end="; ")
        print(f"planning {learned.planning:.2f} CPU seconds, {learned.size:,} bytes", flush=True)
        if rate < 0.99:
            designed = learn(client, scene, seed, keys | {"steps": 1}, "energy-lqr")
            print(f"  energy-lqr: {success(client, designed.run):.0%}", flush=True)


def rival(client):
    for scene in SCENES:
        rates = []
        for error, signs in [(0.0, 0), *((0.2, signs) for signs in range(10, 15))]:
            keys = {"steps": 1, "rig_error": error} | ({"error_seed": signs} if error else {})
            run = learn(client, scene, FIRST_SEED, keys, "energy-lqr").run
            rates.append(success(client, run, starts=40 if error else STARTS))
        each = ", ".join(f"{rate:.1%}" for rate in rates[1:])
        print(f"{scene}: true {rates[0]:.1%}; wrong {np.mean(rates[1:]):.1%} ({each})")


def misses(client):
    for keys in ({"pole_length": 0.3, "cart_mass": 0.1}, {"dt": 0.08}):
        runs = [learn(client, "cartpole", FIRST_SEED + n, keys) for n in range(3)]
        rates = [f"{success(client, each.run):.0%}" for each in runs]
        print(f"cartpole {keys}: {', '.join(rates)}", flush=True)


def push(client):
    keys = {"friction": 0.1, "noise": [0.002, 0.02, 0.002, 0.02], "push.force": 5.0}
    designed = learn(client, "cartpole", FIRST_SEED, keys | {"steps": 1}, "lqr")
    print(f"lqr: {largest_push(client, designed.run)} N")
    runs = [learn(client, "cartpole", FIRST_SEED + n, keys) for n in range(SEEDS)]
    print(f"model-based: {[largest_push(client, each.run) for each in runs]} N", flush=True)


def largest_push(client, run):
    """Bisect for the most newtons, in halves, under which 95 episodes of 100 last."""
    survived, failed = 0.0, 32.0
    while failed - survived > 0.5:
        force = (survived + failed) / 2
        if success(client, run, keys={"push.force": force}) >= 0.95:
            survived = force
        else:
            failed = force
    return survived


def random_rig(seed):
    """Return a scene and its settings. Every fourth is a rotary pendulum."""
    rng = np.random.default_rng(seed)

    def between(low, high):
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")

    rate = int(rng.choice([50, 100, 200]))
    common = {"dt": 1 / rate, "delay": int(rng.integers(3)), "substeps": 400 // rate}
    common |= {"encoders.zero_error": round(rng.uniform(-0.02, 0.02), 3)}
    if seed % 4 == 3:
        length = between(0.15, 0.4)
        size = length / 0.129
        torque = between(0.02, 0.05) * size**2
        return "furuta", common | {
            "pole_length": length,
            "pole_mass": between(0.015, 0.04) * size,
            "arm_length": between(0.07, 0.11) * size**0.5,
            "arm_inertia": between(1.5e-4, 4e-4) * size**2,
            "arm_limit": between(1.5, 3),
            "torque": torque,
            "friction": torque * between(0.01, 0.04),
            "motor.dead_zone": 5 * between(0.02, 0.15),
        }
    length, cart = between(0.15, 1.5), between(0.3, 2)
    return "lab-swingup", common | {
        "pole_length": length,
        "pole_mass": cart * between(0.05, 0.4),
        "cart_mass": cart,
        "track_limit": between(0.25, 1.5) * max(1, length),
        "force": cart * between(8, 40),
        "friction": between(0.02, 0.12),
        "stiction": cart * between(0.1, 0.8),
        "motor.free_speed": between(1.5, 5) * max(1, length) ** 0.5,
        "motor.dead_zone": 12 * between(0.02, 0.15),
        "motor.lag": between(0.002, 0.02),
    }


def main():
    parts = {scene: partial(seeds, scene) for scene in SCENES}
    parts |= {part.__name__: part for part in (endurance, rigs, misses, push, rival)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(parts)}; by default all")
    names = parser.parse_args().parts or parts
    if strays := set(names) - parts.keys():
        parser.error(f"there is no part called {min(strays)}")
    with Access() as access, TemporaryDirectory() as scratch, chdir(scratch):
        learn(access.client, "cartpole", 0)  # so that no pause includes loading compiled code
        for name in names:
            print(f"\n# {name}", flush=True)
            parts[name](access.client)


if __name__ == "__main__":
    main()

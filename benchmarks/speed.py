"""robosim against its peers, in turn within one run: medians of paired ratios.

The peers are an extra: pip install ".[dev,bench]". Run it on an otherwise idle machine. The
TurtleBot3 and the warehouse are found in the folder that ROBOSIM_PUBLIC_DATA names. ROBOSIM_EARLIER
is the `robosim` command of an earlier release, against which some commands are timed.
"""

import argparse
import contextlib
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import gymnasium
import peers
import psutil

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from serving import ask, plain, serving

from robosim import connect
from robosim.client.private import Access
from robosim.training.evaluation import evaluate
from robosim.training.plan import make_plan
from robosim.training.progress import Progress
from robosim.training.training import Training
from robosim.world.loader import load_scene

ROBOSIM = [sys.executable, "-P", "-m", "robosim"]
TURTLEBOT = "robots/turtlebot3/turtlebot3_description/urdf/turtlebot3_burger.urdf.xacro"
WAREHOUSE = "rosmap/nav2_warehouse/warehouse.yaml"
SEEDS = itertools.count()  # each round has new ones
EQUATIONS = ("--set", "engine=equations")
ONLY_LEARNING = ("--set", "validation=false")


def run(*arguments, watch_memory=False):
    """Run a command. Return its JSON, its seconds from launch to end, and its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*ROBOSIM, *map(str, arguments), "--json", "--out", Path(folder, "out")]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        while watch_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.5)
        result = json.loads(process.communicate()[0])
    return {**result, "wall": time.perf_counter() - began, "MB": peak / 1e6}


def train(scene, copies, steps, *arguments, **options):
    budget = "--copies", copies, "--steps", steps
    return run("train", scene, *budget, *arguments, "--no-report", **options)


def steps_a_second(*arguments):
    result = train(*arguments, *ONLY_LEARNING)
    return result["steps"] / result["seconds"]


def against_ir_sim(source, copies, steps, *arguments):
    scene, result = load_scene(source), train(source, copies, steps, *arguments)
    peer = peers.ir_sim(scene.lidar.beams, scene.lidar.field_of_view, scene.dt)
    return result["simulated_seconds"] / result["seconds"], peer


def connected_cartpoles(steps, copies=1024):
    with serving() as service:
        return steps_a_second("cartpole", copies, steps, *EQUATIONS, "--connect", service.address)


def cartpole_equations():
    ours = connected_cartpoles(20_000_000)
    return {
        "steps/s : Gymnasium's vector": (ours, peers.gymnasium_vector(1024)),
        "steps/s : EnvPool": (ours, peers.env_pool(1024)),
    }


def best_batch():
    """Each side at the better of two large batches."""
    ours = max(connected_cartpoles(60_000_000, copies) for copies in (8192, 32_768))
    return {"steps/s : jitted JAX": (ours, max(map(peers.jax_q_learning, (2048, 16_384))))}


def busy_machine():
    """The same, while two other processes compute without pause."""
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        rates = connected_cartpoles(8_000_000), peers.gymnasium_vector(1024)
    finally:
        for process in others:
            process.kill()
    return {"steps/s : Gymnasium's vector": rates}


def plain_client():
    """One copy of `cliff` by a REQ socket and JSON, which the port relays, and by our client."""
    with serving() as service, plain(service.address) as socket, connect(service.address) as client:
        token = ask(socket, {"op": "open", "scene": "cliff"})["world"]
        ask(socket, {"op": "reset", "world": token})
        (world := client.open("cliff")).reset()
        step = {"op": "step", "world": token, "action": [0]}
        rates = in_turn(lambda: ask(socket, step), lambda: world.step([0]))
    return {"steps/s by JSON : by robosim.connect": rates}


def cartpole_bullet():
    ours = steps_a_second("cartpole", 128, 1_600_000)
    return {"steps/s : bare PyBullet on one core": (ours, peers.bare_cartpoles())}


def arena_equations():
    return {"simulated s/s : ir-sim": against_ir_sim("arena", 512, 1_500_000, *EQUATIONS)}


def arena_bullet():
    return {"simulated s/s : ir-sim": against_ir_sim("arena", 128, 100_000)}


def arena_mujoco():
    scene, result = load_scene("arena"), train("arena", 128, 100_000, *ONLY_LEARNING)
    peer = peers.mujoco_rovers(128, scene.lidar.beams, scene.lidar.field_of_view, scene.dt)
    return {"simulated s/s : MuJoCo": (result["simulated_seconds"] / result["seconds"], peer)}


def dqn_seconds(seed):
    """Seconds of default learning until the greedy policy earns 475, tests left out."""
    plan = make_plan("cartpole", "dqn", {"engine": "equations"}, seed)
    progress = Progress(plan.new_agent())

    def test(*_):
        nonlocal due
        if progress.steps >= due and not training.stopped:
            began, due = time.perf_counter(), due + 2048
            agent = replace(progress.agent, tables=dict(progress.agent.tables))
            results = evaluate(client, plan.controller, agent, plan.scene, 50, seed + 1000)
            training.stopped = results.summary()["mean_return"] >= 475
            client.paused_seconds += time.perf_counter() - began

    with Access() as access:
        client, due = access.client, 2048
        training = Training(client, plan, progress)
        training.listeners.append(test)
        training.run()
    assert training.stopped
    return progress.seconds


def dqn():
    """Each is tested on 50 episodes after every 2,048 steps, and stops at its first 475."""
    seeds = [next(SEEDS) for _ in range(3)]
    theirs = sum(peers.ppo_seconds(seed, 475) for seed in seeds)
    return {"PPO's seconds of learning : ours": (theirs / 3, sum(map(dqn_seconds, seeds)) / 3)}


def turtlebot():
    source = str(Path(os.environ["ROBOSIM_PUBLIC_DATA"], TURTLEBOT))
    return {"simulated s/s : ir-sim": against_ir_sim(source, 128, 100_000)}


def in_turn(ours, theirs):
    """Return the calls a second of two functions, from ten short turns after one to warm up."""
    turns = [[peers.rate_of(step, 0.2) for step in (ours, theirs)] for _ in range(11)]
    return tuple(map(statistics.mean, zip(*turns[1:], strict=True)))


def make_vec():
    ours = gymnasium.make_vec("robosim/CartPole-v0", 1024, settings={"engine": "equations"})
    theirs = gymnasium.make_vec("CartPole-v1", 1024)
    rates = in_turn(peers.random_play(ours), peers.random_play(theirs))
    return {"steps/s : Gymnasium's vector": tuple(1024 * rate for rate in rates)}


def make_cartpole():
    ours = gymnasium.make("robosim/CartPole-v0", settings={"engine": "equations"})
    theirs = gymnasium.make("CartPole-v1")
    return {"steps/s : CartPole-v1": in_turn(peers.random_play(ours), peers.random_play(theirs))}


def make_arena():
    scene = load_scene("arena")
    theirs = peers.ir_sim_play(scene.lidar.beams, scene.lidar.field_of_view, scene.dt)
    with gymnasium.make("robosim/Arena-v2") as ours:
        return {"steps/s : ir-sim": in_turn(peers.random_play(ours), theirs)}


def one_world():
    """A plain client's single world of 256 rovers in Bullet."""

    def rate(workers):
        with serving("--workers", workers) as service, connect(service.address) as client:
            world = client.open("arena", 256)
            world.reset()
            return 256 * peers.rate_of(lambda: world.step([0] * 256))

    return {"steps/s on every core : on one": (rate(100), rate(1))}


def launch():
    """The default run, from its command to the end of its test."""
    result = run("train", "arena", "--no-report")
    assert result["test"]["success_rate"] >= 0.99
    return {"seconds to a robot that reaches 99% of its goals : 1": (result["wall"], 1)}


def against_earlier(*arguments, prepare=()):
    """Return a command's seconds from launch to exit, in an earlier release and in this one."""

    def seconds(robosim):
        with tempfile.TemporaryDirectory() as folder:
            for words in filter(None, [prepare, arguments]):
                began = time.perf_counter()
                subprocess.run([*robosim, *words], cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - began

    pair = seconds([os.environ["ROBOSIM_EARLIER"]]), seconds(ROBOSIM)
    return {"the earlier release's seconds : ours": pair}


def train_cliff():
    return against_earlier("train", "cliff")


def eval_cartpole():
    training = "train", "cartpole", "--no-report", "--out", "run"
    return against_earlier("eval", "run", prepare=training)


def warehouse():
    """A tenth of the default run, with its tests and report, on a map of 30 × 50 m."""
    source = str(Path(os.environ["ROBOSIM_PUBLIC_DATA"], WAREHOUSE))
    return against_earlier("train", source, "--steps", "6000")


def large_solve():
    def solve(side):
        keys = f"rows={side}", f"columns={side}", f"obstacles={side**2 // 10}", "slip=0.2"
        began = time.perf_counter()
        command = [*ROBOSIM, "solve", "grid", *(f"--set={key}" for key in keys)]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    return {"10× the cells of a slippery grid : 324², in seconds": (solve(1024), solve(324))}


def scaling():
    def arena(copies, steps, *settings):
        flags = [word for setting in settings for word in ("--set", setting)]
        return train("arena", copies, steps, *flags, watch_memory=True)

    def study(seeds):
        result = run("study", "cliff", "--seeds", seeds, watch_memory=True)
        return result | {"seconds": result["wall"]}

    usual, half = arena(32, 12_800), 3 * math.sqrt(10)
    roomy = "scatter=[80,120]", f"bounds={[-half, -half, half, half]}"
    pairs = {
        "steps": (arena(32, 128_000), usual),
        "copies and steps": (arena(320, 128_000), usual),
        "area and obstacles": (arena(32, 12_800, *roomy), usual),
        "seeds of a study": (study(100), study(10)),
    }
    return {
        f"10× the {title} : the usual, in {unit}": (larger[unit], smaller[unit])
        for title, (larger, smaller) in pairs.items()
        for unit in ("seconds", "MB")
    }


PARTS = (cartpole_equations, best_batch, busy_machine, plain_client, cartpole_bullet)
PARTS += (arena_equations, arena_bullet, turtlebot)
PARTS += (make_vec, make_cartpole, make_arena, one_world, launch, scaling)
PARTS += (arena_mujoco, dqn, train_cliff, eval_cartpole, warehouse, large_solve)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for scene in ("cartpole", "arena"):  # compile, so that no timed run has to
        train(scene, 32, 64, *EQUATIONS)
        train(scene, 32, 64)
    for name in arguments.parts or parts:
        rounds = [parts[name]() for _ in range(arguments.rounds)]
        for title in rounds[0]:
            pairs = [results[title] for results in rounds]
            ratios = sorted(a / b for a, b in pairs)
            a, b = (statistics.median(side) for side in zip(*pairs, strict=True))
            figures = f"{ratios[0]:.2f} to {ratios[-1]:.2f}; {a:,.4g} : {b:,.4g}"
            print(f"{name}: {title} = {statistics.median(ratios):.2f} ({figures})", flush=True)


if __name__ == "__main__":
    main()

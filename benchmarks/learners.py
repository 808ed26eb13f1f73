"""What `fuzzy-q` and `dqn` learn in Bullet, with each scene's own settings.

python benchmarks/learners.py [SEEDS [SCENE:CONTROLLER ...]]
"""

import sys
from tempfile import TemporaryDirectory

import robosim
from robosim.client.access import Access

FIRST_SEED = 100  # the settings were chosen on lower ones
EPISODES = {"arena": 300, "cartpole": 50, "crossing": 400}
CASES = ["arena:fuzzy-q", "arena:dqn", "cartpole:fuzzy-q", "cartpole:dqn", "crossing:dqn"]


def report(address, scene, controller, seed):
    with TemporaryDirectory() as out:
        run = robosim.train(scene, controller, seed=seed, out=out, connect=address)
        each = run.evaluate(EPISODES[scene], seed).each
    figures = {"success": each.success.mean(), "steps": each.length.mean(), **each.pooled()}
    words = ", ".join(f"{name} {it:.3g}" for name, it in figures.items() if it is not None)
    print(f"  seed {seed}, after {run.stored.progress.words()}: {words}", flush=True)


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + int(sys.argv[1] if sys.argv[1:] else 5))
    with Access() as access:
        for case in sys.argv[2:] or CASES:
            print(case)
            for seed in seeds:
                report(access.client.address, *case.split(":"), seed)

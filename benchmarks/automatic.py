"""What `abstraction=auto` learns with no other setting, beside random actions.

python benchmarks/automatic.py [SEEDS [SCENE ...]]
"""

import sys
import time
from tempfile import TemporaryDirectory

import robosim

FIRST_SEED = 100  # the settings were chosen on lower ones
EPISODES = 200
TARGETS = {
    "gym:CartPole-v1": ("mean_return", 475),
    "gym:MountainCar-v0": ("mean_return", -110),
    "gym:Acrobot-v1": ("mean_return", -100),
    "gym:Pendulum-v1": ("mean_return", -200),
    "arena": ("success_rate", 0.97),
}


def tested(scene, controller, **arguments):
    """Return a run's test figure, and the seconds that its training took."""
    with TemporaryDirectory() as out:
        began = time.perf_counter()
        run = robosim.train(scene, controller, out=out, **arguments)
        seconds = time.perf_counter() - began
        return run.evaluate(EPISODES)[TARGETS[scene][0]], seconds


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + int(sys.argv[1] if sys.argv[1:] else 10))
    for scene in sys.argv[2:] or TARGETS:
        (measure, target), reached = TARGETS[scene], 0
        print(f"{scene}: {measure} at random is {tested(scene, 'random', steps=64)[0]:.4g}")
        for seed in seeds:
            figure, seconds = tested(scene, None, seed=seed, settings={"abstraction": "auto"})
            reached += figure >= target
            print(f"  seed {seed}: {figure:.4g} after {seconds:.0f} s", flush=True)
        print(f"  {reached} of {len(seeds)} reach {target}")

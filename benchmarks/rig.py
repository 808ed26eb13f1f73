"""The cart-pole with friction, noise and pushes: the default table beside the regulator."""

import numpy as np
from trials import main, success_rate

from robosim import train

RIG = {"friction": 0.1, "noise": [0.002, 0.02, 0.002, 0.02], "push.force": 5.0}
SEEDS, EPISODES, GOOD = range(5), 100, 0.95
CONTENDERS = {
    "q-learning": ("q-learning", {}),
    "lqr": ("lqr", {"steps": 1}),
    "lqr, bang-bang": ("lqr", {"steps": 1, "bang_bang": True}),
}


def largest_push(run):
    """Bisect for the most whole newtons under which 95% of episodes last."""
    survived, failed = 0, 32
    while failed - survived > 1:
        force = (survived + failed) // 2
        if success_rate(run, EPISODES, **{"push.force": force}) >= GOOD:
            survived = force
        else:
            failed = force
    return survived


def pushes(client):
    for name, (controller, keys) in CONTENDERS.items():
        runs = [train("cartpole", controller, seed=it, settings=RIG | keys) for it in SEEDS]
        rates = [success_rate(run, EPISODES) for run in runs]
        print(
            f"{name}: {np.mean(rates):.1%} at 5 N, and {min(rates):.0%} on the worst seed. "
            f"The largest push, by seed: {[largest_push(run) for run in runs]} N",
            flush=True,
        )


if __name__ == "__main__":
    main(pushes)

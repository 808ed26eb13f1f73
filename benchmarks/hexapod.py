"""The hexapod's learned gaits, beside a scripted tripod and random steps."""

import numpy as np
from trials import main

import robosim
from robosim.kinds.hexapod.legs import FORWARD, LEGS, NAMES, SIDES, action_of

TRIPOD = np.isin(range(LEGS), (0, 2, 4))
QUARTER = {"substeps": 48}


class Tripod(robosim.Controller):
    """Swings whichever tripod has fewer legs forward."""

    def act(self, view):
        return action_of(self.swinging(view))

    def swinging(self, view):
        forward = np.column_stack([view[f"leg_{leg}"] == FORWARD for leg in range(LEGS)])
        first = forward[:, TRIPOD].sum(axis=1) <= forward[:, ~TRIPOD].sum(axis=1)
        return first[:, None] == TRIPOD


class SteeredTripod(Tripod):
    """When off course, it rests the legs on the inside of the turn."""

    def swinging(self, view):
        return super().swinging(view) & (np.outer(view["bearing"], SIDES) < 0.3)


def in_words(test):
    reached = f"{test.success_rate:.0%} of goals, " if test.judged else ""
    return f"{reached}{test.mean_speed:.3f} m/s, belly {test.belly_share:.1%}"


def learn(title, scene, seed, settings=None):
    """Each seed's figures are those of the 100 unseen episodes with which `train` ends."""
    run = robosim.train(scene, seed=seed, settings=settings)
    finer = run.evaluate(8, settings=QUARTER)
    print(
        f"{title}, seed {seed}: {in_words(run.summary.test)}; at a quarter of the substep "
        f"{in_words(finer)}; {run.summary.seconds:.0f} s",
        flush=True,
    )


def baselines(client):
    cases = [("hexapod", []), *(("hexapod", [leg]) for leg in range(3)), ("hexapod-arena", [])]
    for scene, broken in cases:
        for name in (Tripod, SteeredTripod, "random"):
            run = robosim.train(scene, name, steps=1, settings={"broken_legs": broken})
            title = f"{scene}, broken {broken}, {getattr(name, '__name__', name)}"
            print(f"{title}: {in_words(run.evaluate(16))}", flush=True)


def six_legs(client):
    for seed in range(10):
        learn("six legs", "hexapod", seed)


def five_legs(client):
    for leg, name in enumerate(NAMES):
        learn(f"{name} broken", "hexapod", leg, {"broken_legs": [leg]})


def arena(client):
    for seed in range(3):
        learn("arena", "hexapod-arena", seed)


if __name__ == "__main__":
    main(baselines, six_legs, five_legs, arena)

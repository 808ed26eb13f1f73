"""Grids: a learned policy's exact value beside the optimum, and its table driving a robot."""

import numpy as np
from trials import show, trained

from robosim.runs.playback import optimality


def grids(client):
    for slip in (0.0, 0.2):
        runs = trained("grid", count=5, settings={"slip": slip})
        gaps = [optimality(client, run.stored) for run in runs]
        short = np.array([1 - gap.optimal / gap.learned for gap in gaps])
        print(
            f"grid, slip {slip}: {np.sum(short < 1e-9)} of {len(runs)} are optimal, and the worst "
            f"is {short.max():.2%} short",
            flush=True,
        )
    show("maze, driven in Bullet", trained("maze"), 100, settings={"as": "rover"})

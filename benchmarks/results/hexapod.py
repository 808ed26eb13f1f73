"""The hexapod's learned gaits, beside scripted ones."""

import numpy as np
from trials import designed, show, trained

import robosim
from robosim.kinds.hexapod.legs import FORWARD, LEGS, NAMES, SIDES, action_of

TRIPOD = np.isin(range(LEGS), (0, 2, 4))
EPISODES = 16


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


def hexapod(client):
    compare("hexapod", 2)


def broken_legs(client):
    for leg in range(LEGS // 2):
        print(f"{NAMES[leg]} broken")
        compare("hexapod", 1, {"broken_legs": [leg]})


def hexapod_arena(client):
    compare("hexapod-arena", 1)


def compare(scene, count, settings=None):
    """A gait that lived on coarse physics would fail at a quarter of Bullet's substep."""
    show("q-learning", runs := trained(scene, count=count, settings=settings), EPISODES)
    show("  at a quarter of the substep", runs[:1], EPISODES // 2, settings={"substeps": 48})
    for script in (Tripod, SteeredTripod):
        show(f"  {script.__name__}", designed(scene, script, settings), EPISODES)

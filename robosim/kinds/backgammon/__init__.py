"""Backgammon, with gammons and without the cube. Start at rules.py."""

from robosim.kinds.backgammon.world import BackgammonScene, BackgammonWorld
from robosim.plugins import lazy
from robosim.world.kind import Kind


class Backgammon(Kind):
    """A race of fifteen checkers each, by the throw of two dice."""

    Scene, World = BackgammonScene, BackgammonWorld
    Looks, game = lazy(f"{__name__}.looks:BackgammonLooks"), lazy(f"{__name__}.game")

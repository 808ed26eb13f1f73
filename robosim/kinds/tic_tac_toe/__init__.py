"""Tic-tac-toe, against an opponent or in self-play."""

from robosim.plugins import lazy
from robosim.world.kind import Kind


class TicTacToe(Kind):
    """Noughts and crosses."""

    Scene = lazy("robosim.kinds.tic_tac_toe.scene:TicTacToeScene")
    World = lazy("robosim.kinds.tic_tac_toe.world:TicTacToeWorld")
    Looks = lazy("robosim.kinds.tic_tac_toe.looks:TicTacToeLooks")
    game = lazy("robosim.kinds.tic_tac_toe.game")
    deployment = lazy("robosim.kinds.tic_tac_toe.world:deployment")

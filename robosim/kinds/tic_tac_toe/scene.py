"""The keys of a tic-tac-toe scene."""

from typing import Literal

from robosim.checking import Share
from robosim.world.scene import Scene


class TicTacToeScene(Scene, frozen=True, kw_only=True):
    opponent: Literal["random", "perfect", "self"] = "perfect"  # "self": the controller plays both
    side: Literal["x", "o", "either"] = "either"  # X moves first; "either" is drawn for each game
    discount: Share = 1.0

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + 40

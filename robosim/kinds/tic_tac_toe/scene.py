"""The keys of a tic-tac-toe scene."""

from typing import Literal

from robosim.checking import Share
from robosim.world.scene import Scene


class TicTacToeScene(Scene, frozen=True, kw_only=True):
    # The test's opponent; train.opponent is training's. With "self", the controller plays both
    # sides.
    opponent: Literal["random", "perfect", "self"] = "perfect"
    side: Literal["x", "o", "either"] = "either"  # X moves first; "either" is drawn for each game
    discount: Share = 1.0  # the learners' default gamma

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + 40

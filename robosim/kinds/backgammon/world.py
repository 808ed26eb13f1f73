"""Backgammon as a world. A step is the controller's move and the opponent's answer."""

from typing import Literal

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.kinds.backgammon import rules
from robosim.kinds.backgammon.rules import CHECKERS, MOST_MOVES, PLACES, TURN, turned
from robosim.spec import Afterstates
from robosim.world.scene import NUMBER_MEGABYTES, Scene
from robosim.world.world import OUTCOMES, RUNNING, Advance, Traits, World

WINS = ("win", "gammon", "backgammon")  # of 1, 2 and 3 points
LOSSES = ("loss", "gammon lost", "backgammon lost")
CHANCE_OF_BLACK = {"white": 0.0, "black": 1.0, "either": 0.5}
OPENING_ROLLS = np.array([(high, low) for high in range(1, 7) for low in range(1, high)])
ACTIONS = np.arange(MOST_MOVES, dtype=np.int16)
# A move is recorded as the board and the dice that the mover faced, and then these.
ACTION, BY_NEAR_SIDE = PLACES + 2, PLACES + 3


class BackgammonScene(Scene, frozen=True, kw_only=True):
    # The test's opponent; train.opponent is training's. "rule" plays by a beginner's rule. With
    # "self", the controller plays both sides.
    opponent: Literal["random", "rule", "self"] = "rule"
    # The controller's, or in self-play the one that is scored. White has won the opening roll.
    side: Literal["white", "black", "either"] = "either"

    def brisk(self, copies: int) -> bool:
        return copies <= 32

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + copies * MOST_MOVES * NUMBER_MEGABYTES


class BackgammonWorld(World):
    """Action n makes the nth legal move. A win pays 1, a gammon 2 and a backgammon 3.

    The scene's `side` is the near one. In self-play a step is one move, and pays whoever made it;
    scores and outcomes are the near side's.
    """

    def __init__(self, scene: BackgammonScene, test: BackgammonScene, copies: int) -> None:
        self.scene, self.self_play = scene, scene.opponent == "self"
        traits = Traits(
            observation=(
                Field("their_bar", "", -CHECKERS, 0, discrete=True),
                Field("points", "", -CHECKERS, CHECKERS, size=24, discrete=True),
                Field("bar", "", 0, CHECKERS, discrete=True),
                Field("off", "", 0, CHECKERS, discrete=True),
                Field("their_off", "", -CHECKERS, 0, discrete=True),
                Field("high_die", "", 1, 6, discrete=True),
                Field("low_die", "", 1, 6, discrete=True),
            ),
            action_names=tuple(f"move {action}" for action in range(MOST_MOVES)),
            step_limit=1000,  # players who hit all that they can may otherwise never finish
            outcomes=(*OUTCOMES, *WINS, *LOSSES),
            successes=WINS,
            details={
                "self_play": self.self_play,
                "strict_mask": True,
                "afterstates": {"columns": PLACES, "stakes": len(WINS)},
            },
        )
        super().__init__(scene, copies, traits)
        self.boards = np.zeros((copies, PLACES), np.int8)  # as the player to move sees them
        self.dice = np.ones((copies, 2), np.int8)
        self.black = np.zeros(copies, bool)  # whether the near side is
        self.near = np.zeros(copies, bool)  # whether the near side is to move
        self.played = np.zeros((copies, 2, PLACES + 4), np.int16)  # the latest step's moves
        self._all = np.arange(copies)
        self._moves: Afterstates | None = None  # found when they are first needed

    def begin(self, copies: Ints) -> Floats:
        side, roll = self.streams.uniform(2, copies).T
        self.boards[copies], self.played[copies] = rules.START, 0
        self.dice[copies] = OPENING_ROLLS[(roll * len(OPENING_ROLLS)).astype(np.int64)]
        self.black[copies] = side < CHANCE_OF_BLACK[self.scene.side]
        self.near[copies] = ~self.black[copies]
        self._moves = None
        if not self.self_play:
            self._answer(copies[self.black[copies]])
        return self._observed(copies)

    def advance(self, control: Array) -> Advance:
        moves = self.afterstates()
        if (illegal := control >= moves.counts).any():
            copy = int(illegal.argmax())
            raise BadInput(
                f"action: there is no move {control[copy]} in copy {copy}, whose roll of "
                f"{self.dice[copy, 0]}-{self.dice[copy, 1]} allows only moves 0 to "
                f"{moves.counts[copy] - 1}"
            )
        moved_near, self.played[:] = self.near.copy(), 0
        reward = self._move(self._all, moves, moves.starts + control, 0)
        if not self.self_play:
            won, going_on = np.flatnonzero(reward), np.flatnonzero(reward == 0)
            self.boards[won], self.near[won] = turned(self.boards[won]), True
            reward[going_on] -= self._answer(going_on)
        return Advance(self._observed(self._all), *_results(reward, moved_near))

    def _answer(self, copies: Ints) -> Ints:
        moves = rules.afterstates_of(self.boards[copies], self.dice[copies])
        if self.scene.opponent == "rule":
            rows = moves.best(rules.hand_values(moves.positions))
        else:
            draws = self.streams.uniform(1, copies)[:, 0]
            rows = moves.starts + (draws * moves.counts).astype(np.int64)
        return self._move(copies, moves, rows, 1)

    def _move(self, copies: Ints, moves: Afterstates, rows: Ints, half: int) -> Ints:
        """Make some copies' moves, roll for the next player, and return the points won."""
        self._moves, games = None, (self.boards, self.dice, self.near, self.played)
        return _make_moves(games, half, copies, tuple(moves), rows, self.streams.uniform(2, copies))

    def _observed(self, copies: Ints) -> Floats:
        return np.concatenate((self.boards, self.dice), axis=1, dtype=float).take(copies, axis=0)

    def afterstates(self) -> Afterstates:
        if self._moves is None:
            self._moves = rules.afterstates_of(self.boards, self.dice)
        return self._moves

    def allowed(self) -> Flags:
        return self.afterstates().counts[:, None] > ACTIONS

    def look(self, copy: int) -> Data:
        board, played = self.boards[copy], self.played[copy]
        return {
            "board": board.copy() if self.near[copy] else turned(board),
            "dice": self.dice[copy].tolist(),
            "near": bool(self.near[copy]),
            "black": bool(self.black[copy]),
            "played": played[played[:, PLACES] > 0],
        }


@compiled
def _make_moves(
    games: tuple, half: int, copies: Ints, moves: tuple, rows: Ints, draws: Floats
) -> Ints:
    (boards, dice, near, played), (_, actions, positions, rewards) = games, moves
    points = np.empty(len(copies), np.int64)
    for index, copy in enumerate(copies):
        row, record = rows[index], played[copy, half]
        for place in range(PLACES):
            record[place], boards[copy, place] = boards[copy, place], -positions[row, TURN[place]]
        record[PLACES], record[PLACES + 1] = dice[copy, 0], dice[copy, 1]
        record[ACTION], record[BY_NEAR_SIDE], near[copy] = actions[row], near[copy], not near[copy]
        one, other = int(1 + 6 * draws[index, 0]), int(1 + 6 * draws[index, 1])
        dice[copy, 0], dice[copy, 1], points[index] = max(one, other), min(one, other), rewards[row]
    return points


@compiled
def _results(points: Ints, moved_near: Flags) -> tuple[Floats, Floats, Ints]:
    """Return the movers' rewards, and the near side's scores and outcomes."""
    rewards, scores, outcomes = np.empty(len(points)), np.empty(len(points)), points.copy()
    for copy, won in enumerate(points):
        score = won if moved_near[copy] else -won
        ending = len(OUTCOMES) - 1 + (score if score > 0 else len(WINS) - score)
        rewards[copy], scores[copy], outcomes[copy] = won, score, ending if score else RUNNING
    return rewards, scores, outcomes

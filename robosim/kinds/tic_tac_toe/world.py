"""Tic-tac-toe. A step is the controller's move and the opponent's answer."""

import numpy as np

from robosim.abstraction import Field
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.errors import BadInput
from robosim.kinds.tic_tac_toe import game
from robosim.kinds.tic_tac_toe.game import AFTER, BOARDS, LEGAL, LOST, MOVES_MADE, OVER, TURNED
from robosim.kinds.tic_tac_toe.scene import TicTacToeScene
from robosim.planning.model import Model
from robosim.spec import Spec
from robosim.world.deployment import Deployment, Vacancies
from robosim.world.world import OUTCOMES, RUNNING, Advance, Traits, World

SQUARES = (
    "top left",
    "top",
    "top right",
    "middle left",
    "centre",
    "middle right",
    "bottom left",
    "bottom",
    "bottom right",
)
HOLDERS = "empty", "mine", "theirs"
LOSS, DRAW, WIN = range(len(OUTCOMES), len(OUTCOMES) + 3)
CHANCE_OF_O = {"x": 0.0, "o": 1.0, "either": 0.5}


class TicTacToeWorld(World):
    """A square is 0 if empty, 1 if the mover's and 2 if the other player's. A win pays 1.

    In self-play a step is one move, and pays whoever made it; scores and outcomes are X's.
    """

    def __init__(self, scene: TicTacToeScene, test: TicTacToeScene, copies: int) -> None:
        self.scene, self.self_play = scene, scene.opponent == "self"
        traits = Traits(
            observation=tuple(
                Field(name.replace(" ", "_"), "", 0, 2, discrete=True, words=HOLDERS)
                for name in SQUARES
            ),
            action_names=SQUARES,
            step_limit=10,  # more than any game takes
            outcomes=(*OUTCOMES, "loss", "draw", "win"),
            successes=("draw", "win"),
            details={"self_play": self.self_play, "strict_mask": True, "discount": scene.discount},
        )
        super().__init__(scene, copies, traits)
        self.positions = np.zeros(copies, np.int64)  # as the player whose turn it is sees them
        self.answers = LEGAL  # the moves among which the opponent draws
        if scene.opponent != "random":
            values = game.move_values()
            self.answers = LEGAL & (values == values.max(axis=1, keepdims=True))

    def begin(self, copies: Ints) -> Floats:
        self.positions[copies] = 0
        if not self.self_play:
            second = self.streams.uniform(1, copies)[:, 0] < CHANCE_OF_O[self.scene.side]
            self._answer(copies[second])
        return BOARDS[self.positions[copies]].astype(float)

    def advance(self, control: Array) -> Advance:
        if not (legal := LEGAL[self.positions, control]).all():
            copy = int(legal.argmin())
            raise BadInput(
                f"action: square {control[copy]} ({SQUARES[control[copy]]}) is taken in copy "
                f"{copy}; choose one that 'allowed' marks"
            )
        self.positions = AFTER[self.positions, control]
        reward, ended_by_mover = 1.0 * LOST[self.positions], OVER[self.positions]
        if self.self_play:
            score = np.where(MOVES_MADE[self.positions] % 2, reward, 0.0 - reward)
            seen = self.positions
        else:
            self._answer(np.flatnonzero(~ended_by_mover))
            score = reward = reward - (LOST[self.positions] & ~ended_by_mover)
            seen = np.where(ended_by_mover, TURNED[self.positions], self.positions)
        outcome = np.where(OVER[self.positions], DRAW + score.astype(np.int64), RUNNING)
        return Advance(BOARDS[seen].astype(float), reward, score, outcome)

    def _answer(self, copies: Ints) -> None:
        before = self.positions[copies]
        draws = (1 + self.streams.uniform(9, copies)) * self.answers[before]
        self.positions[copies] = AFTER[before, draws.argmax(axis=1)]

    def allowed(self) -> Flags:
        """A finished game allows everything, so that no mask is ever empty."""
        return LEGAL[self.positions] | OVER[self.positions, None]

    def model(self) -> Data:
        """An illegal move changes nothing. In place of self-play, the opponent is perfect."""
        chances = self.answers / np.maximum(1, self.answers.sum(axis=1, keepdims=True))
        defeats = (chances * LOST[AFTER]).sum(axis=1)  # the chance that the answer wins
        goes_on = LEGAL[:, :, None] & (self.answers & ~OVER[AFTER])[AFTER]
        state, action, answer = np.nonzero(goes_on)
        between = AFTER[state, action]
        stays, illegal = np.nonzero(~LEGAL & ~OVER[:, None])
        start, second = np.zeros(len(BOARDS)), CHANCE_OF_O[self.scene.side]
        start[0], start[AFTER[0]] = 1 - second, second * chances[0]
        entries = {
            "state": np.concatenate([state, stays]),
            "action": np.concatenate([action, illegal]),
            "next_state": np.concatenate([AFTER[between, answer], stays]),
            "chance": np.concatenate([chances[between, answer], np.ones(len(stays))]),
            "rewards": LEGAL * (LOST - defeats)[AFTER],
            "start": start,
            "discount": self.scene.discount,
        }
        return Model.from_message(entries).to_message()

    def facts(self) -> Data:
        return {"positions": game.count_positions()}

    def look(self, copy: int) -> Data:
        squares = game.letters(int(self.positions[copy]))
        return {f"row {row + 1}": "  ".join(squares[3 * row : 3 * row + 3]) for row in range(3)}


def deployment(scene: TicTacToeScene, spec: Spec) -> Deployment:
    return Deployment(mask=Vacancies())

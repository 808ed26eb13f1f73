"""Tic-tac-toe. A step is the controller's move and the opponent's answer."""

from functools import cache
from typing import Literal

import numpy as np

from robosim import palette
from robosim.abstraction import Field
from robosim.abstraction.explanation import figure
from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.checking import Share
from robosim.errors import BadInput
from robosim.geometry.solids import Drawing, Label, Lines, Solid, Viewpoint, arc, segments
from robosim.plugins import lazy
from robosim.spec import Afterstates, Spec
from robosim.world.deployment import Deployment, Vacancies
from robosim.world.kind import Kind
from robosim.world.looks import Looks, Snapshot
from robosim.world.scene import Scene
from robosim.world.world import OUTCOMES, RUNNING, Advance, Traits, World

# The rules, as tables. A position is the board as the player to move sees it: nine digits in base
# 3, along the rows from the top left. So one table of values serves X and O alike.

SIDES, VERB = ("X", "O"), "takes"
SELF_PLAY = {"opponent": "self"}

EMPTY, MINE, THEIRS = range(3)
LINES = [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]]

_PLACES = 3 ** np.arange(8, -1, -1)
BOARDS = np.arange(3**9)[:, None] // _PLACES % 3
TURNED = (-BOARDS % 3) @ _PLACES  # the same board, as the other player sees it
MOVES_MADE = (BOARDS != EMPTY).sum(axis=1)
LOST = (BOARDS[:, LINES] == THEIRS).all(axis=2).any(axis=1)
OVER = LOST | (MOVES_MADE == 9)
LEGAL = (BOARDS == EMPTY) & ~OVER[:, None]
AFTER = TURNED[:, None] + LEGAL * THEIRS * _PLACES  # what each move leaves the other player


@cache
def move_values() -> Floats:
    """Return what each move earns if both then play perfectly: 1, 0 or −1; −inf if illegal."""
    values, q = -1.0 * LOST, np.full(LEGAL.shape, -np.inf)
    for made in reversed(range(9)):
        here = (made == MOVES_MADE) & ~OVER
        q[here] = np.where(LEGAL[here], -values[AFTER[here]], -np.inf)
        values[here] = q[here].max(axis=1)
    return q


def count_positions() -> int:
    """Count the positions that legal play can reach."""
    layer, count = np.zeros(1, np.int64), 0
    while len(layer):
        count += len(layer)
        layer = np.unique(AFTER[layer][LEGAL[layer]])
    return count


def every_game(q: Floats, first: bool) -> dict[str, int]:
    """Count the endings of a greedy player's games against every line of play.

    Where its best moves tie, each of them is followed.
    """
    legal_q = np.where(LEGAL, q, -np.inf)
    greedy = LEGAL & (legal_q == legal_q.max(axis=1, keepdims=True))
    games, its_turn = np.zeros(1, np.int64), first
    endings = {"wins": 0, "draws": 0, "losses": 0}
    while len(games):
        games = AFTER[games][(greedy if its_turn else LEGAL)[games]]
        endings["wins" if its_turn else "losses"] += int(LOST[games].sum())
        endings["draws"] += int((OVER & ~LOST)[games].sum())
        games, its_turn = games[~OVER[games]], not its_turn
    return endings


def letters(position: int) -> str:
    """Return a position's nine squares as X, O and a full stop. X moves first."""
    names = ".OX" if MOVES_MADE[position] % 2 else ".XO"
    return "".join(names[square] for square in BOARDS[position])


def moves(observation: Floats) -> dict[int, str]:
    """Name each free square by its number."""
    return {square: str(square + 1) for square in np.flatnonzero(observation == EMPTY).tolist()}


def understood(observation: Floats, text: str) -> int:
    if text not in (free := moves(observation).values()):
        raise BadInput(f"Choose a free square: {', '.join(free)}.")
    return int(text) - 1


def rolled(look: Data) -> str:
    return ""


def opponents(rng: np.random.Generator) -> Data:
    return {}


def drawn(look: Data) -> str:
    """Return the board for a terminal. Empty squares show their numbers."""
    marks = " ".join(look.values()).split()
    squares = [mark.replace(".", str(n)) for n, mark in enumerate(marks, 1)]
    rows = [" " + " | ".join(squares[first : first + 3]) for first in (0, 3, 6)]
    return "\n" + "\n---+---+---\n".join(rows) + "\n"


SQUARES = (
    *("top left", "top", "top right"),
    *("middle left", "centre", "middle right"),
    *("bottom left", "bottom", "bottom right"),
)
HOLDERS = "empty", "mine", "theirs"
LOSS, DRAW, WIN = range(len(OUTCOMES), len(OUTCOMES) + 3)
CHANCE_OF_O = {"x": 0.0, "o": 1.0, "either": 0.5}


class TicTacToeScene(Scene, frozen=True, kw_only=True):
    # The test's opponent; train.opponent is training's. With "self", the controller plays both
    # sides.
    opponent: Literal["random", "perfect", "self"] = "perfect"
    side: Literal["x", "o", "either"] = "either"  # X moves first; "either" is drawn for each game
    discount: Share = 1.0  # the learners' default gamma

    def megabytes(self, copies: int) -> float:
        return super().megabytes(copies) + 40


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
            details={
                "self_play": self.self_play,
                "strict_mask": True,
                "discount": scene.discount,
                "afterstates": {"columns": len(SQUARES), "stakes": 1},
            },
        )
        super().__init__(scene, copies, traits)
        self.positions = np.zeros(copies, np.int64)  # as the player whose turn it is sees them
        self.answers = LEGAL  # the moves among which the opponent draws
        if scene.opponent != "random":
            values = move_values()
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

    def afterstates(self) -> Afterstates:
        legal = LEGAL[self.positions]
        copies, squares = legal.nonzero()
        after = AFTER[self.positions[copies], squares]
        boards, wins = BOARDS[TURNED[after]].astype(np.int8), LOST[after].astype(np.int8)
        return Afterstates(
            legal.sum(axis=1, dtype=np.int16), squares.astype(np.int16), boards, wins
        )

    def model(self) -> Data:
        """An illegal move changes nothing. In place of self-play, the opponent is perfect."""
        from robosim.planning.model import Model  # scipy, which listing the kinds must not load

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
        return {"positions": count_positions()}

    def look(self, copy: int) -> Data:
        squares = letters(int(self.positions[copy]))
        return {f"row {row + 1}": "  ".join(squares[3 * row : 3 * row + 3]) for row in range(3)}


def deployment(scene: TicTacToeScene, spec: Spec) -> Deployment:
    return Deployment(mask=Vacancies())


MIDDLE = 2.0  # the centre square's height. Each square's side is 1.
CENTRES = [(column - 1.0, 0.0, MIDDLE + 1 - row) for row in range(3) for column in range(3)]
CROSS = 0.28 * np.array([[(-1, 0, -1), (1, 0, 1)], [(-1, 0, 1), (1, 0, -1)]])
MARKS = {"X": (CROSS, palette.START), "O": (segments(arc(0.3))[..., [0, 2, 1]], palette.GOAL)}
CHOSEN = (150, 220, 205)


class TicTacToeLooks(Looks):
    """An upright board, with the controller's value for each square that it may take."""

    viewpoint, close_up = Viewpoint((0.0, -8.5, 2.6), (0.0, 0.0, MIDDLE + 0.2)), 8.0
    key = (
        "X moves first. While paused, each empty square shows its value to the player who is "
        "choosing, and the green one is the choice. In self-play, the return and success are X's."
    )

    def fixed(self) -> Drawing:
        return {"board": Solid("box", (3.1, 0.1, 3.1), palette.WALL, (0.0, 0.15, MIDDLE))}

    def glide(self, before: Data, after: Data, share: float) -> Data:
        return after

    def draw(self, now: Snapshot) -> Drawing:
        letters = " ".join(now.look[f"row {row}"] for row in (1, 2, 3)).split()
        # Within a step, the values are still those of the board before.
        values, taken = now.values, [letter in MARKS for letter in letters]
        values = values if values is not None and np.array_equal(np.isnan(values), taken) else None
        drawing: Drawing = {
            "ending": Label(now.ending[0], (0.0, 0.0, MIDDLE + 1.7)) if now.ending else None
        }
        for n, (letter, (x, y, z)) in enumerate(zip(letters, CENTRES, strict=True)):
            colour = CHOSEN if now.ahead and n == now.notes.choice else palette.LIGHT
            drawing[f"square {n}"] = Solid("box", (0.94, 0.1, 0.94), colour, (x, y + 0.1, z))
            if letter in MARKS:
                strokes, ink = MARKS[letter]
                drawing[f"{letter} {n}"] = Lines(np.add(strokes, (x, y, z)), ink, 0.09)
            elif values is not None:
                drawing[f"value {n}"] = Label(figure(round(values[n], 2)), (x, y, z - 0.1))
        return drawing


class TicTacToe(Kind):
    """Noughts and crosses."""

    Scene, World, Looks = TicTacToeScene, TicTacToeWorld, TicTacToeLooks
    game, deployment = lazy(__name__), deployment

"""The rules of tic-tac-toe as tables, and its solution by minimax.

A position is the board as the player to move sees it: nine digits in base 3, along the rows from
the top left. So one table of values serves X and O alike.
"""

from functools import cache

import numpy as np

from robosim.arrays import Floats

SIDES, MOVE = ("X", "O"), "square"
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


def drawn(position: int) -> str:
    """Return the board for a terminal. Empty squares show their numbers."""
    squares = [it.replace(".", str(n)) for n, it in enumerate(letters(position), 1)]
    rows = [" " + " | ".join(squares[first : first + 3]) for first in (0, 3, 6)]
    return "\n" + "\n---+---+---\n".join(rows) + "\n"

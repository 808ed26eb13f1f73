"""The rules of backgammon, without the cube, and a simple way to play by hand.

A board is 28 counts of checkers, as one player sees it. Their own are positive, and move from point
24 down to point 1; the opponent's are negative. So one function of the board serves both players.
"""

from collections import Counter

import numpy as np

from robosim.arrays import Array, Floats, Ints
from robosim.compiling import compiled, inlined
from robosim.spec import Afterstates

THEIR_BAR, BAR, OFF, THEIR_OFF, PLACES = 0, 25, 26, 27, 28  # points 1 to 24 lie between the bars
CHECKERS, HOME = 15, 6
MOST_MOVES = 3060  # ways to pick four times among 15 checkers, as a double does
NAMES = {point: str(point) for point in range(1, BAR)} | {BAR: "bar", OFF: "off"}
TURN = np.array([*range(BAR, -1, -1), THEIR_OFF, OFF])

START = np.zeros(PLACES, np.int8)
START[[24, 13, 8, 6]] = 2, 5, 3, 5
START -= START[TURN]

# A play is the board that it leaves, then where up to four checkers came from, and where they went.
SOURCES, TARGETS, PLAY = PLACES, PLACES + 4, PLACES + 8
MOST_PLAYS = 4096  # with those that have not yet used every die
_KEYS = np.random.default_rng(0).integers(2**63, size=PLACES)  # for hashing a board


def turned(boards: Array) -> Array:
    """Return boards as the other player sees them."""
    return -boards.take(TURN, axis=-1)


@compiled(allocates=False)
def move_checker(board: Array, source: int, target: int) -> None:
    """Move one checker. A lone opponent on the target, which is called a blot, goes to the bar."""
    if board[target] == -1:
        board[target] = 0
        board[THEIR_BAR] -= 1
    board[source] -= 1
    board[target] += 1


@compiled(allocates=False)
def _use_die(plays: Array, first: int, last: int, end: int, die: int, used: int) -> int:
    """Continue plays[first:last], which have `used` so many dice, in every way that a die allows.

    Write them from the row `end`, and return the new end. Any legal play can be made from the
    rearmost checker forwards, so only that order is tried.
    """
    for row in range(first, last):
        play, rearmost = plays[row], BAR
        while rearmost > 0 and play[rearmost] <= 0:
            rearmost -= 1
        highest = min(rearmost, play[SOURCES + used - 1]) if used else rearmost
        lowest = BAR if rearmost == BAR else 1  # nothing else moves until the bar is empty
        for source in range(highest, lowest - 1, -1):
            if source > die:
                target, legal = source - die, play[source - die] >= -1
            else:
                target, legal = OFF, rearmost <= HOME and source in (die, rearmost)
            if legal & (play[source] > 0):
                for column in range(PLAY):
                    plays[end, column] = play[column]
                move_checker(plays[end], source, target)
                plays[end, SOURCES + used], plays[end, TARGETS + used] = source, target
                end += 1
    return end


@compiled(allocates=False)
def _without_repeats(plays: Array, first: int, last: int, keys: Ints) -> int:
    """Keep one of plays[first:last] for each board that they leave. Return the new end."""
    end = first
    for row in range(first, last):
        key, repeats = 0, 0
        for place in range(PLACES):
            key += _KEYS[place] * plays[row, place]
        for earlier in range(first, end):
            repeats += keys[earlier] == key
        keys[end] = key
        for column in range(PLAY):
            plays[end, column] = plays[row, column]
        end += repeats == 0
    return end


@compiled(allocates=False)
def _find_plays(board: Array, dice: Array, plays: Array, keys: Ints) -> tuple[int, int]:
    """Fill in plays, and return the rows from which and up to which they are the legal ones.

    A player must use as many dice as possible, and if only one, then the higher if possible.
    """
    for column in range(PLAY):
        plays[0, column] = board[column] if column < PLACES else 0
    high, low = np.int64(max(dice[0], dice[1])), np.int64(min(dice[0], dice[1]))
    zero, one = np.int64(0), np.int64(1)  # numba would compile a function again for each constant
    if high == low:
        first, last = zero, one
        for used in range(4):
            end = _use_die(plays, first, last, last, high, used)
            if end > last:
                first, last = last, end
        return int(first), int(last)
    by_high = _use_die(plays, zero, one, one, high, zero)
    by_low = _use_die(plays, zero, one, by_high, low, zero)
    end = _use_die(plays, one, by_high, by_low, low, one)
    end = _use_die(plays, by_high, by_low, end, high, one)
    if end > by_low:
        return by_low, _without_repeats(plays, by_low, end, keys)
    if by_high > 1:
        return 1, by_high
    return (1, by_low) if by_low > 1 else (0, 1)  # at worst the board stays as it is


def legal_plays(board: Array, dice: Array) -> Array:
    """Return a play for each board that the dice can lead to, in the order of their actions."""
    plays, keys = np.empty((MOST_PLAYS, PLAY), np.int8), np.empty(MOST_PLAYS, np.int64)
    first, last = _find_plays(np.array(board, np.int8), np.array(dice, np.int8), plays, keys)
    return plays[first:last].copy()


@inlined
def points_won(board: Array) -> int:
    """Return 1 for a win, 2 for a gammon, 3 for a backgammon, and 0 while checkers are left."""
    if board[OFF] < CHECKERS:
        return 0
    if board[THEIR_OFF] < 0:
        return 1
    return 3 if board[: HOME + 1].min() < 0 else 2


@compiled
def _afterstates(boards: Array, dice: Array) -> tuple[Array, Array, Array, Array]:
    plays, keys = np.empty((MOST_PLAYS, PLAY), np.int8), np.empty(MOST_PLAYS, np.int64)
    counts, end = np.empty(len(boards), np.int16), 0
    rows = np.empty((32 * len(boards) + MOST_MOVES, PLACES), np.int8)
    for copy in range(len(boards)):
        if end + MOST_MOVES > len(rows):
            rows = np.concatenate((rows, rows))
        first, last = _find_plays(boards[copy], dice[copy], plays, keys)
        for play in range(first, last):
            for place in range(PLACES):
                rows[end, place] = plays[play, place]
            end += 1
        counts[copy] = last - first
    actions, rewards, row = np.empty(end, np.int16), np.empty(end, np.int8), 0
    for count in counts:
        for action in range(count):
            actions[row], rewards[row] = action, points_won(rows[row])
            row += 1
    return counts, actions, rows[:end], rewards


def afterstates_of(boards: Array, dice: Array) -> Afterstates:
    """Return every board that each mover can leave, as they see it."""
    return Afterstates(*_afterstates(boards, dice))


def steps_of(play: Array) -> list[tuple[int, int]]:
    """Return where each checker of a play came from, and where it went."""
    steps = zip(play[SOURCES:TARGETS].tolist(), play[TARGETS:].tolist(), strict=True)
    return [(source, target) for source, target in steps if source]


def notation(board: Array, play: Array) -> str:
    """Write a play as players do: "bar/22* 13/8" enters with a hit, and then moves a five."""
    paths: list[list[int]] = []
    for source, target in steps_of(play):
        if earlier := [path for path in paths if path[-1] == source]:
            earlier[0].append(target)
        else:
            paths.append([source, target])
    blots, words = set(np.flatnonzero(board[:BAR] == -1).tolist()), []
    for source, *stops, target in paths:
        named = [source, *(stop for stop in stops if stop in blots), target]
        words.append("/".join(NAMES[place] + ("*" if place in blots else "") for place in named))
        blots -= {*named}
    counted = Counter(words).items()
    return " ".join(word if n == 1 else f"{word}({n})" for word, n in counted) or "no move"


def hand_values(boards: Array) -> Floats:
    """Score boards by a beginner's rule: hit, make points near home, leave no blots, bear off.

    The weights are those that came nearest to GNU Backgammon's judgement, in a random search.
    """
    points, their_rearmost = boards[:, 1:BAR], (boards[:, :BAR] < 0).argmax(axis=1)
    hit, held = -boards[:, THEIR_BAR], points >= 2
    exposed = (points == 1) & (np.arange(1, BAR) > their_rearmost[:, None])
    blocking = 2.2 * held[:, 2:8].sum(axis=1) + 0.1 * held.sum(axis=1)  # most on points 3 to 8
    return 2.3 * hit + blocking - 0.4 * exposed.sum(axis=1) + 0.2 * boards[:, OFF]

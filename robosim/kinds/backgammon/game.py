"""Backgammon for `robosim play`: moves as people type them, and opponents for a match."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import cycle, pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from robosim.arrays import Array, Data, Floats, Ints
from robosim.errors import BadInput, Failure
from robosim.kinds.backgammon import rules
from robosim.kinds.backgammon.looks import place_at
from robosim.kinds.backgammon.rules import BAR, NAMES, OFF, PLACES, THEIR_BAR, THEIR_OFF
from robosim.spec import Afterstates

SIDES, VERB = ("White", "Black"), "plays"
SELF_PLAY = {"opponent": "self"}
NUMBERS = {name: place for place, name in NAMES.items()} | {"25": BAR, "0": OFF}


def moves(observation: Floats) -> dict[int, str]:
    """Name each legal action."""
    plays = rules.legal_plays(board := observation[:PLACES], observation[PLACES:])
    return {action: rules.notation(board, play) for action, play in enumerate(plays)}


def moved(board: Array, text: str) -> Array:
    """Return a board after its checkers have gone as a person says, whatever the dice allow."""
    board = np.array(board, np.int8)
    for word in re.sub(r"\s+(?=\()", "", text.lower()).replace(",", " ").split():
        path, times = re.fullmatch(r"(.*?)(?:\(([1-4])\))?", word).groups("1")  # type: ignore[union-attr]
        places = [NUMBERS.get(name, -1) for name in re.split("[/-]", path.replace("*", ""))]
        if len(places) < 2 or -1 in places:
            raise BadInput("Write a move as in 24/18 13/11, bar/22, 8/5(2) or 6/off.")
        for source, target in [*pairwise(places)] * int(times):
            if source == OFF or board[source] < 1:
                raise BadInput(f"You have no checker to move from {NAMES[source]}.")
            if board[target] < -1:
                raise BadInput(f"Your opponent holds point {target}.")
            rules.move_checker(board, source, target)
    return board


def understood(observation: Floats, text: str) -> int:
    """Return the action that a person means. A hit on the way may go unsaid, if it is forced."""
    board, dice = observation[:PLACES], observation[PLACES:].astype(int)
    meant, boards = moved(board, text), rules.legal_plays(board, dice)[:, :PLACES]
    exact = np.flatnonzero((boards == meant).all(axis=1))
    alike = np.flatnonzero((boards.clip(0) == meant.clip(0)).all(axis=1))
    if len(fitting := exact if len(exact) else alike) == 1:
        return int(fitting[0])
    names = moves(observation)
    if len(alike):
        raise BadInput(f"Say which way it goes: {' or '.join(names[n] for n in alike.tolist())}.")
    rule = "enter from the bar first" if meant[BAR] else "use the numbers rolled, all if you can"
    raise BadInput(
        f"That is not a legal move for {dice[0]}-{dice[1]}. You must {rule}, as in {names[0]}."
    )


def drawn(look: Data) -> str:
    """Return the board for a terminal, with the near side's checkers as O."""
    board = look["board"].tolist()

    def row(points: range, level: int | None = None) -> str:
        cells = [f"{point if level is None else mark(board[point], level):>3}" for point in points]
        return f"{''.join(cells[:6])}  |{''.join(cells[6:])}".rstrip()

    def mark(count: int, level: int) -> str:
        if level == 4 and abs(count) > 5:
            return str(abs(count))
        return "" if level >= max(abs(count), 1) else "O" if count > 0 else "X" if count else "."

    far, near = range(13, BAR), range(12, 0, -1)
    lines = [row(far), *(row(far, level) for level in range(5)), ""]
    lines += [*(row(near, level) for level in reversed(range(5))), row(near)]
    lines[1] = f"{lines[1]:44}X: {-board[THEIR_BAR]} on the bar, {-board[THEIR_OFF]} off"
    lines[-2] = f"{lines[-2]:44}O (you): {board[BAR]} on the bar, {board[OFF]} off"
    return "\n" + "\n".join(lines) + "\n"


def rolled(look: Data) -> str:
    """Say what the player to move has rolled."""
    return " with {}-{}".format(*look["dice"])


def clicked(text: str, x: float, y: float) -> str:
    """Add a click on the board to a move. The first says where from, and the second where to."""
    name = NAMES[place_at(x, y)]
    return text + name if text.endswith("/") else f"{text} {name}/".lstrip()


def sketched(look: Data, text: str) -> Data:
    """Show a move that is partly made. A checker that has yet to be put down is marked."""
    made, _, last = text.rpartition(" ") if text.endswith("/") else (text, "", "")
    board, held = moved(look["board"], made), NUMBERS.get(last.rstrip("/"))
    if held:
        moved(board, f"{last}off")  # or say why nothing can be picked up
    return look | {"board": board, "held": held}


# An opponent takes observations, and returns an action for each.

Player = Callable[[Floats], Ints]


def _moves_in(observations: Floats) -> Afterstates:
    boards, dice = observations[:, :PLACES], observations[:, PLACES:]
    return rules.afterstates_of(boards.astype(np.int8, "C"), dice.astype(np.int8, "C"))


def by_rule(observations: Floats) -> Ints:
    offered = _moves_in(observations)
    return offered.actions[offered.best(rules.hand_values(offered.positions))]


# gnubg runs this. Its board is the opponent's 25 counts and then the mover's, each from their own
# side. It sleeps for 10 ms in every call, so several copies of it share the work.
GNUBG_COPIES = 8
GNUBG_SCRIPT = """
import sys, gnubg
gnubg.command("set jacoby off")  # or gammons would count for nothing
gnubg.command("set threads 1")
gnubg.command("set cache 1024")
cube, zero_plies = gnubg.cubeinfo(1, -1, 1, 0, (0, 0), 0, 0), gnubg.evalcontext(0, 0, 1, 0, 0.0)
for line in sys.stdin:
    n = tuple(map(int, line.split()))
    print("move", *gnubg.findbestmove((n[:25], n[25:50]), cube, zero_plies, n[50:]), flush=True)
"""


def find_gnubg() -> str | None:
    return shutil.which("gnubg", path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))


@contextmanager
def gnubg() -> Iterator[Player]:
    """Start GNU Backgammon, which plays at 0 plies: by its network alone, with no search."""
    if not (program := find_gnubg()):
        raise BadInput("--against gnubg: it is not installed; on Debian, apt install gnubg")
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        (script := Path(folder, "moves.py")).write_text(GNUBG_SCRIPT, "ascii")
        command = program, "-t", "-q", "-r", "-s", folder, "-p", str(script)
        children: list[Any] = []
        for _ in range(GNUBG_COPIES):
            children.append(Popen(command, 0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))
            stack.enter_context(children[-1])
            stack.callback(children[-1].kill)
        yield lambda observations: _ask(children, observations)


def _ask(children: list[Any], observations: Floats) -> Ints:
    """Send every position that has a choice, and then find each answer among the legal moves."""
    offered, boards = _moves_in(observations), observations[:, :PLACES].astype(np.int8)
    sides = rules.turned(boards)[:, 1:OFF].clip(0), boards[:, 1:OFF].clip(0)
    questions = np.hstack([*sides, observations[:, PLACES:]]).astype(int).tolist()
    actions, starts = np.zeros(len(boards), np.int64), offered.starts
    asked = [*zip(np.flatnonzero(offered.counts > 1), cycle(children))]
    for copy, child in asked:
        with suppress(BrokenPipeError):  # its silence tells below
            child.stdin.write(" ".join(map(str, questions[copy])).encode() + b"\n")
    for copy, child in asked:
        if not (line := next((line for line in child.stdout if line.startswith(b"move")), None)):
            raise Failure("gnubg has stopped; it must have been built with Python")
        places = [int(word) for word in line.split()[1:]]
        for source, target in zip(places[::2], places[1::2], strict=True):
            if source > 0:
                rules.move_checker(boards[copy], source, target if target > 0 else OFF)
        legal = offered.positions[starts[copy] :][: offered.counts[copy]]
        if not (same := (legal == boards[copy]).all(axis=1)).any():
            raise Failure(f"gnubg chose a move that is not legal here, in {questions[copy]}")
        actions[copy] = same.argmax()
    return actions


def opponents(rng: np.random.Generator) -> dict[str, Any]:
    """Return a context manager that gives each opponent, by name."""
    at_random = nullcontext(lambda observations: rng.integers(_moves_in(observations).counts))
    return {"gnubg": gnubg(), "rule": nullcontext(by_rule), "random": at_random}

"""Tic-tac-toe between a run and a person, or between a run and every possible opponent."""

import sys

import numpy as np

from robosim.arrays import Data, Flags
from robosim.cli.output import say
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.kinds.tic_tac_toe import game
from robosim.learning.controller import Context, View
from robosim.runs.folder import Run
from robosim.world.schemas import changed


def match(client: Client, run: Run, side: str, seed: int) -> tuple[Data, str]:
    """The world is in self-play, so that the person and the run can take turns in it."""
    with client.open(changed(run.plan.scene, {"opponent": "self"})) as world:
        context = Context(
            run.agent(), world, np.zeros(1, np.int64), np.random.default_rng(seed), False
        )
        player, reply, mover = run.plan.controller(context), world.reset(seed), "X"
        while not reply.get("terminated", [False])[0]:
            view = View(reply["observation"], reply["state"], reply["allowed"])
            if mover == side:
                say(_board(int(view.state[0])))
                if (square := _ask(side, view.allowed[0])) is None:
                    return {"result": "unfinished"}, "Game abandoned."
            else:
                square = int(player.act(view)[0])
                say(f"{mover} takes {square + 1}.")
            reply, last, mover = world.step([square]), mover, "O" if mover == "X" else "X"
    say(_board(int(reply["final_state"][0])))
    if not reply["reward"][0]:
        return {"result": "draw"}, "A draw."
    return ({"result": "win"}, "You win.") if last == side else ({"result": "loss"}, "You lose.")


def checked_against_all(run: Run) -> tuple[Data, str]:
    q = run.progress.policy.get("q")
    if q is None or q.shape[1:] != game.LEGAL.shape:
        raise BadInput(f"--check: {run.folder} has no table with a row for each position")
    sides = {"x": game.every_game(q[0], first=True), "o": game.every_game(q[0], first=False)}
    lines = [
        f"As {side.upper()} it wins {it['wins']:,}, draws {it['draws']:,} and loses "
        f"{it['losses']:,} of all the games that can be played against it."
        for side, it in sides.items()
    ]
    return {**sides, "losses": sum(it["losses"] for it in sides.values())}, "\n".join(lines)


def _board(position: int) -> str:
    """Empty squares show their numbers."""
    squares = [it.replace(".", str(n)) for n, it in enumerate(game.letters(position), 1)]
    rows = [" " + " | ".join(squares[first : first + 3]) for first in (0, 3, 6)]
    return "\n" + "\n---+---+---\n".join(rows) + "\n"


def _ask(side: str, allowed: Flags) -> int | None:
    free = [str(square + 1) for square in np.flatnonzero(allowed)]
    while True:
        say(f"Your move, as {side} (q quits): ", end="")
        line = sys.stdin.readline()
        if not line or line.strip().lower() == "q":
            return None
        if line.strip() in free:
            return int(line) - 1
        say(f"Choose a free square: {', '.join(free)}.")

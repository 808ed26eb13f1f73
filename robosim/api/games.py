"""A game between a run and a person, or between a run and every possible opponent.

A kind's `game` has SIDES in their order of play, the keys for SELF_PLAY, what a MOVE is called,
LEGAL moves by state, `drawn(state)` and `every_game(q, first)`.
"""

import itertools
import sys
from typing import Any

import numpy as np

from robosim.api.console import say
from robosim.api.results import Result
from robosim.arrays import Flags
from robosim.client.connection import Client
from robosim.errors import BadInput, unknown
from robosim.learning.controller import Context
from robosim.runs.folder import StoredRun
from robosim.training.functions import Observer, open_world
from robosim.world.kind import kind_named, kinds
from robosim.world.schemas import changed


def rules_of(run: StoredRun) -> Any:
    if (rules := kind_named(run.plan.scene.kind).game) is None:
        games = " or ".join(name for name, kind in kinds().items() if kind.game)
        raise BadInput(
            f"{run.folder} learned {run.plan.scene.name}, which is no game; first run: "
            f"robosim train {games}"
        )
    return rules


def match(client: Client, run: StoredRun, side: str | None, seed: int) -> Result:
    """Play one game against a person. The world is in self-play, so the two take turns in it."""
    rules, agent = rules_of(run), run.agent()
    if (side := (side or rules.SIDES[0]).upper()) not in rules.SIDES:
        raise unknown("--side", side, rules.SIDES)
    with open_world(client, changed(run.plan.scene, rules.SELF_PLAY), agent.functions) as world:
        context = Context(agent, world, np.zeros(1, np.int64), np.random.default_rng(seed), False)
        player, reply = run.plan.controller(context), world.reset(seed)
        observed = Observer(world.spec, agent.functions)
        for mover in itertools.cycle(rules.SIDES):
            if mover == side:
                say(rules.drawn(int(reply["state"][0])))
                if (move := _ask(side, rules.MOVE, reply["allowed"][0])) is None:
                    return Result({"result": "unfinished"}, "Game abandoned.")
            else:
                view = observed(reply["observation"], reply["state"], reply["allowed"])
                move = int(player.act(view)[0])
                say(f"{mover} takes {move + 1}.")
            if (reply := world.step([move]))["terminated"][0]:
                break
    say(rules.drawn(int(reply["final_state"][0])))
    if not reply["reward"][0]:
        return Result({"result": "draw"}, "A draw.")
    if mover == side:
        return Result({"result": "win"}, "You win.")
    return Result({"result": "loss"}, "You lose.")


def every_game(run: StoredRun) -> Result:
    """Count the wins, draws and losses of a run's table against every line of play."""
    rules, q = rules_of(run), run.progress.policy.get("q")
    if q is None or q.shape[1:] != rules.LEGAL.shape:
        raise BadInput(f"--check: {run.folder} has no table with a row for each position")
    result, lines = {}, []
    for side in rules.SIDES:
        games = result[side.lower()] = rules.every_game(q[0], first=side == rules.SIDES[0])
        lines.append(
            f"As {side} it wins {games['wins']:,}, draws {games['draws']:,} and loses "
            f"{games['losses']:,} of all the games that can be played against it."
        )
    losses = sum(games["losses"] for games in result.values())
    return Result(result | {"losses": losses}, "\n".join(lines))


def _ask(side: str, move: str, allowed: Flags) -> int | None:
    free = [str(number + 1) for number in np.flatnonzero(allowed)]
    while True:
        say(f"Your move, as {side} (q quits): ", end="")
        line = sys.stdin.readline()
        if not line or line.strip().lower() == "q":
            return None
        if line.strip() in free:
            return int(line) - 1
        say(f"Choose a free {move}: {', '.join(free)}.")

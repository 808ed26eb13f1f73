"""`robosim play`: a run against a person, against a program, or against every possible opponent."""

import sys
from contextlib import suppress

import numpy as np

from robosim.api.console import columns, progress_bar, say
from robosim.api.results import Result
from robosim.api.watching import PORT, open_in_browser
from robosim.arrays import Floats
from robosim.client.connection import Client
from robosim.errors import BadInput, unknown
from robosim.runs.folder import StoredRun
from robosim.runs.game import Game, RunPlayer, open_game, points_in_match, rules_of

MATCH_COPIES = 256


def match(
    client: Client, run: StoredRun, side: str | None, seed: int, page: bool = False
) -> Result:
    """Play against a person: one game in the terminal, or on a page as many as they like."""
    sides = rules_of(run).SIDES
    if (side := (side or sides[0]).capitalize()) not in sides:
        raise unknown("--side", side, sides)
    with open_game(client, run, side=side.lower()) as world:
        game = Game(run, world, side, seed)
        (_on_page if page else _in_terminal)(game)
    result, words = game.result
    return Result({"result": result}, words)


def _in_terminal(game: Game) -> None:
    while game.points is None:
        action = None
        if game.mover == game.side:
            say(game.rules.drawn(game.look))
            if len(game.moves) > 1 and (action := _ask(game)) is None:
                return
        say(game.move(action))
    say(game.rules.drawn(game.look))


def _ask(game: Game) -> int | None:
    while True:
        dealt = game.rules.rolled(game.look)
        say(f"Your move, as {game.side}{dealt} (? lists the moves, q quits): ", end="")
        line = sys.stdin.readline()
        if not line or line.strip().lower() == "q":
            return None
        if line.strip() == "?":
            valued = [(game.moves[move], f"{value:+.3f}") for move, value in game.values.items()]
            say(columns(valued) or ", ".join(game.moves.values()))
            continue
        try:
            return game.rules.understood(game.observation, line.strip())
        except BadInput as error:
            say(str(error))


def _on_page(game: Game) -> None:
    from robosim.views.live.game_page import GamePage
    from robosim.views.live.page import open_page

    with suppress(KeyboardInterrupt), open_page(PORT) as page:
        say(f"The game is at {page.url}\nCtrl-C quits, and so does closing the page.")
        open_in_browser(page.url)
        board = GamePage(page, game)
        while not page.gone:
            board.tick()


def against(client: Client, run: StoredRun, name: str, games: int, seed: int) -> Result:
    """Play a match against a program, with the first move going to each in turn."""
    opponents = rules_of(run).opponents(np.random.default_rng([seed, 1]))
    if name not in opponents:
        if not opponents:
            raise BadInput(f"--against: {run.plan.scene.name} has no such program; try --check")
        raise unknown("--against", name, opponents)
    with (
        opponents[name] as opponent,
        open_game(client, run, min(games, MATCH_COPIES)) as world,
        progress_bar(f"Against {name}") as update,
    ):

        def show(share: float) -> None:
            if update:
                update(share, f"{share * games:,.0f} games")

        player = RunPlayer(run, world, seed)
        asked = {"seed": seed, "afterstates": player.controller.reads_afterstates}
        return match_result(name, points_in_match(world, player, opponent, games, show, **asked))


def match_result(name: str, points: Floats) -> Result:
    stakes, counts = np.unique(points, return_counts=True)
    result = {
        "against": name,
        "games": len(points),
        "win_rate": float(np.mean(points > 0)),
        "points_per_game": float(points.mean()),
        "standard_error": float(points.std() / len(points) ** 0.5),
        "games_by_points": {f"{s:z.0f}": int(n) for s, n in zip(stakes, counts, strict=True)},
    }
    words = (
        "Against {against} it won {win_rate:.1%} of {games:,} games, and scored "
        "{points_per_game:+.3f} points a game, with a standard error of {standard_error:.3f}."
    )
    return Result(result, words.format(**result))


def every_game(run: StoredRun) -> Result:
    """Count the wins, draws and losses of a run's table against every line of play."""
    rules, q = rules_of(run), run.progress.policy.get("q")
    if not hasattr(rules, "every_game"):
        raise BadInput(f"--check: {run.plan.scene.name} has too many games to try; use --against")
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

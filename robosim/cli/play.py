from typing import Annotated

from typer import Option

import robosim
from robosim.api.arguments import refuse
from robosim.cli import options
from robosim.cli.output import only_json, tell


def play(
    folder: options.RunFolder,
    side: Annotated[
        str | None,
        Option(help="Yours, such as x or o [default: the first].", callback=options.filled),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Do not play: try every line of play against the run.")
    ] = False,
    seed: options.SeedIfGiven = None,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Play a game against a run, in the terminal."""
    if check:
        refuse("--check tries every game on both sides", side=side, seed=seed)
    with only_json(as_json):
        run = robosim.load(folder, controller=controller)
        result = run.play_every_game() if check else run.play(side, seed or 0)
    tell(result, as_json)

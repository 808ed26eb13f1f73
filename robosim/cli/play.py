import sys
from contextlib import redirect_stdout
from enum import StrEnum
from typing import Annotated

from typer import Option

from robosim.cli import options
from robosim.cli.flags import refuse
from robosim.cli.output import report
from robosim.errors import BadInput


class Side(StrEnum):
    X = "x"
    O = "o"  # noqa: E741


def play(
    folder: options.RunFolder,
    side: Annotated[
        Side | None, Option(case_sensitive=False, help="Yours [default: x]. X moves first.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Do not play: try every line of play against the run.")
    ] = False,
    seed: options.SeedIfGiven = None,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Play tic-tac-toe against a run, in the terminal."""
    from robosim.cli.match import checked_against_all, match
    from robosim.client.access import Access
    from robosim.runs.folder import Run

    if check:
        refuse("--check tries every game on both sides", side=side, seed=seed)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        run = Run.open(folder, controller)
        if run.plan.scene.kind != "tic-tac-toe":
            raise BadInput(
                f"{folder} learned {run.plan.scene.name}, which is no game; first run: "
                "robosim train tic-tac-toe"
            )
        if check:
            result = checked_against_all(run)
        else:
            with Access() as access:
                result = match(access.client, run, (side or Side.X).upper(), seed or 0)
    report(*result, as_json)

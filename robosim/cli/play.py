from enum import StrEnum
from typing import Annotated

from typer import Option

from robosim.cli import options
from robosim.cli.output import report
from robosim.errors import BadInput


class Side(StrEnum):
    X = "x"
    O = "o"  # noqa: E741


def play(
    folder: options.RunFolder,
    side: Annotated[Side, Option(case_sensitive=False, help="Yours. X moves first.")] = Side.X,
    check: Annotated[
        bool, Option("--check", help="Do not play: try every line of play against the run.")
    ] = False,
    seed: options.Seed = 0,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Play tic-tac-toe against a run, in the terminal."""
    from robosim.cli.match import checked_against_all, match
    from robosim.runs.folder import Run
    from robosim.service.access import Access

    run = Run.open(folder, controller)
    if run.plan.scene.kind != "tic-tac-toe":
        raise BadInput(
            f"{folder} learned {run.plan.scene.name}, which is no game; first run: "
            "robosim train tic-tac-toe"
        )
    if check:
        report(*checked_against_all(run), as_json)
    else:
        with Access() as access:
            report(*match(access.client, run, side.upper(), seed), as_json)

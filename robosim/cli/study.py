from pathlib import Path
from typing import Annotated

import typer

import robosim
from robosim.api.signals import Interrupted
from robosim.cli import options
from robosim.cli.output import INTERRUPTED, only_json, tell


def study(
    source: Annotated[
        str, typer.Argument(metavar="STUDY", help="A bundled study (see `robosim list`) or a file.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The study's folder [default: runs/study-NAME].")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Run on this Dask scheduler's workers.", callback=options.filled
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Local processes [default: one for each core].")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="Seeds for each case.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Compare controllers over many runs, and write one report. Run it again to resume."""
    try:
        with only_json(True):
            result = robosim.study(source, out, cluster=cluster, workers=workers, seeds=seeds)
    except Interrupted:
        raise typer.Exit(INTERRUPTED) from None
    tell(result, as_json)
    if result.failed:
        raise typer.Exit(1)

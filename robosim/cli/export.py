from pathlib import Path
from typing import Annotated

from typer import Option

import robosim
from robosim.cli import options
from robosim.cli.output import only_json, tell


def export(
    folder: options.RunFolder,
    out: Annotated[Path | None, Option(help="A .py or .h file [default: RUN/policy.py].")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that is not an unchanged export.")
    ] = False,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's whole policy in one Python or C file, which needs no robosim."""
    with only_json(as_json):
        result = robosim.load(folder, controller=controller).export(out, overwrite=overwrite)
    tell(result, as_json)

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from robosim.cli import options
from robosim.cli.flags import refuse
from robosim.cli.output import report, say
from robosim.cli.signals import INTERRUPTED, on_stop
from robosim.errors import about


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
    if cluster:
        refuse("the workers of a --cluster are started by Dask", workers=workers)
    with redirect_stdout(sys.stderr):  # a user's controller may print
        from msgspec.structs import replace

        from robosim.cli import studying
        from robosim.studies.cases import cases_of
        from robosim.studies.folder import StudyFolder
        from robosim.studies.schema import find_study, read_study

        path = find_study(source)
        with about(source):
            design = read_study(path)
            design = replace(design, seeds=seeds or design.seeds)
            cases = cases_of(design, path.parent)
        with StudyFolder(design, out) as folder:
            try:
                with on_stop(_interrupt):
                    done, reused = studying.run_all(design, cases, folder, cluster, workers)
            except KeyboardInterrupt:
                say(f"Stopped. Finished runs are kept in {folder.path}; the same command goes on.")
                raise typer.Exit(INTERRUPTED) from None
            with about(source):
                result, words = studying.conclude(design, done, folder.path)
    report(result | {"reused": reused}, words, as_json)
    if result["failed"]:
        raise typer.Exit(1)


def _interrupt() -> None:
    raise KeyboardInterrupt

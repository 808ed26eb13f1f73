"""The commands that describe, solve and compare scenes."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import robosim
from robosim.api.signals import Interrupted
from robosim.cli import options
from robosim.cli.output import INTERRUPTED, only_json, tell


def show(
    scene: options.SceneName,
    out: Annotated[Path | None, Option(help="Also draw it, in this .png, .svg or .pdf.")] = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Describe and draw a scene, or a run's, and its abstraction."""
    tell(robosim.show(scene, out, seed=seed, settings=settings, overwrite=overwrite), as_json)


def solve(
    scene: options.SceneName,
    method: Annotated[
        str | None,
        Option(
            help="value-iteration (the default), policy-iteration, random-policy, or options. "
            "With a hidden state: point-based (the default), or qmdp.",
            callback=options.filled,
        ),
    ] = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Plan on a scene's exact model."""
    tell(robosim.solve(scene, method, settings=settings), as_json)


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


def explain(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="A scene, controller, kind, robot, sensor, task or feature (see `robosim list`); "
            "or `train` for the keys of a budget, or `study` for those of a study's file.",
        ),
    ],
    key: Annotated[
        str, Argument(metavar="KEY", help="Only this key, such as lidar, and those within it.")
    ] = "",
    as_json: options.Json = False,
) -> None:
    """Give the value, unit and meaning of every key of a scene, a controller or another part."""
    tell(robosim.explain(name, key), as_json)


def listing(as_json: options.Json = False) -> None:
    """List the scenes, controllers, studies and other installed parts."""
    tell(robosim.list(), as_json)

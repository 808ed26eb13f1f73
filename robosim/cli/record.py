from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import robosim
from robosim.api.arguments import reach
from robosim.cli import options
from robosim.cli.output import only_json, tell


def record(
    folders: Annotated[
        list[Path], Argument(metavar="RUN...", help="One or more folders that `train` wrote.")
    ],
    out: Annotated[
        Path, Option(help="A table (.csv), a plot (.png, .svg or .pdf) or a ROS 2 bag (.mcap).")
    ],
    beside: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Add a controller that learns nothing, as lqr. May repeat."),
    ] = None,
    scene: options.OtherScene = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    band: Annotated[
        float | None,
        Option(metavar="DEGREES", help="How near upright a pole has settled [default: 1]."),
    ] = None,
    controller: Annotated[
        str | None,
        Option(
            "--controller",
            "-c",
            help="As for eval: the run's own Python file, or a baseline to play in its place.",
            callback=options.filled,
        ),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write one test episode step by step: as a table, a plot against time, or a ROS 2 bag."""
    with reach(connect, keys, scene), only_json(as_json):
        result = robosim.record(
            *folders,
            out=out,
            seed=seed,
            controller=controller,
            beside=beside or (),
            scene=scene,
            settings=settings,
            band=band,
            overwrite=overwrite,
            connect=connect,
            keys=keys,
        )
    tell(result, as_json)

from typing import Annotated

from typer import Argument

import robosim
from robosim.cli import options
from robosim.cli.output import tell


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

from typing import Annotated

from typer import Option

import robosim
from robosim.cli import options
from robosim.cli.output import tell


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

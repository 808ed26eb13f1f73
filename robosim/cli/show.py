from pathlib import Path
from typing import Annotated

from typer import Option

import robosim
from robosim.cli import options
from robosim.cli.output import tell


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

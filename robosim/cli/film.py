from pathlib import Path
from typing import Annotated

from typer import Option

import robosim
from robosim.api.arguments import reach
from robosim.cli import options
from robosim.cli.output import only_json, report


def film(
    folder: options.RunFolder,
    out: Annotated[Path | None, Option(help="A .gif or .mp4 [default: RUN/film.gif].")] = None,
    scene: options.OtherScene = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    controller: options.OwnController = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Film a test episode, as played at several stages of learning."""
    path = out or folder / "film.gif"
    with reach(scene=scene), only_json(as_json):
        run = robosim.load(folder, controller=controller)
        run.film(path, seed, scene=scene, settings=settings, overwrite=overwrite)
    report({"film": str(path)}, f"The film is in {path}", as_json)

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from robosim.cli import options
from robosim.cli.output import report


def film(
    folder: options.RunFolder,
    out: Annotated[Path | None, Option(help="A .gif or .mp4 [default: RUN/film.gif].")] = None,
    scene: options.OtherScene = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Film a test episode, as played early and late in learning."""
    from robosim.client.access import Access

    with Access() as access, redirect_stdout(sys.stderr if as_json else sys.stdout):
        from robosim.runs.folder import Run
        from robosim.runs.playback import captions, early_and_late
        from robosim.runs.transfer import checked_scene_for
        from robosim.views.film import check_film_path, write_film
        from robosim.world.overlay import parse_settings

        path = out or folder / "film.gif"
        check_film_path(path)
        run = Run.open(folder, controller)
        test = checked_scene_for(access.client, run, scene, parse_settings(settings or []))
        replays = early_and_late(access.client, run, test, seed)
    write_film(path, dict(zip(captions(run), replays, strict=True)))
    report({"film": str(path)}, f"The film is in {path}", as_json)

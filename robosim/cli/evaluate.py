import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from robosim.cli import options
from robosim.cli.flags import keys_from
from robosim.cli.output import report


def evaluate(
    folder: options.RunFolder,
    scene: options.OtherScene = None,
    episodes: Annotated[int, Option(min=1, max=10**6, help="How many episodes to play.")] = 200,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    physical: Annotated[
        bool, Option("--physical", help="Build the run's grid in Bullet, and let a robot drive it.")
    ] = False,
    controller: Annotated[
        str | None,
        Option(
            "--controller",
            "-c",
            help="The Python file of the run's controller; or one that keeps no tables, such as "
            "random, to play in the run's place.",
            callback=options.filled,
        ),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Test a run's policy on episodes that it has never seen."""
    from robosim.client.access import Access

    with Access(connect, keys) as access, redirect_stdout(sys.stderr if as_json else sys.stdout):
        from robosim.cli.testing import tested

        given = keys_from(settings)
        result = tested(access.client, folder, controller, scene, given, physical, episodes, seed)
    report(*result, as_json)

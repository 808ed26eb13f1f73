from typing import Annotated

from typer import Option

import robosim
from robosim.api.arguments import reach
from robosim.cli import options
from robosim.cli.output import only_json, tell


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
            help="A baseline to play in the run's place, such as random or straight, or in place "
            "of one learned part, such as policy_over_options=random or follower=straight. Or the "
            "Python file of the run's own controller.",
            callback=options.filled,
        ),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Test a run's policy on episodes that it has never seen."""
    with reach(connect, keys, scene), only_json(as_json):
        result = robosim.evaluate(
            folder,
            controller,
            episodes=episodes,
            seed=seed,
            scene=scene,
            settings=settings,
            physical=physical,
            connect=connect,
            keys=keys,
        )
    tell(result, as_json)

from contextlib import closing
from typing import Annotated

from typer import Option

from robosim.cli import options
from robosim.cli.flags import keys_for_solving
from robosim.cli.output import columns, report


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
    from robosim.cli.solvers import solver_for
    from robosim.world.loader import load_scene
    from robosim.world.world import build_world

    keys = keys_for_solving(settings)
    loaded = load_scene(scene, keys)
    with closing(build_world(loaded)) as world:
        result, picture = solver_for(world, method)(world)
    rows = [
        (key.replace("_", " "), f"{value:.6g}" if isinstance(value, float) else str(value))
        for key, value in result.items()
    ]
    report(result, f"{loaded.name}\n{columns(rows)}{picture}", as_json)

from typing import Annotated

import typer

import robosim
from robosim.api.arguments import reach
from robosim.api.signals import Interrupted
from robosim.cli import options
from robosim.cli.output import INTERRUPTED, only_json, say, tell


def train(
    scene: options.SceneName,
    controller: options.ControllerName = None,
    steps: options.Steps = None,
    episodes: options.Episodes = None,
    copies: options.Copies = None,
    seed: options.SeedIfGiven = None,
    settings: options.Settings = None,
    out: options.OutFolder = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    resume: options.Resume = False,
    reuse: options.Reuse = None,
    draw: Annotated[
        bool | None,
        typer.Option("--report/--no-report", help="Draw report.png [default: if it learns]."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Learn a scene, and write a run folder."""
    try:
        with reach(connect, keys, scene), only_json(as_json):  # it starts while the rest loads
            run = robosim.train(
                scene,
                controller,
                steps=steps,
                episodes=episodes,
                copies=copies,
                seed=seed,
                settings=settings,
                out=out,
                resume=resume,
                reuse=reuse,
                report=draw,
                connect=connect,
                keys=keys,
            )
    except Interrupted as stop:
        tell(stop.run.summary, as_json)
        say(f"To go on: {stop.run.resume_command}")
        raise typer.Exit(INTERRUPTED) from None
    tell(run.summary, as_json)

import shlex
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from robosim.cli import options
from robosim.cli.flags import keys_from
from robosim.cli.output import report, say
from robosim.cli.signals import INTERRUPTED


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
    draw: Annotated[bool, typer.Option("--report/--no-report", help="Draw report.png.")] = True,
    as_json: options.Json = False,
) -> None:
    """Learn a scene, and write a run folder."""
    from robosim.client.access import Access

    # A user's controller may print, and must not spoil the JSON.
    with Access(connect, keys) as access, redirect_stdout(sys.stderr if as_json else sys.stdout):
        from robosim.cli import running
        from robosim.runs.resuming import resumed
        from robosim.runs.starting import new_run

        given = keys_from(settings, steps=steps, episodes=episodes, copies=copies)
        if resume:
            run = resumed(scene, controller, given, out, seed, reuse)
        else:
            run = new_run(access.client, scene, controller, given, seed or 0, out, reuse)
        with run:
            untouched = run.finished
            finished = running.learn(access.client, run)
            if finished and draw and not untouched:
                running.draw_report(access.client, run)
    report(*running.result_of(run), as_json)
    if not finished:
        say(f"Stopped and saved. To go on: robosim train {shlex.quote(str(run.folder))} --resume")
        raise typer.Exit(INTERRUPTED)

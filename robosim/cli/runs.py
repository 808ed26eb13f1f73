"""The commands that train a run, and those that take one."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Exit, Option

import robosim
from robosim.api.arguments import reach, refuse
from robosim.api.signals import Interrupted
from robosim.cli import options
from robosim.cli.output import INTERRUPTED, only_json, report, say, tell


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


def export(
    folder: options.RunFolder,
    out: Annotated[Path | None, Option(help="A .py or .h file [default: RUN/policy.py].")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that is not an unchanged export.")
    ] = False,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's whole policy in one Python or C file, which needs no robosim."""
    with only_json(as_json):
        result = robosim.load(folder, controller=controller).export(out, overwrite=overwrite)
    tell(result, as_json)


def record(
    folders: Annotated[
        list[Path], Argument(metavar="RUN...", help="One or more folders that `train` wrote.")
    ],
    out: Annotated[
        Path, Option(help="A table (.csv), a plot (.png, .svg or .pdf) or a ROS 2 bag (.mcap).")
    ],
    beside: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Add a controller that learns nothing, as lqr. May repeat."),
    ] = None,
    scene: options.OtherScene = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    band: Annotated[
        float | None,
        Option(metavar="DEGREES", help="How near upright a pole has settled [default: 1]."),
    ] = None,
    controller: Annotated[
        str | None,
        Option(
            "--controller",
            "-c",
            help="As for eval: the run's own Python file, or a baseline to play in its place.",
            callback=options.filled,
        ),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write one test episode step by step: as a table, a plot against time, or a ROS 2 bag."""
    with reach(connect, keys, scene), only_json(as_json):
        result = robosim.record(
            *folders,
            out=out,
            seed=seed,
            controller=controller,
            beside=beside or (),
            scene=scene,
            settings=settings,
            band=band,
            overwrite=overwrite,
            connect=connect,
            keys=keys,
        )
    tell(result, as_json)


def play(
    folder: options.RunFolder,
    side: Annotated[
        str | None,
        Option(help="Yours, such as x or o [default: the first].", callback=options.filled),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Do not play: try every line of play against the run.")
    ] = False,
    seed: options.SeedIfGiven = None,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Play a game against a run, in the terminal."""
    if check:
        refuse("--check tries every game on both sides", side=side, seed=seed)
    with only_json(as_json):
        run = robosim.load(folder, controller=controller)
        result = run.play_every_game() if check else run.play(side, seed or 0)
    tell(result, as_json)


def check(
    file: Annotated[str, Argument(help="A .py file with your learner. Its code is run.")],
    rule: Annotated[
        str, Option("--as", help="The rule that it should follow: q-learning, sarsa or td-lambda.")
    ],
    as_json: options.Json = False,
) -> None:
    """Feed your learner fixed transitions, and name its mistakes. If it has any, exit with 1."""
    with only_json(as_json):
        result = robosim.check(file, rule)
    tell(result, as_json)
    if not result.passed:
        raise Exit(1)

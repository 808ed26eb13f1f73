"""Every command, in the order of `robosim --help`.

A command only parses and prints. To add one, write a function in `robosim/api/`, export it from
`robosim/__init__.py`, and call it from a function here.
"""

from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import robosim
from robosim.api.arguments import reach, refuse
from robosim.api.console import Interrupted, on_stop
from robosim.cli import options
from robosim.cli.output import INTERRUPTED, announce, only_json, report, say, tell
from robosim.client.private import ServiceOptions

app = Typer(
    help="PyBullet worlds, served over ZeroMQ to controllers that learn by reward.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        announce(f"robosim {robosim.__version__}")
        raise Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


PagePort = Annotated[
    int | None, Option(min=0, max=65535, help="The page's port, with --watch [default: 8080].")
]
OpenPage = Annotated[
    bool | None, Option(help="Open the page, with --watch [default: if possible].")
]


@app.command()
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
    device: options.Device = None,
    resume: options.Resume = False,
    reuse: options.Reuse = None,
    draw: Annotated[
        bool | None,
        Option("--report/--no-report", help="Draw report.png [default: if it takes a step]."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Learn a scene, and write a run folder."""
    try:
        with _early(connect, keys, scene, device), only_json(as_json):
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
                device=device,
            )
    except Interrupted as stop:
        tell(stop.run.summary, as_json)
        say(f"To go on: {stop.run.resume_command}")
        raise Exit(INTERRUPTED) from None
    tell(run.summary, as_json)


@app.command("eval")
def evaluate(
    folder: options.RunFolder,
    scene: options.OtherScene = None,
    episodes: Annotated[
        int | None, Option(min=1, max=10**6, help="How many to play [default: 200, or 3 on a rig].")
    ] = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    physical: Annotated[
        bool, Option("--physical", help="Build the run's grid in Bullet, and let a robot drive it.")
    ] = False,
    controller: Annotated[
        str | None,
        options.controller_flag(
            "A baseline to play in the run's place, such as random or straight, or in place of one "
            "learned part, such as policy_over_options=random or follower=straight. Or the Python "
            "file of the run's own controller."
        ),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Test a run's policy on episodes that it has never seen."""
    with _early(connect, keys, scene, device), only_json(as_json):
        result = robosim.evaluate(
            folder,
            controller,
            episodes=episodes,
            seed=seed,
            scene=scene,
            settings=settings,
            physical=physical,
            device=device,
            connect=connect,
            keys=keys,
        )
    tell(result, as_json)


@app.command()
def watch(
    source: Annotated[
        str, Argument(metavar="[SCENE or RUN]", help="A scene to learn, or a run to play.")
    ] = "arena",
    controller: options.ControllerName = None,
    steps: options.Steps = None,
    episodes: options.Episodes = None,
    copies: options.Copies = None,
    seed: options.SeedIfGiven = None,
    settings: options.Settings = None,
    out: options.OutFolder = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    device: options.Device = None,
    resume: options.Resume = False,
    reuse: options.Reuse = None,
    draw: Annotated[
        bool | None, Option("--report/--no-report", help="Make the report and film [default: yes].")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The page's; 0 picks a free one.")] = 8080,
    browser: Annotated[
        bool | None, Option(help="Open the page in the browser [default: if possible].")
    ] = None,
    gui: Annotated[bool, Option("--gui", help="Also open PyBullet's own window.")] = False,
    physical: Annotated[
        bool, Option("--physical", help="Once a grid is learned, let a robot drive it in Bullet.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Learn a scene, or play a run, with a live 3-D view in the browser."""
    with on_stop(_interrupt), suppress(KeyboardInterrupt):
        live = robosim.watch(
            source,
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
            port=port,
            browser=browser,
            gui=gui,
            physical=physical,
            connect=connect,
            keys=keys,
            device=device,
            on_result=partial(tell, as_json=as_json),
        )
        with suppress(KeyboardInterrupt), live:
            (say if as_json else announce)(f"The live view is at {live.url}")
            live.join()
        if live.finished:
            if as_json and not live.result:  # a run was only played
                report({"run": source}, "", as_json)
            return
    raise Exit(INTERRUPTED)


@app.command()
def film(
    folder: options.RunFolder,
    out: Annotated[
        Path | None, Option(help="A .gif, an .mp4, or an .html in 3-D [default: RUN/film.gif].")
    ] = None,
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


@app.command()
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


@app.command()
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
        options.controller_flag("The run's own Python file, or a baseline to play in its place."),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write one test episode step by step: as a table, a plot against time, or a ROS 2 bag."""
    with _early(connect, keys, scene, device), only_json(as_json):
        result = robosim.record(
            *folders,
            out=out,
            seed=seed,
            controller=controller,
            beside=beside or (),
            scene=scene,
            settings=settings,
            band=band,
            device=device,
            overwrite=overwrite,
            connect=connect,
            keys=keys,
        )
    tell(result, as_json)


@app.command()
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


@app.command()
def contest(
    scene: options.SceneName,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the table and the page.")],
    entrants: Annotated[
        list[str] | None,
        Argument(
            metavar="ENTRANT...",
            help="A .py learner, a run, a folder of those, a controller's name, or "
            "program:COMMAND. Their code is run, and this is no sandbox.",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        Option(min=1, help="Of training, for each [default: the scene's, up to 100,000]."),
    ] = None,
    episodes: Annotated[
        int | None, Option(min=1, max=10**6, help="In the test [default: 100; in a race, 32].")
    ] = None,
    seed: Annotated[
        int | None,
        Option(min=0, max=2**63 - 1, help="It chooses the test [default: this account's secret]."),
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a scene key. May repeat.")
    ] = None,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For each entrant.")] = 300,
    students: Annotated[
        int | None, Option(min=1, max=100, help="Let this many join, on the service of --connect.")
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    watch: Annotated[
        bool, Option("--watch", help="Show the race and the standings in a browser.")
    ] = False,
    port: PagePort = None,
    browser: OpenPage = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier contest.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train and test entrants alike, on hidden episodes, and rank them."""
    with on_stop(_interrupt), reach(connect, keys, scene), only_json(as_json):
        result = robosim.contest(
            scene,
            entrants or [],
            out=out,
            steps=steps,
            episodes=episodes,
            seed=seed,
            settings=settings,
            time_limit=time_limit,
            students=students,
            connect=connect,
            keys=keys,
            watch=watch,
            port=port,
            browser=browser,
            overwrite=overwrite,
        )
    tell(result, as_json)


@app.command()
def join(
    entrant: Annotated[str, Argument(help="A .py learner, a run, or a controller's name.")],
    connect: Annotated[
        str, Option(metavar="ADDRESS", help="The teacher's service.", callback=options.filled)
    ],
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Take part in a contest that a teacher has opened."""
    with only_json(as_json):
        result = robosim.join(entrant, connect=connect, keys=keys)
    tell(result, as_json)


@app.command()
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


@app.command()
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


@app.command()
def study(
    source: Annotated[
        str, Argument(metavar="STUDY", help="A bundled study (see `robosim list`) or a file.")
    ],
    out: Annotated[
        Path | None, Option(help="The study's folder [default: runs/study-NAME].")
    ] = None,
    cluster: Annotated[
        str | None,
        Option(
            metavar="ADDRESS", help="Run on this Dask scheduler's workers.", callback=options.filled
        ),
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Local processes [default: one for each core].")
    ] = None,
    seeds: Annotated[int | None, Option(min=1, max=100_000, help="Seeds for each case.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compare controllers over many runs, and write one report. Run it again to resume."""
    try:
        with only_json(True):
            result = robosim.study(source, out, cluster=cluster, workers=workers, seeds=seeds)
    except Interrupted:
        raise Exit(INTERRUPTED) from None
    tell(result, as_json)
    if result.failed:
        raise Exit(1)


@app.command()
def play(
    folder: options.RunFolder,
    side: Annotated[
        str | None,
        Option(help="Yours, such as x or o [default: the first].", callback=options.filled),
    ] = None,
    page: Annotated[bool, Option("--page", help="Play in the browser.")] = False,
    against: Annotated[
        str | None,
        Option(help="A program to play in your place, such as gnubg.", callback=options.filled),
    ] = None,
    games: Annotated[int | None, Option(help="With --against, how many [default: 1000].")] = None,
    check: Annotated[
        bool, Option("--check", help="Do not play: try every line of play against the run.")
    ] = False,
    seed: options.SeedIfGiven = None,
    controller: options.OwnController = None,
    as_json: options.Json = False,
) -> None:
    """Play a game against a run, or have a program play it."""
    person = {"side": side, "page": page or None}
    if check:
        refuse("--check tries every game on both sides", **person, seed=seed, against=against)
    if against:
        refuse("--against has a program play on both sides", **person)
    else:
        refuse("only --against plays several games", games=games)
    with only_json(as_json):
        run = robosim.load(folder, controller=controller)
        if against:
            result = run.play_against(against, 1000 if games is None else games, seed or 0)
        else:
            result = run.play_every_game() if check else run.play(side, seed, page)
    tell(result, as_json)


@app.command()
def node(
    out: Annotated[Path, Option(help="The file to write.")] = Path("policy_node.py"),
    as_json: options.Json = False,
) -> None:
    """Write the ROS 2 node that drives a robot by an exported policy."""
    tell(robosim.node(out), as_json)


@app.command()
def bridge(
    scene: Annotated[
        str, Argument(metavar="SCENE", help="A rover's scene, a robot's file or a run folder.")
    ],
    episodes: Annotated[
        int | None, Option(min=1, help="Stop after this many [default: at Ctrl-C].")
    ] = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="Scans in a second [default: 10 or more].")
    ] = None,
    lockstep: Annotated[
        bool,
        Option("--lockstep", help="Publish /clock, and step as soon as each scan is answered."),
    ] = False,
    stamped: Annotated[
        bool, Option("--stamped", help="Take only TwistStamped [default: either type].")
    ] = False,
    remap: Annotated[
        list[str] | None, Option(metavar="FROM:=TO", help="Rename a topic. May repeat.")
    ] = None,
    network: Annotated[bool, Option("--network", help="Let ROS talk to other computers.")] = False,
    python: Annotated[
        str | None,
        Option(
            metavar="PROGRAM",
            help="The Python that has rclpy [default: this one, or python3].",
            callback=options.filled,
        ),
    ] = None,
    connect: options.Connect = None,
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Offer a scene as a robot on ROS 2 topics: scan, odom, goal_pose and cmd_vel."""
    result = robosim.bridge(
        scene,
        episodes=episodes,
        seed=seed,
        settings=settings,
        rate=rate,
        lockstep=lockstep,
        stamped=stamped,
        remap=remap or (),
        network=network,
        python=python,
        connect=connect,
        keys=keys,
    )
    tell(result, as_json)


@app.command()
def sketch(
    out: Annotated[Path, Option(help="The sketch's folder.")] = Path("pendulum"),
    as_json: options.Json = False,
) -> None:
    """Write the Arduino sketch that makes a real pendulum a device."""
    tell(robosim.sketch(out), as_json)


@app.command("check-rig")
def check_rig(
    scene: options.SceneName,
    device: Annotated[
        str, Option(metavar="PORT", help="Such as /dev/ttyUSB0 or COM3.", callback=options.filled)
    ],
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Move a real pendulum gently, and say what is wrong with it. If anything is, exit with 1."""
    with on_stop(_interrupt):
        result = robosim.check_rig(scene, device, settings=settings)
    tell(result, as_json)
    if not result.passed:
        raise Exit(1)


@app.command()
def rehearse(
    scene: options.SceneName,
    port: Annotated[
        int, Option(min=0, max=65535, help="The socket's, on loopback; 0 picks a free one.")
    ] = 7000,
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Offer a simulated pendulum as a device, in real time, until Ctrl-C."""
    with (
        on_stop(_interrupt),
        suppress(KeyboardInterrupt),
        robosim.rehearse(scene, port=port, seed=seed, settings=settings) as rehearsal,
    ):
        announce(repr(rehearsal))
        rehearsal.wait()


@app.command()
def keygen(
    folder: Annotated[Path, Argument(metavar="DIR", help="The service's folder.")] = Path("keys"),
    clients: Annotated[
        list[str] | None,
        Option("--client", metavar="NAME", help="Add a client [default: guest]. May repeat."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make keys for serving across machines, or add clients to them."""
    tell(robosim.keygen(folder, clients or ()), as_json)


@app.command()
def serve(
    bind: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen; port 0 picks a free one.")
    ] = ServiceOptions.bind,
    lines: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Also take JSON on this plain socket, a request a line."),
    ] = None,
    scenes: Annotated[
        Path | None, Option(help="A folder of scenes to add to the catalogue.")
    ] = None,
    gym: Annotated[
        list[str] | None,
        Option(metavar="[MODULE:]ID", help="Offer this Gymnasium environment. May repeat."),
    ] = None,
    keys: options.Keys = None,
    workers: Annotated[
        int, Option(min=1, help="Past this many, light worlds share workers.")
    ] = ServiceOptions.workers,
    max_worlds: Annotated[
        int, Option(min=1, help="The most worlds open at once.")
    ] = ServiceOptions.max_worlds,
    max_memory: Annotated[
        int, Option(min=1, metavar="MB", help="For all worlds together.")
    ] = ServiceOptions.max_memory,
    patience: Annotated[
        int, Option(min=1, metavar="SECONDS", help="Kill a worker that takes longer on a request.")
    ] = ServiceOptions.patience,
    grace: Annotated[
        int, Option(min=1, metavar="SECONDS", help="Keep a world this long after its client goes.")
    ] = ServiceOptions.grace,
    watch: Annotated[bool, Option("--watch", help="Show the open worlds in a browser.")] = False,
    port: PagePort = None,
    browser: OpenPage = None,
) -> None:
    """Serve worlds to controllers in other processes."""
    from robosim.api.serving import serve_here

    limits = workers, max_worlds, max_memory, patience, grace
    service = ServiceOptions(bind, scenes, tuple(gym or ()), keys, *limits)
    serve_here(service, lines, watch, port, browser, announce)


@app.command()
def explain(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="A scene, controller, kind, robot, sensor, task or feature (see `robosim list`); "
            "or `train` for the keys of a budget, or `study` for those of a study's file.",
        ),
    ],
    key: Annotated[
        str, Argument(metavar="KEY", help="Only this key, such as lidar, and those within it.")
    ] = "",
    as_json: options.Json = False,
) -> None:
    """Give the value, unit and meaning of every key of a scene, a controller or another part."""
    tell(robosim.explain(name, key), as_json)


@app.command("list")
def listing(as_json: options.Json = False) -> None:
    """List the scenes, controllers, studies and other installed parts."""
    tell(robosim.list(), as_json)


def _early(
    connect: str | None, keys: Path | None, scene: str | None, device: str | None
) -> AbstractContextManager:
    """Start the shared service while the rest loads. A device has a service of its own."""
    return nullcontext() if device else reach(connect, keys, scene)


def _interrupt() -> None:
    raise KeyboardInterrupt

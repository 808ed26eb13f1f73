import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from robosim.api.arguments import keys_from, refuse, typed
from robosim.api.console import on_stop, resume_command
from robosim.cli import options
from robosim.cli.browser import open_in_browser
from robosim.cli.options import check_browser, has_screen
from robosim.cli.output import INTERRUPTED, announce, report, say
from robosim.errors import BadInput, Failure

PORT = 8080
NO_DISPLAY = (
    "--gui: there is no display to open a window on; leave it out, and watch in the browser"
)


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
    resume: options.Resume = False,
    reuse: options.Reuse = None,
    draw: Annotated[
        bool | None, Option("--report/--no-report", help="Make the report and film [default: yes].")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The page's; 0 picks a free one.")] = PORT,
    browser: Annotated[
        bool | None, Option(help="Open the page in the browser [default: if possible].")
    ] = None,
    gui: Annotated[bool, Option("--gui", help="Also open PyBullet's own window.")] = False,
    as_json: options.Json = False,
) -> None:
    """Learn a scene, or play a run, with a live 3-D view in the browser."""
    from robosim.cli.trial import Trial
    from robosim.client.private import Access
    from robosim.training.child import Child

    if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise BadInput(NO_DISPLAY)
    check_browser(browser)
    typed(source)
    budget = {"steps": steps, "episodes": episodes, "copies": copies}
    given = keys_from(settings, **budget)
    trial = Trial(source, controller, given, seed, out, resume, draw is not False, reuse, connect)
    learning = resume or not trial.is_run
    if not learning:
        reason = f"{source} is a run, which is only played; add --resume to go on learning"
        refuse(reason, **budget, out=out, reuse=reuse, report=draw or None)
    attended = bool(sys.stdin and sys.stdin.isatty())
    stop = threading.Event()

    with ExitStack() as stack:
        access = stack.enter_context(Access(connect, keys))

        def start(task: str, trial: Trial) -> Child:
            return Child(
                f"robosim.cli.controller_process:{task}", access.client.address, keys, trial
            )

        window = None
        if gui:
            from robosim.views.live.bullet_window import BulletWindow

            window = stack.enter_context(BulletWindow())
        first = stack.enter_context(start("learn" if learning else "perform", trial))
        # These load while the controller's process starts.
        try:
            import_module("robosim.views.live.page")
        except ImportError as error:
            raise Failure(f"the live view needs viser, which cannot be imported: {error}") from None
        from robosim.cli.watching import Watching
        from robosim.views.live.display_tab import FOLLOW_FIRST, FULL
        from robosim.views.live.page import open_page
        from robosim.views.live.viewer import Viewer

        (facts,) = first.expect("started")
        page = stack.enter_context(open_page(port))
        viewer = Viewer(page, access.client, FOLLOW_FIRST if attended else FULL)
        stays = attended or not learning
        to_resume = partial(resume_command, "watch", connect=connect, keys=keys)
        watching = Watching(
            viewer, trial, start, partial(report, as_json=as_json), stays, to_resume
        )
        stack.callback(watching.close)
        watching.begin(first, trial, facts, learning)
        stack.enter_context(on_stop(stop.set))
        _announce(page.url, stays if browser is None else browser, as_json)
        while not (stop.is_set() or (watching.finished and not stays)):
            watching.tick()
            if viewer.tick() and window and viewer.viewport.looks:
                window.show(viewer.viewport.looks, viewer.playback.after.look)
        with suppress(KeyboardInterrupt):
            watching.finish_reports()
        finished = watching.finished

    if as_json and not learning and viewer.convergence.now.number == 1:
        report({"run": source}, "", as_json)
    if not finished:
        raise typer.Exit(INTERRUPTED)


@contextmanager
def viewer_of(
    address: str, operator_key: str, keys: Path | None, port: int | None, browser: bool | None
) -> Iterator[None]:
    """Show a service's worlds, from a process that ends when this one does."""
    from robosim.training.child import Child

    port = PORT if port is None else port
    with Child("robosim.views.live.lobby:serve_page", address, operator_key, keys, port) as child:
        _announce(child.expect("serving")[0], browser is not False)
        threading.Thread(target=_tell_of_failure, args=(child.receive,), daemon=True).start()
        yield


def _tell_of_failure(receive: Callable[[], tuple]) -> None:
    if (last := receive())[0] == "failed":
        say(f"robosim: the page has failed, but the service goes on: {last[1]}")


def _announce(url: str, browser: bool, as_json: bool = False) -> None:
    (say if as_json else announce)(f"The live view is at {url}")
    if browser and has_screen():
        open_in_browser(url)

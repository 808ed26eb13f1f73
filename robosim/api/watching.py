"""`robosim.watch`: a scene is learned, or a run is played, on a page in the browser.

This loads little, so that the service and the controller's process start while the page loads.
"""

import atexit
import html
import os
import pickle
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from robosim.api.arguments import Place, Settings, keys_from, path_of, reach, refuse, typed, whole
from robosim.api.console import Interrupted, Stoppable, before_suspending, resume_command, say
from robosim.api.results import CELL_HEIGHT, Result, framed
from robosim.client.private import Access
from robosim.client.processes import WAKING_SECONDS, Child
from robosim.errors import BadInput, Failure

if TYPE_CHECKING:
    from robosim.api.run import Run
    from robosim.views.live.messages import Reached, Trial

PORT = 8080
KEPT_SECONDS = 60.0  # for the browser to start
NO_DISPLAY = (
    "--gui: there is no display to open a window on; leave it out, and watch in the browser"
)


def watch(
    scene: Place = "arena",
    controller: Place | type | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    copies: int | None = None,
    seed: int | None = None,
    settings: Settings = None,
    reward: Callable | None = None,
    features: Mapping[str, Any] | None = None,
    out: Place | None = None,
    resume: bool = False,
    reuse: Place | None = None,
    report: bool | None = None,
    port: int = PORT,
    browser: bool | None = None,
    gui: bool = False,
    physical: bool = False,
    connect: str | None = None,
    keys: Place | None = None,
    device: Place | None = None,
    on_result: Callable[[Result], None] | None = None,
) -> "Watch":
    """Learn a scene, or play a run, on a live page. Return as soon as the page is open.

    The arguments are the flags of `robosim watch`, and mean what they do for `train`. The
    controller works in another process, so a class or function must be in a module that can be
    imported. `on_result` is called, from another thread, with each try's result. A notebook shows
    the page in its cell, unless `browser` is given.
    """
    if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise BadInput(NO_DISPLAY)
    check_browser(browser)
    if not isinstance(source := typed(scene), str):
        raise BadInput("scene: give a name, a file or a run's folder")
    with ExitStack() as stack:
        access = stack.enter_context(reach(connect, keys, device=device))
        from robosim.views.live.messages import Trial
        from robosim.world.stored import is_run

        budget = {"steps": steps, "episodes": episodes, "copies": copies}
        trial = Trial(
            source,
            os.fspath(controller) if isinstance(controller, os.PathLike) else controller,
            keys_from(settings, **budget),
            seed=None if seed is None else whole("seed", seed),
            out=path_of(out) if out else None,
            resume=resume,
            report=report is not False,
            reuse=path_of(reuse) if reuse else None,
            reward=reward,
            features=features,
            connect=connect,
            physical=physical,
            learning=resume or not is_run(Path(source)),
        )
        if not trial.learning:
            reason = f"{source} is a run, which is only played; add --resume to go on learning"
            refuse(reason, **budget, out=out, reuse=reuse, report=report or None)
        port, key_folder = whole("port", port, 0, 65535), path_of(keys) if keys else None
        live = Watch(stack, access, trial, key_folder, port, gui, on_result)
    if browser is None and in_notebook():
        live._show_in_cell()
    elif live.attended if browser is None else browser:
        open_in_browser(live.url)
    return live


class Watch(Stoppable):
    """A live page, which stays open until it is stopped, its `with` block ends, or Python does."""

    def __init__(
        self,
        stack: ExitStack,
        access: Access,
        trial: "Trial",
        keys: Path | None,
        port: int,
        gui: bool,
        on_result: Callable[[Result], None] | None,
    ) -> None:
        """Open the page, and leave it to a thread, which closes the `stack` when it ends."""
        self.result: Result | None = None  # the latest that a try has given, as for --json
        at_a_prompt = bool(sys.stdin and sys.stdin.isatty()) or "ipykernel" in sys.modules
        self.attended = at_a_prompt or not trial.learning
        trial = replace(trial, attended=at_a_prompt)
        self._folder, self._keys, self._on_result = Path.cwd(), keys, on_result
        self._error: Exception | None = None
        self._stopping, self._skipping, self._ended = (threading.Event() for _ in range(3))
        variables = _variables_for_code(trial)

        def start(trial: "Trial") -> Child:
            arguments = "robosim.api.controller_process:main", access.address, keys, trial
            return Child(*arguments, access.device, folder=self._folder, **variables)

        window = None
        if gui:
            from robosim.views.live.bullet_window import BulletWindow

            window = stack.enter_context(BulletWindow())
        child = stack.enter_context(start(trial))
        try:
            from robosim.views.live.page import open_page
        except ImportError as error:
            raise Failure(f"the live view needs viser, which cannot be imported: {error}") from None
        from robosim.views.live.display_tab import FOLLOW_FIRST, FULL
        from robosim.views.live.messages import Started
        from robosim.views.live.session import Owner, Session
        from robosim.views.live.viewer import Viewer

        started = child.expect(Started)
        page = stack.enter_context(open_page(port))
        self.url, self._page = page.url, page
        self._cell: Any = None  # the notebook's output that shows it
        viewer = Viewer(page, access.client, FOLLOW_FIRST if at_a_prompt else FULL, window)
        device = access.device and access.device.port
        to_resume = partial(
            resume_command, "watch", connect=trial.connect, keys=keys, device=device
        )
        owner = Owner(start, say, self._take_result, to_resume, self._folder, self.attended)
        self._session = Session(viewer, owner, child, trial, started)
        self.finished = self._session.finished  # nothing learns, and each try has given its result
        stack.callback(self._session.close)
        threading.Thread(target=self._keep_open, args=(stack.pop_all(),), daemon=True).start()
        atexit.register(self.stop)
        if self._session.latest.one_body:
            before_suspending(self.stop)  # Ctrl-Z would not reach the process that drives it

    @property
    def run(self) -> "Run":
        """The latest try, as it was last saved."""
        from robosim.api.run import load

        job = self._session.latest
        assert job.started
        trial, functions = job.trial, {"reward": job.trial.reward, "features": job.trial.features}
        return load(
            self._folder / job.started.folder,
            controller=trial.controller if isinstance(trial.controller, type) else None,
            connect=trial.connect,
            keys=self._keys,
            **functions,
        )

    def wait(self) -> "Run":
        """Wait until the latest try has learned and been tested, and return its run.

        The page stays open. Ctrl-C closes it, saves the run, and raises `Interrupted`.
        """
        try:
            self._wait_until(lambda: self.finished or bool(self._session.failure))
        except KeyboardInterrupt:
            self.stop()
            raise Interrupted((run := self.run).folder, run) from None
        if self._session.failure:
            raise self._session.failure
        return self.run

    def join(self) -> None:
        """Wait as the command does: for Ctrl-C, or for the result if nobody is attending."""
        while self.attended and not self._ended.is_set():
            self._wait_until(lambda: not self.finished)
            self._wait_until(lambda: self.finished)
            if not self._ended.is_set():
                idle = self._session.latest.one_body and self._session.latest.trial.learning
                say(f"The page {'stays open' if idle else 'goes on playing'}. Ctrl-C quits.")
        self._wait_until(lambda: self.finished)

    def stop(self) -> None:
        """Close the page. A run that is learning is saved, and one that has learned is reported."""
        self._stopping.set()
        try:
            while not self._ended.wait(WAKING_SECONDS):
                pass
        except KeyboardInterrupt:
            self._skipping.set()
            self._ended.wait()
        atexit.unregister(self.stop)
        if cell := self._cell:
            self._cell = None
            cell.update({"text/plain": "The live view is closed."}, raw=True)

    def __repr__(self) -> str:
        return f"<Watch {'closed' if self._ended.is_set() else self.url}>"

    def _repr_html_(self) -> str | None:
        link = f'<a href="{self.url}" target="_blank">The live view</a>'
        return None if self._ended.is_set() else link

    def _show_in_cell(self) -> None:
        """Colab's browser is on another machine, and reaches the page through Colab's proxy."""
        from IPython.display import DisplayHandle

        from robosim.views.live.page import COLAB, LOCAL_NOTEBOOKS

        embedding, port = self._page.embedding, self._page.get_port()
        if "google.colab" in sys.modules:
            from google.colab import output

            proxy = output.eval_js(f"google.colab.kernel.proxyPort({port})")
            embedding.ancestors, embedding.proxy = COLAB, urljoin(proxy, "/").rstrip("/")
            output.serve_kernel_port_as_iframe(port, f"/{self._page.secret}/", height=CELL_HEIGHT)
        else:
            embedding.ancestors, self._cell = LOCAL_NOTEBOOKS, DisplayHandle()
            words = f"The live view is at {self.url}"
            page = framed("The live view", src=self.url)
            self._cell.display({"text/html": page, "text/plain": words}, raw=True)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._ended.wait(0.05)):
            pass
        if self._error:
            raise self._error

    def _keep_open(self, stack: ExitStack) -> None:
        session = self._session
        try:
            with stack:
                while not self._stopping.is_set():
                    session.tick()
                    self.finished = session.finished
                session.finish_reports(self._skipping.is_set)
                self.finished = session.finished
        except Exception as error:
            self._error = error
        finally:
            self._ended.set()

    def _take_result(self, reached: "Reached") -> None:
        self.result = Result(reached.result, reached.words)
        if self._on_result:
            self._on_result(self.result)


def _variables_for_code(trial: "Trial") -> dict[str, str]:
    """Return the environment in which another process can import a trial's class and functions."""
    given = {"controller": trial.controller, "reward": trial.reward, "features": trial.features}
    code = {name: value for name, value in given.items() if not isinstance(value, str | None)}
    for name, value in code.items():
        try:
            importable = b"__main__" not in pickle.dumps(value)
        except (pickle.PicklingError, AttributeError, TypeError):
            importable = False
        if not importable:
            raise BadInput(
                f"{name}: `watch` learns in another process, which cannot import a lambda or what "
                "a script, a notebook or a function defines. Move it to the top level of a file "
                "of its own, and import it from there; or use `train`, which takes it as it is"
            )
    return {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))} if code else {}


def in_notebook() -> bool:
    """Spyder's console has a notebook's kernel, but cannot show a page."""
    from rich.console import Console

    return Console().is_jupyter and "spyder_kernels" not in sys.modules


def has_screen() -> bool:
    """Without one, Python would fall back on a text browser that takes over the terminal."""
    return sys.platform != "linux" or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )


def check_browser(wanted: bool | None) -> None:
    if wanted and not has_screen():
        raise BadInput("--browser: there is no display to open it on")


def open_in_browser(url: str) -> None:
    """Open a page, if there is a screen, without showing its secret to the machine's other users.

    Anyone can read a command line, so the browser is given a private file that leads on. That is
    in the home folder, since a browser from a snap can read neither /tmp nor a hidden one.
    """

    def lead_on() -> None:
        home = os.path.expanduser("~")
        place = home if os.access(home, os.W_OK) else None
        with TemporaryDirectory(prefix="robosim-opening-", dir=place) as folder:
            page, link = Path(folder).resolve() / "open.html", html.escape(url)
            refresh = f'<meta http-equiv="refresh" content="0;url={link}">'
            page.write_text(f'{refresh}<a href="{link}">robosim</a>', "utf-8")
            webbrowser.open(page.as_uri())
            time.sleep(KEPT_SECONDS)

    if has_screen():
        threading.Thread(target=lead_on, daemon=True).start()

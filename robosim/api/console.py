"""The terminal or notebook: what is said along the way, and the signals that stop the work.

Names come from files and services, so all that is shown is first made harmless.
"""

import html
import os
import signal
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from robosim.api.arguments import Place
from robosim.phrasing import phrased
from robosim.shell import command_line
from robosim.text import printable

Update = Callable[[float, str], None]  # takes the share that is done, and words for it


def say(message: str, end: str = "\n") -> None:
    """Write in one piece, since another of our processes may share the terminal."""
    print(printable(phrased(message)) + end, end="", file=sys.stderr, flush=True)


def resume_command(
    command: str,
    folder: Place,
    connect: str | None = None,
    keys: Place | None = None,
    device: Place | None = None,
) -> str:
    """Return the line that goes on with a run, on the same service and under the same name."""
    words = ["robosim", command, str(folder), "--resume"]
    if device:
        words += ["--device", str(device)]
    if connect:
        words += ["--connect", connect]
    if keys:
        words += ["--keys", str(keys)]
    if connect and os.name == "posix" and (name := os.environ.get("ROBOSIM_NAME")):
        return f"ROBOSIM_NAME={command_line(name)} {command_line(*words)}"
    return command_line(*words)


def columns(rows: list[tuple[str, str]]) -> str:
    """Set names and their descriptions side by side."""
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"  {name:{width}}  {text}".rstrip() for name, text in rows)


@contextmanager
def progress_bar(title: str, clock: Callable[[], float] | None = None) -> Iterator[Update | None]:
    """Yield what redraws a bar, or None if nobody would see one. `clock` gives its seconds."""
    from rich import progress
    from rich.console import Console

    console, title = Console(stderr=True), printable(title)
    if console.is_jupyter:  # where rich's own bar would need widgets
        from IPython.display import DisplayHandle

        def page(share: float, state: str) -> dict[str, str]:
            bar = f'<progress value="{share:.3f}"></progress>'
            words = f"{html.escape(title)} {bar} {html.escape(state)}"
            return {"text/plain": f"{title}: {state}", "text/html": words}

        (place := DisplayHandle()).display(page(0, ""), raw=True)
        yield lambda share, state: place.update(page(share, state), raw=True)
    elif console.is_terminal:
        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[state]}"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console,
            auto_refresh=False,
            get_time=clock,
        ) as bar:
            task = bar.add_task(title, total=1, state="")
            yield lambda share, state: bar.update(task, completed=share, state=state, refresh=True)
    else:
        yield None


class Interrupted(KeyboardInterrupt):
    """The user stopped a run or a study. What was done is saved in `folder`."""

    def __init__(self, folder: Path, run: Any = None) -> None:
        super().__init__(f"what was done is saved in {folder}")
        self.folder, self.run = folder, run


class Stoppable(ABC):
    """What runs in the background until it is stopped, as it is when its `with` block ends."""

    @abstractmethod
    def stop(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


@contextmanager
def on_stop(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` at the first signal. A second one raises KeyboardInterrupt."""
    hears_signals = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if hears_signals else ()

    def handle(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
        stop()

    before = [signal.signal(number, handle) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def before_suspending(callback: Callable[[], None]) -> None:
    """Have the next Ctrl-Z call back, before it suspends this process."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        return

    def handle(*_: object) -> None:
        callback()
        signal.signal(signal.SIGTSTP, before)
        signal.raise_signal(signal.SIGTSTP)

    before = signal.signal(signal.SIGTSTP, handle)


@contextmanager
def on_continue(callback: Callable[[], None]) -> Iterator[None]:
    """Call back when the process goes on after being suspended, as by Ctrl-Z and then `fg`."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGCONT, lambda *_: callback())
    try:
        yield
    finally:
        signal.signal(signal.SIGCONT, before)

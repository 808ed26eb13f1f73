"""Turns Ctrl-C and SIGTERM into a request to stop at the next safe moment, and notices Ctrl-Z."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Interrupted(KeyboardInterrupt):
    """The user stopped a run or a study. What was done is saved in `folder`."""

    def __init__(self, folder: Path, run: Any = None) -> None:
        super().__init__(f"what was done is saved in {folder}")
        self.folder, self.run = folder, run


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

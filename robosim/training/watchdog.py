"""Turns a user's `sys.exit()` or endless loop into a failure that names its line.

Being slow is no fault. A `while` loop counts as endless only when it has kept the processor busy
for some seconds, and has come back all the while to states that it was in before: the same values
in the tests that could end it, and in the `for` loops inside it. Another thread samples the stack.
"""

import ast
import ctypes
import inspect
import linecache
import sys
import sysconfig
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from types import FrameType

import numpy as np

from robosim.errors import Failure

INTERVAL = 0.25  # seconds between samples
REPEATS = 16  # samples in a row that show nothing new
DEEP = 12  # frames below a loop, which mean that a library such as a compiler is at work
LIBRARIES = ("<frozen", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
PURE_FUNCTIONS = {"abs", "all", "any", "float", "int", "len", "max", "min", "round", "sum"}

_watchdog: ContextVar["_Watchdog | None"] = ContextVar("watchdog", default=None)


class Halted(Failure):
    """A user's code called `sys.exit`, or did not return."""


class _Interrupt(BaseException):
    """Raised inside the endless code, where `except Exception` must not catch it."""


@contextmanager
def watched(patience: float = float("inf")) -> Iterator[None]:
    """Watch the user's code that the block calls. No one call may last past `patience` seconds.

    Inside another such block, the outer one's patience holds.
    """
    outer = _watchdog.get()
    watchdog = outer or _Watchdog(patience)
    token = _watchdog.set(watchdog)
    try:
        yield
    except _Interrupt as error:
        raise Halted(watchdog.verdict) from error
    except SystemExit as error:
        places = [entry for entry in traceback.walk_tb(error.__traceback__) if _is_users(entry[0])]
        place = _place(*places[-1]) if places else "the controller"
        reason = "" if error.code is None else repr(error.code)
        raise Halted(f"{place}: SystemExit: it called sys.exit({reason})") from error
    finally:
        _watchdog.reset(token)
        if not outer:
            watchdog.finish()


@dataclass
class _Call:
    """What the samples have shown of one call of a user's function."""

    seconds: float = 0.0
    states: set[int | None] = field(default_factory=set)
    repeats: Counter[int] = field(default_factory=Counter)  # by a loop's line


class _Watchdog:
    """Watches the thread that makes it. Counting samples leaves out time spent suspended."""

    def __init__(self, patience: float) -> None:
        self._finished, self.verdict = threading.Event(), ""
        self._patience, self._thread = patience, threading.get_ident()
        self._callers = set(self._stack())
        self._calls: dict[FrameType, _Call] = {}
        threading.Thread(target=self._run, daemon=True).start()

    def finish(self) -> None:
        """Stop, and let go of the frames. They refer back to this, and keep their tables alive."""
        self._finished.set()
        self._callers, self._calls = set(), {}

    def _stack(self) -> list[FrameType]:
        """Return the watched thread's frames, the innermost first."""
        innermost = sys._current_frames().get(self._thread)
        return [frame for frame, _ in traceback.walk_stack(innermost)] if innermost else []

    def _run(self) -> None:
        before = time.process_time()
        while not self._finished.wait(INTERVAL):
            busy = time.process_time() - before > INTERVAL / 20  # not at a prompt, or asleep
            if verdict := self._sample(busy):
                self.verdict = verdict
                thread = ctypes.c_ulong(self._thread)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Interrupt))
            before = time.process_time()

    def _sample(self, busy: bool) -> str | None:
        """Return why the code must be stopped, if it must."""
        stack = [frame for frame in self._stack() if frame not in self._callers]
        users = [frame for frame in stack if _is_users(frame)]
        # A generator's frame outlives its calls.
        calls = [frame for frame in users if not frame.f_code.co_flags & inspect.CO_GENERATOR]
        self._calls = {frame: self._calls.get(frame) or _Call() for frame in calls}
        for frame, call in self._calls.items():
            call.seconds += INTERVAL
            if call.seconds > self._patience:
                return (
                    f"{_place(users[0], users[0].f_lineno)}: {frame.f_code.co_name} has not "
                    f"returned for {self._patience:g} s, the limit; look for an endless loop"
                )
            for loop in _around(frame, ast.While) if busy and call.seconds > INTERVAL else ():
                state = _state_of(loop, stack[: stack.index(frame) + 1])
                seen = state is not None and state in call.states
                call.repeats[loop.lineno] = call.repeats[loop.lineno] + 1 if seen else 0
                call.states.add(state)
                if call.repeats[loop.lineno] >= REPEATS:
                    return (
                        f"{_place(frame, loop.lineno)}: this loop is endless; nothing that could "
                        f"end it has changed for {REPEATS * INTERVAL:g} s"
                    )
        return None


def _state_of(loop: ast.While, stack: list[FrameType]) -> int | None:
    """Return a hash of how far a loop in the last frame has come, or None if that is hidden."""
    if isinstance(loop.test, ast.Constant) and not _exits(loop):
        return loop.lineno
    if any(isinstance(node, ast.ExceptHandler) and _exits(node) for node in ast.walk(loop)):
        return None
    branches = [node for node in ast.walk(loop) if isinstance(node, ast.If) and _exits(node)]
    tests = [loop.test, *(branch.test for branch in branches)]
    try:
        values = [value for test in tests for value in _values_in(test, stack[-1])]
        for frame in stack:  # one slow pass is not a repeat
            if _is_users(frame):
                counters = [outer.target for outer in _around(frame, ast.For)]
                values += [value for counter in counters for value in _values_in(counter, frame)]
            elif len(stack) > DEEP:
                return None
    except Exception:  # also if a name is not yet bound
        return None
    return hash((loop.lineno, *values))


def _exits(node: ast.AST) -> bool:
    return any(isinstance(child, ast.Break | ast.Return | ast.Raise) for child in ast.walk(node))


def _values_in(node: ast.AST, frame: FrameType) -> Iterator[bytes | str]:
    """Yield the present value of each variable and attribute that an expression reads."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) not in PURE_FUNCTIONS:
        raise LookupError("a function may read anything, such as a clock")
    if isinstance(node, ast.Name) or (
        isinstance(node, ast.Attribute) and ast.unparse(node).replace(".", "").isidentifier()
    ):
        value = eval(ast.unparse(node), frame.f_globals, dict(frame.f_locals))
        yield value.tobytes() if isinstance(value, np.ndarray) else repr(value)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _values_in(child, frame)


def _around(frame: FrameType, kind: type) -> list:
    """Return the statements of a kind that enclose a frame's line, within its function."""
    code, line = frame.f_code, frame.f_lineno or 0
    loops = _loops_in("".join(linecache.getlines(code.co_filename)))
    return [
        loop
        for loop in loops
        if isinstance(loop, kind)
        and code.co_firstlineno <= loop.lineno <= line <= (loop.end_lineno or 0)
    ]


@cache
def _loops_in(source: str) -> list[ast.While | ast.For]:
    try:
        return [
            node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.While | ast.For)
        ]
    except SyntaxError:  # the file has been edited since it was run
        return []


def _is_users(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    ours = package in ("robosim", "robosim_controllers")
    return not (ours or frame.f_code.co_filename.startswith(LIBRARIES))


def _place(frame: FrameType, line: int) -> str:
    file = getattr(frame.f_globals.get("__spec__"), "origin", frame.f_code.co_filename)
    return f"{file}, line {line}"

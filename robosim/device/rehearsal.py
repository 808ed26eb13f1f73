"""A simulated pendulum that acts as a device: it keeps its own time, and speaks in lines."""

import math
import os
import select
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from time import perf_counter
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from robosim.arrays import Floats
from robosim.client.processes import Link
from robosim.errors import BadInput
from robosim.world.world import build_world

WATCHDOG = 0.1  # seconds after an answer, beyond which silence cuts the motor
RESET_TIME = 0.5  # seconds
END_STOPS = 1.25  # times the scene's limit
_LONGEST_LINE = 200  # bytes


class SimulatedRig:
    """A scene's pendulum, with no task: only its end stops end an episode.

    It has no clock. `hear` takes each of the host's lines, `tick` is called every `dt` seconds, and
    both return the line to answer with, if there is one.
    """

    def __init__(self, scene: Any, seed: int) -> None:
        limit = "arm_limit" if scene.base.name == "arm" else "track_limit"
        free = replace(scene, angle_limit=4.0, max_drive=1.0, **{limit: END_STOPS * scene.limit})
        self.world, self.dt, self._seed = build_world(free), scene.dt, seed
        self.world.step_limits[:] = sys.maxsize
        names = [field.name for field in self.world.spec.observation]
        self._columns = [names.index(scene.base.position), names.index("angle")]
        self._end_stop = f"the {scene.base.name} has hit its end stop"
        self.drive, self.ticks, self._episodes = 0.0, 0, 0
        self._fault = "send reset first"  # why a step is refused, if it is
        self._owed = ""  # the command that is yet to be answered
        self._due = 0  # the tick at which it will be, or was
        self._released = False  # until its first step, the rig is held at its start
        self.world.reset(seed)
        self._move()  # compiles now, and not in the first tick

    def hear(self, line: str) -> str | None:
        words, self.drive, self._owed = line.split(), 0.0, ""
        if words == ["stop"]:
            return "ok"
        if words == ["reset"]:
            self._owed, self._due = "reset", self.ticks + math.ceil(RESET_TIME / self.dt)
            self._fault, self._released = "send reset first", False
            return None
        if (share := _share_in(words)) is None:
            self._fault = "a line was not reset, stop, or step with a number from -1 to 1"
        elif not self._fault:
            self.drive, self._released = share, True
            self._owed, self._due = "step", self.ticks + 1
            return None
        return f"fault {self._fault}"

    def tick(self) -> str | None:
        if (self.ticks - self._due) * self.dt > WATCHDOG - self.dt / 2:
            self.drive = 0.0
        self.ticks += 1
        if self._released and not self._fault:
            self._move()
        if not self._owed or self.ticks < self._due:
            return None
        if self._owed == "reset":
            self._observe(self.world.reset(self._seed, self._episodes)["observation"])
            self._fault, self._episodes = "", self._episodes + 1
        self._owed = ""
        return f"fault {self._fault}" if self._fault else f"{self.ticks} {self._positions}"

    def _move(self) -> None:
        reply = self.world.step(np.array([[self.drive * self.world.spec.command[0].high]]))
        self._observe(reply["final_observation"])
        if reply["terminated"][0]:
            self._fault, self.drive = self._end_stop, 0.0

    def _observe(self, observation: Floats) -> None:
        self._positions = " ".join(f"{value:.6f}" for value in observation[0, self._columns])

    def close(self) -> None:
        self.world.close()


def _share_in(words: list[str]) -> float | None:
    with suppress(ValueError):
        command, number = words
        if command == "step" and abs(float(number)) <= 1:
            return float(number)
    return None


class _Wire:
    """The rig's end of a socket or a terminal. It never waits for a host that is not listening."""

    def __init__(self, end: Any, read: Callable[[int], bytes], write: Callable[..., Any]) -> None:
        self.end, self._read, self._write, self._rest = end, read, write, b""

    def fileno(self) -> int:
        return self.end.fileno()

    def lines(self) -> list[str] | None:
        """Return the commands that have come, or None if the host has gone."""
        with suppress(OSError):
            if received := self._read(4096):
                *lines, rest = (self._rest + received).replace(b"\r", b"\n").split(b"\n")
                self._rest = rest[:_LONGEST_LINE]
                texts = (line.decode("ascii", "replace").strip() for line in lines)
                return [text for text in texts if text and not text.startswith("#")]
        return None

    def say(self, line: str | None) -> None:
        if line:
            with suppress(OSError):
                self._write(f"{line}\n".encode())


class Stand:
    """Offers a simulated rig in real time, on a loopback socket and on a pseudo-terminal.

    `ports` has the names that `--device` takes. The socket takes one host at a time.
    """

    def __init__(self, scene: Any, seed: int, port: int) -> None:
        with ExitStack() as stack:
            try:
                self._listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
            except OSError as error:
                reason = os.strerror(error.errno or 0)
                raise BadInput(f"--port {port}: {reason}; --port 0 picks a free one") from None
            self.ports = [f"socket://127.0.0.1:{self._listener.getsockname()[1]}"]
            self._wires: list[_Wire] = []
            self._caller: _Wire | None = None  # the one of those that is a socket
            self._open_terminal(stack)
            self._rig = stack.enter_context(closing(SimulatedRig(scene, seed)))
            stack.callback(self._hang_up)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _open_terminal(self, stack: ExitStack) -> None:
        if sys.platform == "win32":  # it has no pseudo-terminals
            return
        import tty

        ours, theirs = os.openpty()
        stack.callback(os.close, theirs)  # kept open, so that the terminal outlasts each host
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        end = stack.enter_context(os.fdopen(ours, "r+b", buffering=0))
        self._wires.append(_Wire(end, end.read, end.write))
        self.ports.append(os.ttyname(theirs))

    def run(self) -> None:
        """Tick and answer until interrupted. Ticks that come due in a stall are made up."""
        next_tick, asker = perf_counter(), None
        while True:
            wait = max(next_tick - perf_counter(), 0)
            ends: list[Any] = [self._listener, *self._wires]
            ready, _, _ = select.select(ends, [], [], wait)
            for wire in [wire for wire in self._wires if wire in ready]:
                if (lines := wire.lines()) is None:
                    self._hang_up()
                for line in lines or []:
                    asker = wire
                    wire.say(self._rig.hear(line))
            if self._listener in ready:
                self._accept()
            while perf_counter() >= next_tick:
                next_tick += self._rig.dt
                if (answer := self._rig.tick()) and asker:
                    asker.say(answer)

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        if self._caller:
            connection.close()
            return
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._caller = _Wire(connection, connection.recv, connection.send)
        self._wires.append(self._caller)

    def _hang_up(self) -> None:
        if self._caller:
            self._wires.remove(self._caller)
            self._caller.end.close()
            self._caller = None


def stand_in(parent: Link, scene: Any, seed: int, port: int) -> None:
    """Be a process that offers a rig, and tell the parent its ports."""
    with Stand(scene, seed, port) as stand:
        parent.send(stand.ports)
        stand.run()

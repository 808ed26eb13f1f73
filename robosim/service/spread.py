"""One large world on several cores: each process steps some of its copies.

No copy affects another, so the replies are those that one process would give.
"""

import os
import socket
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from operator import methodcaller
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from msgspec import structs

from robosim.arrays import Array, Data, Flags, Floats, Image, Ints
from robosim.client.processes import CLOSED, WorkerPipe
from robosim.client.protocol import Refusal
from robosim.errors import BadInput
from robosim.world.world import FAR_APART, World


class Spread:
    """Stands in for a World. The first part is in this process, and speaks for the whole scene."""

    def __init__(self, build: Callable[[int], World], sizes: list[int]) -> None:
        self.copies, self._holding = sum(sizes), False
        self._parts = [range(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]
        self._others: dict[int, WorkerPipe] = {}  # by the id of the process
        try:
            for size in sizes[1:]:
                ours, theirs = socket.socketpair()
                if not (process := _fork()):
                    _hold_a_part(theirs, build, size)
                theirs.close()
                self._others[process] = WorkerPipe(ours)
            self._first = build(sizes[0])
        except BaseException:
            self._dismiss()
            raise
        self.spec = structs.replace(self._first.spec, copies=self.copies)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._first, name)

    @property
    def measuring(self) -> bool:
        return self._first.measuring

    @measuring.setter
    def measuring(self, wanted: bool) -> None:
        self._ask(methodcaller("__setattr__", "measuring", wanted) for _ in self._parts)

    def reset(self, seed: int, first: int = 0, stride: int = FAR_APART, repeat: int = 1) -> Data:
        calls = (
            methodcaller("reset", seed, first + part.start, stride, repeat) for part in self._parts
        )
        return self._joined(self._ask(calls))

    def reseed(self, copies: Ints, seeds: Ints, episodes: Ints, stride: int) -> Data:
        some, calls = len(copies) < self.copies, []
        for part in self._parts:
            own = (part.start <= copies) & (copies < part.stop)
            starts = copies[own] - part.start, seeds[own], episodes[own]
            calls.append(methodcaller("reseed", *starts, stride, others_carry_on=some))
        return self._joined(self._ask(calls))

    def hold(self, copies: list[int]) -> None:
        if copies and max(copies) >= self.copies:
            raise BadInput(f"hold: name only copies below {self.copies}")
        if copies or self._holding:  # some part may have taken what another refused
            self._holding = bool(copies)
            own = ([copy - part.start for copy in copies if copy in part] for part in self._parts)
            self._ask(methodcaller("hold", held) for held in own)

    def step(self, control: Array, look: bool = False) -> Data:
        calls = (
            methodcaller("step", control[part.start : part.stop], look and not part.start)
            for part in self._parts
        )
        return self._joined(self._ask(calls))

    def render(self, copy: int, *how: Any) -> Image:
        calls = (
            methodcaller("render", copy - part.start, *how) if copy in part else bool
            for part in self._parts
        )
        return self._ask(calls)[[copy in part for part in self._parts].index(True)]

    def allowed(self) -> Flags | None:
        masks = self._ask(methodcaller("allowed") for _ in self._parts)
        return None if masks[0] is None else np.concatenate(masks)

    def edit(self, copy: int, change: Data) -> Floats | None:
        if self._first.edits_every_copy:
            return self._ask(methodcaller("edit", 0, change) for _ in self._parts)[0]
        return self._first.edit(copy, change)

    def close(self) -> None:
        self._dismiss()
        self._first.close()

    def _ask(self, calls: Iterable[Callable[[World], Any]]) -> list[Any]:
        """Have each part make its call, all at once. Errors wait until every part has answered."""
        own, *theirs = calls
        try:
            for pipe, call in zip(self._others.values(), theirs, strict=True):
                pipe.send(call)
            results = [
                _tried(own, self._first),
                *(pipe.receive() for pipe in self._others.values()),
            ]
        except CLOSED:
            self._dismiss()
            raise Refusal("worker_lost", "a part of this world died; open a new one") from None
        for result in results:
            if isinstance(result, Exception):
                raise result
        return results

    def _joined(self, replies: list[Data]) -> Data:
        arrays = [key for key in replies[0] if key not in ("look", "figures")]
        reply = replies[0] | {
            key: np.concatenate([partial[key] for partial in replies]) for key in arrays
        }
        if any(
            "figures" in partial for partial in replies
        ):  # only a part in which an episode ended has any
            reply["figures"] = {name: np.zeros((self.copies, 2)) for name in self.spec.figures}
            for part, its_reply in zip(self._parts, replies, strict=True):
                for name, ratios in its_reply.get("figures", {}).items():
                    reply["figures"][name][part.start : part.stop] = ratios
        return reply

    def _dismiss(self) -> None:
        for process, pipe in self._others.items():
            pipe.close()
            with suppress(ChildProcessError):  # it has been dismissed before
                os.waitpid(process, 0)


def _fork() -> int:
    if sys.platform == "win32":
        raise NotImplementedError("Windows cannot fork, so admission spreads no world there")
    return os.fork()


def _tried(call: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return call(argument)
    except Exception as error:
        return error


def _hold_a_part(end: socket.socket, build: Callable[[int], World], size: int) -> NoReturn:
    """Answer until the worker goes. Its other sockets must not outlive it here."""
    try:
        highest = max(int(file.name) for file in Path("/dev/fd").iterdir())  # macOS has no limit
        os.closerange(3, end.fileno())
        os.closerange(end.fileno() + 1, highest + 1)
        pipe, world = WorkerPipe(end), build(size)
        while True:
            pipe.send(_tried(pipe.receive(), world))
    finally:
        os._exit(0)

"""The controller's side of a world that is one real body.

Opening such a world moves nothing, so it can be asked for its spec like any other. An episode
begins only inside `supervised`, which is entered where a person has been told that it will.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from robosim.arrays import Array, Data
from robosim.client.connection import RemoteWorld
from robosim.errors import BadInput


class Transition(NamedTuple):
    """A step as the world told of it: the reply that it was chosen from, and its own."""

    before: Data
    action: Array
    reply: Data


class Supervisor(NamedTuple):
    tell: Callable[[str], None]  # the person at the rig; "" takes back what was said last
    keep: Callable[[Transition], None] | None = None


_supervisor: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


@contextmanager
def supervised(supervisor: Supervisor) -> Iterator[None]:
    token = _supervisor.set(supervisor)
    try:
        yield
    finally:
        _supervisor.reset(token)


class RealBody:
    """Begins a real body's episodes, passes on its notices, and has its transitions kept."""

    def __init__(self, world: RemoteWorld) -> None:
        self._world, self._moving = world, False

    def blank(self, features: int) -> Data:
        """Return a made-up reply to stand for its first, without the last fields: the features."""
        fields = self._world.spec.observation
        sensed = fields[: len(fields) - features]
        row = [np.clip(0.0, field.low, field.high) for field in sensed for _ in range(field.size)]
        reply = {"observation": np.array([row]), "state": np.zeros(1, np.int64)}
        for array in reply.values():
            array.flags.writeable = False  # like those from the wire, so that rules compile once
        return reply

    def reset(self, seed: int, **more: Any) -> Data:
        """Ask for an episode until the body is ready. The client may give up at any time."""
        if not (supervisor := _supervisor.get()):
            raise BadInput(
                f"{self._world.spec.scene} is one real body, which only train, eval, watch and "
                "record may move"
            )
        reply: Data = {"waiting": True}
        told = None
        while True:
            for callback in self._world.client.while_waiting:
                callback()
            if "waiting" not in reply:
                supervisor.tell("")
                return reply
            reply = self._world.reset(seed, **more)
            for notice in reply.get("notices", ()):
                if notice != told:
                    supervisor.tell(told := notice)

    def rest(self) -> None:
        """Cut the motors, unless the world has done so at the end of an episode."""
        if self._moving:
            self._moving = False
            self._world.ask("rest")

    def took(self, transition: Transition) -> None:
        supervisor = _supervisor.get()
        assert supervisor
        self._moving = not transition.reply["outcome"][0]
        if supervisor.keep:
            supervisor.keep(transition)
        for notice in transition.reply.get("notices", ()):
            supervisor.tell(notice)

"""Hosts worlds that are one real body, which moves only when its own client asks it to.

Such a world begins an episode only at a `reset`. That may wait for a person, so it runs in a
thread, and is answered with `waiting` until it is done. All these worlds take turns in one worker.
"""

import signal
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np

from robosim.arrays import Array, Data
from robosim.client import protocol
from robosim.client.protocol import Refusal
from robosim.errors import BadInput, Failure
from robosim.service.hosting import Host
from robosim.world.body import Body
from robosim.world.world import World

ANSWER_TIME = 0.05  # seconds after which a reset says that it is still waiting
MOST_STALE = 10  # choices in a row that may come too late to be used


class Station:
    """A worker's body, and the one world that has it now."""

    def __init__(self) -> None:
        self.body = Body()
        self.holder: BodyHost | None = None
        self.resets = ThreadPoolExecutor(1)

    def host(self, world: World, port: str | None) -> "BodyHost":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # we end with the service, and in order
        return BodyHost(world, self, port)


class BodyHost(Host):
    """A world of one real body. Whatever goes wrong, the body is put to rest before the reply."""

    def __init__(self, world: World, station: Station, port: str | None) -> None:
        super().__init__(world)
        self._station, self._port = station, port
        self._starting: Future[Data] | None = None
        self._in_episode = False
        self._stale = 0  # choices in a row

    def answer(self, request: protocol.WorldRequest) -> Data:
        if not isinstance(request, protocol.Reset | protocol.Step | protocol.Rest | protocol.Close):
            return super().answer(request)
        try:
            reply = self._move(request)
        except Exception as error:
            with suppress(Failure):
                self._rest()
            if isinstance(error, Failure) and not isinstance(error, BadInput):
                self._station.body.close()  # it may be plugged in again before the next try
                raise Refusal("body", str(error)) from None
            raise
        notices = self._station.body.notices
        if self._station.holder is self and notices:
            reply = reply | {"notices": [notices.pop(0) for _ in range(len(notices))]}
        return reply

    def step(self, control: Array, look: bool) -> Data:
        """Take a step, unless it was chosen from a reading that is out of date."""
        if (observation := self.world.catch_up()) is None:
            self._stale, reply = 0, super().step(control, look)
            self._in_episode = not reply["outcome"][0]
            return reply
        if (stale := self._stale + 1) > MOST_STALE:
            raise Failure(f"the controller was too slow for the rig, {stale} times in a row")
        self._stale = stale
        return self.world.facing(observation) | {"again": np.ones(1, bool)}

    def _move(self, request: protocol.WorldRequest) -> Data:
        match request:
            case protocol.Reset():
                return self._start(request)
            case protocol.Step() if not self._in_episode:
                raise BadInput("one body begins an episode only at a reset; send that first")
            case protocol.Rest():
                self._rest()
                return {}
            case protocol.Close() if self._station.holder is self:
                with suppress(Failure):
                    self._rest()
                self._station.holder = None
        return super().answer(request)

    def _start(self, request: protocol.Reset) -> Data:
        station = self._station
        if station.holder not in (None, self):
            time.sleep(ANSWER_TIME)
            return {"waiting": True, "notices": ["Waiting for another run to let go of the body."]}
        if self._starting is None:
            station.holder, self._in_episode = self, False
            self._starting = station.resets.submit(self._reset_now, request)
        if not wait([self._starting], ANSWER_TIME).done:
            return {"waiting": True}
        starting, self._starting = self._starting, None
        reply = starting.result()
        self._in_episode, self._stale = True, 0
        return reply

    def _reset_now(self, request: protocol.Reset) -> Data:
        self._station.body.port = self._port
        self._station.body.abandoned.clear()
        return super().answer(request)

    def _rest(self) -> None:
        """End the episode, or give up the reset that is under way."""
        self._in_episode = False
        if starting := self._starting:
            self._starting = None
            starting.cancel()
            self._station.body.abandoned.set()
            wait([starting], 1.0)
        if self._station.holder is self:
            self.world.rest()

"""A world that runs by the wall clock, as a real robot does, and waits for no controller."""

import time
from collections.abc import Callable

from robosim.arrays import Array, Data
from robosim.client.protocol import Reset
from robosim.errors import BadInput
from robosim.service.hosting import Host
from robosim.world.world import World


class RealTimeHost(Host):
    """A step sets the action for the present tick, and is answered when that tick ends.

    A tick that ends with no step runs on the last action. The clock stands still between the end
    of an episode and the first step of the next, so no transition spans two episodes.
    """

    def __init__(self, world: World) -> None:
        if not world.spec.dt:
            world.close()
            raise BadInput(f"realtime: a {world.spec.kind} scene has no clock")
        super().__init__(world)
        self._held: Array | None = None  # None while the clock stands still
        self._latest: Data = {}  # the last tick, if the client has not heard of it
        self._due, self._missed, self._overruns = 0.0, 0, 0

    def run_until(self, request_within: Callable[[float], bool]) -> None:
        """Hold the last action until a request arrives."""
        while self._held is not None and not request_within(self._time_left()):
            self._missed += 1
            self._tick(self._held, look=True)

    def reset(self, request: Reset) -> Data:
        reply = super().reset(request)
        self._held, self._latest, self._missed, self._overruns = None, {}, 0, 0
        return reply

    def step(self, control: Array, look: bool) -> Data:
        if not (self._latest and self._latest["outcome"].any()):  # else it ended unattended
            if self._held is None:
                self._due = time.monotonic() + self.world.spec.dt
            self._tick(control, look)
        reply = self._latest | {"missed": self._missed, "overruns": self._overruns}
        self._latest, self._missed, self._overruns = {}, 0, 0
        if not look:
            reply.pop("look", None)
        return reply

    def _tick(self, control: Array, look: bool) -> None:
        reply = super().step(control, look)
        reply["reward"] = reply["reward"] + self._latest.get("reward", 0.0)
        self._latest, self._held = reply, None if reply["outcome"].any() else control
        time.sleep(self._time_left())
        self._due += self.world.spec.dt
        if not self._time_left():  # the world itself is a tick behind, which is no client's fault
            self._overruns += 1
            self._due = time.monotonic() + self.world.spec.dt

    def _time_left(self) -> float:
        return max(0.0, self._due - time.monotonic())

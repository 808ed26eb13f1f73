"""Keeps a world's recent past for a viewer to collect, so that drawing never delays a step."""

import time
from collections import deque
from typing import Any

import numpy as np

from robosim.arrays import Array, Data
from robosim.checking import Name
from robosim.errors import BadInput
from robosim.service.protocol import WorldRequest
from robosim.worlds.world import World

KEPT_FRAMES = 2000
KEPT_EPISODES = 20_000
LINGER = 5.0  # seconds for which recording goes on after a viewer last asked


class Follow(WorldRequest, frozen=True):
    """Collect what was recorded since the last call."""

    key: Name
    spec: bool = False  # also send the spec and the scenery


class Edit(WorldRequest, frozen=True):
    key: Name
    change: dict[str, Any]


class Recorder:
    """Records the first copy's frames, and every copy's finished episodes."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.on = False
        self._asked = 0.0
        self._frames: deque[Data] = deque(maxlen=KEPT_FRAMES)
        self._episodes: deque[list[float]] = deque(maxlen=KEPT_EPISODES)

    def began(self, reply: Data) -> None:
        """Record the first frame of an episode."""
        if self.on:
            frame = {"look": self.world.look(0), "state": reply["state"][0], "length": 0}
            self._frames.append(frame)

    def step(self, control: Array, look: bool) -> Data:
        reply = self.world.step(control, look=True)
        frame = {key: reply[key][0] for key in ("reward", "outcome", "score", "length")}
        frame["look"] = reply["look"] if look else reply.pop("look")
        self._frames.append({**frame, "state": reply["final_state"][0], "action": control[0]})
        if len(ended := reply["outcome"].nonzero()[0]):
            columns = [reply[key][ended] for key in ("score", "length", "outcome")]
            self._episodes.extend(np.column_stack(columns).tolist())
            if ended[0] == 0:
                self.began(reply)
        self.on = time.monotonic() < self._asked + LINGER
        return {**reply, "watched": True}

    def follow(self, request: Follow) -> Data:
        self.on, self._asked = True, time.monotonic()
        reply: Data = {"frames": list(self._frames), "episodes": list(self._episodes)}
        self._frames.clear()
        self._episodes.clear()
        if request.spec:
            reply |= {"spec": self.world.spec, "scenery": self.world.scenery()}
        return reply

    def edit(self, request: Edit) -> Data:
        if not self.world.started:
            raise BadInput("the world has not been reset yet")
        self.world.edit(0, request.change)
        return {"look": self.world.look(0), "scenery": self.world.scenery()}

"""Keeps a world's recent past for a viewer to collect, so that drawing never delays a step."""

import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from robosim.arrays import Array, Data, Flags, Floats
from robosim.checking import Count
from robosim.client.protocol import WorldRequest
from robosim.errors import BadInput
from robosim.world.world import World

KEPT_FRAMES = 1000
LINGER = 10.0  # seconds for which recording goes on after a viewer last asked


class Frame(NamedTuple):
    """The first copy at the end of a step, or, with a length of 0, at the start of an episode."""

    number: int  # the `watched` of the step's reply
    look: Data
    observation: Floats | None
    allowed: Flags | None = None
    length: int = 0
    action: Any = None  # a number, or a command's floats
    reward: float = 0.0
    score: float = 0.0
    outcome: int = 0


class Follow(WorldRequest, frozen=True):
    """Collect what was recorded since it was last collected."""

    frames: Count = KEPT_FRAMES  # the most to send
    episode: bool = False  # send only the latest episode that has ended, if one has
    spec: bool = False  # also send the spec, the scenery and the present look
    rest: bool = False  # none are wanted for a while, so a fast world need not record any


class Edit(WorldRequest, frozen=True):
    """Interfere with the first copy."""

    change: dict[str, Any]
    again: bool = False  # its controller can be asked to choose its next step again


class FrameRecorder:
    """Records the first copy's frames."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.on = False
        self._asked, self._steps, self._steps_when_asked = 0.0, 0, 0
        self._resting, self._control = False, np.empty(0)
        self._frames: deque[Frame] = deque(maxlen=KEPT_FRAMES)
        self._edited: tuple[Edit | None, Data] = None, {}  # the latest, and its reply
        self._faced: Data = {}  # the latest reply, from which the next step is being chosen
        self._again: Data = {}  # what that step is answered with, if it must be chosen again

    def began(self, reply: Data) -> None:
        """Record the first frame of an episode."""
        if self.on:
            self._faced, self._again = reply, {}
            self._frames.append(Frame(self._steps, self.world.look(0), *_faced(reply, "")))

    def step(self, control: Array, look: bool) -> Data:
        if self._again:
            self._faced, self._again = self._again, {}
            return self._faced
        reply = self.world.step(control, look or not self._resting)
        reply["watched"] = self._steps = self._steps + 1
        self._faced, self._control = reply, control
        if not self._resting:
            self._record(reply["look"] if look else reply.pop("look"))
        self.on = time.monotonic() < self._asked + LINGER
        return reply

    def _record(self, seen: Data) -> None:
        reply, action = self._faced, self._control[0].tolist()
        length, *results = [reply[key].item(0) for key in ("length", "reward", "score", "outcome")]
        frame = Frame(self._steps, seen, *_faced(reply, "final_"), length, action, *results)
        self._frames.append(frame)
        if frame.outcome and not self.world.spec.one_body:
            self.began(reply)

    def _rest(self, wanted: bool) -> None:
        """Only a world that will soon fill the frames again rests. It wakes to its present."""
        if self._resting and self._faced:
            self._frames.clear()
            if self.world.lengths[0]:
                self._record(self.world.look(0))
            else:
                self.began(self._faced)
        self._resting = wanted and self._steps - self._steps_when_asked > KEPT_FRAMES / 2
        self._steps_when_asked = self._steps

    def follow(self, request: Follow) -> Data:
        if not self.on:
            self._frames.clear()
            self._faced = {}
        self.on, self._asked = True, time.monotonic()
        self._rest(request.rest)
        reply: Data = {"frames": []}
        if request.frames:
            frames = list(self._frames)
            self._frames.clear()
            reply["frames"] = (_last_episode(frames) if request.episode else frames)[
                -request.frames :
            ]
        if request.spec:
            reply |= {"spec": self.world.spec, **self._present()}
        return reply

    def edit(self, request: Edit) -> Data:
        if not self.world.started:
            raise BadInput("the world has not been reset yet")
        self._rest(False)
        if request.id is None or request != self._edited[0]:  # a slow request may be repeated
            seen, allowed = self.world.edit(0, request.change), self.world.allowed()
            reply = {"observation": seen, "allowed": None if allowed is None else allowed[0]}
            waiting = bool(self._again)
            if request.again and seen is not None and self.on and self._faced:
                self._ask_again(seen, allowed)
            self._edited = request, reply | {"again": bool(self._again) and not waiting}
        return self._present() | self._edited[1]

    def _ask_again(self, seen: Floats, allowed: Flags | None) -> None:
        """If a choice was made from what is no longer so, its step will not be taken."""
        observation = np.vstack([seen, self._faced["observation"][1:]])
        changed = (observation != self._faced["observation"]).any(axis=1)
        faced = {"observation": observation, "state": self.world.abstraction(observation)}
        if allowed is not None:
            changed |= (allowed != self._faced["allowed"]).any(axis=1)
            faced["allowed"] = allowed
        if changed.any() or self._again:
            self._again = faced | {"again": changed}

    def _present(self) -> Data:
        world = self.world
        return {"scenery": world.scenery(), "look": world.look(0) if world.started else None}


def _faced(reply: Data, when: str) -> tuple[Floats, Flags | None]:
    """Return copies of the first copy's observation and mask, so that the batch's can be freed."""
    allowed = reply.get(f"{when}allowed")
    return reply[f"{when}observation"][0].copy(), None if allowed is None else allowed[0].copy()


def _last_episode(frames: list[Frame]) -> list[Frame]:
    end = max((n + 1 for n, frame in enumerate(frames) if frame.outcome), default=len(frames))
    start = max((n for n, frame in enumerate(frames[:end]) if not frame.length), default=0)
    return frames[start:end]

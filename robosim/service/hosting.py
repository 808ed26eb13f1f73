"""Checks the requests for one world and carries them out, in lockstep or by the wall clock."""

import time
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter

import numpy as np
from msgspec.msgpack import Ext

from robosim.arrays import Array, Data, Flags, Floats, Ints
from robosim.client import codec, protocol
from robosim.client.protocol import Reset
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.service.recording import Edit, Follow, FrameRecorder
from robosim.spec import Spec
from robosim.world.world import World

REQUESTS = (
    protocol.Step
    | protocol.Reset
    | protocol.Rest
    | protocol.Locate
    | protocol.Close
    | protocol.Model
    | protocol.Map
    | protocol.Scenery
    | protocol.Render
    | Follow
    | Edit
)


class Host:
    """One world, and what must be remembered of its requests. It moves only when it is stepped."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.recorder = FrameRecorder(world)
        self.located = False  # its client knows the worker's port
        self.direct_until = 0.0  # until then, steps are taken at that port
        self.last_id: protocol.RequestId = None  # of its client's latest request, by either port
        self.last_reply = b""
        self._state_type = np.min_scalar_type(world.spec.states)
        self._ended = np.empty((world.copies, len(protocol.ENDED)))

    def takes_directly(self, request_id: protocol.RequestId) -> bool:
        """Ids must rise here, so that a step which a link held up is not taken after its repeat."""
        overtaken = (
            type(request_id) is int and type(self.last_id) is int and request_id < self.last_id
        )
        return self.located and not overtaken and time.monotonic() < self.direct_until

    def answer(self, request: protocol.WorldRequest) -> Data:
        world, recorder = self.world, self.recorder
        match request:
            case protocol.Step():
                control = control_of(request, world.spec)
                world.hold(list(request.hold))
                return self.step(control, request.look)
            case protocol.Reset():
                reply = self.reset(request)
                return {**reply, "look": world.look(0)} if request.look else reply
            case protocol.Rest():
                raise BadInput("rest: only a real body needs it")
            case protocol.Close():
                world.close()
                return {}
            case protocol.Model():
                return {"model": world.model()}
            case protocol.Map():
                return {"map": world.map()}
            case protocol.Scenery():
                return {"scenery": world.scenery()}
            case protocol.Render():
                if request.copy >= world.copies or not world.started:
                    raise BadInput(f"reset first, and give a copy below {world.copies}")
                if request.final and not world.keeps_endings:
                    raise BadInput("final: open the world with 'endings'")
                image = world.render(request.copy, request.width, request.height, request.final)
                return {"image": image}
            case Follow():
                return recorder.follow(request)
            case Edit():
                return recorder.edit(request)
        raise AssertionError(request)

    def reset(self, request: protocol.Reset) -> Data:
        if request.afterstates and "afterstates" not in self.world.spec.details:
            raise BadInput(f"afterstates: {self.world.spec.scene} is no game, and offers none")
        if request.seeds is None and request.episodes is None:
            reply = self.world.reset(request.seed, request.first, request.stride, request.repeat)
        else:
            reply = self.world.reseed(*_starts(request, self.world.copies), request.stride)
        self.world.measuring, self.world.offering = request.figures, request.afterstates
        if request.afterstates:
            reply["afterstates"] = self.world.afterstates()._asdict()
            reply.pop("allowed", None)
        if not self.world.lengths[0]:
            self.recorder.began(reply)
        return reply

    def step(self, control: Array, look: bool) -> Data:
        return (self.recorder if self.recorder.on else self.world).step(control, look)

    def abridged(self, reply: Data, parts: frozenset[str], counted: bool) -> Data:
        """Return a step's reply with only these parts, and its states in as few bytes as will do.

        It keeps them all if a lobby counts its episodes, or a viewer may want it explained.
        """
        if "again" in reply:
            return reply
        if "ended" in parts and (count := _list_ended(self._ended, *_ended_columns(reply))):
            reply = reply | {"ended": self._ended[:count]}
        if counted or "watched" in reply:
            return reply
        unread = _unread(parts)
        kept = {key: value for key, value in reply.items() if key not in unread}
        if "state" in kept:
            kept["state"] = kept["state"].astype(self._state_type)
        return kept


class RealTimeHost(Host):
    """A world that runs by the wall clock, as a real robot does, and waits for no controller.

    A step sets the action for the present tick, and is answered when that tick ends. A tick that
    ends with no step runs on the last action. The clock stands still between the end of an episode
    and the first step of the next, so no transition spans two episodes.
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
                self._due = time.perf_counter() + self.world.spec.dt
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
            self._due = time.perf_counter() + self.world.spec.dt

    def _time_left(self) -> float:
        return max(0.0, self._due - time.perf_counter())


_ended_columns = itemgetter(*protocol.ENDED[1:])
_unread = lru_cache(protocol.PARTS.difference)


@compiled(allocates=False)
def _list_ended(
    rows: Floats, outcome: Ints, terminated: Flags, state: Ints, score: Floats, length: Ints
) -> int:
    """Fill in a row for each copy whose episode has ended, and return how many they are."""
    count = 0
    for copy in range(len(outcome)):
        if outcome[copy]:
            row = rows[count]
            row[0], row[1], row[2] = copy, outcome[copy], terminated[copy]
            row[3], row[4], row[5] = state[copy], score[copy], length[copy]
            count += 1
    return count


def control_of(request: protocol.Step, spec: Spec) -> Array:
    """Return a step's actions or commands, checked, so that a refused step changes nothing."""
    if request.command is None and request.action is not None:
        return _actions(_array(request.action), spec)
    if request.action is None and request.command is not None:
        return _commands(_array(request.command), spec)
    raise BadInput("a step takes either 'action' or 'command'")


def _starts(request: protocol.Reset, copies: int) -> tuple[Ints, Ints, Ints]:
    """Return the copies that have seeds of their own, those seeds, and their first episodes."""
    seeds = request.seeds or []
    episodes = [0] * copies if request.episodes is None else request.episodes
    if (request.seed, request.first, request.repeat) != (0, 0, 1):
        raise BadInput("'seeds' and 'episodes' take the place of 'seed', 'first' and 'repeat'")
    chosen = [copy for copy, seed in enumerate(seeds) if seed is not None]
    if not (chosen and len(seeds) == len(episodes) == copies):
        raise BadInput(f"seeds, episodes: expected {copies} of each, and at least one seed")
    own_seeds = [seeds[copy] for copy in chosen]
    return np.array(chosen), np.array(own_seeds), np.array(episodes)[chosen]


def _array(value: list | float | Ext | Array) -> Array:
    if isinstance(value, Ext):
        return codec.unpack_array(value.code, value.data)
    if isinstance(value, np.ndarray):  # from a client in this process
        return value
    try:
        return np.array(value, ndmin=1)
    except ValueError:
        raise BadInput("every row must have the same length") from None


def _actions(action: Array, spec: Spec) -> Ints:
    if action.dtype.kind in "iuf" and action.shape in ((spec.copies,), (spec.copies, 1)):
        numbers = np.empty(spec.copies, np.int64)
        if _read_actions(action.astype(float).ravel(), spec.actions, numbers):
            return numbers
        if (action == action.round()).all():
            stray = action[(action < 0) | (action >= spec.actions)].item(0)
            raise BadInput(f"action: {stray:g} is not between 0 and {spec.actions - 1}")
    raise BadInput(f"action: expected a list of {spec.copies} whole numbers, one for each copy")


@compiled(allocates=False)
def _read_actions(given: Floats, count: int, numbers: Ints) -> bool:
    """Fill in the numbers, and return whether all were whole, and from 0 to below the count."""
    strays = 0
    for copy in range(len(given)):
        numbers[copy] = int(given[copy]) if 0 <= given[copy] < count else 0
        strays += numbers[copy] != given[copy]
    return strays == 0


def _commands(command: Array, spec: Spec) -> Floats:
    fields = spec.command
    if not fields:
        raise BadInput(f"a {spec.kind} scene takes 'action', not 'command'")
    if command.ndim == 1:
        command = command[None] if spec.copies == 1 else command[:, None]
    if command.shape != (spec.copies, len(fields)):
        names = ", ".join(field.name for field in fields)
        raise BadInput(f"command: expected {spec.copies} rows of [{names}], one for each copy")
    if not np.isfinite(command).all():
        raise BadInput("command: every number must be finite")
    low, high = [field.low for field in fields], [field.high for field in fields]
    return command.astype(float).clip(low, high)

"""The referee, who stands between one entrant and the service.

It counts the entrant's steps of training, and then plays it the test. It makes each request to the
service itself, from only those fields that an entrant may choose. So no seed or token of the test
ever reaches the entrant, and its score is taken from the service's own replies.
"""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

import numpy as np
from msgspec import Meta, structs

from robosim.arrays import Array, Data
from robosim.classroom.entrants import OK, TESTING, TRAINING, Entrant, Result
from robosim.client import codec, protocol
from robosim.client.connection import Client, RemoteWorld
from robosim.client.protocol import Header, Refusal, Request
from robosim.errors import BadInput
from robosim.service.hosting import control_of
from robosim.spec import Spec
from robosim.world.scene import Scene
from robosim.world.schemas import data_of
from robosim.world.world import TIME_OUT

MOST_COPIES = 64  # in the world that `join` gives
MOST_WORLDS = 6  # that an entrant has open for training
LONGEST_FILMED = 1500  # steps
VIEW = ("observation", "state", "allowed")  # the arrays of a reply from which the next step begins


@dataclass(frozen=True)
class Rules:
    """What is the same for every entrant."""

    scene: Scene
    spec: Spec  # of one copy, as it is tested
    steps: int  # of training
    episodes: int  # of the test
    seed: int
    time_limit: float  # seconds for each entrant

    @property
    def race(self) -> bool:
        return self.scene.copies_together > 1

    def seed_for(self, purpose: str) -> int:
        """Return the seed for one purpose. No other can be worked out from it."""
        return int.from_bytes(hashlib.sha256(f"{purpose} {self.seed}".encode()).digest()[:8]) >> 1

    def result_in(self, reply: Data, copy: int) -> Result:
        success = self.spec.outcomes[reply["outcome"][copy]] in self.spec.successes
        return Result(success, float(reply["score"][copy]), int(reply["length"][copy]))


class Test(Protocol):
    """One entrant's part in a test: alone, or in a race."""

    def step(self, control: Array) -> Data | None:
        """Return a step's reply, a new `VIEW` in place of one, or None if it must wait."""


class SoloTest:
    """The test's episodes, in a world of the entrant's own. Copy c plays c, c + copies, …"""

    def __init__(self, client: Client, rules: Rules, entrant: Entrant, copies: int) -> None:
        self._rules, self._entrant = rules, entrant
        self._world = client.open(rules.scene, copies)
        self._playing = np.arange(copies)  # the number of each copy's episode
        self.start = self._world.reset(rules.seed_for("test"), stride=copies)
        entrant.become(TESTING)

    def step(self, control: Array) -> Data:
        entrant, reply = self._entrant, stepped(self._world, control)
        if self._playing[0] == 0 and len(entrant.first_episode) < LONGEST_FILMED:
            entrant.first_episode.append(control[:1])
        for copy in reply["outcome"].nonzero()[0]:
            if self._playing[copy] < self._rules.episodes:
                entrant.results.append(self._rules.result_in(reply, copy))
            self._playing[copy] += len(self._playing)
        if len(entrant.results) == self._rules.episodes:
            entrant.become(OK)
        return reply


def stepped(world: RemoteWorld, control: Array, **more: Any) -> Data:
    return world.step(control, **more) if control.ndim == 1 else world.step(command=control, **more)


class Join(Request, frozen=True):
    """Ask for a place in the contest. The reply is as for `open`."""

    copies: Annotated[int, Meta(ge=1, le=MOST_COPIES)] = 1
    train: bool = True  # False gives up what is left of the budget
    nonce: str | None = None  # as for `open`, though a `join` is always safe to repeat


class Referee:
    """Answers one entrant. `enter_race` is called when its training for a race is over."""

    def __init__(
        self, client: Client, rules: Rules, entrant: Entrant, enter_race: Callable[[], Test]
    ) -> None:
        self._client, self._rules, self._entrant = client, rules, entrant
        self._enter_race = enter_race
        self._token, self._spec = secrets.token_hex(16), rules.spec  # of the world that it joins
        self._worlds: dict[str, RemoteWorld] = {}  # for training, by tokens of our own
        self._testing = False  # its training is over
        self._test: Test | None = None
        self._view: Data = {}  # what the joined world shows
        self._last: dict[str | None, tuple[protocol.RequestId, bytes]] = {}  # reply, by world

    def answer(self, message: bytes) -> bytes:
        """Return the reply to any request."""
        packed = codec.is_packed(message)
        try:
            header = codec.decode(message, Header)
            if header.id is not None and self._last.get(header.world, [None])[0] == header.id:
                return self._last[header.world][1]
            result = {"ok": True, **self._carry_out(header, message)}
        except (BadInput, Refusal) as error:
            return codec.encode(protocol.error_reply(error, codec.id_in(message)), packed)
        reply = codec.encode(protocol.with_id(result, header.id), packed)
        if header.op in ("open", "step"):
            self._last[header.world if header.op == "step" else None] = header.id, reply
        return reply

    def _carry_out(self, header: Header, message: bytes) -> Data:
        entrant, rules = self._entrant, self._rules
        if header.op in ("ping", "introduce", "report"):
            return {"lobby": False, "paused": False} if header.op == "introduce" else {}
        if entrant.over:
            raise Refusal("finished", verdict(entrant, rules))
        match header.op:
            case "join":
                return self._join(codec.decode(message, Join))
            case "rules" if entrant.python:
                facts = {"steps": rules.steps, "episodes": rules.episodes}
                return {"scene": data_of(rules.scene), "seed": rules.seed_for("training"), **facts}
            case "open" if entrant.python and not self._testing:
                return self._open(codec.decode(message, protocol.Open))
            case "reset":
                return self._reset(codec.decode(message, protocol.Reset))
            case "step":
                return self._step(codec.decode(message, protocol.Step))
            case "close":
                if header.world != self._token:
                    self._close(header.world)
                return {}
            case "map":
                return self._ask_about(header.world, "map")
            case "model" if entrant.bundled:
                return self._ask_about(header.world, "model")
        raise Refusal("forbidden", "an entrant may only join, reset, step, and ask for the map")

    def _join(self, request: Join) -> Data:
        """Joining again gives a new world to train in, but never a second try at the test."""
        rules = self._rules
        if not self._testing:
            training = request.train and self._has_steps_for(request.copies)
            if rules.race and request.copies > 1 and not training:
                raise BadInput("copies: in the race you drive one robot")
            for token in list(self._worlds):
                self._close(token)
            self._spec = structs.replace(rules.spec, copies=request.copies)
            if training or rules.race:  # until the race starts, there must be something to see
                world = self._client.open(rules.scene, request.copies, training)
                self._worlds[self._token], self._spec = world, world.spec
                self._view = _view_in(world.reset(rules.seed_for(f"after {self._entrant.steps}")))
            if not training:
                self._begin_test()
        opened = {"protocol": protocol.VERSION, "world": self._token, "spec": self._spec}
        return opened | {"steps": rules.steps, "episodes": rules.episodes}

    def _open(self, request: protocol.Open) -> Data:
        if len(self._worlds) >= MOST_WORLDS:
            raise Refusal("limit", f"an entrant may have {MOST_WORLDS} worlds open")
        if not isinstance(request.scene, dict) or request.settings or request.realtime:
            raise Refusal("forbidden", "in a contest, send 'join' in place of 'open'")
        world = self._client.open(request.scene, request.copies, request.train)
        self._worlds[token := secrets.token_hex(16)] = world
        return {"protocol": protocol.VERSION, "world": token, "spec": world.spec}

    def _ask_about(self, token: str | None, op: str) -> Data:
        """Ask what a scene is like. The answer never comes from a world of the test."""
        if token != self._token:
            return _fields(self._world(token).ask(op))
        with self._client.open(self._rules.scene) as world:
            return _fields(world.ask(op))

    def _reset(self, request: protocol.Reset) -> Data:
        """The contest chooses the joined world's episodes, so a reset only shows where it is."""
        if request.look:
            raise Refusal("forbidden", "an entrant may not look")
        if request.world == self._token:
            return self._view | {"testing": self._testing}
        fields = {key: value for key, value in structs.asdict(request).items() if key != "world"}
        return _fields(self._world(request.world).ask("reset", **fields))

    def _step(self, request: protocol.Step) -> Data:
        if request.look or request.hold:
            raise Refusal("forbidden", "an entrant may neither look nor hold")
        if request.world != self._token:
            world = self._world(request.world)
            return self._train(world, control_of(request, world.spec), parts=request.parts)
        if request.parts and "ended" in request.parts:
            raise BadInput("parts: a contest has no 'ended'; read 'outcome' instead")
        reply = self._step_joined(control_of(request, self._spec))
        self._view = _view_in(reply)
        unread = () if request.parts is None else protocol.PARTS - request.parts
        return {key: reply[key] for key in reply if key not in unread} | {"testing": self._testing}

    def _step_joined(self, control: Array) -> Data:
        """The step that spends the budget also leads into the test."""
        copies = self._spec.copies
        if self._testing:
            self._test = self._test or self._enter_race()  # only now is it known to be ready
            if (reply := self._test.step(control)) is None:
                if self._entrant.over:
                    raise Refusal("finished", verdict(self._entrant, self._rules))
                return _standing_still(self._view) | {"waiting": True}
            if "outcome" in reply:
                return _fields(reply)
            return _cut_short(_standing_still(self._view), reply)
        reply = self._train(self._world(self._token), control)
        if self._has_steps_for(copies) or (self._rules.race and copies > 1):
            return reply
        self._view = _view_in(reply)
        self._begin_test()
        return _cut_short(reply, self._view)

    def _train(self, world: RemoteWorld, control: Array, **more: Any) -> Data:
        if not self._has_steps_for(world.spec.copies):
            raise Refusal("spent", "the budget of training is spent; join again, for the test")
        reply = _fields(stepped(world, control, **more))
        self._entrant.steps += world.spec.copies
        self._entrant.become(TRAINING)
        return reply

    def _begin_test(self) -> None:
        for token in list(self._worlds):
            self._close(token)
        self._testing = True
        if not self._rules.race:
            test = SoloTest(self._client, self._rules, self._entrant, self._spec.copies)
            self._test, self._view = test, _view_in(test.start)

    def _has_steps_for(self, copies: int) -> bool:
        return self._entrant.steps + copies <= self._rules.steps

    def _world(self, token: str | None) -> RemoteWorld:
        if token not in self._worlds:
            raise Refusal("unknown_world", "you have no such world; send 'join' for yours")
        return self._worlds[token]

    def _close(self, token: str | None) -> None:
        self._world(token).close()
        del self._worlds[str(token)]
        self._last.pop(token, None)


def verdict(entrant: Entrant, rules: Rules) -> str:
    if entrant.status != OK:
        return f"you have {entrant.status}: {entrant.reason}"
    rate, score = entrant.means()
    success = f"{rate:.1%} success and " if rules.spec.successes else ""
    return f"the test is over, with {success}a mean return of {score:.4g}"


def _fields(reply: Data) -> Data:
    """Return what an entrant may see of a reply. A study's measures can tell of hidden things."""
    unseen = ("id", "measures", "watched", "look")
    return {key: value for key, value in reply.items() if key not in unseen}


def _view_in(reply: Data) -> Data:
    return {key: reply[key] for key in VIEW if key in reply}


def _standing_still(view: Data) -> Data:
    """Return the reply to a step in which nothing has happened."""
    zeros = np.zeros(len(view["state"]), np.int64)
    return {
        **view,
        **{f"final_{key}": value for key, value in view.items()},
        **dict.fromkeys(("reward", "score"), zeros.astype(float)),
        **dict.fromkeys(("terminated", "truncated"), zeros.astype(bool)),
        **dict.fromkeys(("outcome", "length"), zeros),
    }


def _cut_short(reply: Data, view: Data) -> Data:
    """Return a step's reply in which time runs out for every copy. The next begins at a view."""
    running = reply["outcome"] == 0
    outcome = np.where(running, TIME_OUT, reply["outcome"])
    return reply | view | {"outcome": outcome, "truncated": reply["truncated"] | running}

"""The requests and errors of protocol 1. docs/protocol.md is the reference."""

import traceback
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta
from msgspec.msgpack import Ext

from robosim.arrays import Data
from robosim.checking import Count, Name, PositiveCount, Record, Seed
from robosim.errors import Failure

VERSION = 1
DEFAULT_ADDRESS = "tcp://127.0.0.1:5555"
MAX_MESSAGE_BYTES = 16_000_000
MAX_ERROR_LENGTH = 4000
LONGEST_HOLD = 10.0  # seconds for which a viewer may hold the step of a client that does not wait
DIRECT_SECONDS = 1.0  # for which a worker takes steps directly, after a request by the port
MOST_REPORTED = 2000  # episodes in one report
GUEST = "guest"  # a client with no name of its own

RequestId = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | Name | None
Pixels = Annotated[int, Meta(ge=16, le=1920)]
# The arrays of a step's reply that a client may do without.
Part = Literal[
    "observation", "state", "allowed", "final_observation", "final_state", "final_allowed",
    "reward", "terminated", "truncated", "outcome", "score", "length", "ended",
]  # fmt: skip
PARTS = frozenset(get_args(Part))
# The columns of "ended", which has a row for each copy whose episode has just ended.
ENDED = ("copy", "outcome", "terminated", "final_state", "score", "length")


class Refusal(Failure):
    """An error reply, on either side of the wire."""

    def __init__(self, code: str, message: str, **details: str) -> None:
        super().__init__(message)
        self.code, self.details = code, details


def error_reply(error: Exception, request_id: RequestId) -> Data:
    """Return the reply to a request that failed. Whatever went wrong, the service carries on."""
    if not isinstance(error, Failure):
        traceback.print_exception(error)
        error = Refusal("internal", f"the service failed on this request: {error!r}")
    fields = {"code": "bad_request"}
    if isinstance(error, Refusal):
        fields = {"code": error.code, **error.details}
    # Messages quote what was sent, which need not be valid text.
    message = str(error)[:MAX_ERROR_LENGTH].encode(errors="replace").decode()
    return with_id({"ok": False, "error": {**fields, "message": message}}, request_id)


def with_id(reply: Data, request_id: RequestId) -> Data:
    if request_id is not None:
        reply["id"] = request_id
    return reply


class Header(msgspec.Struct):
    """As much of any request as it takes to route it."""

    op: Name | None = None
    world: Name | None = None
    id: RequestId = None


class OnlyId(msgspec.Struct):
    """What can still be echoed when the rest of a header is wrong."""

    id: RequestId = None


class OnlyNonce(msgspec.Struct):
    """As much of an `open` as it takes to know a repeat."""

    nonce: Name | None = None


class Request(Record, frozen=True, kw_only=True, tag_field="op", tag=str.lower):
    id: RequestId = None


class Ping(Request, frozen=True):
    """Ask for nothing but a reply."""


class List(Request, frozen=True):
    """Name the scenes in the catalogue."""


class Open(Request, frozen=True):
    scene: Name | dict[str, Any]
    settings: Annotated[dict[Name, Any], Meta(max_length=256)] = {}  # dotted keys, as for --set
    copies: PositiveCount = 1
    train: bool = False
    lease: Annotated[float, Meta(gt=0, le=86_400)] | None = None
    realtime: bool = False
    endings: bool = False
    nonce: Annotated[str, Meta(min_length=16, max_length=200)] | None = None  # makes repeats safe
    key: Name | None = None  # the operator's, for a world on the device that they have named


class WorldRequest(Request, frozen=True, kw_only=True):
    world: Name


class Reset(WorldRequest, frozen=True):
    seed: Seed = 0
    first: Count = 0
    stride: PositiveCount = 2**32
    repeat: PositiveCount = 1
    seeds: list[Seed | None] | None = None
    episodes: list[Seed] | None = None
    look: bool = False
    figures: bool = False
    afterstates: bool = False


class Step(WorldRequest, frozen=True):
    action: list[list[float] | float] | float | Ext | None = None
    command: list[list[float] | float] | float | Ext | None = None
    hold: tuple[Count, ...] = ()
    look: bool = False
    parts: frozenset[Part] | None = None


class Rest(WorldRequest, frozen=True):
    """End a real body's episode, and cut its motors."""


class Locate(WorldRequest, frozen=True):
    """Ask where the world's worker takes steps directly."""


class Close(WorldRequest, frozen=True):
    pass


class Model(WorldRequest, frozen=True):
    pass


class Map(WorldRequest, frozen=True):
    pass


class Scenery(WorldRequest, frozen=True):
    pass


class Render(WorldRequest, frozen=True):
    copy: Count = 0
    width: Pixels = 480
    height: Pixels = 360
    final: bool = False

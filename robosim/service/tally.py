"""How one student's run is going: as they report it, or else as their steps' replies show."""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Count, Name, Share
from robosim.client import codec
from robosim.client.protocol import MOST_REPORTED, Request

Return = Annotated[float, Meta(ge=-1e300, le=1e300)]
Episode = tuple[Return, Count, bool | Literal[0, 1] | None]  # practice has no success

_numbers = itertools.count(1)


class Report(Request, frozen=True):
    """From a controller, which alone knows its budget, and which of its episodes are training's."""

    stage: Literal["training", "testing", "finished"] = "training"
    controller: Name = ""
    steps: Count = 0
    episodes: Count = 0
    seconds: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    share: Share | None = None  # of its budget
    latest: Annotated[list[Episode], Meta(max_length=MOST_REPORTED)] = []  # since the last report
    tested: Share | None = None  # the success of its latest test


@dataclass
class Tally:
    reporter: bytes | None = None  # the connection that reports; with none, replies are counted
    number: int = field(default_factory=lambda: next(_numbers))
    stage: str = "running"
    controller: str = ""
    steps: int = 0
    episodes: int = 0
    seconds: float | None = None
    share: float | None = None
    tested: float | None = None
    latest: deque[Episode] = field(default_factory=lambda: deque(maxlen=MOST_REPORTED))

    def take(self, report: Report) -> None:
        self.stage, self.steps, self.episodes = report.stage, report.steps, report.episodes
        self.seconds, self.share, self.tested = report.seconds, report.share, report.tested
        self.controller = report.controller or self.controller
        self.latest.extend(report.latest)

    def count(self, reply: bytes, successes: list[bool]) -> None:
        """`successes` has a flag for each outcome."""
        step = _DECODERS[codec.is_packed(reply)].decode(reply)
        outcomes = np.asarray(step.outcome)
        self.steps += len(outcomes)
        for copy in outcomes.nonzero()[0].tolist():
            self.episodes += 1
            score, length = float(step.score[copy] or 0.0), int(step.length[copy])
            self.latest.append((score, length, successes[outcomes[copy]]))

    def collect(self) -> Data:
        """Return the figures, with the episodes that have ended since they were last collected."""
        figures = {**vars(self), "latest": list(self.latest)}
        del figures["reporter"]
        self.latest.clear()
        return figures


def decode_reply(reply: bytes) -> Data:
    return codec.unpack(reply) if codec.is_packed(reply) else msgspec.json.decode(reply)


class _Stepped(msgspec.Struct):
    """As much of a step's reply as it takes to count it. A step that was not taken has none."""

    outcome: Any = ()
    score: Any = ()
    length: Any = ()


_DECODERS = (
    msgspec.json.Decoder(_Stepped),
    msgspec.msgpack.Decoder(_Stepped, ext_hook=codec.unpack_array),
)

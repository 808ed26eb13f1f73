"""What passes between a `Session` and each process in which a controller learns or plays.

The process is given a `Trial`. It says `Started`, and waits for `Proceed`. Then it hands over each
world that it opens, sends `News` as it learns, and says when it has `Reached` each later stage.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from robosim.arrays import Data, Floats, Image


@dataclass(frozen=True)
class Trial:
    """What a process is to learn or play. Most fields are the flags of `robosim watch`."""

    source: str  # a scene, or a run
    controller: str | type | None = None
    keys: Data = field(default_factory=dict)  # as from --set
    seed: int | None = None
    out: Path | None = None
    resume: bool = False
    report: bool = True
    reuse: Path | None = None
    reward: Any = None
    features: Any = None
    connect: str | None = None  # the service's address, unless it is a private one
    learning: bool = True  # False if the source is a run that is only to be played
    physical: bool = False  # a grid's policy is played by a robot
    attended: bool = False  # someone is there, so a learner on one body need never stop
    typed: bool = True  # False for a try from the page, whose keys are left over from others
    number: int = 1  # of the try; 0 for a process that only plays another's result

    def again(self) -> "Trial":
        """Return the same, as a new run that the page asks for."""
        return replace(
            self, out=None, resume=False, reuse=None, learning=True, typed=False, number=1
        )


# From the controller's process


@dataclass(frozen=True)
class Started:
    """The trial is sound, and this is what it comes to."""

    folder: Path
    scene: Data
    written: Data  # the scene's keys as its file has them, formulas and all
    training: Data  # likewise all that this controller trains with, the user's keys included
    table: str  # the dotted key of the table in which training's own scene keys are obeyed
    controller: str
    parameters: Data
    tunable: Data  # those that a slider may change, by their dotted keys
    unused: list[str]  # those that have no effect in this run
    budget: Data
    seed: int
    reused: str  # where its first tables came from, in words
    learns: bool
    one_body: bool = False
    by_trials: bool = False


@dataclass(frozen=True)
class Notice:
    """Words for the person at a real body."""

    words: str


@dataclass(frozen=True)
class WorldOpened:
    """A world to show. The process waits for `Proceed`, so that the viewer misses no step."""

    token: str


@dataclass(frozen=True)
class Validating:
    """Learning has stopped for a test of its tables, which is not shown."""


@dataclass(frozen=True)
class News:
    """How learning stands. `Try` describes the fields."""

    rows: Floats  # return, steps and success, for each episode since the last news
    pulls: Floats  # a bandit's mean reward at each pull so far; empty for any other scene
    tests: list[tuple[float | None, ...]]
    marks: list[tuple[int, Data]]
    practice: bool
    steps: int
    seconds: float
    share: float


class Stage(Enum):
    """How far a process has got with a run that it learns."""

    LEARNING = auto()
    STOPPED = auto()  # early, and saved
    LEARNED = auto()
    TESTED = auto()
    DRAWN = auto()  # the report is, and the film is yet to be made
    DONE = auto()


@dataclass(frozen=True)
class Reached:
    """A stage, with the command's result so far as data and in words."""

    stage: Stage
    result: Data = field(default_factory=dict)
    words: str = ""


@dataclass(frozen=True)
class Thumbnail:
    """The path of a test episode, as seen from above."""

    picture: Image
    words: str


# To the controller's process


@dataclass(frozen=True)
class Proceed:
    """The answer to `Started` and to `WorldOpened`."""


@dataclass(frozen=True)
class Replaced:
    """Another try takes over. Unlike a page that closes, this one still wants a `Thumbnail`."""

"""The keys of a study file. docs/studies.md is the reference."""

from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from robosim.checking import Count, Name, PositiveCount, Real, Record, checked
from robosim.errors import BadInput, unknown
from robosim.world.files import read_toml
from robosim.world.loader import BUNDLED
from robosim.world.overlay import check_depth

STUDIES = BUNDLED / "studies"

Keys = dict[str, Any]  # as for --set
Seeds = Annotated[int, Meta(ge=1, le=100_000)]
Source = Annotated[str, Meta(min_length=1, max_length=4096)]  # a name, or a path from the file


def _no_keys() -> Any:
    return msgspec.field(default_factory=dict)


class SceneEntry(Record, frozen=True):
    scene: Source
    name: Name = ""
    set: Keys = _no_keys()


class Contender(Record, frozen=True):
    controller: Source
    name: Name = ""
    set: Keys = _no_keys()
    vary: Keys = _no_keys()
    batch: Seeds | None = None


class Change(Record, frozen=True):
    """What happens to the world in the middle of each run."""

    set: Keys
    at: Annotated[float, Meta(gt=0, lt=1)] = 0.5  # the share of the run that comes before it
    target: Real | None = None  # the level that counts as recovered


class Study(Record, frozen=True, kw_only=True):
    name: Name = "study"
    description: Annotated[str, Meta(max_length=2000)] = ""
    scenes: Annotated[list[Source | SceneEntry], Meta(min_length=1, max_length=200)]
    controllers: Annotated[list[Source | Contender], Meta(min_length=1, max_length=200)]
    set: Keys = _no_keys()
    vary: Keys = _no_keys()  # a list of values for each key; every combination is run
    seeds: Seeds = 20
    seed: Count = 0  # the first
    batch: Seeds | None = None  # how many seeds learn side by side in one world
    points: Annotated[int, Meta(ge=1, le=1000)] = 50  # at which each run is measured
    change: Change | None = None
    test_episodes: Annotated[int, Meta(ge=0, le=10_000)] = 10  # for each seed
    tests: Annotated[dict[Name, Keys], Meta(max_length=20)] = _no_keys()  # other worlds to test in

    # These only decide how runs are judged, so changing them repeats no work.
    measure: Name = "return"
    better: Literal["higher", "lower"] | None = None
    target: Real | None = None  # the level of the measure that counts as converged
    hold: PositiveCount = 3  # for how many points in a row
    window: tuple[PositiveCount, PositiveCount] | None = None  # the episodes or steps to score
    also: Annotated[tuple[Name, ...], Meta(max_length=20)] = ()  # more measures to draw
    costs: Annotated[tuple[Name, ...], Meta(max_length=20)] = ()  # measures that count work

    def __post_init__(self) -> None:
        if self.window and self.window[0] > self.window[1]:
            raise ValueError("window: give the first episode or step, and then the last")
        if self.change and self.points < 2:
            raise ValueError("points: a study with a change needs 2 or more")
        if taken := self.tests.keys() & {"test", "mean", "final"}:
            raise ValueError(f"tests: '{min(taken)}' begins other columns' names; choose another")
        if self.tests and not self.test_episodes:
            raise ValueError("tests: these need test_episodes above 0")

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys([self.measure, *self.also]))


def find_study(source: str) -> Path:
    """Return the file of a bundled study, or the path that was given."""
    bundled = {path.stem: path for path in STUDIES.glob("*.toml")}
    if source in bundled:
        return bundled[source]
    path = Path(expanduser(source))
    if not path.suffix and len(path.parts) <= 1:
        raise unknown("study", source, bundled)
    return path


def read_study(path: Path) -> Study:
    return study_from({"name": path.stem, **read_toml(path)})


def study_from(data: Keys) -> Study:
    check_depth(data)
    if "kind" in data or "extends" in data:
        raise BadInput("this is a scene; a study lists scenes = [...] and controllers = [...]")
    return checked(data, Study)

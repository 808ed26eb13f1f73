"""The keys of a study file. docs/studies.md shows how to write one."""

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
    scene: Source  # the scene of an entry that is a table
    name: Name = ""  # what the report calls it
    set: Keys = _no_keys()  # keys for this scene alone, which beat the study's


class Contender(Record, frozen=True):
    controller: Source  # the controller of an entry that is a table
    name: Name = ""  # what the report calls it
    set: Keys = _no_keys()  # keys for this controller alone, which beat the study's
    vary: Keys = _no_keys()  # keys to vary for this controller alone
    batch: Seeds | None = None  # in place of the study's


class Change(Record, frozen=True):
    """What happens to the world in the middle of each run."""

    set: Keys  # the scene keys that change; the table's shape must stay the same
    at: Annotated[float, Meta(gt=0, lt=1)] = 0.5  # the share of the run that comes before it
    target: Real | None = None  # the level that counts as recovered


class Study(Record, frozen=True, kw_only=True):
    """A study trains each controller on each scene, for every seed and every varied value."""

    name: Name = "study"  # for its folder and its report; the file's name by default
    description: Annotated[str, Meta(max_length=2000)] = ""  # one line for the report
    # Names, paths from the study's file, or tables.
    scenes: Annotated[list[Source | SceneEntry], Meta(min_length=1, max_length=200)]
    # Names, .py files, or tables.
    controllers: Annotated[list[Source | Contender], Meta(min_length=1, max_length=200)]
    # Keys as for --set. `steps` and `episodes` are for each seed. A key is left out for a
    # controller that lacks it, and train.KEY changes a scene key for training.
    set: Keys = _no_keys()
    vary: Keys = _no_keys()  # a list of values for each key; every combination is run
    seeds: Seeds = 20  # runs of each case
    seed: Count = 0  # the first seed
    # How many seeds learn side by side in one world. By default it is one on a physics scene, with
    # dqn, or for a controller without `independent_learners`, and otherwise as many as fit. A batch
    # of one is exactly the run of `train --seed S --steps N --set validation=false`. In a wider
    # one, a seed's run depends on the width.
    batch: Seeds | None = None
    points: Annotated[int, Meta(ge=1, le=1000)] = 50  # how often each run is measured
    change: Change | None = None  # what happens to the world in the middle of each run
    # For each seed, after training and with no exploring.
    test_episodes: Annotated[int, Meta(ge=0, le=10_000)] = 10
    # More worlds to test in: a name for each, and the keys that differ.
    tests: Annotated[dict[Name, Keys], Meta(max_length=20)] = _no_keys()

    # The learning curve. This key and those after it only decide how runs are judged, so changing
    # them repeats no work, except a first request for a greedy measure. return, length and success
    # are means of the training episodes since the last point, and begin once every copy has ended
    # one. reward is a step's mean. On a grid or chain, greedy_return and greedy_steps are what the
    # greedy policy would get, exactly, with a fall counted as step_limit steps; detour is
    # greedy_steps over the optimum. Some controllers and scenes add more: best_arm (a bandit's
    # share of best pulls), rms_error (prediction), updates (planners) and prediction_error (psr).
    measure: Name = "return"
    # Which way is better. By default it is lower for lengths, steps, detours and errors, but higher
    # for lengths where the task is to last.
    better: Literal["higher", "lower"] | None = None
    # The level of the measure that counts as converged. By default it is 90% of the way from the
    # worst beginning to the best ending on each problem, but within a tenth of that ending or twice
    # its standard deviation, whichever is more, and no nearer than 2%.
    target: Real | None = None
    # For how many points in a row. Half of all the points from there on must reach it too.
    hold: PositiveCount = 3
    # The first and last episode or step of a run's score; the last fifth by default.
    window: tuple[PositiveCount, PositiveCount] | None = None
    also: Annotated[tuple[Name, ...], Meta(max_length=20)] = ()  # more measures to draw
    # Measures that count work, such as updates, to report at convergence.
    costs: Annotated[tuple[Name, ...], Meta(max_length=20)] = ()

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

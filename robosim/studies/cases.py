"""The keys of a study file, and the cases that they spell out. All are checked before any is run.

A problem is a scene with one value for each varied scene key. A case is a contender on a problem,
with one value for each of its other varied keys. A run is one seed of a case.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Count, Name, PositiveCount, Real, Record, checked, keys_of
from robosim.errors import BadInput, about, unknown
from robosim.spec import Spec
from robosim.text import read_toml
from robosim.training.catalogue import find_controller, is_file
from robosim.training.plan import Budget, Plan, make_plan, refuse_overridden
from robosim.world.loader import BUNDLED, Taken, take_scene_keys, with_keys
from robosim.world.overlay import check_depth, dotted, merged, nested, overridden, undotted
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, for_training, scene_from
from robosim.world.world import build_world

STUDIES = BUNDLED / "studies"
MAX_CASES = 2000
MAX_POINTS = 10_000_000  # over all runs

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


@dataclass(frozen=True, eq=False)
class Case:
    """One contender on one problem, with every varied key given a value."""

    scene: str  # the name of its entry in `scenes`
    world: Data  # the varied scene keys, by dotted name
    contender: str
    setting: Data  # the other varied keys
    plan: Plan  # with the budget of one seed
    changed: Scene | None  # the scene after the study's change
    tests: dict[str, Scene]
    batch: int | None
    source: str  # the scene's name or file, which its variants share

    @property
    def problem(self) -> str:
        return titled(self.scene, self.world)

    @property
    def label(self) -> str:
        return titled(self.contender, self.setting)

    @cached_property
    def spec(self) -> Spec:
        return _spec_of(self.plan.scene)

    @property
    def successes(self) -> tuple[str, ...]:
        """The endings that count as success. Some scenes have none."""
        return self.spec.successes

    @cached_property
    def engines(self) -> dict[str, str]:
        """What moves the bodies in training, and wherever else that differs."""
        if not (engine := getattr(for_training(self.plan.scene), "engine", None)):
            return {}
        later = self.tests | ({"changed": for_training(self.changed)} if self.changed else {})
        engines = {"engine": engine}
        for name, scene in later.items():
            if (other := getattr(scene, "engine", engine)) != engine:
                engines[f"{name}_engine"] = other
        return engines

    @property
    def unit(self) -> str:
        return "episodes" if self.plan.budget.episodes else "steps"


def titled(name: str, keys: Data) -> str:
    return f"{name} ({shown(keys)[1:-1]})" if keys else name


def shown(value: Any) -> str:
    """Write a key's value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} {shown(item)}" for key, item in value.items()) + "}"
    return str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())


def cases_of(study: Study, folder: Path) -> list[Case]:
    """Spell a study out. Paths in it are relative to `folder`."""
    entries = [SceneEntry(each) if isinstance(each, str) else each for each in study.scenes]
    contenders = [Contender(each) if isinstance(each, str) else each for each in study.controllers]
    varied = (_lists(merged(study.vary, contender.vary)) for contender in contenders)
    sizes = [math.prod(map(len, lists.values())) for lists in varied]
    if (count := len(entries) * sum(sizes)) > MAX_CASES:
        raise BadInput(f"vary: {count:,} combinations are past the limit of {MAX_CASES:,}")
    if count * study.seeds * study.points > MAX_POINTS:
        raise BadInput(f"cases × seeds × points is past the limit of {MAX_POINTS:,}; use fewer")

    cases: list[Case] = []
    known: set[str] = set()
    for entry in entries:
        source = _located(entry.scene, folder)
        taken = take_scene_keys(source, undotted(entry.set))
        for contender in contenders:
            controller = _located(contender.controller, folder)
            kinds = type(taken.scene), find_controller(controller).Parameters, Budget
            known |= (keys := {key for kind in kinds for key in keys_of(kind)})
            paired = list(_pairing(study, entry, taken, contender, controller, keys))
            _refuse_unused(contender, paired)
            cases += paired
    for table, given in (("set", study.set), ("vary", study.vary)):
        if strays := set(undotted(given)) - known:
            raise BadInput(f"{table}: {unknown('key', min(strays), known)}")
    names = Counter((case.problem, case.label) for case in cases)
    (problem, label), count = names.most_common(1)[0]
    if count > 1:
        raise BadInput(f"{label} on {problem} comes twice; give each entry a name of its own")
    for case in cases:
        if study.measure == "success" and not case.successes:
            raise BadInput(f"measure: {case.problem} has no way to succeed; use return or reward")
    return cases


@lru_cache(maxsize=16)
def _spec(scene: bytes) -> Spec:
    with closing(build_world(scene_from(msgspec.msgpack.decode(scene)))) as world:
        return world.spec


def _spec_of(scene: Scene) -> Spec:
    return _spec(msgspec.msgpack.encode(data_of(scene)))


def _pairing(
    study: Study,
    entry: SceneEntry,
    taken: Taken,
    contender: Contender,
    controller: str,
    known: set[str],
) -> Iterator[Case]:
    """Yield a contender's cases on a scene. The study's keys that are not `known` are left out."""
    scene, entry_keys, written = taken
    own = _lists(contender.vary)
    varied = {k: v for k, v in _lists(study.vary).items() if _root(k) in known} | own
    of_world = set(keys_of(type(scene))) - {"train", "abstraction"}
    common = {k: v for k, v in undotted(study.set).items() if k in known and k not in entry.set}
    name = contender.name or Path(controller).stem
    _refuse_varied(study.set, _lists(study.vary))
    _refuse_varied(merged(entry.set, contender.set), varied)
    for values in itertools.product(*varied.values()):
        choice = dict(zip(varied, values, strict=True))
        world = {k: v for k, v in choice.items() if _root(k) in of_world and k not in own}
        layers = common, entry_keys, undotted(contender.set), undotted(choice)
        if (given := reduce(_overlaid, layers)).get("validation"):
            raise BadInput("validation: a study judges each run's last table; leave this out")
        if isinstance(given.get("steps"), list | tuple):
            raise BadInput("steps: a study gives every run the same budget; give one number")
        plan = make_plan(written, controller, given, lacks_bins=lambda s: _spec_of(s).lacks_bins)
        refuse_overridden(plan, given)
        plan = replace(plan, budget=plan.budget.fixed())
        if plan.budget.steps and plan.budget.episodes:
            raise BadInput("set: give steps or episodes, not both")
        if plan.budget.copies > plan.scene.max_copies:
            raise BadInput(f"copies: the limit for a {scene.kind} is {scene.max_copies}")
        batch = contender.batch or study.batch
        if (batch or 1) > 1 and for_training(plan.scene).copies_together > 1:
            raise BadInput("batch: in a crowd it must be 1, or different seeds' robots would meet")
        with about("change"):
            changed = with_keys(plan.scene, undotted(study.change.set)) if study.change else None
        tests = {"test": changed or plan.scene} if study.test_episodes else {}
        for test, keys in study.tests.items():
            with about(f"tests.{test}"):
                tests[test] = with_keys(changed or plan.scene, undotted(keys))
        setting = {key: value for key, value in choice.items() if key not in world}
        yield Case(
            entry.name or scene.name, world, name, setting, plan, changed, tests, batch, entry.scene
        )


def _refuse_varied(keys: Data, varied: dict[str, list]) -> None:
    """A value in `set` must not be one that every choice from `vary` replaces."""
    for key, values in varied.items():
        for name in dotted(undotted(keys)):
            marked = nested(name, object())
            if all(overridden(marked, nested(key, choice)) for choice in values):
                raise BadInput(f"{name} is in both `set` and `vary`; keep it in one of them")


def _refuse_unused(contender: Contender, cases: list[Case]) -> None:
    """A key that is given to one contender must have an effect in some case of it."""
    plans = [case.plan for case in cases]
    unused = set.intersection(*(plan.controller.unused(plan.parameters) for plan in plans))
    if strays := unused & {*undotted(contender.set), *undotted(contender.vary)}:
        raise BadInput(f"{min(strays)}: {cases[0].contender} has no use for it with these settings")


def _overlaid(keys: Data, layer: Data) -> Data:
    """A later budget replaces an earlier one, in whichever unit."""
    if layer.keys() & {"steps", "episodes"}:
        keys = {key: value for key, value in keys.items() if key not in ("steps", "episodes")}
    return merged(keys, layer)


def _lists(vary: Data, prefix: str = "") -> dict[str, list]:
    """Return the values to try, by dotted key."""
    lists: dict[str, list] = {}
    for key, values in vary.items():
        if isinstance(values, dict):
            lists |= _lists(values, f"{prefix}{key}.")
        elif isinstance(values, list) and values:
            lists[prefix + key] = values
        else:
            raise BadInput(f"vary: {prefix}{key}: give a list of values to try, such as [1, 2]")
    return lists


def _root(key: str) -> str:
    return key.partition(".")[0]


def _located(source: str, folder: Path) -> str:
    is_path = is_file(source) or (Path(source).suffix and not source.startswith("gym:"))
    return str(folder / expanduser(source)) if is_path else source

"""A plan is everything that decides a run: the scene, the controller, its parameters, a budget
and a seed. It is gathered from the scene's file, the controller's defaults and the user's keys.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.checking import NonNegative, PositiveCount, Record, checked, keys_of
from robosim.client.connection import Client
from robosim.errors import BadInput, about, unknown
from robosim.learning.controller import NO_FUNCTIONS, Agent, Controller, Functions, TrialLearner
from robosim.learning.parameters import Parameters
from robosim.learning.tabular import Tabular
from robosim.training.catalogue import Choice, find_controller, is_file, name_of, sections_of
from robosim.training.functions import open_world
from robosim.world.loader import Taken, take_scene_keys
from robosim.world.overlay import merged, overridden
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, scene_from

DEFAULT_STEPS = (100_000, 1_600_000)
TRIAL_SECONDS = 90.0  # of experience, after which a learner on one body gives up

Episodes = Annotated[int, Meta(ge=1, le=4096)]
# msgspec crashes on a tuple of fixed length in a union with a bounded number.
PAIR = Meta(min_length=2, max_length=2)


class Validation(Record, frozen=True):
    """At the end, try tables from along the way on episodes of their own, and keep the best."""

    tables: Annotated[int, Meta(ge=2, le=32)] = 12  # how many tables are tried
    # For each table. Given as [fewest, most], it is as many as let all the tables play.
    episodes: Episodes | Annotated[tuple[Episodes, ...], PAIR] = 16
    scene: dict[str, Any] = {}  # keys to lay over the training scene

    def __post_init__(self) -> None:
        if isinstance(self.episodes, tuple) and self.episodes[0] > self.episodes[1]:
            raise ValueError("episodes: give the fewest first, and then the most")


class Budget(Record, frozen=True):
    """Training stops at whichever of `steps` and `episodes` comes first.

    Steps are counted over all copies and phases, validation included. Given as the fewest and the
    most, they are spent in rounds, for as long as the policy is poor and improving.
    """

    # A count, or [fewest, most]. With a pair, the greedy policy plays up to 100 uncounted episodes
    # after each round, and if fewer than 97% succeed the total is doubled. It stops at the most, or
    # after two rounds that brought no better result, no 5% more visited states and no rise in
    # returns. The best round gives the policy. Where nothing counts as success, only rising returns
    # earn another round. With no budget at all, it is [100_000, 1_600_000].
    steps: PositiveCount | Annotated[tuple[PositiveCount, ...], PAIR] | None = None
    episodes: PositiveCount | None = None  # in place of steps; counted for each learner
    copies: PositiveCount = 16  # of the world, that feed one table; a crowd fills its last arena
    # True, or a table: keep the best of some tables from the last two thirds of learning. They all
    # play the same episodes, and are ranked by success, then the test's return, then that of the
    # scene that they played in. This takes at most half of the steps, and needs a budget in steps.
    validation: Validation | bool = False

    def __post_init__(self) -> None:
        if isinstance(self.steps, tuple) and self.steps[0] > self.steps[1]:
            raise ValueError("steps: give the fewest first, and then the most")
        if isinstance(self.steps, tuple) and self.episodes:
            raise ValueError("steps: beside `episodes`, give one number")

    @property
    def fewest_steps(self) -> int | None:
        return self.steps[0] if isinstance(self.steps, tuple) else self.steps

    @property
    def most_steps(self) -> int | None:
        return self.steps[1] if isinstance(self.steps, tuple) else self.steps

    def fixed(self) -> "Budget":
        """Return the budget of the first round alone."""
        return replace(self, steps=self.fewest_steps)


class Portion(Record, frozen=True):
    """A ramp's `steps` or `after`, as a share of the run's steps."""

    share: NonNegative


def counted(parameters: Data, steps: int) -> Data:
    """Return parameters in which every share of so many steps has become a count."""
    result = dict(parameters)
    for key, value in parameters.items():
        if isinstance(value, dict):
            with about(key):
                if key in ("steps", "after") and "share" in value:
                    result[key] = max(1, round(checked(value, Portion).share * steps))
                else:
                    result[key] = counted(value, steps)
    return result


LacksBins = Callable[[Scene], bool]  # whether real numbers have none, as only a world can tell


@dataclass(frozen=True)
class Plan:
    """What a run does, before it has done any of it."""

    scene: Scene  # its [train] table holds only scene keys, this controller's among them
    name: str  # the controller's
    controller: type[Controller]
    parameters: Parameters
    budget: Budget
    seed: int
    functions: Functions = NO_FUNCTIONS

    @property
    def automatic(self) -> bool:
        """Whether the controller uses the abstraction `auto`."""
        return getattr(self.parameters, "abstraction", "") == AUTO

    def new_agent(self) -> Agent:
        return Agent(self.parameters, functions=self.functions)


def make_plan(
    source: str | Scene | Data,
    controller: Choice = None,
    keys: Data | None = None,
    seed: int = 0,
    kind: type[Controller] | None = None,
    lacks_bins: LacksBins = lambda _: False,
    strict: bool = True,
) -> Plan:
    """Later sources win: defaults, `[train]`, `[train.CONTROLLER]`, and then the user's `keys`.

    `kind` is the controller's class, where that has been loaded already. Unless it is `strict`,
    the user's keys may include other controllers' parameters, which are left out.
    """
    scene, users, _ = taken = take_scene_keys(source, keys or {})
    automatic = AutoDefaults(taken, lacks_bins)
    scene_keys = keys_of(type(scene))
    if controller is None and is_file(scene.controller):
        raise BadInput(f"{scene.name}: controller: a scene cannot run a file; pass it with -c")
    name = name_of(controller) or automatic.controller()
    kind = controller if isinstance(controller, type) else kind or find_controller(name)
    *_, section = sections = sections_of(name, kind)
    scene = automatic.scene(kind, sections)

    own_keys, budget_keys = keys_of(kind.Parameters), keys_of(Budget)
    known = [*scene_keys, *own_keys, *budget_keys]
    if not strict:
        users = {key: value for key, value in users.items() if key in known}
    settings = {key: value for key, value in scene.train.items() if key in known}
    if issubclass(kind, TrialLearner):
        settings = _for_one_body(settings, own_keys, getattr(scene, "dt", 1.0))
    if hasattr(scene, "discount"):
        settings.setdefault("gamma", scene.discount)
    steps = settings.get("steps", DEFAULT_STEPS)  # what shares are of, also under `episodes`
    if "episodes" in settings and "steps" in settings:  # the steps may be inherited
        with about(f"{scene.name}: [train]"):
            settings["steps"] = _fewest(steps)
    layers = [
        (f"{scene.name}: [train.{section}]", scene.train.get(section, {})) for section in sections
    ]
    for place, layer in [*layers, ("--set", users)]:
        with about(place):
            if strays := set(layer) - set(known):
                raise unknown(f"key for {scene.name} and {section}:", min(strays), known)
        if "steps" in layer or "episodes" in layer:
            settings = {k: v for k, v in settings.items() if k not in ("steps", "episodes")}
        settings, steps = merged(settings, layer), layer.get("steps", steps)
    if "episodes" not in settings:
        settings.setdefault("steps", DEFAULT_STEPS)

    def part(wanted: list[str]) -> Data:
        return {key: value for key, value in settings.items() if key in wanted}

    with about(f"{scene.name} with {section}"):
        overlay = {key: value for key, value in part(scene_keys).items() if key not in own_keys}
        return Plan(
            scene=scene_from({**data_of(scene), "train": overlay}),
            name=name,
            controller=kind,
            parameters=checked(counted(part(own_keys), _fewest(steps)), kind.Parameters),
            budget=checked(part(budget_keys), Budget),
            seed=seed,
        )


def _for_one_body(shared: Data, own_keys: list[str], dt: float) -> Data:
    """Return what holds of a scene's `[train]`. The rest is for learners with many copies."""
    kept = {key: value for key, value in shared.items() if key in (*own_keys, "episodes")}
    if isinstance(shared.get("steps"), int):
        kept["steps"] = shared["steps"]
    return {"steps": round(TRIAL_SECONDS / dt), "copies": 1} | kept


def refuse_overridden(plan: Plan, keys: Data) -> None:
    """Refuse a user's key, such as `train.alpha`, that another of theirs would override."""
    train, section = keys.get("train", {}), Path(plan.name).stem
    own = train.get(section, {})
    parameters = keys_of(plan.controller.Parameters)
    of_scene = set(keys_of(type(plan.scene))) - {*parameters}  # these may differ in training
    top = {key: value for key, value in keys.items() if key not in of_scene}
    layers = {"train.": train, f"train.{section}.": own, "": top}
    for (lower, base), (upper, over) in combinations(layers.items(), 2):
        if lost := overridden(base, over):
            raise BadInput(f"{upper}{lost[0]} overrides {lower}{lost[0]}; give one of them")
        for old, new in permutations(("steps", "episodes")):
            if old in base and old not in over and new in over:
                raise BadInput(f"{upper}{new} overrides {lower}{old}; give one of them")


def _fewest(steps: object) -> int:
    return checked({"steps": steps}, Budget).fewest_steps or DEFAULT_STEPS[0]


def retuned(parameters: Parameters, changes: Data) -> Parameters:
    """Return parameters with some changed, and checked again."""
    return checked(merged(msgspec.to_builtins(parameters), changes), type(parameters))


# A run whose real numbers have no bins uses the abstraction `auto`, with settings of its own.
AUTO_CONTROLLER = "q-lambda"  # unless one is named: with no traces, values spread too slowly
# These lie under a scene's `[train]`. None depends on the units of observations or of rewards.
AUTO_SETTINGS: Data = {
    "abstraction": AUTO,
    "initial_value": AUTO,
    "alpha": {"start": 0.2, "visits": 5000},
    "epsilon": 0.05,
    "variant": "peng",
}


class AutoDefaults:
    """The controller and the settings that a plan starts from, with or without `auto`.

    `auto` is used if it is asked for, or if nothing is and real numbers have no bins.
    """

    def __init__(self, taken: Taken, lacks_bins: LacksBins) -> None:
        scene, self._users, self._written = taken
        self._scene = scene
        self._needed = cache(
            lambda: not (scene.abstraction.axes or scene.tabular) and lacks_bins(scene)
        )

    def controller(self) -> str:
        """Return the controller of a run that names none."""
        own = self._scene.controller
        if "controller" not in self._written and self._chosen([own]):
            return AUTO_CONTROLLER
        return own

    def scene(self, kind: type[Controller], sections: list[str]) -> Scene:
        """Return the scene, and under `auto` with its `[train.auto]` laid over its `[train]`."""
        scene = self._scene
        if not issubclass(kind, Tabular):
            if self._asked(sections) == AUTO and AUTO not in scene.abstractions:
                raise BadInput(
                    f"abstraction=auto is tile coding, which {sections[-1]} cannot take; use a "
                    f"table learner, such as {AUTO_CONTROLLER}"
                )
            return scene
        if not self._chosen(sections):
            return scene
        keys = {
            key: value for key, value in scene.automatic_keys.items() if key not in self._written
        }
        train = AUTO_SETTINGS | scene.train | scene.train.get(AUTO, {})
        return replace(scene, **keys, train=train)

    def _asked(self, sections: list[str]) -> str | None:
        layers = [
            self._users,
            *(self._scene.train.get(section, {}) for section in reversed(sections)),
        ]
        return next((layer["abstraction"] for layer in layers if "abstraction" in layer), None)

    def _chosen(self, sections: list[str]) -> bool:
        if AUTO in self._scene.abstractions:  # a scene's own of that name
            return False
        return self._needed() if (asked := self._asked(sections)) is None else asked == AUTO


def asking(client: Client, functions: Functions) -> LacksBins:
    """Return a test for missing bins that asks a service."""

    def lacks_bins(scene: Scene) -> bool:
        with open_world(client, scene, functions) as world:
            return world.spec.lacks_bins

    return lacks_bins

"""Everything that decides a run, gathered from the scene, the controller and the user."""

from dataclasses import dataclass
from itertools import combinations, permutations
from pathlib import Path

import msgspec

from robosim.arrays import Data
from robosim.checking import checked, keys_of
from robosim.errors import BadInput, about, unknown
from robosim.learning.automatic import Choosing, LacksBins
from robosim.learning.budget import DEFAULT_STEPS, Budget, counted
from robosim.learning.catalogue import Choice, find_controller, is_file, name_of, sections_of
from robosim.learning.controller import NO_FUNCTIONS, Agent, Controller, Functions
from robosim.learning.parameters import Parameters
from robosim.world.loader import take_scene_keys
from robosim.world.overlay import merged, overridden
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, scene_from


@dataclass(frozen=True)
class Plan:
    scene: Scene  # its [train] table holds only scene keys, this controller's among them
    name: str  # the controller's
    controller: type[Controller]
    parameters: Parameters
    budget: Budget
    seed: int
    functions: Functions = NO_FUNCTIONS

    def new_agent(self) -> Agent:
        return Agent(self.parameters, functions=self.functions)


def make_plan(
    source: str | Scene | Data,
    controller: Choice = None,
    keys: Data | None = None,
    seed: int = 0,
    kind: type[Controller] | None = None,
    lacks_bins: LacksBins = lambda _: False,
) -> Plan:
    """Later sources win: defaults, `[train]`, `[train.CONTROLLER]`, and then the user's `keys`.

    `kind` is the controller's class, where that has been loaded already.
    """
    scene, users, _ = taken = take_scene_keys(source, keys or {})
    automatic = Choosing(taken, lacks_bins)
    scene_keys = keys_of(type(scene))
    if controller is None and is_file(scene.controller):
        raise BadInput(f"{scene.name}: controller: a scene cannot run a file; pass it with -c")
    name = name_of(controller) or automatic.controller()
    kind = controller if isinstance(controller, type) else kind or find_controller(name)
    *_, section = sections = sections_of(name, kind)
    scene = automatic.scene(kind, sections)

    own_keys, budget_keys = keys_of(kind.Parameters), keys_of(Budget)
    known = [*scene_keys, *own_keys, *budget_keys]
    settings = {key: value for key, value in scene.train.items() if key in known}
    if hasattr(scene, "discount"):
        settings.setdefault("gamma", scene.discount)
    steps = settings.get("steps", DEFAULT_STEPS)  # what shares are of, also under `episodes`
    if "episodes" in settings and "steps" in settings:  # the steps may be inherited
        with about(f"{scene.name}: [train]"):
            settings["steps"] = _fewest(steps)
    layers = [(f"{scene.name}: [train.{it}]", scene.train.get(it, {})) for it in sections]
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

"""Plans on a scene's exact model, whether or not its state is hidden."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np

from robosim.api.arguments import (
    Place,
    Settings,
    keys_from,
    refuse_keys,
    typed,
)
from robosim.api.console import columns
from robosim.api.results import Result
from robosim.arrays import Data, Ints
from robosim.errors import BadInput, about, unknown
from robosim.planning import dynamic, psr
from robosim.planning import rooms as option_models
from robosim.planning.model import Model
from robosim.planning.point_based import point_based, qmdp
from robosim.planning.pomdp import BeliefModel, Pomdp
from robosim.planning.rooms import find_rooms
from robosim.world.loader import load_scene
from robosim.world.world import World, build_world

WIDEST_PICTURE = 50  # cells of a grid whose policy is drawn in text

Solver = Callable[[World], tuple[Data, str]]  # gives the results, and a picture in text


def solve(scene: Place, method: str | None = None, *, settings: Settings = None) -> Result:
    """Plan on a scene's exact model, as `robosim solve` does."""
    keys = keys_from(settings)
    unread = "train", "controller", "abstraction", "abstractions", "step_limit"
    refuse_keys(keys, unread, "the exact model does not depend on it")
    if "gamma" in keys:
        refuse_keys(keys, ["discount"], "gamma is another name for it; give one of them")
        keys["discount"] = keys.pop("gamma")
    loaded = load_scene(typed(scene), keys)
    with closing(build_world(loaded)) as world:
        result, picture = solver_for(world, method)(world)
    rows = [
        (key.replace("_", " "), f"{value:.6g}" if isinstance(value, float) else str(value))
        for key, value in result.items()
    ]
    return Result(result, f"{loaded.name}\n{columns(rows)}{picture}")


def solver_for(world: World, method: str | None) -> Solver:
    solvers: dict[str, Solver] = {
        "value-iteration": partial(_optimise, dynamic.value_iteration),
        "policy-iteration": partial(_optimise, dynamic.policy_iteration),
        "random-policy": _evaluate_random_policy,
        "options": _plan_with_options,
    }
    if world.spec.details.get("hidden"):
        solvers = {"point-based": _solve_point_based, "qmdp": _solve_qmdp}
    if method and method not in solvers:
        raise unknown("--method", method, solvers)
    return solvers[method or next(iter(solvers))]


def _optimise(method: Callable[[Model], dynamic.Solution], world: World) -> tuple[Data, str]:
    with about(world.spec.scene):
        model = Model.from_message(world.model())
        solution = method(model)
    result: Data = {
        "start_value": dynamic.start_value(model, solution.values),
        "discount": model.discount,
        "states": model.states,
        "iterations": solution.iterations,
    }
    certain = np.isin(model.transitions.data, 1.0).all() and model.start.max() == 1
    if certain and (path := dynamic.likeliest_path(model, solution.policy)):
        result["path_steps"] = len(path)
    return result, _arrows(world.scenery(), solution.policy)


def _evaluate_random_policy(world: World) -> tuple[Data, str]:
    with about(world.spec.scene):
        model = Model.from_message(world.model())
        values = dynamic.policy_values(model, np.full(model.rewards.shape, 1 / model.actions))
        if not np.isfinite(value := dynamic.start_value(model, values)):
            raise BadInput(
                "episodes may never end, so values have no limit; set a discount below 1"
            )
    return {"start_value": value, "discount": model.discount, "states": model.states}, ""


def _plan_with_options(world: World) -> tuple[Data, str]:
    with about(world.spec.scene):
        model, rooms = Model.from_message(world.model()), find_rooms(world.map()["blocked"])
        options = option_models.doorway_models(model, rooms)
        values, sweeps = option_models.plan(model, options)
        flat_sweeps = option_models.plan(model, [])[1] if options else sweeps
    return {
        "start_value": dynamic.start_value(model, values),
        "doorways": len(options),
        "sweeps": sweeps,
        "sweeps_without_options": flat_sweeps,
    }, ""


def _arrows(scenery: Data, policy: Ints) -> str:
    if "layout" not in scenery or max(scenery["walls"].shape) > WIDEST_PICTURE:
        return ""
    cells = np.array(list("^>v<"))[policy].reshape(scenery["walls"].shape)
    for key, letter in (("walls", "#"), ("pits", "!"), ("goals", "G")):
        cells[scenery[key]] = letter
    return "\n\n" + "\n".join("  " + " ".join(row) for row in cells)


def _solve_point_based(world: World) -> tuple[Data, str]:
    """The best value lies between the `start_value` of the policy found and `upper_bound`."""
    pomdp, model = _models(world)
    policy = point_based(model, pomdp.discount)
    result: Data = {"start_value": policy.start_value(model)}
    if world.facts().get("values") == "cost":
        result["start_cost"] = -result["start_value"]
    return {**result, "vectors": len(policy.vectors), **_facts(pomdp, model)}, ""


def _solve_qmdp(world: World) -> tuple[Data, str]:
    """QMDP's value is only a bound, which its policy need not earn, so it has no `start_value`."""
    return _facts(*_models(world)), ""


def _models(world: World) -> tuple[Pomdp, BeliefModel]:
    with about(world.spec.scene):
        pomdp = Pomdp.from_message(world.model()["pomdp"])
        if pomdp.discount == 1:
            raise BadInput(
                "discount: planning over beliefs needs a discount below 1; "
                "add --set discount=0.95, for example"
            )
        return pomdp, BeliefModel.of(pomdp)


def _facts(pomdp: Pomdp, model: BeliefModel) -> Data:
    facts = {
        "upper_bound": qmdp(model, pomdp.discount).start_value(model),
        "discount": pomdp.discount,
        "states": pomdp.states,
        "actions": pomdp.actions,
        "observations": pomdp.observations,
    }
    if pomdp.states <= psr.MAX_STATES:
        facts["psr_dimension"] = psr.psr_dimension(pomdp)
    return facts

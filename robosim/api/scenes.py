"""What can be said of a scene without learning: its description, and its exact solution."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from robosim.abstraction import Abstraction, Field
from robosim.abstraction.automatic import AUTO, SURVEY_STEPS, TILES, TILINGS, Automatic, Found
from robosim.api.arguments import (
    Place,
    Settings,
    keys_from,
    path_of,
    refuse,
    refuse_keys,
    typed,
    whole,
)
from robosim.api.console import columns
from robosim.api.results import Result, engine_of
from robosim.arrays import Data, Floats, Ints
from robosim.errors import BadInput, about, unknown
from robosim.learning.controller import Agent
from robosim.learning.survey import MOST_COPIES, SAMPLES, SCALES, Wandering
from robosim.planning import dynamic, psr
from robosim.planning import rooms as option_models
from robosim.planning.model import Model
from robosim.planning.point_based import point_based, qmdp
from robosim.planning.pomdp import BeliefModel, Pomdp
from robosim.planning.rooms import find_rooms
from robosim.runs import checkpoint
from robosim.runs.checkpoint import Manifest
from robosim.runs.writing import writing_output
from robosim.training.plan import AUTO_CONTROLLER, make_plan
from robosim.world.formulas import Fit, fits_of
from robosim.world.loader import as_source, load_as_written, load_scene
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from
from robosim.world.stored import is_run
from robosim.world.world import World, build_world


def solve(scene: Place, method: str | None = None, *, settings: Settings = None) -> Result:
    """Plan on a scene's exact model, as `robosim solve` does."""
    pass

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


def show(
    scene: Place,
    out: Place | None = None,
    *,
    seed: int = 0,
    settings: Settings = None,
    overwrite: bool = False,
) -> Result:
    """Describe a scene or a run and its abstraction, and draw them, as `robosim show` does."""
    if not out:
        refuse("there is no picture without --out", overwrite=overwrite or None)
    elif path_of(out).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadInput(f"--out {out}: a picture's name ends in .png, .svg or .pdf")
    keys = keys_from(settings)
    refuse_keys(keys, ("train", "controller"), "show does not train")
    source, seed, found = typed(scene), whole("seed", seed), None
    fits: list[Fit] = []
    name: str | None  # of the abstraction, if one is chosen
    source = as_source(source) if isinstance(source, str) else source
    # With keys, a run is only a scene: what it learned may not fit them.
    if of_a_run := isinstance(source, str) and is_run(Path(source)) and not keys:
        pass

        loaded, name, found = of_run(Path(source))
    else:
        name = keys.pop("abstraction") if isinstance(keys.get("abstraction"), str) else None
        loaded, written = load_as_written(source, keys)
        fits = [fit for fit in fits_of(written) if fit.changes]
    with closing(build_world(loaded)) as world:
        spec, facts = world.spec, engine_of(loaded) | world.facts()
        name = AUTO * spec.lacks_bins if name is None else name
        abstraction, first = spec.tiles_named(name), world.reset(seed)["observation"]
        if isinstance(abstraction, Automatic) and not of_a_run:
            pass

            found = surveyed(source, keys, seed)
        if out:
            from robosim.views.scene_sheet import write_scene_sheet

            with writing_output(path_of(out), overwrite):
                write_scene_sheet(path_of(out), loaded, world, found or abstraction)

    limit = f"{spec.step_limit:,} steps" + (f" of {spec.dt:g} s" if spec.dt else "")
    rows = [
        ("actions", ", ".join(spec.action_names)),
        ("observes", ", ".join(field.name for field in spec.observation)),
        ("episodes", f"at most {limit}"),
        *(row for key, value in facts.items() for row in _rows_of(key, value)),
        *([("abstraction", name or "the scene's main one")] if name or of_a_run else []),
        *(found.rows() if found else _states_of(abstraction, first, "states" in facts)),
        *_rows_of("fitted", [*map(_words_of, fits)]),
        *([("picture", str(out))] if out else []),
    ]
    keys_of_spec = "scene", "kind", "states", "actions", "action_names", "dt", "step_limit"
    result = {key: getattr(spec, key) for key in keys_of_spec}
    result |= {"states": abstraction.states, "abstraction": name} | facts
    result["fitted"] = {
        key: {"written": old, "value": new, "follows": fit.formula}
        for fit in fits
        for key, (old, new) in fit.changes.items()
    }
    if found:
        result |= {"states": TILES * TILINGS, "inputs": found.figures()}
    description = loaded.description or f"a {spec.kind} scene"
    return Result(result, f"{loaded.name}: {description}\n{columns(rows)}")


def _words_of(fit: Fit) -> str:
    """Say what a formula of `[fit]` has changed, with the first key as an example."""
    (key, (old, new)), *others = fit.changes.items()
    old, new = (", ".join(f"{number:.6g}" for number in np.ravel(value)) for value in (old, new))
    more = f", and {len(others)} more" if others else ""
    return f"to {fit.formula}: {key} ({old} → {new}){more}"


def _rows_of(key: str, fact: object) -> list[tuple[str, str]]:
    """A list of sentences takes a row for each."""
    if isinstance(fact, list | tuple) and all(isinstance(it, str) for it in fact):
        return [("" if index else key, sentence) for index, sentence in enumerate(fact)]
    return [(key, str(fact))]


def _states_of(abstraction: Abstraction, first: Floats, has_others: bool) -> list[tuple[str, str]]:
    if isinstance(abstraction, Automatic):
        return [("found", f"nothing yet: the run stopped within its first {SURVEY_STEPS:,} steps")]
    state, mirrored = int(abstraction(first)[0]), abstraction.declaration.mirror
    count = f"{abstraction.states:,}" + ", in mirrored pairs" * mirrored
    return [
        ("table states" if has_others else "states", count),
        *((f"  {bins.axis.label}", bins.summary()) for bins in abstraction.axes),
        ("first state", f"{state}: {abstraction.describe(state)}"),
    ]


# JOINED: For `show`: what the abstraction `auto` finds in a scene, or has found in a run.

COPIES = 2 * MOST_COPIES


def surveyed(source: str, keys: Data, seed: int) -> Found:
    """Wander in a training scene as a run would. A run's own figures differ a little, by chance."""
    scene = make_plan(source, AUTO_CONTROLLER, keys | {"abstraction": AUTO}).scene
    with closing(build_world(scene, COPIES, train=True)) as world:
        abstraction, reply = Automatic(world.spec.observation), world.reset(seed)
        wander, rows = Wandering(COPIES, np.random.default_rng(seed)), []
        anything = np.ones((COPIES, world.spec.actions), bool)
        for _ in range(0, SURVEY_STEPS, COPIES):
            reply = world.step(wander(reply.get("allowed", anything)))
            rows.append(abstraction.measure(reply["final_observation"]))
    samples = np.concatenate(rows)[:SURVEY_STEPS]
    return Found(abstraction.inputs, samples, abstraction.scales_of(samples))


def of_run(folder: Path) -> tuple[Scene, str, Found | None]:
    """Return a run's scene, its abstraction's name, and what that found. No code of its is run."""
    manifest = Manifest.read(folder)
    scene, name = scene_from(manifest.scene), str(manifest.parameters.get("abstraction", ""))
    tables = checkpoint.read(folder / "policy.npz", Agent(None))[0].policy
    if not (name == AUTO and SCALES in tables and tables[SCALES].any()):
        return scene, name, None
    features = [it.removeprefix("features.") for it in manifest.needs if it.startswith("features.")]
    with closing(build_world(scene)) as world:
        fields = [*world.spec.observation, *(Field(it, "", -np.inf, np.inf) for it in features)]
    inputs = Automatic(fields, tables[SCALES].shape[-1]).inputs
    return scene, name, Found(inputs, tables[SAMPLES][0, :, :-1], tables[SCALES][0])


# JOINED: What `solve` works out for a world whose state is hidden.


def solve_point_based(world: World) -> tuple[Data, str]:
    """The best value lies between the `start_value` of the policy found and `upper_bound`."""
    pomdp, model = _models(world)
    policy = point_based(model, pomdp.discount)
    result: Data = {"start_value": policy.start_value(model)}
    if world.facts().get("values") == "cost":
        result["start_cost"] = -result["start_value"]
    return {**result, "vectors": len(policy.vectors), **_facts(pomdp, model)}, ""


def solve_qmdp(world: World) -> tuple[Data, str]:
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


# JOINED: What `solve` works out for a world with a finite model.

WIDEST_PICTURE = 50

Solver = Callable[[World], tuple[Data, str]]  # gives the results, and a picture in text


def solver_for(world: World, method: str | None) -> Solver:
    solvers: dict[str, Solver] = {
        "value-iteration": partial(_optimise, dynamic.value_iteration),
        "policy-iteration": partial(_optimise, dynamic.policy_iteration),
        "random-policy": _evaluate_random_policy,
        "options": _plan_with_options,
    }
    if world.spec.details.get("hidden"):
        solvers = {"point-based": solve_point_based, "qmdp": solve_qmdp}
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

"""What can be said of a scene without learning: its description, and its exact solution."""

from contextlib import closing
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
from robosim.arrays import Data, Floats
from robosim.errors import BadInput
from robosim.learning.controller import Agent
from robosim.learning.survey import MOST_COPIES, SAMPLES, SCALES, Wandering
from robosim.runs import checkpoint
from robosim.runs.description import Description
from robosim.runs.outputs import writing_output
from robosim.training.plan import CONTROLLER, make_plan
from robosim.world.loader import as_source, load_scene
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from
from robosim.world.stored import is_run
from robosim.world.world import build_world


def solve(scene: Place, method: str | None = None, *, settings: Settings = None) -> Result:
    """Plan on a scene's exact model, as `robosim solve` does."""
    from robosim.api.solvers import solver_for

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
    name: str | None  # of the abstraction, if one is chosen
    source = as_source(source) if isinstance(source, str) else source
    # With keys, a run is only a scene: what it learned may not fit them.
    if of_a_run := isinstance(source, str) and is_run(Path(source)) and not keys:
        pass

        loaded, name, found = of_run(Path(source))
    else:
        name = keys.pop("abstraction") if isinstance(keys.get("abstraction"), str) else None
        loaded = load_scene(source, keys)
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
        *([("picture", str(out))] if out else []),
    ]
    keys_of_spec = "scene", "kind", "states", "actions", "action_names", "dt", "step_limit"
    result = {key: getattr(spec, key) for key in keys_of_spec}
    result |= {"states": abstraction.states, "abstraction": name} | facts
    if found:
        result |= {"states": TILES * TILINGS, "inputs": found.figures()}
    description = loaded.description or f"a {spec.kind} scene"
    return Result(result, f"{loaded.name}: {description}\n{columns(rows)}")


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
    scene = make_plan(source, CONTROLLER, keys | {"abstraction": AUTO}).scene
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
    said = Description.read(folder)
    scene, name = scene_from(said.scene), str(said.parameters.get("abstraction", ""))
    tables = checkpoint.read(folder / "policy.npz", Agent(None))[0].policy
    if not (name == AUTO and SCALES in tables and tables[SCALES].any()):
        return scene, name, None
    features = [it.removeprefix("features.") for it in said.needs if it.startswith("features.")]
    with closing(build_world(scene)) as world:
        fields = [*world.spec.observation, *(Field(it, "", -np.inf, np.inf) for it in features)]
    inputs = Automatic(fields, tables[SCALES].shape[-1]).inputs
    return scene, name, Found(inputs, tables[SAMPLES][0, :, :-1], tables[SCALES][0])

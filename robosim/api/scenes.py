"""Describes a scene or a run, and its abstraction, as `robosim show` does."""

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
from robosim.runs.checkpoint import Manifest
from robosim.runs.writing import writing_output
from robosim.training.plan import AUTO_CONTROLLER, make_plan
from robosim.world.formulas import Fit, described, fits_of
from robosim.world.loader import as_source, load_as_written
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, scene_from
from robosim.world.stored import is_run
from robosim.world.world import build_world

COPIES = 2 * MOST_COPIES  # that wander, to show what the abstraction `auto` would find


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
        loaded, name, found = _of_run(Path(source))
    else:
        name = keys.pop("abstraction") if isinstance(keys.get("abstraction"), str) else None
        loaded, written = load_as_written(source, keys)
        fits = [fit for fit in fits_of(written) if fit.changes]
    with closing(build_world(loaded.simulated(), loaded.copies_together)) as world:
        spec, facts = world.spec, engine_of(loaded) | world.facts()
        if name is None:
            name = AUTO if spec.lacks_bins else ""
        abstraction, first = spec.tiles_named(name), world.reset(seed)["observation"]
        if isinstance(abstraction, Automatic) and not of_a_run:
            found = _surveyed(source, keys, seed)
        if out:
            from robosim.views.scene_sheet import write_scene_sheet

            with writing_output(path_of(out), overwrite):
                write_scene_sheet(path_of(out), loaded, world, found or abstraction)

    limit = f"{spec.step_limit:,} steps" + (f" of {spec.dt:g} s" if spec.dt else "")
    rows = [
        ("actions", ", ".join(spec.action_names)),
        ("observes", ", ".join(map(_named, spec.observation))),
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
    description = described(data_of(loaded)) or f"a {spec.kind} scene"
    return Result(result, f"{loaded.name}: {description}\n{columns(rows)}")


def _named(field: Field) -> str:
    return f"{field.name} ({field.title})" if field.title not in ("", field.name) else field.name


def _words_of(fit: Fit) -> str:
    """Say what a formula of `[fit]` has changed, with the first key as an example."""
    (key, (old, new)), *others = fit.changes.items()
    old, new = (", ".join(f"{number:.6g}" for number in np.ravel(value)) for value in (old, new))
    more = f" and {len(others)} more" if others else ""
    return f"{key} ({old} → {new}){more}, in proportion to {fit.formula}"


def _rows_of(key: str, fact: object) -> list[tuple[str, str]]:
    """A list of sentences takes a row for each."""
    if isinstance(fact, list | tuple) and all(isinstance(part, str) for part in fact):
        return [("" if index else key, sentence) for index, sentence in enumerate(fact)]
    return [(key, str(fact))]


def _states_of(abstraction: Abstraction, first: Floats, has_others: bool) -> list[tuple[str, str]]:
    if isinstance(abstraction, Automatic):
        return [("found", f"nothing yet: the run stopped within its first {SURVEY_STEPS:,} steps")]
    state, mirrored = int(abstraction(first)[0]), abstraction.declaration.mirror
    count = f"{abstraction.states:,}" + (", in mirrored pairs" if mirrored else "")
    return [
        ("table states" if has_others else "states", count),
        *((f"  {bins.axis.label}", bins.summary()) for bins in abstraction.axes),
        ("first state", f"{state}: {abstraction.describe(state)}"),
    ]


def _surveyed(source: str, keys: Data, seed: int) -> Found:
    """Wander in a training scene as a run would. A run's own figures differ a little, by chance."""
    scene = make_plan(source, AUTO_CONTROLLER, keys | {"abstraction": AUTO}).scene
    with closing(build_world(scene.simulated(), COPIES, train=True)) as world:
        abstraction, reply = Automatic(world.spec.observation), world.reset(seed)
        wander, rows = Wandering(COPIES, np.random.default_rng(seed)), []
        anything = np.ones((COPIES, world.spec.actions), bool)
        for _ in range(0, SURVEY_STEPS, COPIES):
            reply = world.step(wander(reply.get("allowed", anything)))
            rows.append(abstraction.measure(reply["final_observation"]))
    samples = np.concatenate(rows)[:SURVEY_STEPS]
    return Found(abstraction.inputs, samples, abstraction.scales_of(samples))


def _of_run(folder: Path) -> tuple[Scene, str, Found | None]:
    """Return a run's scene, its abstraction's name, and what that found. No code of its is run."""
    manifest = Manifest.read(folder)
    scene, name = scene_from(manifest.scene), str(manifest.parameters.get("abstraction", ""))
    tables = checkpoint.read(folder / "policy.npz", Agent(None))[0].policy
    if not (name == AUTO and SCALES in tables and tables[SCALES].any()):
        return scene, name, None
    features = [Field(feature, "", -np.inf, np.inf) for feature in manifest.features]
    with closing(build_world(scene.simulated())) as world:
        fields = [*world.spec.observation, *features]
    inputs = Automatic(fields, tables[SCALES].shape[-1]).inputs
    return scene, name, Found(inputs, tables[SAMPLES][0, :, :-1], tables[SCALES][0])

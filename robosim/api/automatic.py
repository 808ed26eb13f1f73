"""For `show`: what the abstraction `auto` finds in a scene, or has found in a run."""

from contextlib import closing
from pathlib import Path

import numpy as np

from robosim.abstraction import Field
from robosim.abstraction.automatic import AUTO, SURVEY_STEPS, Automatic
from robosim.abstraction.found import Found
from robosim.arrays import Data
from robosim.learning.automatic import CONTROLLER
from robosim.learning.controller import Agent
from robosim.learning.plan import make_plan
from robosim.learning.survey import MOST_COPIES, SAMPLES, SCALES, Wandering
from robosim.runs import checkpoint
from robosim.runs.description import Description
from robosim.world.scene import Scene
from robosim.world.schemas import scene_from
from robosim.world.world import build_world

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

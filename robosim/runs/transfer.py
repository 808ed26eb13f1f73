"""Carries a run's policy to the scene in which it is tested: its own, another, or a robot's.

A table may go only where its rows and columns mean what they meant in training.
"""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from robosim.abstraction import Abstraction
from robosim.abstraction.automatic import Automatic
from robosim.abstraction.network_inputs import INPUT_SCALES
from robosim.arrays import Data
from robosim.checking import keys_of
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.geometry.floor import FloorGrid
from robosim.learning.controller import Agent, Controller, Layout
from robosim.learning.survey import inputs_in
from robosim.runs.folder import StoredRun
from robosim.training.loop import TRAINING, Setup, open_batches
from robosim.world.kind import kind_named
from robosim.world.loader import CONVERT, conversions, load_scene, with_keys
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, scene_from

Meaning = dict[str, list]  # of a table's "states" and "actions", and a POMDP's "observations"
Other = str | Scene | None  # a scene in place of the run's
DEVICE = "device"  # the engine
ONLY_SIMULATED = {"friction", "stiction", "noise", "push"}  # keys that no device could obey
FOR_TRAINING = ("train", "controller", "discount")  # scene keys that a test does not read


def scene_for(run: StoredRun, other: Other, keys: Data) -> Scene:
    """Return the scene to play. Another may supply the world, but never the states or actions."""
    trained = run.plan.scene
    scene = scene_to_play(trained, other, keys)
    for kind in (trained.kind, scene.kind):
        if adapted := kind_named(kind).adapted(trained, scene):
            return adapted
    if scene.kind != trained.kind:
        name = other if isinstance(other, str) else scene.name
        raise BadInput(f"{name} is a {scene.kind} scene, but the run learned a {trained.kind}")
    kept = [key for key in trained.policy_keys if key not in keys]
    own = {key: msgspec.to_builtins(getattr(trained, key)) for key in kept}
    return scene_from(data_of(scene) | own)


def checked_scene_for(client: Client, run: StoredRun, other: Other, keys: Data) -> Scene:
    """As `scene_for`, but refuse a scene in which the run's tables would mean something else."""
    plan, scene = run.plan, with_device(client, scene_for(run, other, keys), keys)
    if scene != plan.scene and run.progress.policy:
        learned = meanings(client, plan.controller, run.agent(), plan.scene)
        check_same(learned, meanings(client, plan.controller, run.agent(), scene), scene)
    return scene


def with_device(client: Client, scene: Scene, keys: Data) -> Scene:
    """Return a scene on the device that a person has named. With none named, refuse a device."""
    if client.device:
        if keys.get("engine", DEVICE) != DEVICE or "engine" in keys.get("train", {}):
            raise BadInput("--device is the engine; leave --set engine out")
        if strays := (keys.keys() | keys.get("train", {}).keys()) & ONLY_SIMULATED:
            raise BadInput(f"--set {min(strays)}: this is only simulated, and a rig has its own")
        return scene.on_device()
    if getattr(scene, "engine", None) == DEVICE:
        raise BadInput(
            f"the engine of {scene.name} is a real rig here. Name its port with --device, in "
            "train, eval, watch or record; or simulate it, with --set engine=bullet"
        )
    return scene


def scene_to_play(trained: Scene, other: Other, keys: Data) -> Scene:
    if strays := keys.keys() & FOR_TRAINING:
        raise BadInput(f"--set {min(strays)}: this is for training, and the run is only played")
    return with_keys(_loaded(other, trained), keys)


def physical_keys(trained: Scene, other: Other, keys: Data) -> Data:
    """Return the keys that build a scene, such as a grid, for a robot."""
    scene = _loaded(other, trained)
    built = {old: new for old, new in conversions() if kind_named(new).physical}
    if scene.kind not in built:
        kinds = " or ".join(built)
        raise BadInput(f"--physical builds a {kinds} in Bullet, and {scene.name} is a {scene.kind}")
    if keys.get(CONVERT, built[scene.kind]) != built[scene.kind]:
        raise BadInput(f"--physical means as={built[scene.kind]}; leave one of them out")
    return keys | {CONVERT: built[scene.kind]}


def scene_behind(run: StoredRun, other: Other, keys: Data) -> Scene:
    """Return the scene that a robot's world was built from, or else the run's own."""
    if _loaded(other, run.plan.scene).kind != run.plan.scene.kind:
        return run.plan.scene
    of_layout = set(keys_of(type(run.plan.scene))) - {*keys_of(Scene), "reward"}
    return scene_for(run, other, {key: keys[key] for key in keys if key in of_layout})


def _loaded(other: Other, trained: Scene) -> Scene:
    return load_scene(other) if isinstance(other, str) else other or trained


def meanings(
    client: Client, controller: type[Controller], agent: Agent, scene: Scene
) -> dict[str, Meaning]:
    """Return what each of a controller's tables would mean in a scene, the main one first."""
    # Scales say how many inputs a run has, and those stay its inputs in any other scene.
    blank = replace(agent, tables={k: v for k, v in agent.tables.items() if k == INPUT_SCALES})
    with open_batches(client, Setup(controller, blank, scene, 1, TRAINING, (0,))) as (batch,):
        spec, layouts = batch.world.spec, batch.controller.layouts()
    if isinstance(tiles := getattr(batch.controller, "abstraction", None), Automatic):
        inputs = [
            (f"{each.name}, scaled", each) for each in tiles.inputs[: inputs_in(agent.tables)]
        ]
        layouts = {"q": Layout(inputs, spec.action_names)}
    if not layouts and any(spec.states in table.shape[1:] for table in blank.tables.values()):
        layouts = {"q": Layout(spec.abstraction_named(), spec.action_names)}
    found: dict[str, Meaning] = {}
    for name, (states, actions) in layouts.items():
        if isinstance(states, Abstraction):
            seen = [*spec.details.get("observations", ())]
            found[name] = {
                "states": [*_axes_of(states)],
                "actions": [*actions],
                "observations": seen,
            }
        else:
            found[name] = {"states": states, "actions": [*actions]}
    return found


def check_same(learned: dict[str, Meaning], here: dict[str, Meaning], scene: Scene) -> None:
    for title in learned.keys() & here.keys():
        for part, was in learned[title].items():
            if (now := here[title].get(part, [])) != was:
                raise BadInput(
                    f"the run's tables mean something else in {scene.name}, where its states or "
                    f"actions differ: {_difference(part, was, now)}"
                )


def _axes_of(abstraction: Abstraction) -> Iterator[tuple[str, object]]:
    """A floor's cells are numbered as a grid's, so both are told as rows and columns."""
    for bins in abstraction.axes:
        axis = bins.axis
        if axis.feature == "floor_cell" and bins.one_per_value:
            x, y = abstraction.fields["x"], abstraction.fields["y"]
            floor = FloorGrid((x.low, y.low, x.high, y.high), axis.cell)
            yield f"{floor.rows} × row", 0
            yield f"{floor.columns} × column", 0
        elif bins.one_per_value:
            yield f"{bins.count} × {axis.feature}", bins.feature.low
        else:
            how = axis.sector, axis.towards, axis.margin, axis.speed, axis.horizon
            edges = ", ".join(f"{edge:.6g}" for edge in bins.edges.round(9) + 0.0)
            yield f"{axis.feature} cut at {edges}", how


def _difference(part: str, was: list, now: list) -> str:
    def words(items: list) -> str:
        names = [item[0] if part == "states" else item for item in items]
        return "; ".join(map(str, names))[:200]

    return f"the {part} were [{words(was)}], and here are [{words(now)}]"

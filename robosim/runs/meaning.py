"""Checks that a table's rows and columns mean in one scene what they meant in another."""

from collections.abc import Iterator
from dataclasses import replace

from robosim.abstraction import Abstraction
from robosim.abstraction.automatic import Automatic
from robosim.abstraction.network_inputs import INPUT_SCALES
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.geometry.floor import FloorGrid
from robosim.learning.controller import Agent, Controller, Layout
from robosim.learning.loop import TRAINING, Setup, open_lanes
from robosim.learning.survey import inputs_in
from robosim.world.scene import Scene

Meaning = dict[str, list]  # of a table's "states" and "actions", and a POMDP's "observations"


def meanings(
    client: Client, controller: type[Controller], agent: Agent, scene: Scene
) -> dict[str, Meaning]:
    """Return what each of a controller's tables would mean in a scene, the main one first."""
    # Scales say how many inputs a run has, and those stay its inputs in any other scene.
    blank = replace(agent, tables={k: v for k, v in agent.tables.items() if k == INPUT_SCALES})
    with open_lanes(client, Setup(controller, blank, scene, 1, TRAINING, (0,))) as (lane,):
        spec, layouts = lane.world.spec, lane.controller.layouts()
    if isinstance(tiles := getattr(lane.controller, "abstraction", None), Automatic):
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
        names = [it[0] if part == "states" else it for it in items]
        return "; ".join(map(str, names))[:200]

    return f"the {part} were [{words(was)}], and here are [{words(now)}]"
